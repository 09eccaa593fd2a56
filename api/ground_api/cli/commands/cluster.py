"""Running a cluster: its workers, its queue, and whether all is well."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from ground_api.cli.common import catalog, connection, main, prints, suggest
from ground_api.text import counted, safe, table

if TYPE_CHECKING:
    from ground.catalog.admin.health import Health
    from ground.catalog.core.local_connection import LocalConnection
    from ground.model.messages import DeadLetter, QueueStatus


def _connection() -> "LocalConnection":
    from ground.catalog.core.local_connection import LocalConnection

    if not isinstance(opened := connection(), LocalConnection):
        raise click.UsageError("This needs the catalog's folder or its .toml file, not a URL.")
    return opened


@main.command()
@click.option("--metrics-port", type=click.IntRange(1, 65535), help="Serve Prometheus metrics.")
@click.option("--metrics-host", default="127.0.0.1", show_default=True, help="Where to serve them.")
def worker(metrics_port: int | None, metrics_host: str) -> None:
    """Consume a cluster's queue. On SIGTERM or Ctrl-C, finish the current batch and stop."""
    import signal

    from prometheus_client import CollectorRegistry, start_http_server

    from ground.catalog.ingest.workers.worker import Worker
    from ground_api.logs import log_as_json
    from ground_api.metrics import HealthMetrics, WorkerMetrics

    connection = _connection()
    running = Worker(connection)
    if metrics_port:
        registry = CollectorRegistry()
        registry.register(HealthMetrics(connection))
        registry.register(WorkerMetrics(running.counts))
        try:
            start_http_server(metrics_port, metrics_host, registry)
        except OSError as error:
            place = f"{metrics_host}:{metrics_port}"
            raise click.ClickException(f"Cannot listen on {place}: {error.strerror}.") from None
    for signum in (signal.SIGTERM, signal.SIGINT):
        signal.signal(signum, lambda *_: running.stop())
    log_as_json()
    running.run()


def _status(status: "QueueStatus") -> Iterator[str]:
    workers, waiting = counted(status.workers, "worker"), counted(status.waiting, "message")
    yield f"{workers} running, {waiting} waiting, {counted(status.dead, 'dead letter')}."
    if not status.workers:
        yield f"Start one with: {suggest('worker')}"
    if status.dead:
        yield f"List them with: {suggest('queue', 'dead')}"


def _health(found: "Health") -> Iterator[str]:
    yield from (f"{name}: {safe(fault or 'ready')}" for name, fault in found.faults.items())
    if found.index_lag:
        yield f"The index is {counted(found.index_lag, 'commit')} behind."
    if found.queue:
        yield from _status(found.queue)


@main.command()
@prints(_health, failed=lambda found: found.failing)
def ready() -> "Health":
    """Ask the store, the index and the queue whether they can be used."""
    from ground.catalog.admin.health import health

    return health(_connection())


@main.group()
def queue() -> None:
    """Look into a cluster's queue."""


@queue.command()
@prints(_status)
def status() -> "QueueStatus":
    """Count the workers, the messages that wait, and the dead letters."""
    return catalog().queue_status()


def _letters(letters: list["DeadLetter"]) -> Iterator[str]:
    yield from table(
        ("time", "uri", "cause"), ((each.time, each.key, each.cause) for each in letters)
    )
    yield f"Try them again with: {suggest('queue', 'replay')}" if letters else "No dead letters."


@queue.command()
@prints(_letters)
def dead() -> list["DeadLetter"]:
    """List the messages that the workers gave up on."""
    return catalog().dead_letters()


@queue.command()
@prints(lambda letters: [f"Queued {counted(len(letters), 'dead letter')} again."])
def replay() -> list["DeadLetter"]:
    """Give the workers every dead letter again."""
    return catalog().replay_dead_letters()
