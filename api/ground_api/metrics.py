"""Prometheus metrics that are read afresh at each scrape."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ground.catalog.admin.health import health
from ground.catalog.core.local_connection import LocalConnection

WORKER_COUNTS = {
    "recorded": "Observations that this worker has committed.",
    "buried": "Messages that this worker has given up on.",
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
class WorkerMetrics(Collector):
    counts: Mapping[str, float]

    def collect(self) -> Iterator[Metric]:
        for name, meaning in WORKER_COUNTS.items():
            yield CounterMetricFamily(f"ground_worker_{name}", meaning, self.counts.get(name, 0))
