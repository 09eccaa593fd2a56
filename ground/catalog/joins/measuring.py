"""What a join does, counted on all the rows of both tables. This imports NumPy."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ground.model.credentials import MASK
from ground.model.match import Join
from ground.profiling import as_text, hash_text
from ground.profiling.hashing import mix
from ground.related.explaining import DECIMALS
from ground.related.joins import cardinality_of
from ground.related.value_hashes import hash_values
from ground.tables import Table
from ground.tables.buffers import Hashes

MAX_ROWS = 5_000_000  # of a table: a hash of each is held in memory


def measured(join: Join, query: Table, other: Table) -> Join:
    """The join with its rate and cardinality counted, or as it was if they cannot be."""
    loosely = [bool(pair.normalised) for pair in join.on]
    ours = _keys(query, [pair.query for pair in join.on], loosely)
    theirs = ours and _keys(other, [pair.other for pair in join.on], loosely)
    if not (ours and theirs):
        return join
    (keys, rows), known = ours, np.sort(theirs[0])
    partners = known.searchsorted(keys, "right") - known.searchsorted(keys)
    rate = round(np.count_nonzero(partners) / rows, DECIMALS)
    return replace(
        join,
        cardinality=cardinality_of(_is_unique(np.sort(keys)), _is_unique(known)),
        match_rate=float(rate),
        match_range=(float(rate), float(rate)),
        exact=True,
        growth=round(1 + int(np.maximum(partners - 1, 0).sum()) / rows, DECIMALS),
        verified=True,
    )


def _is_unique(ordered: Hashes) -> bool:
    return not (ordered[1:] == ordered[:-1]).any()


def _keys(table: Table, names: Sequence[str], loosely: Sequence[bool]) -> tuple[Hashes, int] | None:
    """A hash of each key that has no null, and the number of rows.

    None if there are too many rows or none, or if a column is gone or any cell of it is masked.
    """
    flat = {field.name for field in table.schema if not pa.types.is_nested(field.type)}
    if not flat.issuperset(names):
        return None
    parts, rows = [], 0
    for batch in table.batches(list(dict.fromkeys(names))):
        if (rows := rows + batch.num_rows) > MAX_ROWS:
            return None
        filled = batch.drop_null()
        keys = np.zeros(filled.num_rows, np.uint64)
        for name, loose in zip(names, loosely, strict=True) if filled.num_rows else ():
            values = filled[name].unique()
            if pc.equal(as_text(values), MASK).true_count:
                return None
            as_written = not loose and str(values.type).endswith("string")
            hashes = hash_text(as_text(values)) if as_written else hash_values(values).hashes
            keys = mix(keys + hashes[pc.index_in(filled[name], values).to_numpy()])
        parts.append(keys)
    return (np.concatenate(parts), rows) if rows else None
