"""What the three servers share: fetching their programs with Maven, and running them detached."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

HOST = "127.0.0.1"
START_SECONDS, STOP_SECONDS = 600, 120  # a busy machine takes many times as long as a quiet one
# A quick start and few threads matter more here than peak speed.
JAVA_OPTIONS = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData")


@dataclass(frozen=True)
class Server(ABC):
    """One server of the cluster in `folder`. Clients use the first of its two `ports`."""

    name: ClassVar[str]
    user: ClassVar[str]

    folder: Path
    ports: Sequence[int]
    tls: bool

    @abstractmethod
    def install(self) -> None:
        """Fill `home`, which is empty."""

    @abstractmethod
    def launch(self) -> None:
        """Start the process, through `spawn`."""

    @abstractmethod
    def ready(self) -> bool:
        """Whether it serves clients."""

    @property
    def home(self) -> Path:
        return self.folder / self.name

    @property
    def log(self) -> Path:
        return self.folder / f"{self.name}.log"

    @property
    def password(self) -> str:
        return self.password_file.read_text()

    @property
    def password_file(self) -> Path:
        return self.folder / f"{self.name}.password"

    @property
    def address(self) -> str:
        return f"{HOST}:{self.ports[0]}"

    def spawn(self, command: Sequence[str | Path], **options: Any) -> None:
        with self.log.open("w") as log:
            process = subprocess.Popen(
                command,
                cwd=self.home,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **options,
            )
        self._pid_file.write_text(f"{process.pid} {_start_time(process.pid)}")

    def pid(self) -> int | None:
        """Its process id, if it is running. The start time guards against a reused id."""
        if not self._pid_file.exists():
            return None
        pid, _, started = self._pid_file.read_text().partition(" ")
        return int(pid) if _start_time(int(pid)) == started else None

    def await_ready(self) -> None:
        """Exits with the end of the server's log if it dies or takes too long."""
        deadline = time.monotonic() + START_SECONDS
        while not self.ready():
            if not self.pid() or time.monotonic() > deadline:
                sys.exit(f"{self.name} did not start. {self.log} ends:\n{self.log_text()[-3000:]}")
            time.sleep(0.25)

    def log_text(self) -> str:
        return self.log.read_text(errors="replace")

    def stop(self) -> None:
        """Ask it to end, and kill it if it does not."""
        for signum in (signal.SIGTERM, signal.SIGKILL):
            if pid := self.pid():
                with suppress(ProcessLookupError):
                    (os.kill if signum == signal.SIGTERM else os.killpg)(pid, signum)
                deadline = time.monotonic() + STOP_SECONDS
                while self.pid() and time.monotonic() < deadline:
                    time.sleep(0.25)
        self._pid_file.unlink(missing_ok=True)

    @property
    def _pid_file(self) -> Path:
        return self.folder / f"{self.name}.pid"


def write_options(path: Path, options: Mapping[str, object], separator: str = "=") -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{key}{separator}{value}\n" for key, value in options.items()))


def _start_time(pid: int) -> str | None:
    """When a process started. None if it has ended."""
    command = ["ps", "-o", "state=,lstart=", "-p", str(pid)]
    fixed = {"PATH": os.environ["PATH"], "TZ": "UTC"}
    state, *started = subprocess.run(command, capture_output=True, env=fixed).stdout.split() or [
        b"Z"
    ]
    return None if state.startswith(b"Z") else b" ".join(started).decode()


INSTALL = "apt-get install default-jre-headless maven openssl procps"
PLUGIN = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1"
POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>ground</groupId><artifactId>server</artifactId><version>1</version>
<dependencies>{}</dependencies></project>"""
DEPENDENCY = """<dependency><groupId>{}</groupId><artifactId>{}</artifactId>
<version>{}</version><type>{}</type></dependency>"""


def program(name: str) -> Path:
    """Where a program is installed. Exits, naming the step that installs it, if it is not."""
    if not (found := shutil.which(name)):
        sys.exit(f"The cluster needs {name}. On Debian or Ubuntu: {INSTALL}")
    return Path(found).resolve()


def run(*command: str | Path, folder: Path, stdin: str = "") -> None:
    """Run a program to its end, with `stdin` as its input. Exits with its output if it fails."""
    done = subprocess.run(command, cwd=folder, input=stdin, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command[0]} failed in {folder}:\n{done.stdout}{done.stderr}")


def fetch_artifacts(artifacts: Sequence[str]) -> Path:
    """A folder with these `group:name:version:type` artifacts, and all that they depend on."""
    _, name, version, _ = artifacts[0].split(":")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ground"
    folder = cache / f"{name}-{version}"
    if not folder.exists():
        print(f"Fetching {name} {version} into {cache}", file=sys.stderr)
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as draft:
            listed = "".join(DEPENDENCY.format(*artifact.split(":")) for artifact in artifacts)
            Path(draft, "pom.xml").write_text(POM.format(listed))
            goal = f"{PLUGIN}:copy-dependencies"
            run(program("mvn"), "-B", "-q", goal, "-DoutputDirectory=lib", folder=Path(draft))
            if not folder.exists():  # or else another process has fetched it meanwhile
                Path(draft, "lib").rename(folder)
    return folder
