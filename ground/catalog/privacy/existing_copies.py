"""Passing a new label or rule on to the copies that the catalog already has."""

from collections.abc import Collection, Sequence
from functools import partial

from more_itertools import chunked

from ground.catalog.core.context import Context
from ground.catalog.core.records.datasets import SKETCHES
from ground.catalog.core.transaction import Transaction
from ground.catalog.privacy.coverage import Coverage, all_datasets, all_rules
from ground.catalog.privacy.inheritance import PossibleCopy, inherit
from ground.catalog.privacy.masking_gate import add_labels
from ground.catalog.privacy.protected import ProtectedDatasets, describe
from ground.model.dataset import COLUMNS, DIGEST, NAME
from ground.model.graph import Version

DATASETS_PER_COMMIT = 200


def protect_existing_copies(ctx: Context, originals: Collection[str]) -> None:
    """Compare these datasets with each one that has a similar name or shares a column's name."""
    ctx = ctx.unrestricted()
    protected = ProtectedDatasets(describe(ctx.store, originals, all_rules(ctx.store)))
    for ids in chunked(all_datasets(ctx.store) if protected.by_id else (), DATASETS_PER_COMMIT):
        heads = [
            head
            for head in ctx.store.latest(ids).values()
            if DIGEST in head.tags
            and protected.shares_a_term(head.tags[NAME], head.tags.get(COLUMNS, ()))
        ]
        ctx.transact(partial(_protect, heads, protected))


def _protect(heads: Sequence[Version], protected: ProtectedDatasets, tx: Transaction) -> None:
    sketches = SKETCHES.many(tx.store, [head.item for head in heads])
    for head in heads:
        id, tags = head.item, head.tags
        table = PossibleCopy(id, tags[NAME], tags.get(COLUMNS, ()), tags[DIGEST], sketches.get(id))
        add_labels(tx, id, inherit(tx, table, protected))


def protect_copies_of_tagged(ctx: Context, ids: Collection[str]) -> None:
    """Call this after changing tags, which may have brought these datasets under a rule."""
    store = ctx.unrestricted().store
    if rules := [rule for rule in all_rules(store) if rule.scope == "tag"]:
        covered = Coverage(store, rules).rules_of(ids)
        protect_existing_copies(ctx, [id for id in ids if covered[id]])
