"""The evidence that two columns identify the same things, as log odds.

Shared values alone prove little, because every column of small integers lies inside every longer
one. Each weight is about the log of how much likelier an observation is for a real link than for
a chance one, as seen in sample databases under their own headers and under changed ones.
"""

import math

from ground.related.headers import Words, name_similarity, subject
from ground.related.overlap import MIN_SAMPLE, Overlap, overlap
from ground.related.sketch_view import ColumnView, Extent, TableView

NEVER = -math.inf
# The prior log odds that a column refers to a key, and that two columns are peers.
REFERENCE, PEERS = -2.3, -4.0

# Headers.
SAME_SUBJECT, OTHER_SUBJECT = 3.0, -1.7
ABOUT_THE_SUBJECT = 2.8  # `customer_id` beside the key of a table that has a `customer_name`
KEY_HEADER = 0.7
QUANTITY_HEADER = -1.8  # integers under a header that does not mark an identifier
BETTER_PARTNER = -1.5  # the other table has a better partner: a column with the very same header

# Roles.
IDENTIFIER = 0.9  # the key is its table's own
ACCIDENTAL_KEY = -1.4  # integers that only happen to be unique
DESCRIBED, NAMED = 1.1, 0.4  # the key's table has text, and a name comes straight after the key
# A table's own identifier seldom refers to another table, and still less if it is described.
OWN_KEY, OWN_DESCRIBED_KEY, SHARED_KEY = -2.9, -2.4, 1.0
ONE_ROOT = 3.0  # of a column that points to a parent row in its own table, as to a manager

# Tables that belong together.
SAME_FOLDER, SHARED_HEADERS = 1.0, 1.1
OTHER_STYLE, OTHER_CASE, OTHER_KEY_STYLE = -2.2, -0.7, -0.8

# Values.
LEAST_INCLUSION = 0.1  # below this share in common, a join is not worth making
MISSING_TEXT, MISSING_INTEGERS = 3.0, 6.0  # times the log of that share
ALL_FOUND, SAME_TOP = 0.8, 0.9
SAME_ENDS, COVERAGE, UNEVEN, VARIETY = 1.2, 1.6, -3.2, -0.7
GAPS, OFFSET, CONSTANT = 0.8, 1.3, -1.0
MIXED_KINDS = 0.25
MOST_FROM_VALUES = 8.0


def chance(odds: float) -> float:
    """Log odds as a probability."""
    return (1 + math.tanh(odds / 2)) / 2


def reference_odds(column: ColumnView, key: ColumnView) -> float:
    """The log odds that `column` refers to `key`."""
    if not key.unique or (odds := _evidence(column, key)) == NEVER:
        return NEVER
    # The same header as a key's marks an identifier, in any language.
    same_header = column.words == key.words and bool(subject(key.words))
    odds += REFERENCE + max(_header_role(column), 0 if same_header else NEVER) + _key_role(key)
    if column.identifies:
        return odds + _own_key(column) + SHARED_KEY * same_header
    if column.table is key.table:
        return odds + ONE_ROOT * (column.sketch.nulls == 1)
    # A design that calls one table's key plain `id` calls them all so.
    own = column.table.identifier
    if own and key.identifies and bool(subject(own.words)) != bool(subject(key.words)):
        odds += OTHER_KEY_STYLE
    return odds


def peer_odds(one: ColumnView, other: ColumnView) -> float:
    """The log odds that two columns hold the same entity, even if no table has it as its key."""
    small, large = sorted((one, other), key=lambda column: column.sketch.distinct)
    odds = PEERS + _evidence(small, large) + _header_role(small)
    if one.sketch.kind == "integer":
        odds += _header_role(large) + min(_own_key(one), _own_key(other))
    return odds


def _same_design_odds(one: TableView, other: TableView) -> float:
    """The log odds that two tables were designed together, relative to sharing only a folder."""
    odds = SAME_FOLDER * ((one.folder == other.folder) - 1)
    if one.styles and other.styles and one.styles.isdisjoint(other.styles):
        odds += OTHER_STYLE
    if one.cases and other.cases and one.cases.isdisjoint(other.cases):
        odds += OTHER_CASE
    # One shared header may be the link itself, which is already counted.
    shared = len(one.headers & other.headers)
    return odds + SHARED_HEADERS * (1 - 1 / max(1, shared))


