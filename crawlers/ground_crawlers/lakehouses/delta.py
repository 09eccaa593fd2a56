"""Delta Lake tables."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ground.catalog.ingest.crawler import Found
from ground.model.errors import needs_extra
from ground_crawlers.drivers import wrap_driver_errors
from ground_crawlers.lakehouses.snapshots import (
    MAX_SNAPSHOTS,
    Snapshot,
    rename_options,
    versions_of,
)

OPTION_NAMES = {
    "key": "aws_access_key_id",
    "secret": "aws_secret_access_key",
    "token": "aws_session_token",
    "endpoint_url": "aws_endpoint_url",
    "region_name": "aws_region",
}


def open_delta(
    url: str, options: Mapping[str, Any], since: str, only: str | None = None
) -> Iterator[Found]:
    """The table's versions after the fingerprint `since`, which starts with a log file's name."""
    with needs_extra("delta"):
        import pyarrow as pa
        from deltalake import DeltaTable

    storage = rename_options(options, OPTION_NAMES)
    if storage.get("aws_endpoint_url", "").startswith("http://"):
        storage["allow_http"] = "true"

    def snapshot(commit: Mapping[str, Any]) -> Snapshot:
        def loaded() -> DeltaTable:
            table.load_as_version(commit["version"])
            return table

        return Snapshot(
            str(commit["version"]),
            commit["timestamp"] / 1000 if commit.get("timestamp") else None,
            lambda: pa.schema(loaded().schema().to_arrow()),
            lambda: _rows(loaded()),
        )

    with wrap_driver_errors(url, options.values()):
        table = DeltaTable(url, storage_options=storage)
        newest, metadata = table.version(), table.metadata()
        last_seen = int(number[0]) if (number := re.match(r"\d+", since)) else -1
        count = min(max(newest - last_seen, 1), MAX_SNAPSHOTS)
        commits = list(table.history(count))[::-1] or [{"version": newest}]
        size = sum(pa.table(table.get_add_actions())["size_bytes"].to_pylist())
        yield from versions_of(
            str(metadata.id), [*map(snapshot, commits)], size, metadata.description, only
        )


def _rows(table: Any) -> Any:
    """Arrow's reader keeps the rows in order, but knows no deletion vector or renamed column."""
    import pyarrow as pa
    from pyarrow.dataset import ParquetReadOptions

    if table.protocol().min_reader_version > 1:
        return pa.RecordBatchReader.from_stream(table.scan())
    # Delta's timestamps are microseconds. As nanoseconds, Spark's INT96 would wrap after 2262.
    options = ParquetReadOptions(coerce_int96_timestamp_unit="us")
    scanner = table.to_pyarrow_dataset(parquet_read_options=options).scanner(batch_readahead=2)
    # Not `to_reader`, which keeps the GIL while it waits for threads that need it to open files.
    return pa.RecordBatchReader.from_batches(scanner.projected_schema, scanner.to_batches())
