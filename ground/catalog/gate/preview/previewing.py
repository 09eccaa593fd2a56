"""The `preview` method, and the operation that works out what a branch would do."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from ground.catalog.core.context import Context
from ground.catalog.core.operation import Client, operation
from ground.catalog.gate.preview.baseline import preview_baseline
from ground.catalog.gate.preview.data_diffs import with_data_diffs
from ground.catalog.ingest.crawler import load_entry_points
from ground.catalog.metamodel.items import edges_at
from ground.model.names import canonical_uri
from ground.model.preview import Baseline, Branch, Consequence, Preview
from ground.model.script_lineage import STAR

if TYPE_CHECKING:
    from ground.catalog.gate.preview.merge import Merge


class TreeReader(Protocol):
    """Reads a working tree. It is found through the `ground.trees` entry point."""

    def scripts(self) -> list[str]: ...

    def branch(self, baseline: Baseline) -> Branch: ...


def preview(
    client: Client, folder: str | os.PathLike[str], against: str | os.PathLike[str] | None = None
) -> Preview:
    """What merging a working tree would break and change. It writes nothing.

    The folder is a crawled one, or another checkout of it. `against` is the folder, database or
    schema where the branch has been built, and adds the data diff of each affected table.
    """
    [reader] = load_entry_points("ground.trees", last="")
    tree: TreeReader = reader(Path(folder).expanduser())
    baseline = client.call(preview_baseline, canonical_uri(os.fspath(folder)), tree.scripts())
    found = client.call(preview_branch, tree.branch(baseline))
    return found if against is None else with_data_diffs(client, found, os.fspath(against))


@operation("POST /previews", body="branch")
def preview_branch(ctx: Context, branch: Branch) -> Preview:
    """What a branch's edits would do. Its code is parsed, and neither run nor kept."""
    from ground.catalog.gate.preview.breaks import breaks
    from ground.catalog.gate.preview.changes import Changes
    from ground.catalog.gate.preview.merge import Merge

    merge = Merge(ctx, branch)
    changes = Changes(merge)
    plain = [replace(one, name=merge.name_at(one.name)) for one in branch.breaking]
    said = {one.name for one in plain}
    found = (one for one in breaks(ctx, merge) if one.column or one.name not in said)
    breaking, changed = (*plain, *dict.fromkeys(found)), tuple(changes.consequences())
    unchecked = tuple(_unchecked(ctx, merge, {one.name for one in breaking if not one.column}))
    edits = (edit for edit in branch.edits if edit.action != "test")
    edited = {path for edit in edits for path in edit.causes or (edit.path,)}.union(
        branch.no_effect
    )
    matter = {path for one in (*breaking, *changed, *unchecked) for path in one.edits}
    quiet = {path for script in changes.no_effect for path in script.causes}.union(branch.no_effect)
    return Preview(
        tuple(sorted(edited | matter)),
        breaking,
        changed,
        tuple(changes.personal()),
        tuple(sorted(quiet - matter)),
        unchecked,
    )


def _unchecked(ctx: Context, merge: "Merge", lack_a_table: set[str]) -> Iterator[Consequence]:
    from ground.catalog.gate.preview.breaks import unknown_tables

    for script in merge.scripts.values():
        reasons = sorted(script.after.gaps - script.before.gaps)
        reasons = [f"Part of it was not followed: {gap.rstrip('.')}." for gap in reasons]
        if script.edit and script.edit.problem:
            reasons.append(script.edit.problem)
        for table in () if script.name in lack_a_table else unknown_tables(merge, script):
            reasons.append(f"It reads {merge.name_of(table)}, which is not in the catalog.")
        for table, columns in script.after.defines.items() if script.causes else ():
            if STAR in columns and STAR not in script.before.defines.get(table, STAR):
                reasons.append(f"The columns of {merge.name_of(table)} are no longer all known.")
        for reason in reasons:
            yield Consequence(name=script.name, reason=reason, type="script", edits=script.causes)
    for table in sorted({*merge.columns, *merge.gone}) if ctx.unfiltered else ():
        every = edges_at(ctx.unrestricted().store, "lineage_edge", "source", [table], None)
        if len(every) > len(merge.edges("source", table)):
            reason = "Some of what reads it is hidden from you."
            yield Consequence(name=merge.name_of(table), reason=reason, edits=merge.causes[table])
