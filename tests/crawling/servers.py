"""Real databases and an S3 server on loopback, each with a data folder of its own."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

PASSWORD = "hunter2-p@ss/word"
# Both databases refuse to run as root.
UNPRIVILEGED = {"user": "nobody"} if os.geteuid() == 0 else {}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def program(name, package):
    folders = [*sorted(Path("/usr/lib/postgresql").glob("*/bin")), "/usr/sbin", os.environ["PATH"]]
    found = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    return found or pytest.skip(f"Needs {name}: apt-get install {package}")


def wait_until(is_ready, server, seconds=120):
    deadline = time.monotonic() + seconds
    while not is_ready():
        assert server.poll() is None, "the server ended"
        assert time.monotonic() < deadline, "the server did not start"
        time.sleep(0.1)


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(command, stop=signal.SIGTERM, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **quiet, **options) as server:
        try:
            yield server
        finally:
            server.send_signal(stop)


@contextmanager
def s3_server():
    """Yields the URL of moto's server. While it runs, no client asks the cloud who it is."""
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    with pytest.MonkeyPatch.context() as patch, running(command) as server:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_REGION", "us-east-1")
        wait_until(lambda: listens(port), server)
        yield f"http://127.0.0.1:{port}"


@contextmanager
def data_folder():
    with tempfile.TemporaryDirectory() as folder:
        if UNPRIVILEGED:
            shutil.chown(folder, **UNPRIVILEGED)
        yield Path(folder)


def succeeds(command):
    return subprocess.run(command, capture_output=True).returncode == 0


@contextmanager
def postgresql():
    """Yields the port of a server whose user `ann` has PASSWORD."""
    initdb, postgres, ready = (
        program(n, "postgresql") for n in ("initdb", "postgres", "pg_isready")
    )
    port = free_port()
    with data_folder() as folder:
        (folder / "password").write_text(PASSWORD)
        how = {"cwd": folder, **UNPRIVILEGED}
        setup = [
            initdb,
            "data",
            "-U",
            "ann",
            "--pwfile=password",
            "-A",
            "scram-sha-256",
            "-E",
            "UTF8",
        ]
        subprocess.run([*setup, "--no-sync", "--no-locale"], check=True, capture_output=True, **how)
        command = [postgres, "-D", "data", "-F", "-h", "127.0.0.1", "-p", str(port), "-k", folder]
        command += ["-c", "shared_preload_libraries=pg_stat_statements"]
        with running(command, signal.SIGINT, **how) as server:  # SIGTERM waits for clients
            wait_until(lambda: succeeds([ready, "-h", folder, "-p", str(port)]), server)
            yield port


@contextmanager
def mysql(daemon):
    """Like `mariadb`, for MySQL's own server, which Debian lacks."""
    port = free_port()
    with data_folder() as folder:
        (folder / "init.sql").write_text(
            f"CREATE USER ann@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';\n"
            "GRANT ALL ON *.* TO ann@'127.0.0.1';"
        )
        how = {"cwd": folder, **UNPRIVILEGED}
        common = [daemon, "--no-defaults", f"--datadir={folder}/data", f"--tmpdir={folder}"]
        subprocess.run([*common, "--initialize-insecure"], check=True, capture_output=True, **how)
        network = ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/socket"]
        quick = [
            "--mysqlx=OFF",
            "--skip-name-resolve",
            "--skip-log-bin",
            "--innodb-fast-shutdown=2",
        ]
        with running(
            [*common, *network, *quick, f"--init-file={folder}/init.sql"], **how
        ) as server:
            wait_until(lambda: listens(port), server)
            yield port


@contextmanager
def mariadb():
    """Yields the port of a server whose user `ann` has PASSWORD."""
    install, daemon = (program(n, "mariadb-server") for n in ("mariadb-install-db", "mariadbd"))
    port = free_port()
    with data_folder() as folder:
        (folder / "init.sql").write_text(
            f"GRANT ALL ON *.* TO ann@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';"
        )
        how = {"cwd": folder, **UNPRIVILEGED}
        common = ["--no-defaults", f"--datadir={folder}/data", f"--tmpdir={folder}"]
        subprocess.run([install, *common, "--skip-test-db"], check=True, capture_output=True, **how)
        network = ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/socket"]
        command = [
            daemon,
            *common,
            *network,
            "--skip-name-resolve",
            f"--init-file={folder}/init.sql",
        ]
        with running(command, **how) as server:
            wait_until(lambda: listens(port), server)
            yield port
