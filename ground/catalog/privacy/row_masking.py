"""Masking rows that are read from a source to be shown, and are never stored."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from ground.catalog.core.records.privacy import LABELS, QUARANTINED
from ground.catalog.privacy.masking import masked_names
from ground.catalog.privacy.masking_gate import masked_columns
from ground.catalog.privacy.pii_detection import is_sensitive, label_by_name
from ground.model.credentials import MASK
from ground.model.labels import Label
from ground.model.secret_patterns import HINTS
from ground.profiling import as_text
from ground.storage.ports import GraphStore
from ground.tables import Table
from ground.tables.table import with_names

# Every sensitive value matches this, so Python checks only the few cells that Arrow finds with it.
PREFILTER = "|".join(
    [r"(?i)@|%40|\d{3}-\d\d-|\d{4}[ .-]?\d{4}|a[ks]ia|gh._|xox|sk_|eyj|ground_", *HINTS]
)


def mask_table(store: GraphStore, dataset: str, table: Table) -> Table:
    """A dataset's rows, with `***` in its labelled columns and for any other sensitive text.

    A column added since the last crawl is judged by its name. While the dataset is
    quarantined, every column is hidden.
    """
    table = with_masked_names(table)
    named = {name: label_by_name(name) for name in table.schema.names}
    labels = {name: Label(label, "recognised") for name, label in named.items() if label}
    hidden = set(masked_columns(labels | (LABELS.get(store, dataset) or {})))
    if QUARANTINED.get(store, dataset):
        hidden.update(table.schema.names)
    return mask_columns(table, hidden)


def with_masked_names(table: Table) -> Table:
    """The table under the column names that the catalog knows it by."""
    if renamed := masked_names(table.schema.names):
        return with_names(table, [renamed.get(name, name) for name in table.schema.names])
    return table


def mask_columns(table: Table, hidden: Container[str]) -> Table:
    """The table with `***` in the `hidden` columns and for any other sensitive text."""

    def scan(columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        for batch in table.batches(columns):
            cells = [
                (_mask_all if name in hidden else _mask_sensitive)(batch[name]) for name in columns
            ]
            yield pa.record_batch(cells, names=list(columns)) if columns else batch

    fields = (f.with_type(pa.string()) if f.name in hidden else f for f in table.schema)
    return replace(table, schema=pa.schema(fields), scan=scan)


def _mask_all(cells: pa.Array) -> pa.Array:
    empty = pc.fill_null(pc.equal(cells, ""), True) if _is_text(cells) else cells.is_null()
    return pc.if_else(empty, pa.scalar(None, pa.string()), MASK)


def _mask_sensitive(cells: pa.Array) -> pa.Array:
    """A sensitive cell that is not text, such as a card's number, is left empty."""
    texts = as_text(cells)
    candidates = texts.filter(pc.match_substring_regex(texts, PREFILTER)).unique().to_pylist()
    if not (sensitive := list(filter(is_sensitive, candidates))):
        return cells
    replacement = pa.scalar(MASK if _is_text(cells) else None, cells.type)
    return pc.if_else(pc.is_in(texts, pa.array(sensitive, texts.type)), replacement, cells)


def _is_text(cells: pa.Array) -> bool:
    return cells.type in (pa.string(), pa.large_string())
