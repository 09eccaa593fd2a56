"""What a merge would break: readers of a column or a table that is gone, tests and contracts."""

import re
from collections.abc import Iterator

from ground.catalog.core.context import Context
from ground.catalog.core.entries import is_read
from ground.catalog.core.records.names import NAMES
from ground.catalog.core.records.quality import RULES
from ground.catalog.gate.preview.merge import Merge, MergedScript, folded
from ground.catalog.lineage.name_resolution import References
from ground.catalog.quality.contracts import bind, bound_contracts
from ground.contracts.odcs import parse_contract
from ground.model.contracts import BoundContract
from ground.model.dataset import COLUMNS, CONSUMER, NAME, OWNER, URI
from ground.model.errors import GroundError
from ground.model.graph import Draft
from ground.model.lineage import VIA, links_in
from ground.model.preview import Consequence
from ground.model.projects import BUILT_BY
from ground.model.script_lineage import STAR
from ground.model.tags import Tags


def breaks(ctx: Context, merge: Merge) -> Iterator[Consequence]:
    for script in merge.scripts.values():
        yield from _in_script(merge, script)
    for table in sorted({*merge.columns, *merge.gone}):
        yield from _without_code(merge, table)
        yield from _pins(merge, table)
    yield from _column_uses(merge)
    yield from _contracts(ctx, merge)


def _no_longer(merge: Merge, table: str, column: str | None) -> str:
    name = merge.name_of(table)
    return (
        f'"{column}", which {name} no longer has' if column else f"{name}, which is no longer made"
    )


def _lacking(merge: Merge, table: str, column: str) -> str:
    return f'"{column}", which {merge.name_of(table)} would lack'


def _in_script(merge: Merge, script: MergedScript) -> Iterator[Consequence]:
    before, after = script.before, script.after
    tags = script.old.tags if script.old else Tags({})
    is_test = script.edit and script.edit.action == "test"
    owners = (merge.tags_of(table).get(OWNER) for table in sorted(after.outputs))

    def broken(column: str | None, reason: str, table: str = "") -> Consequence:
        return Consequence(
            name=script.name,
            column=column,
            reason=reason,
            type=tags.get(CONSUMER, "test" if is_test else "script"),
            line=None if CONSUMER in tags else after.missing.get(column or ""),
            edits=merge.causes.get(table) or merge.causes_of(script),
            owner=owner,
        )

    owner = tags.get(OWNER) or next(filter(None, owners), None)
    lost = {c.casefold(): t for t in sorted(after.inputs) for c in merge.lost_columns(t)}
    missing = [name for name in after.missing if name.casefold() not in folded(before.missing)]
    if script.code and script.code.language != "sql":  # a library may take a column in any argument
        kept = folded(c for t in after.inputs for c in merge.columns_after(t)) | folded(missing)
        kept |= folded(link.target for links in after.links.values() for link in links)
        quoted = re.findall(r"""(?<=['"])[^'"\n]+(?=['"])""", script.code.text)
        missing += [name for name in dict.fromkeys(quoted) if name.casefold() in lost.keys() - kept]
    for name in missing:
        if table := lost.get(name.casefold()):
            yield broken(name, f"It reads {_no_longer(merge, table, name)}.", table)
        elif merge.unread.isdisjoint(after.inputs):
            yield broken(name, f'It reads "{name}", which none of its tables would have.')
    for table in sorted(after.inputs & merge.gone):
        yield broken(None, f"It reads {_no_longer(merge, table, None)}.", table)
    if any(is_read(merge.tx.latest(table)) for table in before.inputs - after.inputs):
        for table in unknown_tables(merge, script):
            yield broken(None, f"It now reads {merge.name_of(table)}, which does not exist.")


def unknown_tables(merge: Merge, script: MergedScript) -> list[str]:
    """The tables that it newly reads, which no crawl has seen and no script makes."""
    made = {table for one in merge.scripts.values() for table in one.after.outputs}
    new = sorted(script.after.inputs - script.before.inputs - made)
    return [t for t in new if merge.tx.latest(t) is None and not merge.edges("target", t)]


