"""A label on a column covers the child table that the column becomes when it holds lists."""

from collections.abc import Sequence

from ground.catalog.core.names import names_of
from ground.catalog.core.records.names import ALIASES
from ground.catalog.core.records.privacy import LABELS
from ground.catalog.core.transaction import Transaction
from ground.catalog.privacy.coverage import all_datasets, enclosing_names
from ground.catalog.privacy.masking_gate import add_labels, masked_columns
from ground.model.column_names import is_link
from ground.model.dataset import COLUMNS
from ground.model.names import PART, paths_overlap


def labels_from_parents(tx: Transaction, name: str, columns: Sequence[str]) -> dict[str, str]:
    """The labels that a nested table's columns get from the tables that it is in."""
    for parent in enclosing_names(name):
        id, path = tx.get(ALIASES, parent), name[len(parent) + 1 :]
        for column, label in masked_columns((id and tx.get(LABELS, id)) or {}).items():
            if paths_overlap(column, path) and len(column) <= len(path):
                return {one: label for one in columns if not is_link(one)}
    return {}


def label_nested_tables(tx: Transaction, name: str) -> None:
    """Pass a dataset's labels on to the tables that are already nested in it."""
    ids = all_datasets(tx.store, name.partition(PART)[0] + PART)
    for id, child in names_of(tx.store, ids).items():
        columns = head.tags.get(COLUMNS, ()) if (head := tx.latest(id)) else ()
        add_labels(tx, id, labels_from_parents(tx, child, columns))
