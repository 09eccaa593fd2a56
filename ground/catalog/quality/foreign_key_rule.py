"""The row check for a foreign key. It hashes values just as the search for joins does."""

import numpy as np

from ground.model.errors import LimitExceeded, NotFound
from ground.model.quality_rules import ForeignKeyCheck, reference_cause, reference_reason
from ground.profiling import Counts, count_table
from ground.quality.detector import DiscrepancyReason
from ground.quality.rules import Rule, select_columns
from ground.related.value_hashes import hash_values
from ground.structure.domains.base import Mask
from ground.tables import Table

MAX_KEYS = 10_000_000  # a hash of each is held in memory


def foreign_key_rule(reference: ForeignKeyCheck, target: Table) -> Rule:
    """A rule that flags values missing from `target`'s key.

    Raises a GroundError if the key is gone or too large.
    """
    name, key = reference.target.name, reference.key
    if key not in target.schema.names:
        raise NotFound(f'{name} has no column "{key}".')
    with count_table(select_columns(target, [key])) as counts:
        [column] = counts.columns
        if not 0 < column.distinct_count <= MAX_KEYS:
            raise LimitExceeded(f"A key may have from 1 to {MAX_KEYS:,} values.")
        known = np.concatenate([hash_values(part.values).hashes for part in column.parts()])
    known.sort()

    def is_missing(part: Counts) -> Mask:
        hashes = hash_values(part.values).hashes
        return np.asarray(known.take(known.searchsorted(hashes), mode="clip") != hashes)

    cause = reference_cause(reference.target.dataset, key)
    why = DiscrepancyReason("reference", cause, reference_reason(name, key), reference.confidence)
    return Rule(reference.column, why, is_missing)
