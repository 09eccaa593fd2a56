"""Causes, their indexes, failed checks, and the queue of datasets whose causes need review.

A cause holds no data value. It refers to discrepancies, so masking and purging those is enough.
"""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from ground.catalog.core.space import ADMINS, EVERYONE, ReadersOf, Space, Viewer
from ground.model.blame import Blame, without_hidden
from ground.model.causes import CauseNote, CauseState, FailedCheck
from ground.model.discrepancy import Kind

EffectState = Literal["open", "accepted", "gone"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Effect:
    """A group of discrepancies in the dataset `subject`, or one of its failed checks.

    `check` is a hash that tells it apart from the subject's others. It was traced in version
    `first`, over `distance` runs, to version `origin` of the item `origin_item`. It was last seen
    in version `last`.
    """

    subject: str
    check: str
    column: str | None
    kind: Kind
    state: EffectState = "open"
    since: str = ""
    first: str = ""
    last: str = ""
    origin: str = ""
    origin_item: str = ""
    distance: int = 0
    severity: float = 0
    failure: FailedCheck | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class StoredCause:
    """`event` is the key that all its effects share. `mentions` are the items that `blame` names.

    If new lineage shows that it was part of another cause, it is `merged_into` that one, which
    lists it under `merged`.
    """

    id: str
    event: str
    standing: bool
    began: datetime
    blame: Blame
    mentions: tuple[str, ...] = ()
    effects: tuple[Effect, ...] = ()
    state: CauseState = "open"
    ended: datetime | None = None
    assignee: str | None = None
    notes: tuple[CauseNote, ...] = ()
    merged_into: str | None = None
    merged: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class CauseNews:
    """What a review found that is worth an alert: new `effects` of a cause, or that it is over.

    If it `is_worse`, those who were already alerted to the cause are alerted again.
    """

    cause: str
    effects: tuple[Effect, ...] = ()
    resolved: bool = False
    is_worse: bool = False


def _without_hidden_effects(cause: StoredCause, viewer: Viewer) -> StoredCause:
    """The notes go too if anything is hidden, since they may discuss it."""
    hidden = viewer.hidden([*cause.mentions, *(effect.subject for effect in cause.effects)])
    effects = tuple(
        effect
        for effect in cause.effects
        if effect.subject not in hidden
        and not (effect.failure and _hides_failure(effect.failure, viewer))
    )
    if not hidden and effects == cause.effects:
        return cause
    blame = without_hidden(cause.blame, hidden.intersection(cause.mentions))
    return replace(cause, blame=blame, effects=effects, notes=())


def _hides_failure(failure: FailedCheck, viewer: Viewer) -> bool:
    """A run's error may name all that its job reads."""
    return viewer.hides_name(failure.name) or bool(failure.by and viewer.hidden([failure.by]))


def _without_hidden_failures(
    failures: dict[str, FailedCheck], viewer: Viewer
) -> dict[str, FailedCheck]:
    return {key: one for key, one in failures.items() if not _hides_failure(one, viewer)}


# By id.
CAUSES = Space("causes", StoredCause, visible_to=ReadersOf(redact=_without_hidden_effects))
# By state, then in the order in which they are listed: a cause's id.
CAUSE_ORDER = Space("cause_order", str, visible_to=EVERYONE)
# By assignee and id: a cause that was given to someone, who may have passed it on since.
ASSIGNED_CAUSES = Space("assigned_causes", str, visible_to=EVERYONE)
# By event: the id of its cause, until all the effects are gone.
CAUSE_OF_EVENT = Space("cause_of_event", str, visible_to=ADMINS)
# By item: the causes that have an effect or their origin there, until all the effects are gone.
CAUSES_OF_ITEM = Space("causes_of_item", tuple[str, ...], visible_to=ReadersOf(key=(0,)))
# By subject, then by `Effect.check`. A subject is an id, or the hash of a name that has none.
FAILED_CHECKS = Space(
    "failed_checks",
    dict[str, FailedCheck],
    visible_to=ReadersOf(key=(0,), redact=_without_hidden_failures),
)
# By subject and what happened to it: the id of the transaction that queued it.
REVIEW_QUEUE = Space("review_queue", str, visible_to=ReadersOf(key=(0,)))
# One record: set once the discrepancies from format 1, which had no causes, are queued for review.
CAUSES_STARTED = Space("causes_started", bool, visible_to=EVERYONE)
# In order of time: what has yet to go into a digest.
CAUSE_NEWS = Space("cause_news", CauseNews, visible_to=ADMINS)
