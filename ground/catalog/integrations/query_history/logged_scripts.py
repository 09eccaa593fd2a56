"""The logged statements that build each table, as a script with versions.

A script has a paragraph for each statement, which begins with any that filled the temporary tables
that it read.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cache, partial

from more_itertools import chunked
from rapidfuzz import fuzz

from ground.catalog.core.context import Context
from ground.catalog.core.entries import identify
from ground.catalog.core.names import candidates
from ground.catalog.core.records.datasets import CODE
from ground.catalog.core.transaction import Transaction
from ground.catalog.datasets.contents import script_content
from ground.catalog.datasets.recording import Arrival, record_content
from ground.catalog.integrations.query_history.parsed_queries import tables_in
from ground.model.dataset import content_version
from ground.model.names import LOGGED, NamedItem, best_name_matches, segments
from ground.model.observation import Code
from ground.model.projects import BUILT_BY
from ground.model.usage import Use

SCRIPTS_PER_COMMIT = 200
MAX_STATEMENTS = 50  # for one table: the newest are kept
EDIT_SIMILARITY = 70  # of 100
_WRITES = re.compile(r"\b(?:INSERT|CREATE|MERGE|UPDATE|DELETE|INTO|COPY|RENAME)\b", re.I)
_CREATES = re.compile(r"CREATE\b|ALTER\b.*\bRENAME TO\b|SELECT\b.*\bINTO\b", re.I)
_TEMPORARY = re.compile(r"CREATE (?:\w+ ){0,3}(?:TEMP\w*|VOLATILE) |.*\bINTO TEMP(ORARY)? ", re.I)
_VIEW = re.compile(r"CREATE (?:\w+ ){0,3}VIEW ", re.I)
_STATEMENT = re.compile(r"""(?:"[^"]*"|`[^`]*`|[^;])+""")  # its strings are stripped by now
_BLOCK = re.compile(r"\bCREATE (?:\w+ ){0,3}(?:PROC\w*|FUNCTION|TRIGGER) ", re.I)

Paragraph = tuple[str, ...]


@dataclass(slots=True)
class _Writes:
    """The paragraphs that wrote one table, by their last statement, and when the last one ran."""

    paragraphs: dict[str, Paragraph] = field(default_factory=dict)
    time: datetime | None = None


def record_logged_scripts(
    ctx: Context,
    uses: Sequence[Use],
    dialect: str | None,
    source: str = "",
    tables: Mapping[str, str] | None = None,
) -> int:
    """Record the writes among normalised uses, for `source` to link. Returns the tables written.

    Given the names of the source's `tables` by URI, any other is taken to be temporary.
    """
    name_of = cache(partial(_cataloged_name, ctx) if tables is None else _finder(tables))
    written = _writes_by_table(uses, dialect, name_of, with_views=tables is None)
    for some in chunked(written.items(), SCRIPTS_PER_COMMIT):
        ctx.transact(partial(_record, some, dialect, source))
    return len(written)


def _cataloged_name(ctx: Context, table: str) -> str:
    found = candidates(ctx.store, table, "dataset")
    return found[0].name if len(found) == 1 else table


def _finder(names: Mapping[str, str]) -> Callable[[str], str | None]:
    """A function from a table in a statement to its dataset, given datasets' names by URI.

    It goes by URIs, since a source may have another name than its database or schema.
    """
    by_last_word = defaultdict(list)
    for uri, name in names.items():
        by_last_word[next(iter(segments(uri)), "")].append(NamedItem(name, uri, "dataset"))

    def find(table: str) -> str | None:
        words = segments(table)
        alike = by_last_word.get(words[0], []) if words else []
        found = best_name_matches(
            table, (n for n in alike if segments(n.name)[: len(words)] == words)
        )
        found = found if len(found) == 1 else [n for n in found if "/public/" in n.name]
        return found[0].id if len(found) == 1 else None

    return find


