"""Labels follow column lineage downstream."""

import re
from contextlib import suppress
from functools import partial

from ground.catalog.core.change_log import changed_items
from ground.catalog.core.context import Context
from ground.catalog.core.records.privacy import LABELS, LABELS_CURSOR
from ground.catalog.core.transaction import Transaction
from ground.catalog.lineage.same_as import AliasGroups
from ground.catalog.metamodel.items import edges_at
from ground.catalog.privacy.masking_gate import add_labels, has_labels, masked_columns
from ground.model.dataset import COLUMNS
from ground.model.errors import Unavailable
from ground.model.lineage import Link, links_from
from ground.model.script_lineage import STAR
from ground.storage.ports import GraphStore

_INNERMOST_BRACKETS = re.compile(r"[(\[][^()\[\]]*[)\]]")
# A call that counts, in an expression whose brackets have each become "@" with all that they hold.
_COUNT_CALL = re.compile(
    r"(?<![\w.@])(?:[\w.@]+\.)?(?:(?:approx_)?count(?:_?(?:if|big|distinct))?|n_?unique|size)@"
    r"(?: (?:over|filter) ?@)*",
    re.IGNORECASE,
)
_ARITHMETIC = re.compile(r"[-+*/.\d\s]*")
_PANDAS_COUNT = re.compile(r"(?:\('[^']*', |agg\(|transform\()'(?:count|nunique|size)'\)")


def propagate_labels(ctx: Context) -> None:
    """Label and mask the columns newly derived from a labelled column since the last call."""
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
            for target, labels in _downstream_labels(store, sources).items():
                purged += ctx.transact(partial(_inherit, target, labels))
        position = last
    if position > start:
        ctx.transact(lambda tx: tx.put(LABELS_CURSOR, "", position))
    if purged:
        with suppress(Unavailable):  # later writes will overwrite the store's log instead
            store.compact()


def _downstream_labels(store: GraphStore, ids: set[str]) -> dict[str, dict[str, str]]:
    """The labels that columns one step downstream inherit from these datasets, by dataset."""
    inherited: dict[str, dict[str, str]] = {}
    aliases, labelled = AliasGroups(store), LABELS.many(store, ids)
    for edge, state in edges_at(store, "lineage_edge", "source", aliases.members(labelled), None):
        labelled_ids = [id for id in aliases.members([edge.source or ""]) if id in labelled]
        for column, label in (
            pair for id in labelled_ids for pair in masked_columns(labelled[id]).items()
        ):
            for link in filter(carries_values, links_from(state.tags, column, "downstream")):
                for target in aliases.members([edge.target or ""]):
                    inherited.setdefault(target, {})[link.target] = label
    return inherited


def carries_values(link: Link) -> bool:
    """Whether a link passes on values. Filtering by a column, or counting it, does not."""
    counts = link.role == "aggregate" and all(_only_counts(step) for step, _ in link.steps())
    return link.role != "indirect" and link.target != STAR and not counts


def _only_counts(expression: str) -> bool:
    """Whether an expression is made of counts and numbers. If in doubt, it is not."""
    outline, collapsed = expression, 1
    while collapsed:
        outline, collapsed = _INNERMOST_BRACKETS.subn("@", outline)
    rest, calls = _COUNT_CALL.subn("", outline)
    return bool((calls and _ARITHMETIC.fullmatch(rest)) or _PANDAS_COUNT.fullmatch(expression))


def _inherit(id: str, inherited: dict[str, str], tx: Transaction) -> int:
    head = tx.latest(id)
    columns = {name.casefold(): name for name in (head.tags.get(COLUMNS, ()) if head else ())}
    labels = {columns.get(name.casefold(), name): label for name, label in inherited.items()}
    return add_labels(tx, id, labels)
