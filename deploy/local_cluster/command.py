"""The commands `up` and `down`."""

import argparse
import json
import os
import secrets
import shlex
import shutil
import signal
import socket
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from local_cluster.server import HOST, Server, program, run
from local_cluster.servers import CERTIFICATE, CHANGE_READER, KEY, Elasticsearch, Kafka, Neo4j

SERVER_TYPES = (Neo4j, Kafka, Elasticsearch)
PLAN = "cluster.json"  # the ports, and whether they speak TLS
# Below the ephemeral ports, one of which a client could take while its server is down.
PORTS = range(20_000, 32_000)


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Run Neo4j, Kafka and Elasticsearch on loopback, with DIR/ground.toml to "
        "reach them. Their data stays in DIR, and `up` starts whichever are not running."
    )
    parser.add_argument("command", choices=["up", "down"])
    parser.add_argument("folder", metavar="DIR", type=Path)
    parser.add_argument("--only", choices=[kind.name for kind in SERVER_TYPES], help="one server")
    parser.add_argument("--tls", action="store_true", help="make a new cluster that speaks TLS")
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    os.umask(0o077)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that `up` undoes itself

    if not (folder / PLAN).exists():
        if arguments.command == "down":
            sys.exit(f"There is no cluster in {folder}.")
        _plan(folder, arguments.tls)
    chosen = [server for server in _servers(folder) if arguments.only in (None, server.name)]
    if arguments.command == "down":
        down(chosen)
    else:
        up(chosen)
        location = shlex.quote(str(folder / "ground.toml"))
        print(f"The cluster is up. Use it with:\n  export GROUND_CATALOG={location}")
        print("  ground worker &\n  ground crawl FOLDER")


def up(servers: Sequence[Server]) -> None:
    """Start the servers that are not running, and wait for all. If one fails, stop the others."""
    stopped = [server for server in servers if not server.pid()]
    with ExitStack() as on_failure:
        on_failure.callback(down, stopped)
        for server in stopped:
            if not server.home.exists():
                _install(server)
            server.launch()
        for server in servers:
            server.await_ready()
        on_failure.pop_all()


def down(servers: Sequence[Server]) -> None:
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda server: server.stop(), servers))


def _install(server: Server) -> None:
    server.home.mkdir()
    try:
        server.install()
    except BaseException:
        shutil.rmtree(server.home)
        raise


def _servers(folder: Path) -> list[Server]:
    plan = json.loads((folder / PLAN).read_text())
    return [kind(folder, plan["ports"][kind.name], plan["tls"]) for kind in SERVER_TYPES]


def _plan(folder: Path, tls: bool) -> None:
    """Choose a new cluster's ports, passwords and certificate, and write its settings."""
    for name in ("java", "ps"):
        program(name)
    if (folder / "ground.toml").exists():
        sys.exit(f"{folder} holds the settings of another catalog. Choose a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    if tls:
        request = f"req -x509 -newkey rsa:2048 -nodes -days 3650 -keyout {KEY} -out {CERTIFICATE}"
        names = ["-subj", "/CN=ground", "-addext", f"subjectAltName=IP:{HOST}"]
        run(program("openssl"), *request.split(), *names, folder=folder)
    free = filter(_is_free, secrets.SystemRandom().sample(PORTS, len(PORTS)))
    ports = {kind.name: [next(free), next(free)] for kind in SERVER_TYPES}
    (folder / PLAN).write_text(json.dumps({"ports": ports, "tls": tls}))
    sections = []
    for server in _servers(folder):
        server.password_file.write_text(secrets.token_hex(24))
        sections.append(_section(server))
    (folder / "ground.toml").write_text("\n".join(sections))


def _section(server: Server) -> str:
    settings = {
        "address": server.address,
        "user": server.user,
        "password": f"file:{server.password_file}",
        "tls": server.tls,
    }
    if isinstance(server, Kafka):
        settings["change_readers"] = [CHANGE_READER]
    if server.tls:
        settings["ca"] = str(server.folder / CERTIFICATE)
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in settings.items()]
    return "\n".join([f"[{server.name}]", *lines, ""])


def _is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True
