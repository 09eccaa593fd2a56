"""Clients that stall must not keep the server from the others."""

import socket
from contextlib import ExitStack, suppress

import httpx
import pytest

from ground.model.dataset import Declared
from ground_api import server_worker

STALLED = 40  # more than a worker has kept threads


def stall(remote, stack, start):
    host, port = remote.url.removeprefix("http://").split(":")
    client = stack.enter_context(socket.socket())
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
    client.settimeout(60)
    client.connect((host, int(port)))
    client.sendall(start.replace("TOKEN", remote.token).replace("\n", "\r\n").encode())
    return client


def upload(token, length):
    return (
        f"POST /api/v1/reviews HTTP/1.1\nHost: localhost\nAuthorization: Bearer {token}\n"
        f'Content-Type: application/json\nContent-Length: {length}\n\n{{"sql": "SELECT 1"}}'
    )


def test_stalled_clients_hold_up_nobody_and_may_still_finish(embedded, remote):
    embedded.register_dataset("orders", [Declared("id")])
    starts = (
        "GET /api/v1/health HTTP/1.1\nHo",
        upload("wrong", 1_000_000),
        "GET /api/v1/openapi.json HTTP/1.1\nHost: localhost\nAuthorization: Bearer TOKEN\n\n" * 30,
    )
    with ExitStack() as stack:
        uploads = [stall(remote, stack, upload("TOKEN", 20)) for _ in range(STALLED)]
        for start in starts * (STALLED // 2):
            stall(remote, stack, start)

        assert httpx.get(f"{remote.url}/api/v1/health", timeout=30).status_code == 200
        assert remote.search("orders")[0].name == "orders"

        for client in uploads:
            client.sendall(b" ")
            assert client.recv(12) == b"HTTP/1.1 200"


def test_in_a_crowd_the_client_that_has_stalled_longest_is_dropped(remote):
    with ExitStack() as stack:
        first = stall(remote, stack, "GET /")
        assert httpx.get(f"{remote.url}/api/v1/health", timeout=30).status_code == 200
        crowd = [stall(remote, stack, "GET /") for _ in range(server_worker.MAX_WAITING)]

        first.settimeout(server_worker.CLIENT_SECONDS / 2)
        with suppress(ConnectionResetError):
            assert first.recv(1) == b""
        crowd[-1].setblocking(False)
        with pytest.raises(BlockingIOError):
            crowd[-1].recv(1)


def test_the_start_of_a_body_is_not_taken_for_the_whole(remote):
    with ExitStack() as stack:
        client = stall(remote, stack, upload("TOKEN", 100))
        client.shutdown(socket.SHUT_WR)

        assert client.recv(12) == b"HTTP/1.1 400"
