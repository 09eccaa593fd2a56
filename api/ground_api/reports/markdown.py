"""Markdown for one pull-request comment. Users' text stays text in it."""

from collections.abc import Iterable, Iterator, Sequence

from ground_api.text import safe, truncated

MAX_CELL = 300
MAX_TABLE_CHARACTERS = 9_000  # six such tables fit in GitHub's 65,536


def code(value: object) -> str:
    """In a code span, nothing is a link, a mention or HTML."""
    text = truncated(safe(value), MAX_CELL).replace("`", "'").replace("|", "\N{BROKEN BAR}")
    return f"`{text}`" if text else ""


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """As many rows as fit, and a count of the rest."""
    lines = [f"| {' | '.join(code(cell or '') for cell in row)} |" for row in rows]
    if not lines:
        return
    yield from ("", f"| {' | '.join(header)} |", "|---" * len(header) + "|")
    room = MAX_TABLE_CHARACTERS
    for shown, line in enumerate(lines):
        if (room := room - len(line) - 1) < 0:
            yield from ("", f"And {len(lines) - shown:,} more.")
            return
        yield line
