"""Users' rules for a dataset: accepted discrepancies, and pinned column structures."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime

from ground.catalog.core.context import Context
from ground.catalog.core.names import resolve
from ground.catalog.core.operation import operation
from ground.catalog.core.records.datasets import ANALYSES
from ground.catalog.core.records.quality import RULES
from ground.catalog.core.transaction import Transaction
from ground.catalog.quality.discrepancies import find_discrepancy, version_of
from ground.catalog.quality.new_or_standing import ONE_OFF_KINDS
from ground.catalog.quality.suppressions import update_flagged
from ground.model.dataset import content_version
from ground.model.discrepancy import ColumnStructure
from ground.model.errors import Invalid, LimitExceeded, NotFound
from ground.model.quality_rules import Acceptance, Expectation, Rules

MAX_PATTERN = 10_000


@operation("GET /datasets/{name}/rules")
def rules(ctx: Context, name: str) -> Rules:
    """A dataset's pinned structures and accepted discrepancies."""
    return RULES.get(ctx.store, resolve(ctx.store, name, "dataset").id) or Rules()


@operation("POST /discrepancies/{id}/accept", "writer")
def accept(ctx: Context, id: str, group: bool = False) -> Rules:
    """Call a discrepancy's value fine, or with `group` all that share its cause, from now on.

    Accepting drift or lateness makes that one change normal, and leaves the check on.
    """
    version, found = find_discrepancy(ctx.store, id)
    once = found.kind in ONE_OFF_KINDS and not group
    acceptance = Acceptance(
        id=id,
        column=found.column,
        kind=found.kind,
        cause=found.cause,
        value=None if group or once else found.value,
        version=found.version if once else None,
        author=ctx.caller.name,
        time=datetime.now(UTC),
    )
    return _update_rules(
        ctx, version.item, lambda old: replace(old, accepted=(*_without(old, id), acceptance))
    )


@operation("POST /discrepancies/{id}/reopen", "writer")
def reopen(ctx: Context, id: str) -> Rules:
    """Undo the acceptance of a discrepancy."""
    version = version_of(ctx.store, id)
    if version is None or id not in {one.id for one in rules(ctx, version.item).accepted}:
        raise NotFound(f'No accepted discrepancy has the id "{id}". A dataset\'s rules list them.')
    return _update_rules(ctx, version.item, lambda old: replace(old, accepted=_without(old, id)))


@operation("POST /datasets/{name}/pin", "writer")
def pin(ctx: Context, name: str, column: str | None = None, regex: str | None = None) -> Rules:
    """Hold later versions to a column's inferred structure, or every column's, or to `regex`."""
    named = resolve(ctx.store, name, "dataset")
    head = ctx.store.latest([named.id]).get(named.id)
    analysis = ANALYSES.get(ctx.store, content_version(head)) if head else None
    structures = analysis.findings.structures if analysis else {}
    if column is not None and column not in structures:
        raise NotFound(f'No rows of {named.name} have been seen with a column "{column}".')
    if regex is None:
        chosen = structures if column is None else {column: structures[column]}
        pins = {name: _expectation(one) for name, one in chosen.items() if _can_pin(one)}
    elif column is not None:
        pins = {column: _regex_expectation(regex)}
    else:
        raise Invalid("A regex is pinned on one column. Name the column.")
    if not pins:
        raise Invalid(f"{column or named.name} has no structure to pin. Give a column and a regex.")
    return _update_rules(ctx, named.id, lambda old: replace(old, pins=old.pins | pins))


@operation("POST /datasets/{name}/unpin", "writer")
def unpin(ctx: Context, name: str, column: str | None = None) -> Rules:
    """Stop holding later versions to a column's pinned structure, or to any."""

    def unpinned(old: Rules) -> Rules:
        return replace(old, pins={c: p for c, p in old.pins.items() if column not in (None, c)})

    if column is not None and column not in rules(ctx, name).pins:
        raise NotFound(f'No structure is pinned on a column "{column}" of {name}.')
    return _update_rules(ctx, resolve(ctx.store, name, "dataset").id, unpinned)


def _update_rules(ctx: Context, item: str, change: Callable[[Rules], Rules]) -> Rules:
    def plan(tx: Transaction) -> Rules:
        changed = change(tx.get(RULES, item) or Rules())
        tx.put(RULES, item, changed)
        head = tx.latest(item)
        if head and (analysis := tx.get(ANALYSES, content_version(head))):
            update_flagged(tx, head, analysis.findings, changed)
        return changed

    return ctx.transact(plan)


def _without(old: Rules, id: str) -> tuple[Acceptance, ...]:
    return tuple(one for one in old.accepted if one.id != id)


def _can_pin(structure: ColumnStructure) -> bool:
    return bool(structure.forms) and all(form.pattern != "Text" for form in structure.forms)


def _expectation(structure: ColumnStructure) -> Expectation:
    return Expectation(structure.pattern, "|".join(form.regex for form in structure.forms))


def _regex_expectation(regex: str) -> Expectation:
    from ground.tables.regex import compile_regex

    if len(regex) > MAX_PATTERN:
        raise LimitExceeded(f"A regex may have at most {MAX_PATTERN:,} characters.")
    compile_regex(regex, "the pin")
    return Expectation(f"/{regex}/", regex)
