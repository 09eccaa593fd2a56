"""Editing the descriptions, owners, tags and terms of datasets, scripts and columns."""

from typing import Any

from ground.catalog.core.context import Context
from ground.catalog.core.entries import column_named, revise
from ground.catalog.core.names import resolve
from ground.catalog.core.operation import operation
from ground.catalog.core.transaction import Transaction
from ground.catalog.datasets.contents import annotation_tags
from ground.catalog.lineage.linking import link_scripts, queue_for_linking
from ground.catalog.metamodel.constraints import check_not_reserved, check_structure, masked_tags
from ground.catalog.metamodel.items import locate
from ground.catalog.privacy.existing_copies import protect_copies_of_tagged
from ground.catalog.stewardship.glossary import term_named
from ground.model import dataset as tag
from ground.model.errors import Invalid
from ground.model.glossary import Edit
from ground.model.graph import Draft, Version
from ground.model.tags import MAX_KEY_LENGTH, GivenTags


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
            tags = _column_tags(tx, head, one) if one.column else _item_tags(one)
            changes.setdefault(named.id, {}).update(masked_tags(tags))
            tagged.update([named.id] if one.tags else ())
        heads = filter(None, map(tx.latest, changes))
        return sorted(h.tags[tag.NAME] for h in heads if revise(tx, h, changes[h.item]) is not h)

    tagged: set[str] = set()
    changed = ctx.write(plan)
    protect_copies_of_tagged(ctx, tagged)
    return changed


def _item_tags(one: Edit) -> dict[str, Any]:
    if one.terms is not None:
        raise Invalid(f"Terms are linked to a column. Name one of {one.name}.")
    tags = dict(one.tags or {})
    check_not_reserved(tags)
    given = {tag.DESCRIPTION: one.description, tag.OWNER: one.owner and one.owner.strip()}
    tags |= {key: value or None for key, value in given.items() if value is not None}
    if one.status is not None:
        tags[tag.STATUS] = None if one.status == "none" else one.status
        tags[tag.STATUS_NOTE] = one.note or None
    return tags


def _column_tags(tx: Transaction, head: Draft, one: Edit) -> dict[str, Any]:
    if one.owner or one.tags or one.status:
        raise Invalid(f"A column takes only a description and terms: {one.name}.{one.column}.")
    column = column_named(head, one.column or "")
    tags: dict[str, Any] = {}
    if one.description is not None:
        tags[tag.COLUMN_DESCRIPTION + column] = one.description or None
    if one.terms is not None:
        tags[tag.COLUMN_TERMS + column] = [term_named(tx.store, t).name for t in one.terms] or None
    if any(len(key) > MAX_KEY_LENGTH for key in tags):
        raise Invalid(f"The name of the column {column:.40} is too long for it to be described.")
    return tags


@operation("POST /datasets/{name}/annotations", "writer", status=201)
def annotate(
    ctx: Context,
    name: str,
    description: str | None = None,
    tags: GivenTags | None = None,
    owner: str | None = None,
    untag: list[str] | None = None,
) -> Version:
    """Describe, tag or assign an owner to any item, as a new version that keeps all else.

    `tags` are added to those that it has, and the keys in `untag` are taken off.
    """
    item = locate(ctx.store, name)
    check_not_reserved(untag or ())
    changes = dict.fromkeys(untag or ()) | annotation_tags(description, owner, tags)

    def plan(tx: Transaction) -> str:
        head = tx.latest(item.id)
        if item.is_internal or item.kind == "structure":
            raise Invalid(f'"{name}" is a structure, or Ground\'s own, and takes no annotation.')
        if head is None:
            raise Invalid(f'"{name}" has no version to annotate. Crawl or register it first.')
        revised = revise(tx, head, changes)
        check_structure(tx, revised.tags, revised.structure)
        if declares_lineage:
            queue_for_linking(tx, "", item.id)
        return revised.id

    declares_lineage = not changes.keys().isdisjoint((tag.INPUTS, tag.OUTPUTS, tag.DIALECT))
    id = ctx.write(plan)
    if tags:
        protect_copies_of_tagged(ctx, [item.id])
    if declares_lineage:
        link_scripts(ctx, "")
    return ctx.store.versions([id])[id]
