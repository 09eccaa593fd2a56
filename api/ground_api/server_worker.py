"""A gunicorn worker that slow clients cannot hold.

Gunicorn's own keeps one of a few threads for as long as a client takes to send or to receive.
Here every request gets a thread, but only a few work at once, and one that waits for its client
does not count among those.
"""

import resource
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from io import RawIOBase
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from gunicorn.util import close_graceful
from gunicorn.workers.gthread import TConn, ThreadWorker
from werkzeug.wsgi import ClosingIterator, LimitedStream

WORKING = 8  # requests at once; they mostly wait on a store
KEPT_THREADS = 16  # each keeps its connections to the stores
# A client has this long to send its headers, and to send or receive each part of a body.
CLIENT_SECONDS, PART_BYTES = 60, 64 << 10
# Past this many waiting clients, the slowest are dropped much sooner.
MAX_WAITING, CROWDED_SECONDS = 128, 1
OPEN_FILES = 8192  # for 1,000 sockets, each with a temporary file and connections to the stores


class Worker(ThreadWorker):  # type: ignore[misc]
    """Requests take turns to work, and each gives up its turn while it waits for its client."""

    def init_process(self) -> None:
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(OPEN_FILES, hard)), hard))
        self._turns = threading.Semaphore(WORKING)
        self._waiting: dict[socket.socket, float] = {}  # since when, the longest first
        super().init_process()

    def get_thread_pool(self) -> Executor:
        return _ThreadForEach()

    def load_wsgi(self) -> None:
        super().load_wsgi()
        self.wsgi: WSGIApplication = partial(self._respond, self.wsgi)

    def handle(self, conn: TConn) -> object:
        """Serve one request. Returns something true if the connection stays open."""
        self._waiting[conn.sock] = time.monotonic()
        try:
            if not (stays_open := super().handle(conn)):
                # Wait for the client's close here, or gunicorn would do so in its main loop.
                with suppress(OSError):
                    close_graceful(conn.sock.dup())
                _drop(conn.sock)
            return stays_open
        finally:
            self._waiting.pop(conn.sock, None)

    def notify(self) -> None:
        """The main loop calls this at least once a second."""
        super().notify()
        waiting, now = self._waiting.copy(), time.monotonic()
        for place, (client, since) in enumerate(waiting.items()):
            is_crowded = len(waiting) - place > MAX_WAITING
            if now - since < (CROWDED_SECONDS if is_crowded else CLIENT_SECONDS):
                break
            _drop(client)

    def _respond(
        self, app: WSGIApplication, environ: WSGIEnvironment, start: StartResponse
    ) -> Iterator[bytes]:
        client, stream = environ["gunicorn.socket"], environ["wsgi.input"]

        def read(size: int) -> bytes:
            with self._waiting_for(client):
                return bytes(stream.read(min(size, PART_BYTES)))

        # Gunicorn would pass off the start of a body as the whole, if its client were dropped.
        length, body = environ.get("CONTENT_LENGTH"), _Body(read)
        environ["wsgi.input"] = LimitedStream(body, int(length)) if length else body  # type: ignore[arg-type]
        self._take_turn(client)
        try:
            reply = ClosingIterator(app(environ, start))
            try:
                for chunk in reply:
                    for at in range(0, len(chunk), PART_BYTES):
                        with self._waiting_for(client):
                            yield chunk[at : at + PART_BYTES]
            finally:
                reply.close()
        finally:
            self._end_turn(client)

    @contextmanager
    def _waiting_for(self, client: socket.socket) -> Iterator[None]:
        self._end_turn(client)
        try:
            yield
        finally:
            self._take_turn(client)

    def _take_turn(self, client: socket.socket) -> None:
        del self._waiting[client]
        self._turns.acquire()

    def _end_turn(self, client: socket.socket) -> None:
        self._turns.release()
        self._waiting[client] = time.monotonic()


class _Body(RawIOBase):
    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


class _ThreadForEach(Executor):
    """Runs each task at once: on a kept thread, or else on one that ends with the task."""

    def __init__(self) -> None:
        self._kept = ThreadPoolExecutor(KEPT_THREADS)
        self._free = threading.Semaphore(KEPT_THREADS)

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        if self._free.acquire(blocking=False):
            future = self._kept.submit(fn, *args, **kwargs)
            future.add_done_callback(lambda _: self._free.release())
        else:
            spare = ThreadPoolExecutor(1)
            future = spare.submit(fn, *args, **kwargs)
            spare.shutdown(wait=False)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._kept.shutdown(wait, cancel_futures=cancel_futures)


def _drop(client: socket.socket) -> None:
    """End any read or write of a socket. The thread that serves it then closes it."""
    with suppress(OSError):
        client.shutdown(socket.SHUT_RDWR)
