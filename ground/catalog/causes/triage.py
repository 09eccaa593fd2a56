"""What people do with a cause: assign it, add a note, accept it, or reopen it."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Literal

from ground.catalog.causes.listing import cause, examples_of, find_cause
from ground.catalog.core.context import Context
from ground.catalog.core.operation import operation
from ground.catalog.core.records.causes import ASSIGNED_CAUSES, CAUSES, StoredCause
from ground.catalog.core.transaction import Transaction
from ground.catalog.quality.checks import accept_check
from ground.catalog.quality.rules import accept_shown, reopen_group
from ground.model.causes import Cause, CauseNote
from ground.model.credentials import without_secrets
from ground.model.errors import Invalid, LimitExceeded
from ground.model.names import checked_name

MAX_NOTE_LENGTH, MAX_NOTES = 10_000, 1000


@operation("POST /causes/{id}", "writer")
def update_cause(
    ctx: Context,
    id: str,
    state: Literal["accepted", "open"] | None = None,
    assignee: str | None = None,
    note: str | None = None,
) -> Cause:
    """Accept or reopen a cause, assign it (to nobody with ""), or add a note.

    Accepting covers the values and levels that its effects show now. The checks stay on.
    Raises Invalid for a change of state if the cause is resolved.
    """
    if note is not None and not note.strip():
        raise Invalid("A note needs some text.")
    if len(note or "") > MAX_NOTE_LENGTH:
        raise LimitExceeded(f"A note may have at most {MAX_NOTE_LENGTH:,} characters.")
    if assignee:
        checked_name(assignee, "assignee")
    visible = find_cause(ctx.store, cause(ctx, id).id)
    if state and all(effect.state == "gone" for effect in visible.effects):
        raise Invalid(f"Cause {id} is over: none of its effects remain.")

    def plan(tx: Transaction) -> None:
        if state:
            _set_state(tx, visible, state)
        stored = tx.get(CAUSES, visible.id) or visible
        if assignee is not None:
            stored = replace(stored, assignee=assignee or None)
            tx.put(ASSIGNED_CAUSES, f"{assignee.casefold()}\n{stored.id}", stored.id)
        if note is not None:
            if len(stored.notes) >= MAX_NOTES:
                raise LimitExceeded(f"A cause may have at most {MAX_NOTES:,} notes.")
            added = CauseNote(tx.author, datetime.now(UTC), without_secrets(note))
            stored = replace(stored, notes=(*stored.notes, added))
        tx.put(CAUSES, visible.id, stored)

    # The stored cause may have effects that the caller cannot see, which must be kept.
    ctx.unrestricted().write(plan)
    return cause(ctx, visible.id)


def _set_state(tx: Transaction, stored: StoredCause, state: Literal["accepted", "open"]) -> None:
    effects = [one for one in stored.effects if one.state not in (state, "gone")]
    for effect, examples in examples_of(tx.store, effects).items():
        if effect.failure:
            accept_check(tx, effect.subject, effect.check, state == "accepted")
        elif state == "accepted":
            accept_shown(tx, effect.subject, examples)
        else:
            reopen_group(tx, effect.subject, examples)
