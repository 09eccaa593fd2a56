"""Readiness, metrics and logs of the REST API."""

import logging
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager

from flask import Flask, Response, g, request

from ground.catalog.admin.health import health
from ground.catalog.core.local_connection import LocalConnection
from ground.model.codec import encode
from ground.model.errors import Unavailable
from ground.remote import wire
from ground_api.logs import log_as_json

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"  # the library reads it as it is imported
BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60)
SLOW_SECONDS = 2.5

log = logging.getLogger(__name__)


@contextmanager
def monitored() -> Iterator[None]:
    """Wraps gunicorn's master, so that its workers log JSON and add up their metrics."""
    log_as_json()
    folder = os.environ[SHARED_FOLDER] = tempfile.mkdtemp(prefix="ground-metrics-")
    owner = os.getpid()
    try:
        yield
    finally:
        if os.getpid() == owner:  # a forked process leaves through this block too
            shutil.rmtree(folder)


def monitor(app: Flask, connection: LocalConnection) -> None:
    """Add the routes /ready and /metrics, time every request, and log the slow and the failed."""
    import prometheus_client as prometheus
    from prometheus_client.multiprocess import MultiProcessCollector

    from ground_api.metrics import HealthMetrics, SourceMetrics

    registry = prometheus.CollectorRegistry()
    registry.register(HealthMetrics(connection))
    registry.register(SourceMetrics(lambda: connection.context(g.caller)))
    latency = prometheus.Histogram(
        "ground_request_seconds",
        "Time to answer a request.",
        ["route", "status"],
        registry=None,
        buckets=BUCKETS,
    )
    registry.register(MultiProcessCollector(None) if SHARED_FOLDER in os.environ else latency)  # type: ignore[no-untyped-call]

    @app.before_request
    def start_clock() -> None:
        g.began = time.perf_counter()

    @app.after_request
    def observe(response: Response) -> Response:
        route, status = request.endpoint or "unknown", response.status_code
        seconds = time.perf_counter() - g.began
        latency.labels(route, status).observe(seconds)
        if status >= 500 or seconds > SLOW_SECONDS:
            fields = {"route": route, "status": status, "seconds": round(seconds, 3)}
            log.warning("%s %s", request.method, request.path, extra={"fields": fields})
        return response

    @app.get(f"{wire.PREFIX}/ready")
    def ready() -> Response:
        found = health(connection)
        if found.failing:
            raise Unavailable(" ".join(found.failing))
        return Response(encode(found), content_type="application/json")

    @app.get(f"{wire.PREFIX}/metrics")
    def metrics() -> Response:
        text = prometheus.generate_latest(registry)
        return Response(text, content_type=prometheus.CONTENT_TYPE_LATEST)
