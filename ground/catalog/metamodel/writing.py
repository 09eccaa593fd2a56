"""Creating and versioning any item."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from ground.catalog.core.context import Context
from ground.catalog.core.operation import operation
from ground.catalog.core.transaction import Transaction
from ground.catalog.metamodel.drafts import draft_item, draft_version, find_item
from ground.catalog.metamodel.items import version
from ground.model.errors import GroundError, Invalid, LimitExceeded
from ground.model.graph import Item, Kind, Reference, Version
from ground.model.tags import GivenTags, Tags
from ground.model.writes import NewItem, NewVersion, Written

MAX_BATCH = 100_000


@operation("POST /{kind}", "writer", status=201)
def create_item(
    ctx: Context,
    key: str,
    kind: Kind = "node",
    type: str | None = None,
    source: str | None = None,
    target: str | None = None,
) -> Item:
    """Create an item, with no version yet. An edge needs the items at its two ends.

    Raises Conflict if an item of its kind has the key.
    """
    id = ctx.write(lambda tx: draft_item(tx, NewItem(key, kind, type, source, target)).id)
    return ctx.store.items([id])[id]


@operation("POST /{kind}/{item}/versions", "writer", status=201)
def add_version(
    ctx: Context,
    item: str,
    tags: GivenTags | None = None,
    *,
    kind: Kind = "node",
    parents: list[str] | None = None,
    fork: bool = False,
    structure: str | None = None,
    reference: Reference | None = None,
    source: str | None = None,
    source_until: str | None = None,
    target: str | None = None,
    target_until: str | None = None,
    members: list[str] | None = None,
) -> Version:
    """Add a version that has exactly these tags. Without `parents`, it follows the head.

    Raises StaleHead if a parent is no longer a head, unless `fork` is set.
    """
    spans = source, source_until, target, target_until
    new = NewVersion(item, tags, kind, parents, fork, False, structure, reference, *spans, members)
    return _commit(ctx, lambda _: new)


@operation("DELETE /{kind}/{item}", "writer")
def remove_item(ctx: Context, item: str, kind: Kind = "node") -> Version:
    """Mark an item removed, with a version that follows all its heads. Its history stays."""

    def removal(tx: Transaction) -> NewVersion:
        found = find_item(tx, item, kind)
        head = tx.latest(found.id)
        tags = Tags(head.tags.written() if head else None)
        return NewVersion(found.id, tags, parents=list(tx.heads(found.id)), removed=True)

    return _commit(ctx, removal)


@operation("POST /{kind}/{item}/revert", "writer", status=201)
def revert(ctx: Context, item: str, to: str, kind: Kind = "node") -> Version:
    """Restore an item to version `to`, by adding a version that follows all its heads.

    For a dataset or a script, this restores only what people wrote. Only a crawl changes content.
    """

    def restored(tx: Transaction) -> NewVersion:
        found, old = find_item(tx, item, kind), tx.version(to)
        if old.item != found.id:
            raise Invalid(f'In to, "{to}" is not a version of "{item}".')
        return NewVersion(
            found.id,
            Tags(old.tags.written()),
            parents=list(tx.heads(found.id)),
            removed=old.removed,
            structure=old.structure or "",
            reference=old.reference,
            source=old.source.first if old.source else None,
            source_until=old.source.last if old.source else None,
            target=old.target.first if old.target else None,
            target_until=old.target.last if old.target else None,
            members=list(old.members),
        )

    return _commit(ctx, restored)


@operation("POST /batch", "writer", status=201)
def batch(
    ctx: Context, items: Sequence[NewItem] = (), versions: Sequence[NewVersion] = ()
) -> Written:
    """Create `items`, then add `versions` in order, in one commit: all of them, or none."""
    if len(items) + len(versions) > MAX_BATCH:
        raise LimitExceeded(f"A batch may have at most {MAX_BATCH:,} items and versions.")

    def plan(tx: Transaction) -> tuple[list[str], list[str]]:
        created: list[str] = []
        added: list[str] = []
        _prefetch(tx, items, versions)
        try:
            created.extend(draft_item(tx, new).id for new in items)
            added.extend(draft_version(tx, new).id for new in versions)
        except GroundError as error:
            in_items = len(created) < len(items)
            place = f"items[{len(created)}]" if in_items else f"versions[{len(added)}]"
            raise type(error)(f"{place}: {error}") from None
        return created, added

    return Written(*ctx.write(plan))


def _commit(ctx: Context, build: Callable[[Transaction], NewVersion]) -> Version:
    return version(ctx, ctx.write(lambda tx: draft_version(tx, build(tx)).id))


def _prefetch(tx: Transaction, items: Sequence[NewItem], versions: Sequence[NewVersion]) -> None:
    """Load what the whole batch needs in a few round trips, instead of a few for each entry."""
    texts: dict[Kind, set[str]] = defaultdict(set)
    for item in items:
        texts[item.kind].add(item.key)
        if item.source and item.target:
            texts["node"].update((item.source, item.target))
    for new in versions:
        texts[new.kind].add(new.item)
    new_keys = {item.key for item in items}
    for kind, keys in texts.items():
        tx.load_keys(kind, keys)
        tx.load([text for text in keys - new_keys if not tx.known(kind, text)])
    tx.load_heads()
