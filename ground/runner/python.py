"""Running a Python script, and stopping it before it reaches outside its folder.

This catches a script's mistakes. It is no sandbox: a compiled library opens files unseen, which is
why a script's lineage is checked before it is run.
"""

import os
import runpy
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

WRITING = os.O_WRONLY | os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_TRUNC
# Python's audit events that change files, and the places of their paths among the arguments.
CHANGES = {
    **dict.fromkeys(("os.remove", "os.rmdir", "os.truncate", "os.chmod", "os.mkdir"), (0,)),
    **dict.fromkeys(("os.rename", "os.link", "os.symlink"), (0, 1)),
    **dict.fromkeys(("shutil.rmtree", "sqlite3.connect"), (0,)),
}
FORBIDDEN = {
    **dict.fromkeys(("socket.connect", "socket.getaddrinfo"), "use the network"),
    **dict.fromkeys(
        ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn"), "run a program"
    ),
}
# These connect from compiled code, which raises no event.
DRIVERS = ("psycopg", "pyodbc", "MySQLdb", "pymssql", "cx_Oracle", "adbc_driver", "connectorx")
STOPPED = 3


def run_python(script: Path, root: Path, not_from: Sequence[Path]) -> None:
    """Exits with STOPPED if it would write outside `root`, or read data in `not_from`."""
    libraries = [Path(folder).resolve() for folder in (sys.prefix, sys.base_prefix)]

    def is_within(path: Path, folders: Sequence[Path]) -> bool:
        return any(map(path.is_relative_to, folders))

    def check(target: Any, *, writes: bool) -> None:
        if not isinstance(target, str | bytes | os.PathLike):  # a file that is already open
            return
        path = Path(os.fsdecode(target).removeprefix("file:")).resolve()
        if is_within(path, (root, scratch, Path(os.devnull))):
            return
        if writes:
            _stop(f"write to {path}, outside the folder")
        if is_within(path, not_from) and not is_within(path, libraries):
            _stop(f"read today's {path}, and not the copy in the folder")

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            check(arguments[0], writes=bool(arguments[2] & WRITING))
        elif event in CHANGES and not (event == "os.mkdir" and os.path.isdir(arguments[0])):  # noqa: PTH112
            for at in CHANGES[event]:
                check(arguments[at], writes=True)
        elif event in FORBIDDEN:
            _stop(FORBIDDEN[event])
        elif event == "import" and arguments[0].startswith(DRIVERS):
            _stop("connect to a database")

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder).resolve()
        tempfile.tempdir = os.environ["TMPDIR"] = os.environ["HOME"] = folder  # for caches
        sys.dont_write_bytecode = True
        sys.argv, sys.path[:1] = [str(script)], [str(script.parent), str(root)]
        sys.addaudithook(audit)
        runpy.run_path(str(script), run_name="__main__")


def _stop(action: str) -> NoReturn:
    """An exception could be caught by the script, which would then go on."""
    print(f"It was stopped, since it would {action}.", file=sys.stderr, flush=True)
    os._exit(STOPPED)
