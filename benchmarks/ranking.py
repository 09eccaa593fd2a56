"""Measures that the benchmarks of joins and of unions share."""

from collections.abc import Sequence, Set


def average_precision(found: Sequence[object], wanted: Set[object], top: int) -> float:
    ranks = [rank for rank, answer in enumerate(found[:top], 1) if answer in wanted]
    return sum(hits / rank for hits, rank in enumerate(ranks, 1)) / min(top, len(wanted))


def jaccard(one: Set[object], other: Set[object]) -> float:
    shared = len(one & other)
    return shared / max(1, len(one) + len(other) - shared)
