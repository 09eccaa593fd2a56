"""Values that fit the structure, but with a component that is impossible or far out."""

from collections.abc import Iterator

import numpy as np

from ground.model.column_names import is_label
from ground.quality.detector import DiscrepancyReason, DiscrepantValues, suspect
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
    for place, form in enumerate(column.forms):
        judged = [(at, part) for at, part in enumerate(form.parts) if _can_judge(part)]
        if form.is_code or is_label(column.whole.name):
            judged = [(at, part) for at, part in judged if not isinstance(part.domain, Number)]
        if not judged or (len(form.parts) > 1 and not form.is_rigid):
            continue
        members = np.flatnonzero(column.form_of == place)
        if not len(members):
            continue
        text, counts = column.text.take(members), column.counts[members]
        components = form.components(text) if len(form.parts) > 1 else [text]
        for at, part in judged:
            fitted = part.domain.update_stats(components[at], counts)
            doubted = members[fitted.match_with_confidence(components[at]) < 0.5]
            doubted = doubted[~column.blank[doubted]]
            if isinstance(fitted, Number) and is_cluster(column, doubted):
                continue
            limit = MAX_SHARE if part.domain.distinctive else MAX_SHARE_OF_A_LIST
            if len(doubted) and column.share(doubted) <= limit:
                yield from suspect(column, doubted, _cause(part, at, alone=len(form.parts) == 1))


def _can_judge(part: Part) -> bool:
    if part.constant is not None or not part.domain.closed or isinstance(part.domain, Letters):
        return False
    if isinstance(part.domain, Number):
        return part.length is None
    return type(part.domain) is not TokenDomain or part.domain.valid is not None


def _cause(part: Part, at: int, *, alone: bool) -> DiscrepancyReason:
    name = part.domain.name
    if isinstance(part.domain, Number):
        reason = "Is" if alone else "Holds a number that is"
        return DiscrepancyReason(
            "outlier", "" if alone else str(at), f"{reason} far from the others.", 0.6
        )
    reason = f"Is not a valid {name}." if alone else f"Holds a part that is not a valid {name}."
    return DiscrepancyReason("invalid", name, reason, 0.95 if part.domain.distinctive else 0.7)
