"""Values that fit the structure, but with a component that is impossible or far out."""

from collections.abc import Iterator

import numpy as np

from ground.model.column_names import is_label
from ground.quality.detector import DiscrepancyReason, DiscrepantValues, flag_values
from ground.quality.outlier_clusters import is_cluster
from ground.structure.columns import DistinctValues
from ground.structure.domains import TokenDomain
from ground.structure.domains.basic import Letters, Number
from ground.structure.structures import Part

# If more rows than this fail a domain, it is the domain that is wrong.
MAX_SHARE = 0.4
MAX_SHARE_OF_A_LIST = 0.03


def detect(column: DistinctValues) -> Iterator[DiscrepantValues]:
    if column.data_type != "string":
        return
    for index, pattern in enumerate(column.patterns):
        checked = [(at, part) for at, part in enumerate(pattern.parts) if _can_check(part)]
        if pattern.is_code or is_label(column.whole.name):
            checked = [(at, part) for at, part in checked if not isinstance(part.domain, Number)]
        if not checked or (len(pattern.parts) > 1 and not pattern.is_rigid):
            continue
        members = np.flatnonzero(column.pattern_of == index)
        if not len(members):
            continue
        text, counts = column.text.take(members), column.counts[members]
        components = pattern.components(text) if len(pattern.parts) > 1 else [text]
        for at, part in checked:
            fitted = part.domain.update_stats(components[at], counts)
            rejected = members[fitted.match_with_confidence(components[at]) < 0.5]
            rejected = rejected[~column.blank[rejected]]
            if isinstance(fitted, Number) and is_cluster(column, rejected):
                continue
            limit = MAX_SHARE if part.domain.distinctive else MAX_SHARE_OF_A_LIST
            if len(rejected) and column.share(rejected) <= limit:
                cause = _cause(part, at, alone=len(pattern.parts) == 1)
                yield from flag_values(column, rejected, cause)


def _can_check(part: Part) -> bool:
    if part.constant is not None or not part.domain.closed or isinstance(part.domain, Letters):
        return False
    if isinstance(part.domain, Number):
        return part.length is None
    return type(part.domain) is not TokenDomain or part.domain.valid is not None


def _cause(part: Part, at: int, *, alone: bool) -> DiscrepancyReason:
    name = part.domain.name
    if isinstance(part.domain, Number):
        reason = "Is" if alone else "Contains a number that is"
        return DiscrepancyReason(
            "outlier", "" if alone else str(at), f"{reason} far from the others.", 0.6
        )
    reason = f"Is not a valid {name}." if alone else f"Contains a part that is not a valid {name}."
    return DiscrepancyReason("invalid", name, reason, 0.95 if part.domain.distinctive else 0.7)
