"""SQL and pandas code that uses a match. Names are quoted, so that no header can become code."""

from collections.abc import Sequence

from ground.model.match import Join
from ground.model.words import base_name
from ground.related.overlap import normalised
from ground.related.sketch_view import ColumnView, Pair, TableView

Code = tuple[str, str]  # in SQL, and in pandas

# What makes two columns' values equal.
_AS_IS = "{}", "{}"
_AS_TEXT = "LOWER(TRIM({}))", "{}.astype('string').str.strip().str.lower()"
_AS_NUMBER = (
    "TRY_CAST({} AS DECIMAL(38, 12))",
    "pd.to_numeric({}, errors='coerce', dtype_backend='numpy_nullable')",
)
_AS_MOMENT = (
    "TRY_CAST({} AS TIMESTAMP)",
    "pd.to_datetime({}, errors='coerce', format='ISO8601', utc=True)",
)


def join(on: Sequence[Pair], adds: Sequence[ColumnView]) -> Code:
    """A left join, which keeps every row of the query and never matches null with null."""
    query, other = (column.table for column in on[0])
    selected = ["q.*", *(f"o.{column}" for column in _added_columns(query, adds))]
    left, right = _table_names(query, other)
    lines = [_select(selected), f"FROM {left} AS q", _left_join(right, on, "q", "o")]
    pandas = [*_loading(query, other), *_merging(on, [column.name for column in adds])]
    return "\n".join(lines), "\n".join(pandas)


def join_path(tables: Sequence[TableView], joins: Sequence[Join]) -> str:
    """SQL that adds the last table's columns to the first's rows, through those between."""
    first, last = tables[0], tables[-1]
    added = _added_columns(first, last.columns)
    selected = ["t0.*", *(f"t{len(joins)}.{column}" for column in added)]
    lines = [_select(selected), f"FROM {_from_item(first)} AS t0"]
    for at, step in enumerate(joins):
        ours, theirs = ({c.name: c for c in table.columns} for table in tables[at : at + 2])
        on = [(ours[pair.query], theirs[pair.other]) for pair in step.on]
        lines.append(_left_join(_from_item(tables[at + 1]), on, f"t{at}", f"t{at + 1}"))
    return "\n".join(lines)


def _added_columns(table: TableView, adds: Sequence[ColumnView]) -> list[str]:
    """Items of a SELECT. A name that `table` has, in any letter case, gets the suffix `_other`."""
    taken = {column.name.casefold() for column in table.columns}
    return [
        _aliased(c.name, f"{c.name}_other" if c.name.casefold() in taken else c.name) for c in adds
    ]


def _from_item(table: TableView) -> str:
    """A file by its path, which DuckDB reads, and a database's table with its schema."""
    if table.location:
        return _quoted(table.location)
    return ".".join(map(_quoted, table.qualified or [base_name(table.name)]))


def _left_join(table: str, on: Sequence[Pair], left: str, right: str) -> str:
    equalities = (
        " = ".join(
            _normaliser(pair)[0].format(f"{alias}.{_quoted(column.name)}")
            for alias, column in zip((left, right), pair, strict=True)
        )
        for pair in on
    )
    return f"LEFT JOIN {table} AS {right} ON {' AND '.join(equalities)}"


def _merging(on: Sequence[Pair], adds: list[str]) -> list[str]:
    """Keys are copied only where they must be normalised or renamed."""
    options = "how='left', suffixes=('', '_other'), indicator=True"
    if all(pair[0].name == pair[1].name and _normaliser(pair) == _AS_IS for pair in on):
        return [
            f"keys = {[ours.name for ours, _ in on]!r}",
            f"right = other[keys + {adds!r}].dropna(subset=keys)",
            f"result = query.merge(right, on=keys, {options})",
        ]
    keys = [f"_key{number}" for number in range(len(on))]
    lines = [f"keys = {keys!r}", f"left, right = query.copy(), other[{adds!r}].copy()"]
    for key, pair in zip(keys, on, strict=True):
        _, template = _normaliser(pair)
        lines.append(f"left[{key!r}] = {template.format(f'query[{pair[0].name!r}]')}")
        lines.append(f"right[{key!r}] = {template.format(f'other[{pair[1].name!r}]')}")
    return [
        *lines,
        "right = right.dropna(subset=keys)",
        f"result = left.merge(right, on=keys, {options})",
        "result = result.drop(columns=keys)",
    ]


def union(query: TableView, other: TableView, mapped: Sequence[Pair], with_query: bool) -> Code:
    """Select the other table's columns as the query's, after its own rows if `with_query`."""
    sources = {ours.name: theirs.name for ours, theirs in mapped}
    selected = [
        _aliased(sources[name], name) if name in sources else f"NULL AS {_quoted(name)}"
        for name in (column.name for column in query.columns)
    ]
    left, right = _table_names(query, other)
    sql = f"{_select(selected)}\nFROM {right}"
    aligned = f"other[{list(sources.values())!r}].set_axis({list(sources)!r}, axis='columns')"
    if with_query:
        sql = f"SELECT * FROM {left}\nUNION ALL\n{sql}"
        aligned = f"pd.concat([query, {aligned}], ignore_index=True)"
    return sql, "\n".join([*_loading(query, other), f"result = {aligned}"])


def _normaliser(pair: Pair) -> Code:
    kinds = {column.sketch.kind for column in pair}
    if "moment" in kinds:  # pandas refuses to match a time that has a zone with one that has none
        return (_AS_MOMENT if normalised(*pair) else _AS_IS)[0], _AS_MOMENT[1]
    if not normalised(*pair) or all(column.sketch.data_type != "string" for column in pair):
        return _AS_IS
    return _AS_TEXT if kinds == {"text"} else _AS_NUMBER


def _loading(query: TableView, other: TableView) -> list[str]:
    lines = ["import ground", "import pandas as pd", ""]
    for variable, table in (("query", query), ("other", other)):
        if table.location:
            lines.append(f"{variable} = ground.read({table.location!r}).to_pandas()")
        else:
            lines.append(f"# `{variable}` is the dataframe of {table.name!r}")
    return lines


def _table_names(query: TableView, other: TableView) -> tuple[str, str]:
    ours, theirs = base_name(query.name), base_name(other.name)
    if ours == theirs:
        ours, theirs = query.name, other.name
    return _quoted(ours), _quoted(theirs)


def _select(columns: Sequence[str]) -> str:
    return "SELECT " + ",\n       ".join(columns)


def _aliased(name: str, alias: str) -> str:
    return _quoted(name) if name == alias else f"{_quoted(name)} AS {_quoted(alias)}"


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
