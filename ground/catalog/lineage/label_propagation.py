"""Labels follow column lineage downstream."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from ground.catalog.core.change_log import changed_items
from ground.catalog.core.context import Context
from ground.catalog.core.records.privacy import LABELS, LABELS_CURSOR
from ground.catalog.core.transaction import Transaction
from ground.catalog.lineage.alias_groups import AliasGroups
from ground.catalog.metamodel.items import edges_at
from ground.catalog.privacy.masking_gate import has_labels, mask_history, masked_columns
from ground.model.dataset import COLUMNS
from ground.model.errors import Unavailable
from ground.model.labels import Label
from ground.model.lineage import Link, links_from
from ground.model.script_lineage import STAR
from ground.storage.ports import GraphStore

_COUNTS = re.compile(r"\b(count|nunique|size)\b", re.IGNORECASE)


def propagate_labels(ctx: Context) -> None:
    """Label and mask what has come to be made from a labelled column since the last call."""
    ctx = ctx.unrestricted()
    store = ctx.store
    if not has_labels(store):
        return
    start = position = LABELS_CURSOR.get(store, "") or 0
    purged = 0
    # Labelling a dataset touches it, so the log itself leads on to the next step downstream.
    while position < (last := store.last_commit()):
        for items in changed_items(store, position, last):
            sources = {item.source or item.id for item in items if item.kind != "edge"}
            for target, labels in _inherited(store, sources).items():
                purged += ctx.transact(partial(_inherit, target, labels))
        position = last
    if position > start:
        ctx.transact(lambda tx: tx.put(LABELS_CURSOR, "", position))
    if purged:
        with suppress(Unavailable):  # the log is then overwritten by the writes that follow
            store.compact()


def _inherited(store: GraphStore, ids: set[str]) -> dict[str, dict[str, str]]:
    """The labels that these datasets hand to the columns one step downstream, by dataset."""
    handed: dict[str, dict[str, str]] = {}
    joins, labelled = AliasGroups(store), LABELS.many(store, ids)
    for edge, state in edges_at(store, "lineage_edge", "source", joins.members(labelled), None):
        givers = [id for id in joins.members([edge.source or ""]) if id in labelled]
        for column, label in (
            pair for id in givers for pair in masked_columns(labelled[id]).items()
        ):
            for link in filter(carries, links_from(state.tags, column, "downstream")):
                for target in joins.members([edge.target or ""]):
                    handed.setdefault(target, {})[link.target] = label
    return handed


def carries(link: Link) -> bool:
    """Choosing rows by a column, or counting its values, gives none of them away."""
    counts = link.role == "aggregate" and _COUNTS.search(link.expression)
    return link.role != "indirect" and link.target != STAR and not counts


def _inherit(id: str, handed: dict[str, str], tx: Transaction) -> int:
    known = tx.get(LABELS, id) or {}
    labels = dict(_as_spelled(tx, id, handed)) | known
    if labels == known:
        return 0
    tx.put(LABELS, id, labels)
    return mask_history(tx, id, masked_columns(labels))


def _as_spelled(tx: Transaction, id: str, handed: dict[str, str]) -> Iterator[tuple[str, Label]]:
    head = tx.latest(id)
    spelled = {name.casefold(): name for name in (head.tags.get(COLUMNS, ()) if head else ())}
    for column, label in handed.items():
        yield spelled.get(column.casefold(), column), Label(label, "inherited")
