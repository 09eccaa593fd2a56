"""A crawl of PostgreSQL, a dbt manifest and Airflow's events, about the same table."""

import json
from itertools import permutations
from urllib.parse import quote

import pytest
import sqlalchemy as sql

import ground
from tests.crawling import servers
from tests.support.events import arrows, dataset, event, schema

DATABASES = {"prod": "shop", "dev": "shop_dev"}
AS_AIRFLOW_SEES_IT = "postgres://primary.invalid:5432"


@pytest.fixture(scope="module")
def server():
    """The URL of a server with a production and a development copy of two tables."""
    with servers.postgresql() as port:
        url = f"postgresql+psycopg://ann:{quote(servers.PASSWORD, safe='')}@127.0.0.1:{port}"
        for database in DATABASES.values():
            execute(f"{url}/postgres", f"CREATE DATABASE {database}")
            execute(f"{url}/{database}", "CREATE TABLE raw AS SELECT 1 AS id")
            execute(f"{url}/{database}", "CREATE TABLE orders AS SELECT id FROM raw")
        yield url


def execute(url, statement):
    engine = sql.create_engine(url, poolclass=sql.NullPool, isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        connection.exec_driver_sql(statement)


def write_manifest(folder, database):
    place = {"database": database, "schema": "public", "package_name": "shop"}
    raw = place | {"resource_type": "source", "name": "raw", "identifier": "raw"}
    orders = place | {
        "resource_type": "model",
        "name": "orders",
        "alias": "orders",
        "description": f"The orders in {database}.",
        "original_file_path": "models/orders.sql",
        "config": {"materialized": "table"},
        "compiled_code": f'select id from "{database}"."public"."raw"',
        "depends_on": {"nodes": ["source.shop.raw"]},
    }
    manifest = {
        "metadata": {
            "dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json",
            "adapter_type": "postgres",
            "project_name": "shop",
        },
        "sources": {"source.shop.raw": raw},
        "nodes": {"model.shop.orders": orders},
    }
    folder.mkdir(exist_ok=True)
    (folder / "manifest.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize("order", [*permutations(["crawl", "dbt", "airflow"])], ids="-".join)
def test_three_tellings_give_one_dataset_and_its_copy_stays_apart(server, tmp_path, order):
    (tmp_path / "catalog").mkdir()
    (tmp_path / "catalog" / "ground.toml").write_text(
        "".join(
            f'[sources.{database}]\nuri = "{server}/{database}"\n'
            f'namespaces = ["{AS_AIRFLOW_SEES_IT}"]\ndbt_targets = ["{target}"]\n'
            for target, database in DATABASES.items()
        )
    )

    def tell(catalog, way, target, database):
        if way == "crawl":
            assert not catalog.crawl(database).failed
        elif way == "dbt":
            write_manifest(tmp_path / target, database)
            assert not catalog.crawl(tmp_path / target).failed
        else:
            orders = dataset(f"{database}.public.orders", AS_AIRFLOW_SEES_IT, schema=schema("id"))
            catalog.record_event(event(inputs=[orders], outputs=[f"{target}_export"], job=target))

    with ground.connect(tmp_path / "catalog") as catalog:
        for way in order:
            for target, database in DATABASES.items():
                tell(catalog, way, target, database)

        hits = [hit.name for hit in catalog.search("orders") if hit.kind == "dataset"]
        assert sorted(hits) == ["shop/public/orders", "shop_dev/public/orders"]
        for target, database in DATABASES.items():
            orders = catalog.dataset(f"{AS_AIRFLOW_SEES_IT}:{database}.public.orders")
            assert (orders.rows, orders.description) == (1, f"The orders in {database}.")
            assert arrows(catalog, f"dw:{target}_export") == [
                f"{database}/public/orders > {target}_export",
                f"{database}/public/raw > {database}/public/orders",
            ]
        assert catalog.verify().faults == ()


def test_an_alias_of_a_manifests_table_outlasts_its_next_crawl(embedded, lake, tmp_path):
    (lake / "sales.csv").write_text("id\n1\n")
    write_manifest(tmp_path / "prod", "shop")
    embedded.crawl(lake)
    embedded.crawl(tmp_path / "prod")
    embedded.alias("shop/public/raw", "sales.csv")

    write_manifest(tmp_path / "prod", "shop")
    assert embedded.crawl(tmp_path / "prod").added == []

    assert embedded.dataset("shop/public/raw").rows == 1
    assert arrows(embedded, "shop/public/orders") == ["lake/sales.csv > shop/public/orders"]
