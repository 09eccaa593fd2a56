"""Users' rules for a dataset: accepted discrepancies, and pinned column structures."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import filterfalse
from typing import Any

from more_itertools import unique_everseen

from ground.catalog.core.context import Context
from ground.catalog.core.names import resolve
from ground.catalog.core.operation import operation
from ground.catalog.core.records.datasets import ANALYSES
from ground.catalog.core.records.quality import RULES
from ground.catalog.core.transaction import Transaction
from ground.catalog.quality.checks import accept_check, find_failure
from ground.catalog.quality.discrepancies import discrepancies_of, find_discrepancy, version_of
from ground.catalog.quality.new_or_standing import since
from ground.catalog.quality.suppressions import unaccepted, unlisted_cells, update_flagged
from ground.model.dataset import DatasetDiscrepancy, content_version
from ground.model.discrepancy import AuditSummary, ColumnStructure
from ground.model.discrepancy_groups import GroupKey, group_key
from ground.model.errors import Invalid, LimitExceeded, NotFound
from ground.model.quality_rules import Acceptance, Expectation, Rules

MAX_PATTERN = 10_000
CHANGE_KINDS = ("drift", "late")  # these are about one change, and not about values
LEVEL_KINDS = ("outlier", "structure", "notation")  # what a new scale or format shows up as


@operation("GET /datasets/{name}/rules")
def rules(ctx: Context, name: str) -> Rules:
    """A dataset's pinned structures, and what is accepted or muted, with how much each hides."""
    id = resolve(ctx.store, name, "dataset").id
    stored, head = RULES.get(ctx.store, id) or Rules(), ctx.store.latest([id]).get(id)
    analysis = ANALYSES.get(ctx.store, content_version(head)) if head and stored.accepted else None
    if head is None or analysis is None:
        return stored

    def listed(*accepted: Acceptance) -> int:
        shown = unaccepted(analysis.findings, Rules(accepted=accepted), content_version(head))
        return sum(group.count for group in shown.groups)

    counted = (replace(one, hides=listed() - listed(one)) for one in stored.accepted)
    return replace(stored, accepted=tuple(counted))


@operation("POST /discrepancies/{id}/accept", "writer")
def accept(ctx: Context, id: str, group: bool = False, shown: bool = False) -> Rules:
    """Call a discrepancy's value fine, or with `shown` all the values listed in its group.

    Accepting drift or lateness makes that one change normal. The check stays on, unless `group`
    mutes it.
    """
    if group:
        return mute(ctx, id)
    if failed := find_failure(ctx.store, id):
        ctx.transact(lambda tx: accept_check(tx, failed[0], id.partition("-")[2]))
        return RULES.get(ctx.store, failed[0]) or Rules()
    version, found = find_discrepancy(ctx.store, id)
    if shown or found.value is None or found.kind in CHANGE_KINDS:
        every = discrepancies_of(ctx.store, version) if shown else []
        examples = [found, *(one for one in every if group_key(one) == group_key(found))]
        ctx.transact(lambda tx: accept_shown(tx, version.item, examples))
    else:
        ctx.transact(lambda tx: _add(tx, version.item, [_acceptance(tx, found, value=found.value)]))
    return rules(ctx, version.item)


@operation("POST /discrepancies/{id}/mute", "writer")
def mute(ctx: Context, id: str) -> Rules:
    """Turn off the check that found a discrepancy, in its column, until it is reopened."""
    version, found = find_discrepancy(ctx.store, id)
    ctx.transact(lambda tx: _add(tx, version.item, [_acceptance(tx, found)]))
    return rules(ctx, version.item)


def accept_shown(tx: Transaction, item: str, examples: Sequence[DatasetDiscrepancy]) -> None:
    """Accept the examples of one group: their values and the group's size, or that one change."""
    first, analysis = examples[0], tx.get(ANALYSES, examples[0].version)
    if first.kind in CHANGE_KINDS or analysis is None:
        return _add(tx, item, [_acceptance(tx, first, version=first.since)])
    summary, key = analysis.findings, group_key(first)
    values = dict.fromkeys(one.value for one in examples if one.value is not None)
    earlier = (one for one in (tx.get(RULES, item) or Rules()).accepted if _group_of(one) == key)
    group = next(one for one in summary.groups if group_key(one) == key)
    rest = unlisted_cells(summary, group, {*values, *(one.value for one in earlier)})
    if rest > 0 and _came_with_drift(summary, first):
        return _add(tx, item, [_acceptance(tx, first, version=first.since)])
    added = [_acceptance(tx, first, value=value) for value in values]
    return _add(tx, item, added + [_acceptance(tx, first, count=rest)] * (rest > 0))


def _came_with_drift(summary: AuditSummary, found: DatasetDiscrepancy) -> bool:
    """Whether these cells began with a drift in their column, so each delivery will have more."""
    drifts = (one for one in summary.groups if (one.column, one.kind) == (found.column, "drift"))
    began = {since(summary, one) or found.version for one in drifts}
    return found.kind in LEVEL_KINDS and found.since in began


def reopen_group(tx: Transaction, item: str, examples: Sequence[DatasetDiscrepancy]) -> None:
    """Undo each acceptance that covers these examples of one group, and any mute of it."""
    first, values = examples[0], {None, *(one.value for one in examples)}

    def covers(one: Acceptance) -> bool:
        is_same_change = one.version in (None, first.since)
        return _group_of(one) == group_key(first) and one.value in values and is_same_change

    _change_rules(
        tx, item, lambda old: replace(old, accepted=tuple(filterfalse(covers, old.accepted)))
    )


@operation("POST /discrepancies/{id}/reopen", "writer")
def reopen(ctx: Context, id: str) -> Rules:
    """Undo the acceptance of a discrepancy, or the muting of its check."""
    if failed := find_failure(ctx.store, id):
        ctx.transact(lambda tx: accept_check(tx, failed[0], id.partition("-")[2], accepted=False))
        return RULES.get(ctx.store, failed[0]) or Rules()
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
    ctx.transact(lambda tx: _change_rules(tx, item, change))
    return rules(ctx, item)


def _change_rules(tx: Transaction, item: str, change: Callable[[Rules], Rules]) -> None:
    changed = change(tx.get(RULES, item) or Rules())
    tx.put(RULES, item, changed)
    head = tx.latest(item)
    if head and (analysis := tx.get(ANALYSES, content_version(head))):
        update_flagged(tx, head, analysis.findings, changed)


def _add(tx: Transaction, item: str, added: list[Acceptance]) -> None:
    """Acceptances that are made together share an id, so that `reopen` undoes them together."""

    def scope(one: Acceptance) -> object:
        return one.id, one.value, one.version, one.count

    def change(old: Rules) -> Rules:
        return replace(old, accepted=tuple(unique_everseen((*old.accepted, *added), scope)))

    _change_rules(tx, item, change)


def _acceptance(tx: Transaction, found: DatasetDiscrepancy, **scope: Any) -> Acceptance:
    return Acceptance(
        id=found.id,
        column=found.column,
        kind=found.kind,
        cause=found.cause,
        author=tx.author,
        time=datetime.now(UTC),
        **scope,
    )


def _group_of(one: Acceptance) -> GroupKey:
    return one.column, one.kind, one.cause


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
