"""BigQuery, through its own client: sizes and history are free there, and rows come as Arrow."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from typing import Any

import pyarrow as pa
import sqlalchemy as sql
from google.api_core.exceptions import Forbidden, GoogleAPICallError
from google.cloud import bigquery

from ground.model.errors import Unavailable
from ground.model.sources import SourceSettings
from ground.model.usage import Use
from ground_crawlers.databases.database import DatabaseRelation, Statistics, TableStatistics
from ground_crawlers.databases.engines import COMMENT, LABEL, Engine
from ground_crawlers.databases.query_history import LoggedQuery, history_start, timed_history
from ground_crawlers.databases.sqlalchemy_driver import SqlAlchemyConnection
from ground_crawlers.databases.values import SelectedColumn, conformed

VIEWS = "SELECT table_name, view_definition FROM {schema}.INFORMATION_SCHEMA.VIEWS"
PARALLEL_REQUESTS = 8
LONGEST_JOB = timedelta(hours=6)  # jobs are listed by when they began, and logged when they end


class BigQueryConnection(SqlAlchemyConnection):
    def __init__(
        self,
        connection: sql.Connection,
        engine: Engine,
        source: SourceSettings,
        scope: tuple[str, ...],
    ) -> None:
        super().__init__(connection, engine, source, scope)
        driver: Any = connection.connection.driver_connection
        self._client, self._storage = driver._client, driver._bqstorage_client
        self._project = connection.engine.url.host or self._client.project
        job = self._client.default_query_job_config or bigquery.QueryJobConfig()
        job.labels = {**job.labels, "application": LABEL}
        job.job_timeout_ms = source.timeout * 1000
        job.maximum_bytes_billed = job.maximum_bytes_billed or source.max_scan_bytes
        self._client.default_query_job_config = job

    def _table(self, relation: DatabaseRelation) -> Any:
        return self._client.get_table(".".join([self._project, *relation.names]))

    def statistics(self) -> Statistics:
        relations = list(self.relations())
        with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
            found = pool.map(self._statistics_of, relations)
            return {(r.schema, r.name): each for r, each in zip(relations, found, strict=True)}

    def _statistics_of(self, relation: DatabaseRelation) -> TableStatistics:
        with suppress(GoogleAPICallError):  # reading the table will report it
            if relation.is_view:
                text = f"SELECT * FROM {self.quote(*relation.names)}"
                job = self._client.query(text, bigquery.QueryJobConfig(dry_run=True))
                return TableStatistics(size=job.total_bytes_processed or 0)
            table = self._table(relation)
            # Rows that are still being streamed in, or are in outside files, move nothing here.
            is_watched = table.table_type == "TABLE" and not table.streaming_buffer
            marks = (f"{table.etag} {table.modified} {table.num_rows}",)
            size = table.num_bytes or 0
            return TableStatistics(table.num_rows or 0, size, marks if is_watched and size else ())
        return TableStatistics()

    def definition(self, view: DatabaseRelation) -> str:
        listed = self.optional_query(VIEWS.format(schema=self.quote(view.schema)))
        text = next((text for name, text in listed if name == view.name), None)
        if not (text := text or self._table(view).mview_query):
            raise Unavailable("BigQuery does not give this view's SQL.")
        return f"CREATE VIEW {self.quote(*view.names)} AS\n{text}"

    def history(self, cursor: str) -> tuple[list[Use], str]:
        since = history_start(cursor)

        def jobs(**which: Any) -> Iterator[LoggedQuery]:
            for job in self._client.list_jobs(self._project, state_filter="done", **which):
                if job.job_type != "query" or job.error_result or job.ended <= since:
                    continue
                if job.num_child_jobs:  # a script, each of whose statements is a job
                    yield from jobs(parent_job=job.job_id, all_users=which["all_users"])
                elif not job.dry_run and job.labels.get("application") != LABEL:
                    session = job.session_info.session_id if job.session_info else job.parent_job_id
                    yield job.ended, job.user_email, session, job.query

        for all_users in (True, False):
            with suppress(Forbidden):
                logged = [*jobs(min_creation_time=since - LONGEST_JOB, all_users=all_users)]
                return timed_history(logged, since)
        return [], cursor

    def _columns(self, relation: DatabaseRelation) -> list[SelectedColumn]:
        """The dialect also lists each field of a struct, as `struct.field`."""
        return [column for column in super()._columns(relation) if "." not in column.name]

    def batches(self, text: str, schema: pa.Schema, rows: int) -> Iterator[pa.RecordBatch]:
        result = self._client.query(f"{COMMENT} {text}").result()
        return (conformed(batch, schema) for batch in result.to_arrow_iterable(self._storage))
