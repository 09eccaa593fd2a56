import pytest

import ground
from ground.catalog.integrations.openlineage.locations import namespace_mappings, uri_of
from ground.model.openlineage import Identifier
from ground.model.settings import Settings
from tests.support.events import arrows, dataset, event

SOURCES = {
    "shop": {"uri": "postgresql://replica/shop", "namespaces": ["postgres://main:5432", "dw"]},
    "bills": {"uri": "postgresql://replica/bills_ro", "namespaces": ["postgres://main/bills"]},
    "dev": {"uri": "postgresql://sandbox/shop_test", "namespaces": ["dw"]},
    "crm": {"uri": "mysql+pymysql://replica/crm", "namespaces": ["mysql://main:3306"]},
    "marts": {"uri": "duckdb:////srv/marts.duckdb", "namespaces": ["duckdb://marts.duckdb"]},
    "lake": {"uri": "/srv/lake", "namespaces": ["s3://acme/lake", "file:///opt/airflow/data"]},
}


@pytest.mark.parametrize(
    ("namespace", "name", "uri"),
    [
        ("file", "/srv/a.csv", "file:///srv/a.csv"),
        ("file://localhost", "/srv/out/", "file:///srv/out"),
        ("file:/srv", "a.csv", "file:///srv/a.csv"),
        ("s3a://Bucket", "/raw/Orders", "s3://bucket/raw/Orders"),
        ("gs://bucket/", "a.csv", "gs://bucket/a.csv"),
        ("abfss://raw@acme.example", "a", "abfs://raw@acme.example/a"),
        ("postgres://127.0.0.1:5432", "shop.public.t", "postgresql://localhost/shop/public/t"),
        ("postgres://db:6543/shop", '"public"."T"', "postgresql://db:6543/shop/public/T"),
        ("sqlserver://db:1433", "shop.dbo.t", "mssql://db/shop/dbo/t"),
        ("hive://meta:9083", "Default.T1", "hive://meta/default/t1"),
        ("duckdb:///srv/a.duckdb", "a.main.t", "file:///srv/a.duckdb/main/t"),
        ("duckdb://relative.duckdb", "relative.main.t", None),
        ("bigquery", "project.set.t", "bigquery://project/set/t"),
        # By the settings:
        ("postgres://main:5432", "shop.public.t", "postgresql://replica/shop/public/t"),
        ("postgres://main:5432", "public.t", "postgresql://replica/shop/public/t"),
        ("postgres://main:5432", "shop_dev.public.t", "postgresql://main/shop_dev/public/t"),
        ("postgres://main:5432", "bills.public.t", "postgresql://replica/bills_ro/public/t"),
        ("postgres://mainland", "shop.public.t", "postgresql://mainland/shop/public/t"),
        ("dw", "shop.public.t", "postgresql://replica/shop/public/t"),
        ("dw", "public.t", None),
        ("dw", "other.public.t", None),
        ("mysql://main:3306", "crm.t", "mysql://replica/crm/t"),
        ("mysql://main:3306", "crm_dev.t", "mysql://main/crm_dev/t"),
        ("duckdb://marts.duckdb", "marts.main.t", "file:///srv/marts.duckdb/main/t"),
        ("s3://acme", "lake/raw/a.csv", "file:///srv/lake/raw/a.csv"),
        ("s3://acme", "lake2/a.csv", "s3://acme/lake2/a.csv"),
        ("file", "/opt/airflow/data/a.csv", "file:///srv/lake/a.csv"),
    ],
)
def test_a_namespace_and_a_name_give_the_uri_that_a_crawl_would(namespace, name, uri):
    known = namespace_mappings(Settings(values={"sources": SOURCES}))

    assert uri_of(Identifier(namespace, name), known) == uri


def test_a_namespace_that_is_set_late_joins_its_datasets_at_their_next_event(tmp_path, lake):
    (lake / "t.csv").write_text("id\n1\n")
    output = dataset("t.csv", "s3://acme")
    with ground.connect(tmp_path / "catalog") as catalog:
        catalog.crawl(lake)
        catalog.record_event(event(inputs=["raw"], outputs=[output]))
    settings = '[sources.lake]\nuri = "../lake"\nnamespaces = ["s3://acme"]\n'
    (tmp_path / "catalog" / "ground.toml").write_text(settings)

    with ground.connect(tmp_path / "catalog") as catalog:
        catalog.record_event(event(inputs=[output], job="read"))

        assert arrows(catalog, "lake/t.csv") == ["raw > lake/t.csv"]
        assert catalog.dataset("s3://acme:t.csv").rows == 1
