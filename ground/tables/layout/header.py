"""Whether a row names the columns below it, or is one more row of them."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise, product, zip_longest

from ground.tables.layout.cells import (
    TYPED,
    CellKind,
    Row,
    as_number,
    column,
    column_kind,
    filled,
    is_comment,
    is_label,
    kind_of,
)

SORTED_RUN = 8  # so many values are not in order by chance
MARKED = 0.8  # the share of a text column that must match a pattern for it to count as evidence
YEARS = range(1800, 2101)
# `address1`, `2. Age` and `Sales 2020` are names, although they hold a number.
NAME = re.compile(r"\D*(?:\d\d?|(?:19|20)\d\d)?\D*")
ADDRESS = re.compile(r"://|\w@\w+\.\w|^/\w+/|^\S+\.[a-z]{3,4}$")
DIGIT = re.compile(r"\d")
SENTENCE = re.compile(r"\s*(?:\S+ ){4,}\S")
# A short word is no evidence of a unit, since TBD and "free" are short too.
UNIT = re.compile(
    r"[(\[].*[)\]]|-|%|°[CFK]?|[$€£¥]|[kMGcmµμun]?(?:[mgslLWJVAN]|Wh|eV|Hz|Pa|mol|bar)[23²³]?"
    r"(?:/\S{1,4})?|(?i:deg ?[cf]?|secs?|mins?|h|hrs?|hours|days|years|ft|lbs?|pp[mb]|lux|dba?"
    r"|rpm|usd|eur|gbp)"
)
BESIDE_UNITS = re.compile(r"[-(\[]|units?:?$", re.I)
# No name is written with these, or with a full stop at its end.
PUNCTUATION = re.compile(r"[=+{!;'\"]|\.\s*$|\.[^\0-\x7f]")
PREFIX = re.compile(r"\w+[-.:/]")  # as in the codes INV-a and INV-b
CODE = re.compile(r"[A-Z]{2,5}|[a-z]{2}")
WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
# What columns of text are commonly called. One of these settles a doubt in favour of a header.
COLUMN_WORDS = frozenset(
    """abbreviation address answer author brand category city class code col color colour column
    comment company country county currency date department description email field file first
    from gender group id iso item key kind label language last link location name note path
    product question region role sku source state status subject surname tag target team term
    text title to type unit url user value variable word
    """.split()  # noqa: SIM905  a list would take 50 lines
)


def header_evidence(row: Row, body: Sequence[Row]) -> int:
    """Above zero if `row` names the columns of `body`, below if it is data, zero if it may be."""
    if body.count(row) * 10 < len(body):  # as in files that were joined end to end
        body = [other for other in body if other != row]
    if not body:
        return -1 if all(kind_of(cell) is not CellKind.TEXT for cell in row) else 0
    scores: list[int] = []
    values: list[int] = []  # the columns in which the row holds a value like those below it
    for index, cell in enumerate(map(str.strip, row)):
        below = column(body, index)
        kind, typical = kind_of(cell), column_kind(below)
        if kind is CellKind.NULL or typical is CellKind.NULL:
            continue
        if kind is typical and kind in TYPED:
            values.append(index)
        elif typical in TYPED:
            scores.append(1)
        elif kind in TYPED:
            scores.append(-1 if kind in map(kind_of, below) else 1)
        else:
            scores.append(_text_score(cell, below))
    names = scores.count(1)
    if not values and _has_column_name(row, body):
        return max(names, 1)
    if not names and _is_prose(row, body):
        return -1
    if values and _is_axis(row, values, body, named=names > 0):
        return names + len(values)
    if not values and sum(score < 0 for score in scores) * 3 < filled(row):
        return names  # one name that is also a value, among many, is chance
    balance = sum(scores) - len(values)
    # A word above numbers says more than a number above numbers, so a tie goes to the header.
    return 1 if names and not balance else balance


def _has_column_name(row: Row, body: Sequence[Row]) -> bool:
    """Whether a cell is made of nothing but words for columns, and does not recur below."""
    return any(
        COLUMN_WORDS.issuperset(re.split("[ _]", cell.lower())) and cell not in column(body, index)
        for index, cell in enumerate(map(str.strip, row))
    )


def is_like_body(row: Row, body: Sequence[Row]) -> bool:
    """Whether neither the words of a row of text nor the way they are written set it apart."""
    words = {word.lower() for cell in row for word in WORD.findall(cell)}
    is_named = COLUMN_WORDS & (words | {word.removesuffix("s") for word in words})
    return bool(body) and not is_named and all(same_styles(row, body))


def same_styles(row: Row, body: Sequence[Row]) -> list[bool]:
    """For each cell with values below it, whether one of those is written in the same way."""
    columns = ((cell.strip(), column(body, index)) for index, cell in enumerate(row))
    return [_style(cell) in map(_style, below) for cell, below in columns if below]


def _style(cell: str) -> tuple[bool, ...]:
    return cell.isupper(), cell[:1].islower(), "_" in cell, " " in cell, not cell


def shares_values(row: Row, body: Sequence[Row]) -> bool:
    """Whether enough cells recur below themselves, or are one more code among like codes."""
    shared = 0
    for index, cell in enumerate(map(str.strip, row)):
        below = column(body, index)
        are_codes = all(CODE.fullmatch(one) and len(one) == len(cell) for one in (cell, *below))
        shared += cell in below or (are_codes and len(below) > 1)
    return shared * 3 >= len(row)


def _text_score(cell: str, below: Sequence[str]) -> int:
    """Above zero if `cell` stands apart from the text below it, below if it is more of the same."""
    if (repeats := below.count(cell)) > 1:
        return -2 if repeats * 3 > len(below) else -1
    for mark, is_name in ((ADDRESS, not ADDRESS.search(cell)), (DIGIT, NAME.fullmatch(cell))):
        if sum(map(bool, map(mark.search, below))) >= MARKED * len(below):
            if not is_name:
                return -1
            return 0 if mark.search(cell) else 1
    prefix = PREFIX.match(cell)
    has_prefix = prefix and sum(one.startswith(prefix[0]) for one in below) >= MARKED * len(below)
    return -1 if has_prefix or _starts_sorted_list(cell, below) else 0


def _is_prose(row: Row, body: Sequence[Row]) -> bool:
    """Whether the row is free text like most rows below it, and so is no header.

    The signs are a sentence, punctuation, or the same text in every cell.
    """
    if len(set(row)) == 1 < len(row) and sum(len(set(one)) == 1 for one in body) * 2 > len(body):
        return True
    for (index, cell), mark in product(enumerate(row), (SENTENCE.match, PUNCTUATION.search)):
        below = column(body, index) if mark(cell) else []
        is_question = cell.endswith("?") and not any(other.endswith("?") for other in below)
        if sum(map(bool, map(mark, below))) > MARKED * len(below) and not is_question:
            return True
    return False


def _starts_sorted_list(cell: str, below: Sequence[str]) -> bool:
    """Whether a sorted list begins with `cell`, as it seldom would with its own name."""
    first, *rest = words = [text.casefold() for text in (cell, *below)]
    return len(set(rest)) >= SORTED_RUN and words == sorted(words) and first[0] in ("a", rest[0][0])


def _is_axis(row: Row, columns: Sequence[int], body: Sequence[Row], named: bool) -> bool:
    """Whether values in these columns label them, as years or wavelengths do in a wide table."""
    if all(kind_of(row[index]) is CellKind.TEMPORAL for index in columns):
        return named and len(columns) == 1
    labels = _numbers(row, columns)
    if len(labels) < len(columns):
        return False
    below = [_numbers(other, columns) for other in body]
    if _are_years(labels) and (len(labels) > 1 or len(row) > 1):
        return _is_ordered(labels) and sum(map(_are_years, below)) * 5 < len(below)
    if len(labels) < 3 or not _is_ordered(labels):
        return False
    if named:
        return columns[0] > 0 and kind_of(row[0]) is not column_kind(column(body, 0))
    has_corner = len(labels) < len(row) or labels[0] == 0
    return has_corner and _is_evenly_spaced(labels) and not any(map(_is_evenly_spaced, below))


def _numbers(row: Row, columns: Sequence[int]) -> list[float]:
    numbers = (as_number(row[index]) for index in columns if index < len(row))
    return [number for number in numbers if number is not None]


def _are_years(numbers: Sequence[float]) -> bool:
    return bool(numbers) and all(n.is_integer() and int(n) in YEARS for n in numbers)


def _is_ordered(numbers: list[float]) -> bool:
    return sorted(set(numbers)) in (numbers, numbers[::-1])


def _is_evenly_spaced(numbers: Sequence[float]) -> bool:
    return len({round(after - before, 9) for before, after in pairwise(numbers)}) == 1


def is_subheader(row: Row, header: Row, body: Sequence[Row]) -> bool:
    """Whether `row`, just below `header`, plainly gives the columns' units or restates them."""
    cells = {index: cell.strip() for index, cell in enumerate(row[: len(header)]) if cell.strip()}
    # A unit is not seen again; a word for "missing" or "trace" is.
    if any(kind_of(cell) in TYPED or cell in column(body, at) for at, cell in cells.items()):
        return False
    words = {at: cells[at] for at in cells if column_kind(column(body, at)) is CellKind.NUMBER}
    if len(row) < 2 or not words:
        return False
    if all(map(UNIT.fullmatch, words.values())):
        return all(BESIDE_UNITS.match(cell) for at, cell in cells.items() if at not in words)
    return len(words) > 1 and all(  # as the exports of surveys do
        word.endswith(("?", "}")) or header[at].strip().lower() in re.split("[_ ]", word.lower())
        for at, word in words.items()
    )


def joined_names(upper: Row, lower: Row) -> Row | None:
    """The names that two rows give together, if a cell of `upper` spans several of `lower`.

    None if they are not such rows, or `lower` names each column by itself.
    """
    pairs = [(a.strip(), b.strip()) for a, b in zip_longest(upper, lower, fillvalue="")]
    spans = any(a and b and not c and d for (a, b), (c, d) in pairwise(pairs))
    if not spans or filled(upper) < 2 or any(is_label(a) or is_comment([a]) for a, _ in pairs):
        return None
    is_partial, uses = any(a and not b for a, b in pairs), Counter(b for _, b in pairs if b)
    names, group = [], ""
    for above, name in pairs:
        group = above or (group if name else "")
        names.append(f"{group} {name}".strip() if is_partial or uses[name] > 1 else name)
    return names if is_partial or len(uses) < uses.total() else None
