"""Masking rows that are read from a source to be shown, and are never stored."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile

import pyarrow as pa
import pyarrow.compute as pc

from ground.catalog.core.records.datasets import ANALYSES
from ground.catalog.core.records.privacy import LABELS, QUARANTINED
from ground.catalog.privacy.masking import data_in_header, masked_names
from ground.catalog.privacy.masking_gate import masked_columns, masked_value_finder
from ground.catalog.privacy.pii_detection import is_sensitive, label_by_name
from ground.model.credentials import MASK
from ground.model.dataset import COLUMNS, content_version
from ground.model.secret_patterns import HINTS
from ground.model.words import header_words
from ground.profiling import as_text
from ground.storage.ports import GraphStore
from ground.tables import Table
from ground.tables.table import with_names

# Every sensitive value matches this, so Python checks only the few cells that Arrow finds with it.
PREFILTER = "|".join(
    [r"(?i)@|%40|(\d[ ().-]{0,2}){7}|\b[a-z]{2}\d\d ?\w{4}|[\w+/-]{20}|xox|eyj|slack", *HINTS]
)


def mask_table(store: GraphStore, dataset: str, table: Table) -> Table:
    """A dataset's rows, with `***` in its labelled columns and for any other sensitive text.

    A column that no crawl has seen is hidden if its name is sensitive, or if it could be a labelled
    one under a new name. While the dataset is quarantined, every column is hidden.
    """
    head, labels = store.latest([dataset])[dataset], LABELS.get(store, dataset) or {}
    crawled, masked = head.tags.get(COLUMNS, ()), masked_columns(labels)
    table = with_masked_names(table)
    if renamed := data_in_header(table.schema.names, crawled, masked):
        table = with_names(table, [renamed.get(name, name) for name in table.schema.names])
    unseen = set(table.schema.names).difference(crawled)
    hidden = {*masked, *(name for name in unseen if masked or label_by_name(name))}
    if masked and any(
        map(header_words, table.schema.names)
    ):  # long rows spill into unnamed columns
        hidden.update(takewhile(lambda name: not header_words(name), reversed(table.schema.names)))
    if QUARANTINED.get(store, dataset):
        hidden.update(table.schema.names)
    analysis = ANALYSES.get(store, content_version(head)) if masked else None
    if analysis is None:
        return mask_columns(table, hidden)
    return mask_columns(table, hidden, masked_value_finder(store, analysis))


def with_masked_names(table: Table) -> Table:
    """The table under the column names that the catalog knows it by."""
    if renamed := masked_names(table.schema.names):
        return with_names(table, [renamed.get(name, name) for name in table.schema.names])
    return table


def mask_columns(
    table: Table, hidden: Container[str], also: Mapping[str, Callable[[str], bool]] | None = None
) -> Table:
    """The table with `***` in the `hidden` columns and for any other sensitive text.

    `also` has, by column, a test for more values to hide.
    """

    def scan(columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        for batch in table.batches(columns):
            cells = [
                _mask_all(batch[name])
                if name in hidden
                else _mask_sensitive(batch[name], (also or {}).get(name))
                for name in columns
            ]
            yield pa.record_batch(cells, names=list(columns)) if columns else batch

    fields = (f.with_type(pa.string()) if f.name in hidden else f for f in table.schema)
    return replace(table, schema=pa.schema(fields), scan=scan)


def _mask_all(cells: pa.Array) -> pa.Array:
    empty = pc.fill_null(pc.equal(cells, ""), True) if _is_text(cells) else cells.is_null()
    return pc.if_else(empty, pa.scalar(None, pa.string()), MASK)


def _mask_sensitive(cells: pa.Array, also: Callable[[str], bool] | None) -> pa.Array:
    """A sensitive cell that is not text, such as a card's number, is left empty."""
    texts = as_text(cells)
    candidates = texts.filter(pc.match_substring_regex(texts, PREFILTER)).unique().to_pylist()
    sensitive = list(filter(is_sensitive, candidates))
    if also:
        sensitive += filter(also, texts.drop_null().unique().to_pylist())
    if not sensitive:
        return cells
    replacement = pa.scalar(MASK if _is_text(cells) else None, cells.type)
    return pc.if_else(pc.is_in(texts, pa.array(sensitive, texts.type)), replacement, cells)


def _is_text(cells: pa.Array) -> bool:
    return cells.type in (pa.string(), pa.large_string())
