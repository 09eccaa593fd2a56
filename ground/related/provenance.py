"""How alike the workflows behind two tables are."""

from collections import Counter

import numpy as np

from ground.related.pairing import best_pairs

Star = tuple[str, ...]  # a node of a workflow, as the labels of its edges
Provenance = tuple[Star, ...]


def provenance_similarity(one: Provenance, other: Provenance) -> float:
    """From 0 to 1. Stars are paired at least edit distance, and unpaired ones count as 0."""
    if not one or not other:
        return 0.0
    ours, theirs = [*map(Counter, one)], [*map(Counter, other)]
    closeness = np.array(
        [[(a & b).total() / max(a.total(), b.total(), 1) for b in theirs] for a in ours]
    )
    paired = sum(closeness[pair] for pair in best_pairs(closeness, at_least=0))
    return float(2 * paired / (len(one) + len(other)))
