"""The ways in which people break a dbt project, and the edits that break nothing."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import duckdb

# A kind, a pattern, and what replaces it.
REWRITES = [
    ("filter", r"(\b(?:where|when|and) [\w.]+) = (?=['\d])", r"\1 <> "),
    ("filter", r"(?<=[\w)] )([<>])=(?= )", r"\1"),
    ("filter", r"(?<=[\w)] )([<>])(?= )", r"\1="),
    ("filter", r"\bin \('\w+', ", "in ("),
    ("filter", r"\bis null\b", "is not null"),
    ("filter", r"\bwhere (?=\w+$)", "where not "),
    ("join type", r"\bleft join\b", "inner join"),
    ("join type", r"\b(?:inner|left) join\b", "full join"),
    ("join key", r"(\b(?:on|and) +\w+\.\w+ = \w+\.\w+)", r"\1 + 1"),
    ("join key", r"(\b(?:on|and) +\w+\.\w+ = )(\w+\.\w+)", r"\1upper(\2)"),
    ("join key", r"\band \w+\.\w+ [<>]?= \w+\.\w+", ""),
    ("unit", r" / 100\b", ""),
    ("unit", r" / 100\b", " / 1000"),
    ("unit", r"\b(sum\([\w.]+\))", r"\1 * 100"),
    ("unit", r"\b([\w.]*(?:cost|amount|price|rate|coverage|total))(?= as )", r"\1 / 100"),
    ("unit", r"date_trunc\('(?:day|month)'", "date_trunc('year'"),
    ("aggregate", r"\b(?:sum|min)\(", "max("),
    ("aggregate", r"\bmax\(", "min("),
    ("aggregate", r"\bsum\(", "avg("),
    ("aggregate", r"\bsum\(", "sum(distinct "),
    ("aggregate", r"\bcount\((?:distinct )?[\w.]+\)", "count(distinct 1)"),
    ("aggregate", r"\blag\(", "lead("),
    ("aggregate", r"\bselect distinct\b", "select"),
]
COMMENT = re.compile(r"--.*|\{#(?s:.*?)#\}|/\*(?s:.*?)\*/")
LAST_SELECT = re.compile(r"select \* from \w+\s*\Z", re.I)
FILTERS_PER_MODEL = 2


class Mutant(NamedTuple):
    kind: str
    file: Path
    text: str


def mutants(project: Path, database: duckdb.DuckDBPyConnection) -> Iterator[Mutant]:
    for file in sorted([*project.glob("models/**/*.sql"), *project.glob("macros/*.sql")]):
        text, is_macro = file.read_text(), file.parent.name == "macros"
        code = COMMENT.sub(lambda found: " " * len(found[0]), text)
        for kind, pattern, new in REWRITES:
            for found in re.finditer(pattern, code, re.I | re.M):
                changed = text[: found.start()] + found.expand(new) + text[found.end() :]
                yield Mutant("macro" if is_macro else kind, file, changed)
        for condition in _conditions(file.stem, database)[:FILTERS_PER_MODEL]:
            query = text.rstrip() if LAST_SELECT.search(text) else f"select * from (\n{text}\n)"
            yield Mutant("filter", file, f"{query}\nwhere {condition}\n")
    for file in sorted(project.glob("seeds/**/*.csv")):
        header, *rows = csv.reader(file.read_text().splitlines())
        for broken in _broken_rows(header, rows):
            yield Mutant("seed", file, as_csv([header, *broken]))


def _conditions(model: str, database: duckdb.DuckDBPyConnection) -> list[str]:
    """Filters that drop a category of a model's rows, or the top fifth of a column."""
    columns = "SELECT schema_name, column_name FROM duckdb_columns() WHERE table_name = ?"
    found = []
    for schema, name in database.execute(columns, [model]).fetchall():
        summary = f'count(DISTINCT "{name}"), max("{name}"), quantile_disc("{name}", 0.8)'
        [(count, last, high)] = database.sql(f'SELECT {summary} FROM {schema}."{model}"').fetchall()
        operator, value = ("<>", last) if count <= 10 else ("<", high)
        if count > 1 and not name.endswith("id") and "'" not in str(value):
            found.append(f"\"{name}\" {operator} '{value}'")
    return found


def _broken_rows(header: list[str], rows: list[list[str]]) -> Iterator[list[list[str]]]:
    yield rows[: len(rows) * 2 // 3]
    yield rows + rows[::4]
    for at, name in enumerate(header):
        values = Counter(row[at] for row in rows)
        if re.search("cost|amount|price", name, re.I):
            changed = {v: f"{float(v) * 100:.0f}" for v in values if v}
        elif 1 < len(values) <= 6 and (common := values.most_common(1)[0][0]).islower():
            changed = {common: common.upper()}
        else:
            continue
        yield [[*row[:at], changed.get(row[at], row[at]), *row[at + 1 :]] for row in rows]


def as_csv(rows: list[list[str]]) -> str:
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    return text.getvalue()


def harmless_edits(text: str) -> list[str]:
    """A comment, another layout, another letter case, and another name for a CTE."""
    edits = [f"-- Reviewed.\n{text}", re.sub(r"(?m)^ +", r"\g<0>  ", text)]
    edits.append(re.sub(r"(?i)\bselect\b", lambda word: word[0].swapcase(), text))
    edits.append(re.sub(r"\b(final|renamed|joined|cte_\w+)\b", r"\1_rows", text))
    return [edit for edit in edits if edit != text]
