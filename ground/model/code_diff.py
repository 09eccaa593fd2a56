"""Which lines an edit changed, leaving out what cannot change the result."""

import difflib
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

_CODE = r"""('[^']*'|"[^"]*"|\w+|[^\s,;])"""
# In SQL, "#" also starts operators and the names of temporary tables. Python may hold SQL.
_SQL_TOKEN = re.compile(rf"--.*|#(?:\s.*|$)|{_CODE}")
_OTHER_TOKEN = re.compile(rf"#.*|--\s.*|{_CODE}")
_BLOCK_COMMENT = re.compile(r"""'[^'\n]*'|--.*|(\{#(?s:.*?)#\}|/\*(?s:.*?)\*/)""")
_LOG_OR_IMPORT = re.compile(
    r"\s*(print\(|log(ger|ging)?\.(debug|info|warn|warning|error|exception|critical)\("
    r"|import\s|from\s+[\w.]+\s+import\s)"
)
MAX_EXACT_TOKENS = 2000  # past this, difflib skips common tokens, since it is quadratic


class CodeDiff(NamedTuple):
    """`added` has line numbers of the new text, and `removed` of the old one.

    `kept` maps each line of the new text that the edit left alone to its number in the old one.
    `cut` has the lines of the new text next to which something was only deleted.
    """

    added: frozenset[int]
    removed: frozenset[int]
    kept: dict[int, int]
    cut: frozenset[int]


@lru_cache(maxsize=16)  # each column of a table asks about the same edit
def code_diff(old_text: str, new_text: str, is_sql: bool) -> CodeDiff:
    """Comments, spacing, line breaks, commas, imports and log messages do not count.

    In SQL, nor do letter case and a new name for a CTE or a table's alias.

    >>> code_diff("select t.a from big t", "SELECT t.a\\nFROM big t\\nWHERE x", True).added
    frozenset({3})
    """
    old, new = (list(_tokens(text, is_sql)) for text in (old_text, new_text))
    before, after = ([word for word, _ in tokens] for tokens in (old, new))
    matcher = difflib.SequenceMatcher(None, before, after, autojunk=len(new) > MAX_EXACT_TOKENS)
    gone, fresh = _local_names(before) - set(after), _local_names(after) - set(before)
    added, removed, cut, kept = set[int](), set[int](), set[int](), dict[int, int]()
    for change, start, end, first, last in matcher.get_opcodes():
        pairs = list(zip(old[start:end], new[first:last], strict=False))
        is_renaming = is_sql and end - start == last - first
        if change == "equal" or (
            is_renaming and all(a in gone and b in fresh for (a, _), (b, _) in pairs)
        ):
            kept |= {line: was for (_, was), (_, line) in pairs}
            continue
        added.update(line for _, line in new[first:last])
        removed.update(line for _, line in old[start:end])
        if change == "delete" and new:
            cut.add(new[max(first - 1, 0)][1])
    kept = {line: was for line, was in kept.items() if line not in added and line not in cut}
    return CodeDiff(frozenset(added), frozenset(removed), kept, frozenset(cut))


def _tokens(text: str, is_sql: bool) -> Iterator[tuple[str, int]]:
    if is_sql:
        text = _BLOCK_COMMENT.sub(lambda m: "\n" * m[0].count("\n") if m[1] else m[0], text)
    pattern = _SQL_TOKEN if is_sql else _OTHER_TOKEN
    for number, line in enumerate(text.split("\n"), 1):
        if is_sql or not _LOG_OR_IMPORT.match(line):
            for token in filter(None, pattern.findall(line)):  # a comment is found as ""
                yield token.lower() if is_sql and token[0] not in "'\"" else token, number


def _local_names(words: list[str]) -> set[str]:
    """The names of CTEs, and the qualifiers of columns that are not themselves tables."""
    around = list(zip(["", *words], words, [*words[1:], ""], [*words[2:], "", ""], strict=False))
    tables = {word for before, word, _, _ in around if before in ("from", "join", "into", ".")}
    qualifiers = {word for _, word, after, _ in around if after == "." and word.isidentifier()}
    return qualifiers - tables | {word for _, word, *after in around if after == ["as", "("]}
