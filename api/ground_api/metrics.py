"""Prometheus metrics that are read afresh at each scrape."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ground.catalog.admin.health import health, source_health
from ground.catalog.core.context import Context
from ground.catalog.core.local_connection import LocalConnection
from ground.model.errors import Unavailable

WORKER_COUNTS = {
    "recorded": "Observations that this worker has committed.",
    "buried": "Messages that this worker has given up on.",
    "failed_reads": "Tables in this worker's reach that it could not read.",
    "helped": "Shares of other workers' large tables that this worker has analysed.",
    "too_new": "Times that this worker has left a message for a newer one.",
    "outages": "Times that this worker has had to wait for a server.",
    "busy_seconds": "Time that this worker has spent on messages.",
}


@dataclass(frozen=True, slots=True, eq=False)
class HealthMetrics(Collector):
    """A metric is left out while its server is down."""

    connection: LocalConnection

    def collect(self) -> Iterator[Metric]:
        found = health(self.connection)
        up = GaugeMetricFamily("ground_up", "Whether it answers.", labels=["dependency"])
        for name, fault in found.faults.items():
            up.add_metric([name], fault is None)
        yield up
        if found.index_lag is not None:
            yield GaugeMetricFamily("ground_index_lag", "Commits not yet indexed.", found.index_lag)
        if queue := found.queue:
            yield GaugeMetricFamily("ground_queue_lag", "Messages not yet done.", queue.waiting)
            yield GaugeMetricFamily("ground_dead_letters", "Not yet replayed.", queue.dead)
            yield GaugeMetricFamily("ground_workers", "Workers that are running.", queue.workers)


@dataclass(frozen=True, slots=True, eq=False)
class SourceMetrics(Collector):
    """Metrics of the sources that the caller may see. There are none while the store is down."""

    context: Callable[[], Context]

    def collect(self) -> Iterator[Metric]:
        succeeded, failed = (
            GaugeMetricFamily(f"ground_source_{name}", meaning, labels=["source"])
            for name, meaning in (
                ("last_success_timestamp_seconds", "When a crawl last listed it, or 0."),
                ("failed_tables", "Tables that the last crawl could not read."),
            )
        )
        with suppress(Unavailable):
            for source in source_health(self.context()):
                when = source.succeeded.timestamp() if source.succeeded else 0
                succeeded.add_metric([source.name], when)
                failed.add_metric([source.name], source.failed_tables)
        yield from (succeeded, failed)


@dataclass(frozen=True, slots=True, eq=False)
class WorkerMetrics(Collector):
    counts: Mapping[str, float]

    def collect(self) -> Iterator[Metric]:
        for name, meaning in WORKER_COUNTS.items():
            yield CounterMetricFamily(f"ground_worker_{name}", meaning, self.counts.get(name, 0))
