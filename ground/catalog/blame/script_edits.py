"""Whether an edit to a script affects a column."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ground.catalog.blame.history_loader import HistoryLoader
from ground.catalog.blame.inputs import RunInput
from ground.catalog.blame.shared_code import SharedEdit, compiled_from, edited_modules
from ground.model.code_diff import CodeDiff, code_diff
from ground.model.dataset import NAME
from ground.model.graph import Version
from ground.model.lineage import Link, links_in
from ground.model.projects import IS_UNCOMPILED

_ROUNDING = re.compile(r"^ROUND\((.*?)(?:,\d+)?\)$|\.round\(\d*\)", re.IGNORECASE)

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
    edited: str | None = None  # the version with the edit, such as a macro's, if not the run's

    @property
    def version(self) -> str | None:
        """The version that has the edit. `before` and `line` are of the same script."""
        return self.edited or self.input.script_version


def script_edits(
    history: HistoryLoader, column: str | None, good: Version | None, bad: Version
) -> Iterator[ScriptEdit]:
    """The edits that may affect a column, between the runs that wrote two versions."""
    was, now = history.inputs(good), history.inputs(bad)
    for script in dict.fromkeys(one.script for one in now if one.script and one.script_version):
        old, new = ([one for one in inputs if one.script == script] for inputs in (was, now))
        before, after = old[0].script_version if old else None, new[0].script_version
        is_edited = was and before != after
        if is_edited and _is_sql(history, after):  # in Python, another import can be an edit
            is_edited = _has_changed(history, before, after)
        was_raw, is_raw = (_is_uncompiled(history, version) for version in (before, after))
        if is_raw and not was_raw:  # dbt skipped the model, so its edit has not run
            continue
        if is_edited and (edit := _edit(history, column, before, old, new)):
            harmless = history.rebuilt_since(was[0].output_version, history.versions[after])
            if was_raw and not is_raw:  # the two texts would differ even with no edit
                edit = replace(edit, certain=False)
            if shared := compiled_from(history, after, edit.line):
                edit = _moved(history, edit, shared)
            yield replace(edit, certain=False, ran_harmlessly=True) if harmless else edit
        elif old:
            yield from _module_edits(history, column, old, new)


def whole_edit(history: HistoryLoader, run: RunInput, after: str) -> ScriptEdit | None:
    """The edit from a run's script to a later version, at its first line, whatever it affects."""
    if not _has_changed(history, before := run.script_version, after):
        return None
    diff = _diff(history, before, after)
    line = min(diff.added or diff.cut, default=None)
    edit = ScriptEdit(run, None, before, line, certain=True, edited=after)
    shared = compiled_from(history, after, line)
    return _moved(history, edit, shared) if shared else edit


def _module_edits(
    history: HistoryLoader, column: str | None, old: list[RunInput], new: list[RunInput]
) -> Iterator[ScriptEdit]:
    """Edits to the modules that a script imports. Lineage cannot tell which of several it was."""
    modules = edited_modules(history, old[0], new[0])
    if edited := [one for one in modules if _has_changed(history, one.before, one.after)]:
        edit = _edit(history, column, new[0].script_version, old, new)
        edit = edit or ScriptEdit(new[0], None, None, None, certain=False)
        for shared in edited:
            yield _moved(history, replace(edit, certain=edit.certain and len(edited) == 1), shared)


def _moved(history: HistoryLoader, edit: ScriptEdit, shared: SharedEdit) -> ScriptEdit:
    """The same edit, at its place in the shared file."""
    diff = _diff(history, shared.before, shared.after)
    lines = [
        n for n in sorted(diff.added) + sorted(diff.cut) if not shared.lines or n in shared.lines
    ]
    return replace(edit, before=shared.before, edited=shared.after, line=next(iter(lines), None))


def _edit(
    history: HistoryLoader,
    column: str | None,
    before: str | None,
    old: list[RunInput],
    new: list[RunInput],
) -> ScriptEdit | None:
    had, has = _column_steps(old, column), _column_steps(new, column)
    added, removed, _, cut = _diff(history, before, new[0].script_version)
    if steps := [has[step] for step in has if step not in had]:
        # Of the new steps, prefer one on an edited line, and a computation to a filter.
        edited = added | cut
        input, link, line = min(steps, key=lambda s: (s[2] not in edited, s[1].role == "indirect"))
        line = line and min((n for n in edited if n >= line), default=line)  # it may span lines
        only_rounds = set(map(_unrounded, had)) == set(map(_unrounded, has))
        return ScriptEdit(input, link, before, line or None, certain=True, only_rounds=only_rounds)
    first_line = min(added or cut, default=None)
    if had.keys() - has.keys():
        return ScriptEdit(new[0], None, before, first_line, certain=True)

    # This column's steps are unchanged, so the lines of changed steps belong to other columns.
    added -= _lines_of_steps_only_in(new, old)
    removed -= _lines_of_steps_only_in(old, new)
    if added or removed:
        first_line = min(added or cut, default=first_line)
        return ScriptEdit(new[0], None, before, first_line, certain=False)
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


def _diff(history: HistoryLoader, before: str | None, after: str | None) -> CodeDiff:
    old, new = (code.text if code else "" for code in map(history.code.get, (before, after)))
    return code_diff(old, new, _is_sql(history, after))


def _is_sql(history: HistoryLoader, version: str | None) -> bool:
    """dbt's settings are stored as SQL, but their letter case matters."""
    code, script = history.code.get(version), history.versions.get(version)
    is_settings = script is not None and ".yml" in script.tags.get(NAME, "").rpartition("/")[2]
    return code is not None and code.language == "sql" and not is_settings


def _is_uncompiled(history: HistoryLoader, version: str | None) -> bool:
    script = history.versions.get(version)
    return script is not None and IS_UNCOMPILED in script.tags


def _has_changed(history: HistoryLoader, before: str | None, after: str | None) -> bool:
    diff = _diff(history, before, after)
    return bool(diff.added or diff.removed)
