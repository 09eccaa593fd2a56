"""Whether an edit to a script bears on a column."""

import difflib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

from ground.catalog.blame.history_loader import HistoryLoader
from ground.catalog.blame.inputs import RunInput
from ground.model.lineage import Link, links_in

_REMARK = re.compile(r"\s*(--|#).*")
_IDLE = re.compile(r"\s*(print\(|log(ger|ging)?\.|import\s|from\s+[\w.]+\s+import\s)")
_ROUNDING = re.compile(r"^ROUND\((.*?)(?:,\d+)?\)$|\.round\(\d*\)", re.IGNORECASE)

Step = tuple[str, str, str, str]  # an input, its column, the output's column, and an expression


@dataclass(frozen=True, slots=True)
class ScriptEdit:
    """A script that was run in one version for the last good output, and in another for the bad.

    It is `sure` if it changed how the column is made, or which rows there are. Otherwise it
    changed code whose effect lineage does not show. One that `only_rounds` moves no figure far.
    One that is `tried` has run before and changed nothing, and so is never sure.
    """

    feed: RunInput
    link: Link | None
    before: str | None
    line: int | None
    sure: bool
    only_rounds: bool = False
    tried: bool = False


def edits(
    evidence: HistoryLoader, column: str | None, was: list[RunInput], now: list[RunInput]
) -> Iterator[ScriptEdit]:
    """The edits between two makings that may bear on a column."""
    for via in dict.fromkeys(feed.via for feed in now if feed.via and feed.ran):
        old, new = ([feed for feed in feeds if feed.via == via] for feeds in (was, now))
        before = old[0].ran if old else None
        if was and before != new[0].ran and (edit := _judge(evidence, column, before, old, new)):
            script = evidence.version(new[0].ran or "")
            tried = evidence.remade_since(was[0].made or "", script)
            yield replace(edit, sure=False, tried=True) if tried else edit


def _judge(
    evidence: HistoryLoader,
    column: str | None,
    before: str | None,
    old: list[RunInput],
    new: list[RunInput],
) -> ScriptEdit | None:
    had, has = _steps(old, column), _steps(new, column)
    lines, texts = _changed_lines(evidence, before, new[0].ran)
    if added := [has[step] for step in has if step not in had]:
        # Of the steps that differ, name one on an edited line, and a value's before a filter's.
        feed, link, line = min(added, key=lambda a: (a[2] not in lines, a[1].role == "indirect"))
        only_rounds = set(map(_unrounded, had)) == set(map(_unrounded, has))
        return ScriptEdit(feed, link, before, line or None, sure=True, only_rounds=only_rounds)
    first_line = min(lines, default=None)
    if had.keys() - has.keys():
        return ScriptEdit(new[0], None, before, first_line, sure=True)

    # What is left of the edit, once the lines that only make other columns are set aside.
    for feeds, numbers in ((new, lines), (old, texts)):
        numbers.difference_update(_lines_of_others(feeds, column, old if feeds is new else new))
    if lines or texts:
        return ScriptEdit(new[0], None, before, min(lines, default=first_line), sure=False)
    return None


def _steps(feeds: Iterable[RunInput], column: str | None) -> dict[Step, tuple[RunInput, Link, int]]:
    return {
        _step(feed, link, expression): (feed, link, line)
        for feed in feeds
        if feed.has_columns
        for link in feed.links(column)
        for expression, line in link.steps()
    }


def _step(feed: RunInput, link: Link, expression: str) -> Step:
    """A copy is the same step however it is spelled, since an alias changes nothing."""
    spelled = "" if link.role == "copy" else "".join(expression.split())
    return feed.source, link.source.casefold(), link.target.casefold(), spelled


def _unrounded(step: Step) -> Step:
    """A step without its rounding. One that only rounds a column is then a copy of it."""
    source, column, target, expression = step
    bare = _ROUNDING.sub(lambda match: match[1] or "", expression)
    words = set(re.findall(r"\w+|[^\w\"'\[\].]", bare.casefold()))
    is_copy = column in words and len(words) <= 2 and all(word.isidentifier() for word in words)
    return source, column, target, "" if is_copy else bare


def _lines_of_others(
    feeds: list[RunInput], column: str | None, other: list[RunInput]
) -> Iterator[int]:
    """The lines with a step of another column that the `other` making does not have."""

    def every(some: list[RunInput]) -> dict[Step, range]:
        return {
            _step(feed, link, expression): range(line, line + expression.count("\n") + 1)
            for feed in some
            for link in links_in(feed.state.tags)
            for expression, line in link.steps()
        }

    unchanged = every(other)
    return chain.from_iterable(at for step, at in every(feeds).items() if step not in unchanged)


def _changed_lines(
    evidence: HistoryLoader, before: str | None, after: str | None
) -> tuple[set[int], set[int]]:
    """The numbers of the lines of code that differ: in the new text, and in the old.

    Remarks, spacing, line breaks and commas do not count, nor do imports and messages.
    """
    texts = (evidence.code.get(id) if id else None for id in (before, after))
    old, new = (_words(code.text) if code else [] for code in texts)
    matcher = difflib.SequenceMatcher(
        None, [w for w, _ in old], [w for w, _ in new], autojunk=len(new) > 2000
    )
    added: set[int] = set()
    removed: set[int] = set()
    for change, i, j, k, m in matcher.get_opcodes():
        if change != "equal":
            removed.update(line for _, line in old[i:j])
            added.update(line for _, line in new[k:m])
    return added, removed


def _words(text: str) -> list[tuple[str, int]]:
    return [
        (word, number)
        for number, line in enumerate(text.splitlines(), 1)
        if not _IDLE.match(line)
        for word in re.findall(r"""'[^']*'|"[^"]*"|--.*|#.*|\w+|[^\s,;]""", line)
        if not _REMARK.fullmatch(word)
    ]
