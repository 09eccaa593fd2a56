"""The links that are sure enough to record: foreign keys, copies and subsets.

Every crawl pays for this, so a table makes two small index queries and few comparisons. A
link depends on its two tables alone, and so is the same whichever came first.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from ground.model.lineage import Place
from ground.model.match import StrongLink
from ground.model.sketch import HASH_BYTES
from ground.related.candidates import SketchIndex
from ground.related.join_features import JoinFeatures
from ground.related.join_model import probability, trained
from ground.related.overlap import MIN_SAMPLE, overlap
from ground.related.row_overlap import shared_rows
from ground.related.sketch_view import ColumnView, TableView

HITS, COLUMNS_PROBED, HASHES_PROBED = 40, 8, 32
# The least probability at which a foreign key is recorded. It is lower for text, since two columns
# of text seldom share their values by chance.
SURE_OF_INTEGERS, SURE_OF_TEXT = 0.8, 0.3
LEAST_INCLUSION = 0.7
# A reference to a key numbered from 1 reaches this far up its range. A longer key is the wrong one.
LEAST_REACH = 0.8
LEAST_SHARED_ROWS, LEAST_SEEN = 0.95, 20  # of a subset: the share of its rows, and values checked
# A thousand copies of one table would otherwise need half a million links.
MAX_COPIES = 3


class _Linkable:
    """A table, with the few columns that look most like keys or like references to keys."""

    def __init__(self, table: TableView) -> None:
        self.table = table
        self.cells = table.sketch.prints[:HASH_BYTES]
        self.headers = table.sketch.prints[HASH_BYTES:]
        columns = filter(_could_link, table.columns)
        self.columns = sorted(columns, key=lambda c: (not c.named_as_key, -c.sketch.distinct))
        del self.columns[COLUMNS_PROBED:]
        self.keys = [column for column in self.columns if _is_key(column)]
        self.references = [column for column in self.columns if _could_refer(column)]

    def probes(self) -> tuple[bytes, bytes]:
        """Two index queries: by fingerprints and headers, and by the values of the columns."""
        headers = (column.labels[:HASH_BYTES] for column in self.columns if _names_its_key(column))
        values = (
            column.sketch.hashes[: HASHES_PROBED * HASH_BYTES]
            for column in self.columns
            if not column.numbered  # too many columns hold small integers
        )
        return self.cells + self.headers + b"".join(headers), b"".join(values)


def strong_links(
    tables: Sequence[TableView], lake: SketchIndex, linked: Collection[tuple[str, str]] = ()
) -> set[StrongLink]:
    """The links of these tables. The pairs of ids already `linked` are always checked again."""
    known = {table.id: _Linkable(table) for table in tables}
    asked = [(id, query) for id, table in known.items() for query in table.probes() if query]
    answers = zip(asked, lake.overlaps([query for _, query in asked], HITS), strict=True)
    compared = {(id, hit[0]) for (id, _), hits in answers for hit in hits if hit[0] != id}
    compared.update(linked)
    wanted = {id for pair in compared for id in pair} - known.keys()
    known |= {table.id: _Linkable(table) for table in lake.tables(sorted(wanted))}

    named = {linkable.table.name: linkable for linkable in known.values() if linkable.table.rows}
    names = {linkable.table.id: name for name, linkable in named.items()}
    pairs = {tuple(sorted((names[a], names[b]))) for a, b in compared if a in names and b in names}
    links: set[StrongLink] = set()
    copies: Counter[str] = Counter()
    for earlier, later in sorted(pairs):
        for link in _links_between(named[earlier], named[later]):
            copies[later] += link.kind == "copy"
            if link.kind != "copy" or copies[later] <= MAX_COPIES:
                links.add(link)
    return links


def _links_between(one: _Linkable, other: _Linkable) -> Iterator[StrongLink]:
    same_cells = one.cells == other.cells != b""
    if not (same_cells or one.headers == other.headers != b""):
        yield from _foreign_keys(one, other)
        yield from _foreign_keys(other, one)
        return
    small, large = sorted((other.table, one.table), key=lambda table: table.rows)
    if same_cells or _is_within(small, large):
        ends = Place(small.id, small.name), Place(large.id, large.name)
        yield StrongLink("copy" if small.rows == large.rows else "subset", *ends)


def _is_within(small: TableView, large: TableView) -> bool:
    by_header = {(column.words or column.index): column for column in large.columns}
    pairs, seen = [], 0
    for ours in small.columns:
        theirs = by_header.get(ours.words or ours.index)
        if theirs is None or ours.sketch.numbers_rows:
            continue
        if not _in_range(ours, theirs) or (inside := overlap(ours, theirs)).shared < inside.checked:
            return False
        pairs.append((ours, theirs))
        seen += inside.shared
    if seen < min(LEAST_SEEN, small.rows):
        return False
    return shared_rows(pairs) >= LEAST_SHARED_ROWS * small.rows


def _in_range(ours: ColumnView, theirs: ColumnView) -> bool:
    if not ours.sketch.quantiles or not theirs.sketch.quantiles:
        return True
    return bool(
        theirs.quantiles[0] <= ours.quantiles[0] and ours.quantiles[-1] <= theirs.quantiles[-1]
    )


def _foreign_keys(referring: _Linkable, keyed: _Linkable) -> Iterator[StrongLink]:
    """Each column refers to one of a table's keys at most."""
    for column in referring.references if keyed.keys else ():
        if not (keys := [key for key in keyed.keys if _is_included(column, key)]):
            continue
        features = JoinFeatures().of([(column, key) for key in keys])
        chances = probability(trained("pair").log_odds(features))
        sure = SURE_OF_TEXT if column.sketch.kind == "text" else SURE_OF_INTEGERS
        if (chance := float(chances.max())) >= sure:
            ends = column, keys[chances.argmax()]
            source, target = (Place(c.table.id, c.table.name, c.name) for c in ends)
            yield StrongLink("foreign_key", source, target, round(chance, 2))


def _is_included(column: ColumnView, key: ColumnView) -> bool:
    if column.sketch.kind != key.sketch.kind:
        return False
    if key.numbered and column.extent and column.extent[1] < LEAST_REACH * key.sketch.distinct:
        return False
    return overlap(column, key).values >= LEAST_INCLUSION


def _is_key(column: ColumnView) -> bool:
    """Whether it is its table's own key, or a unique text code beside a numbered key."""
    if not column.unique:
        return False
    is_code = column.sketch.kind == "text" and column.named_as_key
    return (is_code or column.identifies) and column.joinable


def _could_refer(column: ColumnView) -> bool:
    """Two lists of countries can be joined, but neither refers to the other."""
    return not column.unique or (column.named_as_key and not _is_key(column))


def _could_link(column: ColumnView) -> bool:
    kind, distinct = column.sketch.kind, column.sketch.distinct
    if kind == "text" and distinct >= MIN_SAMPLE:
        return True
    return kind in ("text", "integer") and distinct > 1 and column.named_as_key


def _names_its_key(column: ColumnView) -> bool:
    """Whether its header, or its table's name, says what it identifies."""
    return column.named_as_key and bool(column.subject or column.labels != column.sketch.labels)
