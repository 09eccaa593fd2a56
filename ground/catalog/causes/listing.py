"""Reading stored causes. Nothing here traces anything."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Literal

from more_itertools import chunked

from ground.catalog.blame.blame import with_opening
from ground.catalog.causes.findings import by_check
from ground.catalog.causes.review import review_causes
from ground.catalog.core.context import Context
from ground.catalog.core.names import names_of, resolve
from ground.catalog.core.operation import operation
from ground.catalog.core.records.causes import (
    ASSIGNED_CAUSES,
    CAUSE_ORDER,
    CAUSES,
    CAUSES_OF_ITEM,
    Effect,
    StoredCause,
)
from ground.catalog.core.records.datasets import ANALYSES
from ground.catalog.core.records.quality import RULES
from ground.catalog.quality.checks import as_discrepancy
from ground.catalog.quality.discrepancies import ANALYSES_PER_BATCH, dataset_discrepancies
from ground.catalog.quality.suppressions import unaccepted
from ground.model.causes import Cause
from ground.model.dataset import DatasetDiscrepancy
from ground.model.errors import NotFound
from ground.model.page import Limit, Page, cursor_offset, page_of
from ground.storage.ports import GraphStore

CAUSES_PER_BATCH = 200


@operation("GET /causes")
def causes(
    ctx: Context,
    limit: Limit | None = None,
    cursor: str | None = None,
    state: Literal["open", "resolved", "accepted", "all"] = "open",
    name: str | None = None,
    assignee: str | None = None,
) -> Page[Cause]:
    """The causes in one state: the newest incident first, and then the standing problems.

    With `name`, only those that affect that dataset now, or began in it. With `assignee`, only
    that person's.
    """
    review_causes(ctx)
    states = ("open", "accepted", "resolved") if state == "all" else (state,)
    ids: Iterable[str] = (id for one in states for _, id in CAUSE_ORDER.scan(ctx.store, f"{one}\n"))
    if name is not None:
        wanted = CAUSES_OF_ITEM.get(ctx.store, resolve(ctx.store, name).id) or ()
        ids = islice(filter(wanted.__contains__, ids), len(wanted))
    if assignee is not None:
        theirs = _assigned(ctx.store, assignee, states)
        ids = islice(filter(theirs.__contains__, ids), len(theirs))
    end = limit and cursor_offset(cursor) + limit + 1
    page = page_of(list(islice(_visible(ctx.store, ids), end)), limit, cursor)
    return Page(describe_causes(ctx.store, page), page.next)


@operation("GET /causes/{id}")
def cause(ctx: Context, id: str) -> Cause:
    """One cause, in any state."""
    review_causes(ctx)
    if described := describe_causes(ctx.store, [find_cause(ctx.store, id)]):
        return described[0]
    raise _no_such_cause(id)


def find_cause(store: GraphStore, id: str) -> StoredCause:
    """A cause, or the one that it was merged into. Raises NotFound."""
    found = CAUSES.get(store, id)
    while found and found.merged_into:
        found = CAUSES.get(store, found.merged_into)
    if found is None or not found.effects:
        raise _no_such_cause(id)
    return found


def describe_causes(store: GraphStore, stored: Iterable[StoredCause]) -> list[Cause]:
    """Causes with an example of each effect. An open one has only the effects that remain."""
    shown = [
        (one, [e for e in one.effects if one.state != "open" or e.state == "open"])
        for one in stored
    ]
    examples = examples_of(store, [effect for _, effects in shown for effect in effects])
    found = [(one, [examples[e][0] for e in effects if e in examples]) for one, effects in shown]
    return [
        Cause(
            id=one.id,
            state=one.state,
            standing=one.standing,
            began=one.began,
            ended=one.ended,
            blame=with_opening(one.blame, effects[0]),
            effects=tuple(effects),
            assignee=one.assignee,
            notes=one.notes,
        )
        for one, effects in found
        if effects
    ]


def examples_of(store: GraphStore, effects: list[Effect]) -> dict[Effect, list[DatasetDiscrepancy]]:
    """The examples of each effect where it was last seen, as far as they are still kept."""
    found = {one: [as_discrepancy(one.subject, one.failure)] for one in effects if one.failure}
    flagged = sorted((one for one in effects if not one.failure), key=lambda one: one.last)
    for batch in chunked(flagged, ANALYSES_PER_BATCH):
        ids, subjects = {one.last for one in batch}, {one.subject for one in batch}
        versions, analyses = store.versions(ids), ANALYSES.many(store, ids)
        rules, names = RULES.many(store, subjects), names_of(store, subjects)
        for effect in (one for one in batch if one.last in analyses):
            analysis = analyses[effect.last]
            summary = analysis.findings
            if effect.state == "open":
                summary = unaccepted(summary, rules.get(effect.subject), effect.last)
            alike = tuple(
                one
                for one in summary.examples
                if (one.column, one.kind) == (effect.column, effect.kind)
            )
            shown = replace(summary, examples=alike)
            groups = by_check(dataset_discrepancies(versions[effect.last], analysis, shown))
            # Masking a column can change the key of its groups.
            if examples := groups.get(effect.check) or next(iter(groups.values()), None):
                found[effect] = [replace(one, dataset=names[effect.subject]) for one in examples]
    return found


def _assigned(store: GraphStore, assignee: str, states: Collection[str]) -> set[str]:
    given = [id for _, id in ASSIGNED_CAUSES.scan(store, f"{assignee.casefold()}\n")]
    found = CAUSES.many(store, given)
    found |= CAUSES.many(store, [one.merged_into for one in found.values() if one.merged_into])
    return {
        id
        for id, one in found.items()
        if one.state in states and (one.assignee or "").casefold() == assignee.casefold()
    }


def _visible(store: GraphStore, ids: Iterable[str]) -> Iterator[StoredCause]:
    def read(batch: list[str]) -> list[StoredCause]:
        found = CAUSES.many(store, batch)
        return [found[id] for id in batch if id in found and found[id].effects]

    return chain.from_iterable(map(read, chunked(ids, CAUSES_PER_BATCH)))


def _no_such_cause(id: str) -> NotFound:
    return NotFound(f'No cause has the id "{id}". List the causes to see their ids.')