def _writes_by_table(
    uses: Sequence[Use], dialect: str | None, name_of: Callable[[str], str | None], with_views: bool
) -> dict[str, _Writes]:
    @cache
    def parsed(query: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
        is_wanted = _WRITES.search(query) and (with_views or not _VIEW.match(query))
        return tables_in(query, dialect) if is_wanted else ((), ())

    written: dict[str, _Writes] = defaultdict(_Writes)
    sessions: dict[tuple[str, str | None], dict[str, Paragraph]] = defaultdict(dict)
    for use in _in_order([use for use in _one_statement_each(uses) if parsed(use.query)[1]]):
        query, temporary = use.query or "", sessions[use.user, use.session]
        inputs, outputs = parsed(query)
        earlier = [line for table in inputs for line in temporary.get(table.casefold(), ())]
        paragraph, creates = (*dict.fromkeys(earlier), query), bool(_CREATES.match(query))
        for table in outputs:
            key, name = table.casefold(), name_of(table)
            was_temporary = key in temporary and not creates
            if name is None or was_temporary or key[0] == "#" or _TEMPORARY.match(query):
                kept = () if creates else temporary.get(key, ())
                temporary[key] = tuple(dict.fromkeys((*kept, *paragraph)))[-MAX_STATEMENTS:]
            elif inputs and use.count > 0:
                writes = written[name]
                if creates and use.time:
                    writes.paragraphs.clear()
                writes.paragraphs[query], writes.time = paragraph, _time_of(use)
    return written


def _one_statement_each(uses: Sequence[Use]) -> Iterator[Use]:
    for use in uses:
        if use.query and ";" in use.query and not _BLOCK.search(use.query):
            parts = (part.strip() for part in _STATEMENT.findall(use.query))
            yield from (replace(use, query=part) for part in parts if part)
        elif use.query:
            yield replace(use, query=use.query[:-1]) if use.query.endswith(";") else use


def _in_order(uses: list[Use]) -> Iterator[Use]:
    """By time. A log with no times may list a temporary table's writer after its reader."""
    if all(use.time for use in uses):
        yield from sorted(uses, key=lambda use: _time_of(use) or 0)
        return
    yield from uses
    yield from (use for use in uses if use.session is None)


def _time_of(use: Use) -> datetime | None:
    return use.time and (use.time if use.time.tzinfo else use.time.replace(tzinfo=UTC))


def _record(
    written: list[tuple[str, _Writes]], dialect: str | None, source: str, tx: Transaction
) -> None:
    for table, writes in written:
        target = identify(tx, "dataset", table, None)
        if target and (built := tx.latest(target)) and BUILT_BY in built.tags:
            continue  # its dbt model is the script that people edit
        id = identify(tx, "script", table + LOGGED, None)
        head = tx.latest(id) if id else None
        code = tx.get(CODE, content_version(head)) if head else None
        known = [tuple(part.split(";\n")) for part in code.text[:-2].split(";\n\n")] if code else []
        paragraphs = _merged({part[-1]: part for part in known}, writes.paragraphs, dialect)
        text = "\n".join("".join(f"{line};\n" for line in part) for part in paragraphs)
        if code is None or code.text != text:
            content = script_content(Code(text, "sql", dialect))
            record_content(tx, id, Arrival(content, table + LOGGED, None, source, writes.time))


def _merged(
    known: dict[str, Paragraph], ran: dict[str, Paragraph], dialect: str | None
) -> list[Paragraph]:
    """The known statements and those that just ran, without any that one of those has replaced."""

    def replaces(new: str, old: str) -> bool:
        if _CREATES.match(new) and _CREATES.match(old):
            return True
        shares_input = set(tables_in(new, dialect)[0]) & set(tables_in(old, dialect)[0])
        return new not in known and bool(shares_input) and fuzz.ratio(new, old) >= EDIT_SIMILARITY

    kept = {
        old: paragraph
        for old, paragraph in known.items()
        if old in ran or not any(replaces(new, old) for new in ran)
    }
    # A statement alone may be from a session that began before this part of the log.
    kept |= {new: part for new, part in ran.items() if len(part) > 1 or new not in kept}
    newest = [*kept.values()][-MAX_STATEMENTS:]
    return sorted(newest, key=lambda paragraph: not _CREATES.match(paragraph[-1]))
