"""Jinja filters that format values. Any Markup returned here was escaped by its library."""

import posixpath
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from markdown_it import MarkdownIt
from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from ground.model.search_terms import words
from ground_api.text import LINKS, cell, change_factor, contrasted, counted, exact, truncated

LONGEST_COLOURED = 200_000  # a lexer takes about a second over this much

ERROR_TITLES = {
    403: "Not allowed",
    404: "Not found",
    409: "That clashes with the catalog",
    413: "Too large",
    422: "That cannot be done",
    500: "Something went wrong",
    503: "Temporarily unavailable",
}
KINDS = {
    "structure": "Unusual pattern",
    "notation": "Other notation",
    "invalid": "Invalid value",
    "characters": "Odd characters",
    "dependency": "Broken dependency",
    "expectation": "Broken rule",
    "reference": "Missing key",
    "late": "Late delivery",
}
METRIC_NAMES = {
    "null_count": "nulls",
    "null_share": "share of nulls",
    "distinct_count": "distinct values",
    "avg": "mean",
    "std_dev": "standard deviation",
    "p50": "median",
    "avg_col_len": "mean length",
}

_AGES = (("day", 86_400), ("hour", 3600), ("minute", 60))
_LEXERS = {
    "sql": "sql",
    "python": "python",
    "notebook": "python",
    "recipe": "toml",
    "contract": "yaml",
}
# Raw HTML stays text, and no picture is fetched from wherever its author chose.
_MARKDOWN = MarkdownIt("js-default").disable("image")


def plain(value: object) -> str:
    """A metric or a tag's value. Text is left as it is."""
    if isinstance(value, datetime):
        return moment(value)
    return value if isinstance(value, str) else cell(value)


def as_written(value: object) -> str:
    """A tag's value or an extreme, with every digit."""
    return plain(value) if isinstance(value, str | datetime) else exact(value)


def duration(span: timedelta) -> str:
    """
    >>> [duration(timedelta(seconds=seconds)) for seconds in (0.4, 59, 61, 7805)]
    ['0 s', '59 s', '1 min 1 s', '2 h 10 min']
    """
    minutes, seconds = divmod(round(span.total_seconds()), 60)
    if minutes >= 60:
        return f"{minutes // 60:,} h {minutes % 60} min"
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"


def tag_condition(key: str) -> str:
    """What to search for to find a tag, whatever its key holds."""
    return f'"{key}"' if set(key) & set("<>=") or key != key.strip() else key


def is_web_address(value: object) -> bool:
    return isinstance(value, str) and value.startswith(("http://", "https://"))


def moment(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def ago(time: datetime) -> str:
    seconds = (datetime.now(UTC) - time).total_seconds()
    if not -60 < seconds < 30 * 86_400:
        return f"{time.astimezone(UTC):%Y-%m-%d}"
    ages = (f"{counted(int(seconds // size), unit)} ago" for unit, size in _AGES if seconds >= size)
    return next(ages, "just now")


def percent(share: float) -> str:
    """Never rounded to all or nothing.

    >>> percent(0.0001), percent(0.256), percent(0.9999), percent(1)
    ('<1%', '26%', '>99%', '100%')
    """
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def markdown(text: str) -> Markup:
    return Markup(_MARKDOWN.render(text))


def plain_line(text: str) -> str:
    """Markdown as one line of plain text."""
    return markdown(text).striptags()


def code_lines(text: str, language: str) -> list[Markup]:
    """Each line of a script, in colour."""
    name = _LEXERS.get(language, "text") if len(text) <= LONGEST_COLOURED else "text"
    html = highlight(text, get_lexer_by_name(name, stripnl=False), HtmlFormatter(nowrap=True))
    return [Markup(line) for line in html.removesuffix("\n").split("\n")]


def matches(name: str, text: str) -> bool:
    """Whether each word of `text` begins a word of a name."""
    return all(any(own.startswith(word) for own in words(name)) for word in words(text))


FILTERS: dict[str, Callable[..., Any]] = {
    "plain": plain,
    "exact": as_written,
    "contrasted": contrasted,
    "duration": duration,
    "tag_condition": tag_condition,
    "moment": moment,
    "ago": ago,
    "percent": percent,
    "markdown": markdown,
    "plain_line": plain_line,
    "clipped": lambda text, width=200: truncated(text, width),
    "basename": posixpath.basename,
    "code_lines": code_lines,
    "counted": counted,
    "change_factor": change_factor,
    "link": LINKS.get,
    "grouped": "{:,}".format,
    "kind": lambda kind: KINDS.get(kind, kind.replace("_", " ").capitalize()),
    "metric_name": lambda metric: METRIC_NAMES.get(metric, metric.replace("_", " ")),
}
