"""Whether what a script wrote equals the recorded version, and if not, why."""

from pathlib import Path
from tempfile import TemporaryDirectory

from ground.catalog.data_diff.comparing import compare
from ground.catalog.reproducing.building import Build, copy_table
from ground.catalog.reproducing.commands import Command
from ground.catalog.reproducing.restoring import SNAPSHOT_MARK
from ground.model.errors import GroundError
from ground.model.names import PART


def verify_output(build: Build, command: Command, id: str) -> None:
    """Add to the build's `differences` if a table that a command wrote is not as recorded."""
    if build.restorer(id).is_in_place():
        return
    table, script = build.plan.tables[id], command.step.script.name
    part = "".join(table.name.partition(PART)[1:])
    with TemporaryDirectory() as scratch:
        path = build.path(id)
        recorded = Path(scratch) / path.relative_to(build.folder)
        survives = build.restorer(id, Path(scratch)).restore()
        if survives and _are_equal(f"{recorded}{part}", f"{path}{part}"):
            if SNAPSHOT_MARK not in table.digest:
                build.notes.append(f"{table.name} has the same rows, in another order or format.")
            return
        copy_table(path, first := Path(scratch, f"first-{path.name}"))
        if build.execute(command) or not _are_equal(f"{first}{part}", f"{path}{part}"):
            reason = f"{script} is not deterministic: two runs on the same inputs differ."
        elif survives:
            reason = (
                f"{script} gives the same result twice, but not the recorded one. It may depend on "
                "the date, a setting or a library's version."
            )
        else:
            reason = (
                f"{script} gives the same result twice, with another digest than was recorded. Its "
                "rows may only be in another order, but no copy survives to compare them with."
            )
    build.differences[id] = f"{table.name} differs from version {table.version}. {reason}"


def _are_equal(one: str, other: str) -> bool:
    try:
        return not compare(one, other, ())
    except GroundError:  # as when they have no column in common
        return False
