"""Whether a file is on a network file system, where SQLite's write-ahead log is not safe."""

import logging
from contextlib import suppress
from pathlib import Path

log = logging.getLogger(__name__)

MOUNTS = Path("/proc/self/mounts")
NETWORK_TYPES = frozenset(
    {"nfs", "nfs4", "cifs", "smb3", "smbfs", "afs", "ceph", "lustre", "gpfs", "beegfs", "glusterfs"}
    | {"sshfs", "s3fs", "gcsfuse", "blobfuse", "blobfuse2", "rclone", "juicefs", "unc"}
)


def warn_if_on_network(path: Path) -> None:
    """It only warns, since a catalog that is already there must still open, to be exported."""
    if (kind := _file_system_type(path.resolve())) in NETWORK_TYPES:
        log.warning(
            "%s is on a network file system (%s), where SQLite's write-ahead log (WAL) does not "
            "work and the catalog can be damaged. Move it to a local disk, and share it with "
            "`ground serve`.",
            path,
            kind,
        )


def _file_system_type(path: Path) -> str:
    """Known on Linux, and for a Windows share that is named as one."""
    types = {}
    with suppress(OSError):
        for line in MOUNTS.read_text(errors="replace").splitlines():
            _, folder, kind, *_ = line.split(" ")
            types[folder.replace(r"\040", " ")] = kind.removeprefix("fuse.")
    unlisted = "unc" if path.drive.startswith("\\\\") else ""
    return next((types[str(folder)] for folder in path.parents if str(folder) in types), unlisted)