def _without_code(merge: Merge, table: str) -> Iterator[Consequence]:
    """Jobs and dashboards whose lineage was reported or declared."""
    lost = folded(merge.lost_columns(table))
    for edge, state in merge.edges("source", table):
        target, via = merge.tags_of(edge.target or ""), state.tags.get(VIA)
        named = merge.tx.get(NAMES, via or edge.target or "")
        is_own = {via, edge.target} & merge.scripts.keys() or BUILT_BY in target
        if named is None or is_own:
            continue
        columns = {link.source for link in links_in(state.tags) if link.source.casefold() in lost}
        for column in [None] if table in merge.gone else sorted(columns):
            yield Consequence(
                name=named.name,
                column=column,
                reason=f"It reads {_no_longer(merge, table, column)}.",
                type=target.get(CONSUMER, named.type),
                edits=merge.causes[table],
                owner=target.get(OWNER),
            )


def _pins(merge: Merge, table: str) -> Iterator[Consequence]:
    rules = RULES.get(merge.store, table)
    for column in merge.lost_columns(table):
        if rules and column in rules.pins:
            reason, edits = "The column is pinned, and would be gone.", merge.causes[table]
            yield Consequence(name=merge.name_of(table), column=column, reason=reason, edits=edits)


def _lacks(merge: Merge, table: str, column: str) -> bool:
    """Whether a table would lack a column. Its code may be ahead of its last crawl."""
    wanted = {column.casefold(), STAR}
    if table in merge.columns:
        is_lost = column.casefold() in folded(merge.lost_columns(table))
        return is_lost or wanted.isdisjoint(folded(merge.columns[table]))
    if not merge.tags_of(table).get(COLUMNS) or wanted & folded(merge.columns_before(table)):
        return False
    return column.casefold() not in folded(merge.inferred_columns(table))


def _head(merge: Merge, path: str) -> Draft:
    tags = Tags({NAME: merge.name_at(path), URI: f"{merge.branch.root}/{path}"})
    return Draft(id="", item=path, parents=(), tags=tags)


def _column_uses(merge: Merge) -> Iterator[Consequence]:
    known = NAMES.many(merge.store, {use.table for use in merge.branch.uses})
    merge.tx.load(known)
    merge.tx.load_heads()
    for use in merge.branch.uses:
        by_name = References(merge.tx, _head(merge, use.path))
        for table in [use.table] if use.table in known else by_name.ids(use.table):
            if _lacks(merge, table, use.column) and table not in merge.unread:
                yield Consequence(
                    name=merge.name_at(use.path),
                    column=use.column,
                    reason=f"{use.by} needs {_lacking(merge, table, use.column)}.",
                    type="test",
                    edits=merge.causes.get(table) or (use.path,),
                    owner=merge.tags_of(table).get(OWNER),
                )


def _contracts(ctx: Context, merge: Merge) -> Iterator[Consequence]:
    """The branch's own text of a contract replaces the catalog's."""
    replaced = {edit.script for edit in merge.branch.edits}
    for bound in bound_contracts(ctx):
        if bound.script not in replaced:
            yield from _in_contract(merge, bound, ())
    for edit in merge.branch.edits:
        if edit.code and edit.code.language == "contract":
            name, own = merge.name_at(edit.path), (edit.path,)
            try:
                contract = parse_contract(edit.code.text, name)
            except GroundError as error:
                yield Consequence(name=name, reason=str(error), type="contract", edits=own)
                continue
            for bound in bind(merge.tx, _head(merge, edit.path), contract):
                yield from _in_contract(merge, bound, own)


def _in_contract(merge: Merge, bound: BoundContract, own: tuple[str, ...]) -> Iterator[Consequence]:
    table = bound.dataset.dataset if bound.dataset else ""
    edits = merge.causes.get(table) or own
    if not (table and edits):
        return
    needed: dict[str | None, int | None] = {None: bound.table.line}
    if table not in merge.gone:
        columns = ((c, rule.line) for rule in reversed(bound.table.rules) for c in rule.columns)
        needed = {column: line for column, line in columns if _lacks(merge, table, column)}
    for column, line in needed.items():
        yield Consequence(
            name=bound.contract.name,
            column=column,
            reason=f"It promises {_lacking(merge, table, column)}."
            if column
            else f"It promises {_no_longer(merge, table, None)}.",
            type="contract",
            line=line,
            edits=edits,
            owner=merge.tags_of(table).get(OWNER),
        )
