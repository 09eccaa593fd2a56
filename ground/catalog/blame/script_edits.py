"""Whether an edit to a script affects a column."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from ground.catalog.blame.history_loader import HistoryLoader
from ground.catalog.blame.inputs import RunInput
from ground.catalog.blame.shared_code import SharedEdit, compiled_from, edited_modules
from ground.model.graph import Version
from ground.model.lineage import Link, links_in

_COMMENT = re.compile(r"\s*(--|#).*")
_LOG_OR_IMPORT = re.compile(r"\s*(print\(|log(ger|ging)?\.|import\s|from\s+[\w.]+\s+import\s)")
_ROUNDING = re.compile(r"^ROUND\((.*?)(?:,\d+)?\)$|\.round\(\d*\)", re.IGNORECASE)
MAX_EXACT_TOKENS = 2000  # past this, difflib skips common tokens, since it is quadratic

Step = tuple[str, str, str, str]  # an input, its column, the output's column, and an expression


@dataclass(frozen=True, slots=True)
class ScriptEdit:
    """The change from `before`, the script version of the last good run, to that of the bad run."""

    input: RunInput
    link: Link | None
    before: str | None
    line: int | None
    certain: bool  # lineage shows that it changed how the column is computed or filtered
    only_rounds: bool = False  # so it cannot change a metric by much
    ran_harmlessly: bool = False  # it ran before and changed nothing, so it is never `certain`
    shared: str | None = None  # the version of the macro or module that was edited, if one was

    @property
    def version(self) -> str | None:
        """The version that has the edit. `before` and `line` are of the same script."""
        return self.shared or self.input.script_version


def script_edits(
    history: HistoryLoader, column: str | None, good: Version | None, bad: Version
) -> Iterator[ScriptEdit]:
    """The edits that may affect a column, between the runs that wrote two versions."""
    was, now = history.inputs(good), history.inputs(bad)
    for script in dict.fromkeys(one.script for one in now if one.script and one.script_version):
        old, new = ([one for one in inputs if one.script == script] for inputs in (was, now))
        before, after = old[0].script_version if old else None, new[0].script_version
        if was and before != after and (edit := _edit(history, column, before, old, new)):
            harmless = history.rebuilt_since(was[0].output_version, history.versions[after])
            if shared := compiled_from(history, after):
                edit = _moved(history, edit, shared)
            yield replace(edit, certain=False, ran_harmlessly=True) if harmless else edit
        elif old:
            yield from _module_edits(history, column, old, new)


def _module_edits(
    history: HistoryLoader, column: str | None, old: list[RunInput], new: list[RunInput]
) -> Iterator[ScriptEdit]:
    """Edits to the modules that a script imports. Lineage cannot tell which of several it was."""
    modules = edited_modules(history, old[0], new[0])
    if edited := [one for one in modules if any(_changed_lines(history, one.before, one.after))]:
        edit = _edit(history, column, new[0].script_version, old, new)
        edit = edit or ScriptEdit(new[0], None, None, None, certain=False)
        for shared in edited:
            yield _moved(history, replace(edit, certain=edit.certain and len(edited) == 1), shared)


def _moved(history: HistoryLoader, edit: ScriptEdit, shared: SharedEdit) -> ScriptEdit:
    """The same edit, at its place in the shared file."""
    added, removed = _changed_lines(history, shared.before, shared.after)
    lines = [n for n in sorted(added) + sorted(removed) if not shared.lines or n in shared.lines]
    return replace(edit, before=shared.before, shared=shared.after, line=next(iter(lines), None))


def _edit(
    history: HistoryLoader,
    column: str | None,
    before: str | None,
    old: list[RunInput],
    new: list[RunInput],
) -> ScriptEdit | None:
    had, has = _column_steps(old, column), _column_steps(new, column)
    added, removed = _changed_lines(history, before, new[0].script_version)
    if steps := [has[step] for step in has if step not in had]:
        # Of the new steps, prefer one on an edited line, and a computation to a filter.
        input, link, line = min(steps, key=lambda s: (s[2] not in added, s[1].role == "indirect"))
        only_rounds = set(map(_unrounded, had)) == set(map(_unrounded, has))
        return ScriptEdit(input, link, before, line or None, certain=True, only_rounds=only_rounds)
    first_line = min(added or removed, default=None)
    if had.keys() - has.keys():
        return ScriptEdit(new[0], None, before, first_line, certain=True)

    # This column's steps are unchanged, so the lines of changed steps belong to other columns.
    added -= _lines_of_steps_only_in(new, old)
    removed -= _lines_of_steps_only_in(old, new)
    if added or removed:
        return ScriptEdit(new[0], None, before, min(added, default=first_line), certain=False)
    return None


def _column_steps(
    inputs: list[RunInput], column: str | None
) -> dict[Step, tuple[RunInput, Link, int]]:
    return {
        _step(input, link, expression): (input, link, line)
        for input in inputs
        if input.has_column_lineage
        for link in input.links(column)
        for expression, line in link.steps()
    }


def _step(input: RunInput, link: Link, expression: str) -> Step:
    """A copy is the same step however it is written, since an alias changes nothing."""
    normalised = "" if link.role == "copy" else "".join(expression.split())
    return input.dataset, link.source.casefold(), link.target.casefold(), normalised


def _unrounded(step: Step) -> Step:
    """A step without its rounding. One that only rounds a column becomes a copy of it."""
    source, column, target, expression = step
    bare = _ROUNDING.sub(lambda match: match[1] or "", expression)
    words = set(re.findall(r"\w+|[^\w\"'\[\].]", bare.casefold()))
    is_copy = column in words and len(words) <= 2 and all(word.isidentifier() for word in words)
    return source, column, target, "" if is_copy else bare


def _lines_of_steps_only_in(run: list[RunInput], other_run: list[RunInput]) -> set[int]:
    def steps(inputs: list[RunInput]) -> dict[Step, range]:
        return {
            _step(input, link, expression): range(line, line + expression.count("\n") + 1)
            for input in inputs
            for link in links_in(input.edge_version.tags)
            for expression, line in link.steps()
        }

    shared = steps(other_run)
    return {line for step, lines in steps(run).items() if step not in shared for line in lines}


def _changed_lines(history: HistoryLoader, *versions: str | None) -> tuple[set[int], set[int]]:
    """The line numbers that were added and removed between an old and a new script version.

    Comments, spacing, line breaks, commas, imports and log messages do not count.
    """
    old, new = (code.text if code else "" for code in map(history.code.get, versions))
    added, removed = _diff_lines(old, new)
    return set(added), set(removed)


@lru_cache(maxsize=16)  # each column of a table asks about the same edit
def _diff_lines(old_text: str, new_text: str) -> tuple[set[int], set[int]]:
    old, new = _tokens(old_text), _tokens(new_text)
    matcher = difflib.SequenceMatcher(
        None, [t for t, _ in old], [t for t, _ in new], autojunk=len(new) > MAX_EXACT_TOKENS
    )
    changes = [span for change, *span in matcher.get_opcodes() if change != "equal"]
    added = {line for _, _, start, end in changes for _, line in new[start:end]}
    return added, {line for start, end, _, _ in changes for _, line in old[start:end]}


def _tokens(text: str) -> list[tuple[str, int]]:
    return [
        (token, number)
        for number, line in enumerate(text.splitlines(), 1)
        if not _LOG_OR_IMPORT.match(line)
        for token in re.findall(r"""'[^']*'|"[^"]*"|--.*|#.*|\w+|[^\s,;]""", line)
        if not _COMMENT.fullmatch(token)
    ]
