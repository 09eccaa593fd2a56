"""The moves of a dataset's own figures, over its recent versions, that are worth explaining."""

from collections.abc import Iterator
from itertools import pairwise

from ground.catalog.blame.history_loader import HistoryLoader
from ground.catalog.blame.metrics import NOTABLE, Figure, MetricChange, column_of, is_serial, moved
from ground.catalog.blame.symptoms import Symptom
from ground.model.column_names import is_identifier
from ground.model.graph import Version

MOST_LEAPS = 3

Shift = tuple[Symptom, MetricChange]  # with its clearest move


def shifts(evidence: HistoryLoader, versions: list[Version], column: str | None) -> Iterator[Shift]:
    """The largest notable move in each of some versions, which are given newest first."""
    for later, version in pairwise([None, *versions]):
        if version and (symptom := _largest_move(evidence, version, column)) and symptom.move:
            # A young table has no habit yet, and only hindsight shows that it was just growing.
            young = len(evidence.earlier(version)) <= 2
            growing = young and later is not None and len(evidence.appends(later)) > 1
            if not growing or symptom.move.added or symptom.move.figure == "nulls":
                yield symptom, symptom.move.clearest


def leaps(
    evidence: HistoryLoader, versions: list[Version], column: str | None
) -> list[tuple[Symptom, bool]]:
    """The largest shifts, and whether each lasts: those that do first, then the newest.

    A fault and its repair move a figure alike. The fault came first, and the repair is left out.
    """
    found = list(shifts(evidence, versions, column))
    largest = max((abs(move.size) for _, move in found), default=0)
    lasting: list[Shift] = []
    mended: list[Shift] = []
    for shift in reversed(found):
        if abs(shift[1].size) < largest / 2:
            continue
        if fault := next((one for one in lasting if _undoes(shift, one)), None):
            lasting.remove(fault)
            mended.insert(0, fault)
        else:
            lasting.insert(0, shift)
    return [(shift[0], shift in lasting) for shift in (*lasting, *mended)][:MOST_LEAPS]


def _undoes(later: Shift, earlier: Shift) -> bool:
    return later[0].column == earlier[0].column and later[1].size * earlier[1].size < 0


def _largest_move(evidence: HistoryLoader, after: Version, column: str | None) -> Symptom | None:
    """The figure of a column, or of any column, that moved most, if that is notable."""
    before, analysis = evidence.previous(after), evidence.analysis(after)
    if analysis is None:
        return None
    columns = analysis.profile.columns if column is None else [column_of(analysis, column)]
    names = [one.name for one in columns if one and (column or not is_serial(one))]
    figures: list[tuple[str | None, Figure]] = [(None, "rows")]
    figures += [(name, "total") for name in names if not is_identifier(name)]
    figures += [(name, "nulls") for name in names]
    moves = [(m, name) for name, f in figures if (m := moved(evidence, before, after, name, f))]
    if not (moves := [(move, name) for move, name in moves if move.is_notable]):
        return None
    # Totals move with the rows, so a column must stand out from those to be named.
    move, name = max(
        moves, key=lambda pair: abs(pair[0].clearest.size) + NOTABLE * (pair[1] is None)
    )
    return Symptom(after, name, "figure", str(move), move=move, before=before)
