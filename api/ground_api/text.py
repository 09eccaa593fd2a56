"""Formatting text for a terminal. Everything from users' data passes through `safe`."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

import click

WIDEST_CELL = 60
NOTABLE_FACTOR = 3  # a metric that grew or shrank this many times over is pointed out
LINKS = {"foreign_key": "refers to", "copy": "is a copy of", "subset": "is a subset of"}
EXTREMES = ("min", "max")  # never rounded, or a minimum could be above every value
MORE = "There are more. Raise --limit to see them."


def safe(value: object, *, lines: bool = False) -> str:
    """Text with its control characters escaped. With `lines`, newlines and tabs are kept."""
    text = str(value)
    if text.isprintable():
        return text
    kept = "\n\t" if lines else ""
    return "".join(c if c.isprintable() or c in kept else ascii(c)[1:-1] for c in text)


def cell(value: object) -> str:
    """A value as people read it."""
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case int():
            return f"{value:,}" if abs(value) >= 10_000 else str(value)
        case float():
            return f"{value:,.0f}" if 10_000 <= abs(value) < 1e15 else f"{value:.5g}"
        case datetime():
            return f"{value.astimezone():%Y-%m-%d %H:%M:%S}"
        case list() | tuple():
            return ", ".join(map(cell, value))
    return safe(value)


def exact(value: object) -> str:
    """A value with every digit and no separator, for a tag or an extreme.

    >>> exact(12345), exact(12345.678), exact(3.0), exact([1.5, True])
    ('12345', '12345.678', '3.0', '1.5, true')
    """
    if isinstance(value, list | tuple):
        return ", ".join(map(exact, value))
    return repr(value) if type(value) in (int, float) else cell(value)


def contrasted(before: object, after: object) -> tuple[str, str]:
    """Two values, rounded only if they still differ.

    >>> contrasted(12345.6, 12346.4), contrasted(1 / 3, 2 / 3)
    (('12345.6', '12346.4'), ('0.33333', '0.66667'))
    """
    show = exact if cell(before) == cell(after) else cell
    return show(before), show(after)


def change_factor(before: object, after: object) -> str:
    """How many times over a metric grew or shrank. Empty unless that is notable.

    >>> [change_factor(*pair) for pair in [(34.2, 4243), (160, 40), (166, 167), (0, 5)]]
    ['up 124x', 'down 4x', '', '']
    """
    if not (isinstance(before, int | float) and isinstance(after, int | float)):
        return ""
    if min(before, after) <= 0 or (times := max(after / before, before / after)) < NOTABLE_FACTOR:
        return ""
    return f"{'up' if after > before else 'down'} {times:,.0f}x"


def clipped(value: object, width: int = WIDEST_CELL) -> str:
    return truncated(cell(value), width)


def truncated(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """Aligned columns, without the empty ones. Nothing is cut, so ids and names can be copied."""
    cells = [[cell(value) for value in row] for row in rows]
    used = [at for at in range(len(header)) if any(row[at] for row in cells)]
    widths = {at: max(len(row[at]) for row in (header, *cells)) for at in used}

    def line(row: Sequence[str]) -> str:
        return "  ".join(row[at].ljust(widths[at]) for at in used).rstrip()

    if cells:
        yield dim(line(header))
        yield from map(line, cells)


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def at_line(script: str, line: int | None) -> str:
    return safe(f"{script}:{line}" if line else script)


def bold(value: object) -> str:
    return click.style(safe(value), bold=True)


def dim(text: str) -> str:
    return click.style(text, dim=True)


def more(results: object) -> Iterator[str]:
    """A closing line, if there is a next page or the answer is partial."""
    if getattr(results, "next", None) or getattr(results, "partial", False):
        yield dim(MORE)


def unified(diff: str) -> Iterator[str]:
    """A unified diff, in colour."""
    colours = {"+": "green", "-": "red", "@": "cyan"}
    for line in diff.splitlines():
        yield click.style(safe(line, lines=True), fg=colours.get(line[:1]))
