"""The servers' programs, fetched by Maven into the user's cache folder on first use."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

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
