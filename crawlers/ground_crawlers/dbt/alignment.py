"""Lay compiled SQL out on the lines of its template, so that line numbers are the file's own."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

JINJA = re.compile(r"\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}", re.S)
OUTPUTS_NOTHING = re.compile(r"\{[%#]|\{\{-?\s*config\b")
LINE_COMMENT = re.compile(r"""('(?:[^']|'')*'|"[^"]*"|/\*.*?\*/)|--[^\n]*""", re.S)
EXPRESSION = "\0"  # stands for what a Jinja expression gives
MAX_EXACT_LINES = 2_000  # past this, difflib skips common lines, since it is quadratic


def on_one_line(sql: str) -> str:
    return " ".join(line.strip() for line in _without_comments(sql).split("\n") if line.strip())


def _without_comments(sql: str) -> str:
    return LINE_COMMENT.sub(lambda found: found[1] or "", sql)


def aligned(compiled: str, template: str) -> str:
    """`compiled`, with each part on the line of `template` that gave it.

    What a macro or a loop expands to is joined into one line, without its comments.

    >>> aligned("select\\na,\\nb\\nfrom t", "{{ config() }}\\nselect\\n{{ both() }}\\nfrom t")
    '\\nselect\\na, b\\nfrom t'
    """
    skeleton = [line.strip() for line in JINJA.sub(_reduced, template).split("\n")]
    lines, bare = compiled.split("\n"), _without_comments(compiled).split("\n")
    sources = [at for at, line in enumerate(skeleton) if line]
    filled = [at for at, line in enumerate(lines) if line.strip()]
    if not sources:
        return compiled
    places = _places([skeleton[at] for at in sources], [lines[at].strip() for at in filled])
    parts: list[list[int]] = [[] for _ in skeleton]
    for at, place in zip(filled, places, strict=True):
        parts[sources[place]].append(at)
    return "\n".join(
        lines[part[0]] if len(part) == 1 else " ".join(bare[at].strip() for at in part)
        for part in parts
    )


def _reduced(tag: re.Match[str]) -> str:
    return ("" if OUTPUTS_NOTHING.match(tag[0]) else EXPRESSION) + "\n" * tag[0].count("\n")


def _places(template: Sequence[str], compiled: Sequence[str]) -> Iterator[int]:
    """For each compiled line, the template's line that gave it. They never go back."""
    if len(template) == len(compiled) and all(map(_fits, template, compiled)):
        yield from range(len(compiled))
        return
    matcher = SequenceMatcher(None, template, compiled, autojunk=len(compiled) > MAX_EXACT_LINES)
    for change, start, end, first, last in matcher.get_opcodes():
        if change == "equal":
            yield from range(start, end)
        elif start == end:
            yield from [max(start - 1, 0)] * (last - first)
        else:
            yield from (start + at for at in _in_gap(template[start:end], compiled[first:last]))


def _fits(pattern: str, line: str) -> bool:
    literals = pattern.split(EXPRESSION)
    return line.startswith(literals[0]) and line.endswith(literals[-1])


def _in_gap(template: Sequence[str], compiled: Sequence[str]) -> Iterator[int]:
    """Move on to a line that starts the same, or to the next once this one's end is seen."""
    starts = [line.split(EXPRESSION)[0].strip() for line in template]
    at, is_started, is_finished = 0, False, False
    for line in compiled:
        later = range(at + is_started, len(template))
        match = next((n for n in later if starts[n] and line.startswith(starts[n])), None)
        repeats = starts[at] and line.startswith(starts[at])  # as in a loop
        if is_finished and later and not (repeats or starts[at + 1]):
            at += 1
        elif match is not None and (is_started or starts[at]):
            at = match
        is_started, is_finished = True, line.endswith(template[at].split(EXPRESSION)[-1].strip())
        is_finished &= not template[at].endswith(EXPRESSION) or bool(starts[at])
        yield at
