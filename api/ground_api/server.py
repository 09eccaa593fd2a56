"""The REST API and the web app together, under gunicorn."""

import os
from collections.abc import Callable
from pathlib import Path

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.http import Request

from ground.catalog.alerts.delivery import start_alert_sender
from ground.catalog.core.local_connection import LocalConnection
from ground.catalog.ingest.scheduling import start_scheduler
from ground.catalog.local import open_local
from ground_api.rest.app import create_api
from ground_api.rest.monitoring import monitored
from ground_api.server_worker import MAX_WAITING, Worker
from ground_api.web.app import with_pages

MAX_WORKERS = 8
GRACE_SECONDS = 30
# Longer than clients and proxies keep an idle connection, so that none is closed as it is used.
KEEP_ALIVE_SECONDS = 75
SKIPPED_BYTES = 64 << 10  # the most of an unread body that gunicorn passes over


def create_app(connection: LocalConnection) -> Flask:
    app = create_api(connection)
    app.wsgi_app = with_pages(app.wsgi_app, connection)  # type: ignore[assignment, method-assign]
    return app


class GunicornServer(BaseApplication):  # type: ignore[misc]
    """Each worker opens the catalog for itself, since no driver may cross a fork."""

    def __init__(
        self,
        location: Path,
        host: str,
        port: int,
        workers: int | None,
        ready: Callable[[str], None],
    ) -> None:
        """`ready` is told the URL once the port is open. Port 0 takes any that is free."""
        self._location = location
        self._options = {
            "bind": f"[{host}]:{port}" if ":" in host else f"{host}:{port}",
            "workers": workers or min(os.cpu_count() or 1, MAX_WORKERS),
            "worker_class": Worker,
            "threads": MAX_WAITING,  # so many connections are kept free of idle clients
            "graceful_timeout": GRACE_SECONDS,
            "keepalive": KEEP_ALIVE_SECONDS,
            "pre_request": _close_after_a_large_body,
            "limit_request_line": 8190,
            "loglevel": "warning",
            "control_socket_disable": True,
            "when_ready": lambda arbiter: ready(str(arbiter.LISTENERS[0])),
        }
        super().__init__()

    def run(self) -> None:
        with monitored():
            super().run()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        connection = open_local(self._location)
        start_alert_sender(connection.own_context())
        start_scheduler(connection.own_context())
        return create_app(connection)


def _close_after_a_large_body(_worker: object, request: Request) -> None:
    """Announce the close, since gunicorn drops a connection whose large body is refused unread."""
    headers = dict(request.headers)
    if "TRANSFER-ENCODING" in headers or int(headers.get("CONTENT-LENGTH", 0)) > SKIPPED_BYTES:
        request.force_close()
