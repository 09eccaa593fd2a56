"""Labelling a column as sensitive, or as ordinary."""

from ground.catalog.core.audit_trail import add_audit_entry
from ground.catalog.core.context import Context
from ground.catalog.core.entries import columns_ever_seen
from ground.catalog.core.names import resolve
from ground.catalog.core.operation import operation
from ground.catalog.core.records.privacy import LABELS
from ground.catalog.core.transaction import Transaction
from ground.catalog.datasets.recording import forget_fingerprint
from ground.catalog.lineage.label_propagation import propagate_labels
from ground.catalog.privacy.existing_copies import protect_existing_copies
from ground.catalog.privacy.masking_gate import mask_history, masked_columns
from ground.catalog.privacy.nested_labels import label_nested_tables
from ground.catalog.privacy.resemblance import column_key
from ground.model.errors import NotFound
from ground.model.labels import ORDINARY, PERSONAL, Label
from ground.model.names import checked_name, paths_overlap


@operation("POST /datasets/{name}/labels", "writer")
def label(ctx: Context, name: str, column: str, label: str = PERSONAL) -> dict[str, Label]:
    """Mark a column as sensitive, which masks it in every version, and all that is made from it.

    The label "ordinary", which only an admin may give, unmasks it from the next crawl on.
    """
    named = resolve(ctx.store, name, "dataset")
    # A label covers the column under every name that differs only in case or separators.
    seen = columns_ever_seen(ctx.store, named.id)
    if not (names := [name for name in seen if column_key(name) == column_key(column)]):
        raise NotFound(f'{named.name} has never had a column "{column}".')
    if checked_name(label, "label") == ORDINARY:
        ctx.caller.require("admin")
        names = [column] if column in seen else names
    else:  # and the columns that it is flattened into
        names += [name for name in seen if paths_overlap(column, name) and len(name) > len(column)]

    def plan(tx: Transaction) -> None:
        labels = (tx.get(LABELS, named.id) or {}) | dict.fromkeys(names, Label(label, "marked"))
        tx.put(LABELS, named.id, labels)
        mask_history(tx, named.id, masked_columns(labels))
        label_nested_tables(tx, named.name)
        if label == ORDINARY:
            forget_fingerprint(tx, named.id)
        add_audit_entry(tx, "label", f"{named.name}.{column}", label)

    ctx.write(plan)
    if label != ORDINARY:
        protect_existing_copies(ctx, [named.id])
    propagate_labels(ctx)
    ctx.store.compact()
    return LABELS.get(ctx.store, named.id) or {}
