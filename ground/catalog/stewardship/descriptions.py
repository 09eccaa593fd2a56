"""What people say of columns and of whole datasets."""

from typing import Any

from ground.catalog.core.context import Context
from ground.catalog.core.entries import revise
from ground.catalog.core.names import resolve
from ground.catalog.core.operation import operation
from ground.catalog.core.transaction import Transaction
from ground.catalog.metamodel.constraints import refuse_reserved
from ground.catalog.stewardship.glossary import term_named
from ground.model import dataset as tag
from ground.model.errors import Invalid, NotFound
from ground.model.glossary import Edit
from ground.model.graph import Draft
from ground.model.names import spelled_as
from ground.model.tags import MAX_KEY_LENGTH


@operation("POST /edits", "writer", body="edits")
def edit(ctx: Context, edits: list[Edit]) -> list[str]:
    """Make many edits to datasets, scripts and columns: all of them, or none.

    Each item gets one new version at most. Returns the names of those that changed.
    """

    def plan(tx: Transaction) -> list[str]:
        changes: dict[str, dict[str, Any]] = {}
        for one in edits:
            named = resolve(tx.store, one.name)
            if (head := tx.latest(named.id)) is None:
                raise Invalid(f"{named.name} has no version to edit. Crawl or register it first.")
            said = _of_column(tx, head, one) if one.column else _of_whole(one)
            changes.setdefault(named.id, {}).update(said)
        heads = filter(None, map(tx.latest, changes))
        return sorted(h.tags[tag.NAME] for h in heads if revise(tx, h, changes[h.item]) is not h)

    return ctx.write(plan)


def _of_whole(one: Edit) -> dict[str, Any]:
    if one.terms is not None:
        raise Invalid(f"Terms are linked to a column. Name one of {one.name}.")
    tags = dict(one.tags or {})
    refuse_reserved(tags)
    given = {tag.DESCRIPTION: one.description, tag.OWNER: one.owner}
    tags |= {key: value or None for key, value in given.items() if value is not None}
    if one.status is not None:
        tags[tag.STATUS] = None if one.status == "none" else one.status
        tags[tag.STATUS_NOTE] = one.note or None
    return tags


def _of_column(tx: Transaction, head: Draft, one: Edit) -> dict[str, Any]:
    if one.owner or one.tags or one.status:
        raise Invalid(f"A column takes only a description and terms: {one.name}.{one.column}.")
    column = spelled(head, one.column or "")
    said: dict[str, Any] = {}
    if one.description is not None:
        said[tag.COLUMN_DESCRIPTION + column] = one.description or None
    if one.terms is not None:
        said[tag.COLUMN_TERMS + column] = [term_named(tx.store, t).name for t in one.terms] or None
    if any(len(key) > MAX_KEY_LENGTH for key in said):
        raise Invalid(f"The name of the column {column:.40} is too long for it to be described.")
    return said


def spelled(head: Draft, column: str) -> str:
    """A column as its dataset spells it. Raises NotFound."""
    if (name := spelled_as(column, head.tags.get(tag.COLUMNS, []))) is not None:
        return name
    raise NotFound(f'{head.tags[tag.NAME]} has no column "{column}".')