def _evidence(column: ColumnView, other: ColumnView) -> float:
    inside = overlap(column, other)
    if inside.values < LEAST_INCLUSION:
        return NEVER
    odds = _values(column, other, inside) + _headers(column, other)
    return odds + _same_design_odds(column.table, other.table)


def _headers(column: ColumnView, other: ColumnView) -> float:
    scores = [name_similarity(a, b) for a in _subjects(column) for b in _subjects(other)]
    alike = max(scores, default=0)
    odds = OTHER_SUBJECT + (SAME_SUBJECT - OTHER_SUBJECT) * alike if scores else 0
    if other.identifies:
        topics = (name_similarity(subject(column.words), topic) for topic in other.table.topics)
        odds += ABOUT_THE_SUBJECT * (1 - alike) * max(topics, default=0)
    has_better = _has_better_partner(column, other) or _has_better_partner(other, column)
    return odds + BETTER_PARTNER * has_better


def _subjects(column: ColumnView) -> list[Words]:
    """A table's identifier also goes by the table's name, as `customers.id` does."""
    names = [subject(column.words), subject(column.table.words) if column.identifies else ()]
    return [name for name in names if name]


def _has_better_partner(column: ColumnView, other: ColumnView) -> bool:
    rivalled = column.name != other.name and column.name in other.table.headers
    return rivalled and bool(subject(column.words))


def _header_role(column: ColumnView) -> float:
    if column.named_as_key:
        return KEY_HEADER
    return QUANTITY_HEADER if column.words and column.sketch.kind == "integer" else 0


def _key_role(key: ColumnView) -> float:
    following = key.table.columns[key.index + 1 : key.index + 2]
    odds = DESCRIBED * key.table.describes + NAMED * any(c.names_rows for c in following)
    if key.identifies:
        return odds + IDENTIFIER
    return odds + ACCIDENTAL_KEY * (key.sketch.kind == "integer")


def _own_key(column: ColumnView) -> float:
    return OWN_KEY + OWN_DESCRIBED_KEY * column.table.describes if column.identifies else 0


def _values(column: ColumnView, other: ColumnView, inside: Overlap) -> float:
    shared = max(1, inside.shared, inside.values * min(column.sketch.distinct, MIN_SAMPLE))
    if column.extent and other.extent:
        surprise = GAPS * _gaps(column, other, shared, inside.values)
        surprise += OFFSET * min(3, math.log(max(1, abs(other.extent[0]) / 2)) / 2)
        surprise += _fit(column, column.extent, other.extent) + ALL_FOUND * (inside.values == 1)
        return min(surprise, MOST_FROM_VALUES) + MISSING_INTEGERS * math.log(inside.values)
    coverage = min(1, column.sketch.distinct / other.sketch.distinct)
    return (
        min(_rarity(column, other) * math.log(shared), MOST_FROM_VALUES)
        + MISSING_TEXT * math.log(inside.values)
        + math.log(coverage) / 4
    )


def _rarity(column: ColumnView, other: ColumnView) -> float:
    """Long text is seldom shared by chance. Single letters, days and numbers among text are."""
    if column.sketch.kind != other.sketch.kind:
        return MIXED_KINDS
    return min(column.sketch.length, 4) / 2 if column.sketch.kind == "text" else 1


def _gaps(column: ColumnView, key: ColumnView, shared: float, inside: float) -> float:
    """Integers are evidence where the key has gaps that they avoid. A run of them counts once."""
    runs = 1 + (shared - 1) * (1 - column.density)
    return min(min(runs, 10) * math.log(max(1, inside / key.density)), 2 * math.log1p(runs))


def _fit(column: ColumnView, extent: Extent, key_extent: Extent) -> float:
    """References spread over their key, from one end to the other. Quantities do not."""
    (low, high), (key_low, key_high) = extent, key_extent
    span, distinct = key_high - key_low + 1, column.sketch.distinct
    # So many rows, drawn evenly from the key, would stop about this far short of its ends.
    slack = 1 + span / (column.filled + 1)
    short = abs(key_high - high) + abs(low - key_low)
    fit = SAME_ENDS * math.log(span / (short + slack))
    fit += COVERAGE * math.log(min(1, (high - low + slack) / span))
    fit += UNEVEN * column.unevenness
    fit *= 1 - 0.7 / distinct
    # The more values it has, the nearer to the ends it must come.
    fit += VARIETY * math.log(distinct) if distinct > 1 else CONSTANT
    return fit + SAME_TOP * (high == key_high)
