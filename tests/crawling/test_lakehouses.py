import json
import os
from datetime import UTC, datetime

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from pyarrow import parquet
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.typedef import Record
from pyiceberg.types import StringType

from ground_crawlers.lakehouses import snapshots


def rows(*ids):
    return pa.table({"id": pa.array(ids, pa.int64()), "day": [f"d{id % 2}" for id in ids]})


def row_counts(catalog, name):
    return [catalog.dataset(name, version=v.id).rows for v in reversed(catalog.history(name))]


@pytest.fixture
def warehouse(lake, tmp_path):
    with SqlCatalog("w", uri=f"sqlite:///{tmp_path}/w.db", warehouse=lake.as_uri()) as catalog:
        catalog.create_namespace("shop")
        yield catalog


def test_each_delta_commit_is_a_version(embedded, lake):
    write_deltalake(lake / "orders", rows(1, 2), partition_by=["day"], description="Orders")
    write_deltalake(lake / "orders", rows(3), mode="append")
    assert embedded.crawl(lake).added == ["lake/orders"]
    assert embedded.crawl(lake).unchanged == ["lake/orders"]
    write_deltalake(lake / "orders", rows(4, 5), mode="append")
    DeltaTable(lake / "orders").delete("id < 5")

    assert embedded.crawl(lake).changed == ["lake/orders"]

    assert row_counts(embedded, "orders") == [2, 3, 5, 1]
    assert embedded.dataset("orders").description == "Orders"
    assert embedded.history("orders")[0].tags["ground.snapshot"] == "3"


def test_a_delta_table_with_deletion_vectors_is_read(embedded, lake):
    write_deltalake(lake, rows(1, 2, 3), configuration={"delta.enableDeletionVectors": "true"})
    DeltaTable(lake).delete("id = 2")

    embedded.crawl(lake)

    assert row_counts(embedded, "lake") == [3, 2]


def test_snapshots_that_are_vacuumed_or_too_many_keep_their_schema(embedded, lake, monkeypatch):
    monkeypatch.setattr(snapshots, "EARLIER_READ", 2)
    for id in range(3):
        write_deltalake(lake / "orders", rows(id), mode="append" if id == 1 else "overwrite")
    for file in (lake / "orders").glob("*.parquet"):
        if str(file) not in DeltaTable(lake / "orders").file_uris():
            file.unlink()
    write_deltalake(lake / "orders", rows(9), mode="append")

    embedded.crawl(lake / "orders")

    assert row_counts(embedded, "orders") == [None, None, 1, 2]


def test_each_iceberg_snapshot_and_change_of_schema_is_a_version(embedded, lake, warehouse):
    table = warehouse.create_table("shop.orders", rows(1).schema)
    table.append(rows(1, 2))
    table.append(rows(3))
    (name,) = embedded.crawl(lake).added
    table.append(rows(4))
    table.delete("id < 4")
    embedded.crawl(lake)
    with table.update_schema() as schema:
        schema.add_column("note", StringType())

    assert embedded.crawl(lake).changed == [name]

    assert row_counts(embedded, name) == [2, 3, 4, 1, 1]
    assert embedded.dataset(name).columns[-1].name == "note"
    assert embedded.crawl(lake).unchanged == [name]


def test_an_iceberg_catalog_is_a_source(configured, warehouse, tmp_path):
    warehouse.create_table("shop.orders", rows(1).schema).append(rows(1, 2))
    warehouse.create_table("shop.empty", rows(1).schema)

    settings = f"[sources.w]\nuri = 'iceberg://w'\noptions.uri = 'sqlite:///{tmp_path}/w.db'"
    with configured(settings) as catalog:
        assert catalog.crawl("w").added == ["w/shop/empty", "w/shop/orders"]
        assert [catalog.dataset(name).rows for name in ("empty", "orders")] == [0, 2]


def test_a_vacuumed_delta_table_with_deletion_vectors_is_read(embedded, lake):
    write_deltalake(lake, rows(1), configuration={"delta.enableDeletionVectors": "true"})
    write_deltalake(lake, rows(2, 3), mode="overwrite")
    DeltaTable(lake).vacuum(0, dry_run=False, enforce_retention_duration=False)

    assert embedded.crawl(lake).failed == []

    assert embedded.dataset("lake").rows == 2


def test_a_delta_table_whose_log_was_cleaned_is_read(embedded, lake):
    for id in range(4):
        write_deltalake(lake, rows(id), mode="append")
    DeltaTable(lake).create_checkpoint()
    (lake / "_delta_log" / f"{0:020}.json").unlink()

    assert embedded.crawl(lake).failed == []

    assert embedded.dataset("lake").rows == 4


@pytest.mark.parametrize("vectors", ["false", "true"])
def test_the_int96_timestamps_of_a_delta_table_keep_their_year(embedded, lake, vectors):
    table = pa.table(
        {"until": pa.array([datetime(9999, 12, 31, tzinfo=UTC)], pa.timestamp("us", "UTC"))}
    )
    write_deltalake(lake, table, configuration={"delta.enableDeletionVectors": vectors})
    (file,), (log,) = lake.glob("*.parquet"), lake.glob("_delta_log/*.json")
    parquet.write_table(table, file, use_deprecated_int96_timestamps=True, store_schema=False)
    actions = [json.loads(line) for line in log.read_text().splitlines()]
    next(each["add"] for each in actions if "add" in each)["size"] = file.stat().st_size
    log.write_text("\n".join(map(json.dumps, actions)))

    assert embedded.crawl(lake).failed == []

    assert embedded.dataset("lake").columns[0].max.startswith("9999-12-31")


def test_an_iceberg_table_that_was_dropped_and_made_again_is_the_new_one(embedded, lake, warehouse):
    table = warehouse.create_table("shop.orders", rows(1).schema)
    for id in range(3):
        table.append(rows(id))
    (name,) = embedded.crawl(lake).added
    warehouse.drop_table("shop.orders")
    warehouse.create_table("shop.orders", rows(1).schema).append(rows(7))
    for file in lake.rglob("*.metadata.json"):  # as a copy of the folder leaves them
        os.utime(file, (1, 1))

    assert embedded.crawl(lake).changed == [name]

    assert embedded.dataset(name).rows == 1


def test_an_iceberg_table_with_equality_deletes_keeps_its_schema(embedded, lake, warehouse):
    table = warehouse.create_table("shop.orders", rows(1).schema)
    table.append(rows(1, 2))
    deletes = DataFile.from_args(
        content=DataFileContent.EQUALITY_DELETES,
        file_path=f"{table.location()}/data/deletes.parquet",
        file_format=FileFormat.PARQUET,
        partition=Record(),
        record_count=1,
        file_size_in_bytes=1,
        equality_ids=[1],
    )
    with table.transaction() as change, change.update_snapshot().fast_append() as append:
        append.append_data_file(deletes)

    (name,) = embedded.crawl(lake).added

    dataset = embedded.dataset(name)
    assert (dataset.rows, [column.name for column in dataset.columns]) == (None, ["id", "day"])


def test_a_hudi_table_is_refused(embedded, lake, write):
    write({"trips/.hoodie/hoodie.properties": "", "trips/city=a/f_0_1.csv": "n\n1\n"})

    report = embedded.crawl(lake)

    assert report.added == []
    assert "Hudi" in report.failed[0].cause
