"""Abstract values: what is known of a script's values without running it.

Numbers, strings, lists and dictionaries represent themselves; tuples and sets become lists. A
string has a WILDCARD wherever the code does not determine it.
"""

import ast
from collections import ChainMap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, product
from typing import Any, TypeAlias

from ground.lineage.collector import WILDCARD
from ground.lineage.relation import Relation, RelationColumn, Sources, combine, merge, union_by_name
from ground.model.script_lineage import STAR

Value: TypeAlias = Any
Variables: TypeAlias = ChainMap[str, Value]

# A value with more alternatives than this counts as unknown.
MAX_OPTIONS = 32
# So does a list with more items, or a string with more characters.
MAX_ITEMS = 1_000
MAX_TEXT = 200_000


@dataclass(frozen=True, eq=False)
class Unknown:
    """Any other value. `name` is its dotted path from an import, such as `duckdb.connect`.

    `rows` holds the tables that flowed into it, without column lineage.
    """

    name: str = ""
    rows: Relation = field(default_factory=Relation)


UNKNOWN = Unknown()
# A value from the command line or the environment. A default string is preferred to it.
SETTING = Unknown("setting")


class PathText(str):
    """A `pathlib.Path`."""


class TaintedText(str):
    """A string that contains data from tables, such as a line that is about to be written."""

    rows: Relation


@dataclass(frozen=True, eq=False)
class Choice:
    """Any one of these, as after an `if`."""

    options: tuple[Value, ...]


@dataclass(frozen=True, eq=False)
class UnsizedList:
    """A collection of unknown length, whose items are all like this one."""

    item: Value


@dataclass(eq=False)
class Frame:
    """A dataframe of any library, or one of its rows. It can be changed in place."""

    rows: Relation
    library: str = "pandas"
    keys: tuple[RelationColumn, ...] | None = None  # once grouped
    index: tuple[str, ...] = ()  # the columns that pandas holds in its index


@dataclass(frozen=True, eq=False)
class ColumnValue:
    """A series, one of its values, or an expression of Polars or Spark."""

    name: str
    sources: Sources
    rows: Relation = field(default_factory=Relation)  # only its filters and tables count
    text: str = WILDCARD  # what is known of a value that is used in a path


@dataclass(frozen=True, eq=False)
class FileValue:
    """An open file, or a writer on one. `rows` is what can be read from it."""

    path: Value
    rows: Relation = field(default_factory=Relation)


@dataclass(frozen=True, eq=False)
class FunctionValue:
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    variables: Variables
    bound: tuple[Value, ...] = ()

    @property
    def decorators(self) -> list[str]:
        return [ast.unparse(node) for node in getattr(self.node, "decorator_list", ())]


@dataclass(frozen=True, eq=False)
class Partial:
    """A `functools.partial`."""

    function: Value
    arguments: Sequence[Value]
    keywords: dict[str, Value]


@dataclass(eq=False)
class Object:
    """A class of the script's own, an instance of one, or a parser of its command line."""

    attributes: dict[str, Value] = field(default_factory=dict)
    bases: tuple["Object", ...] = ()
    is_class: bool = False
    is_parser: bool = False
    instance: "Object | None" = None  # of a class, the latest

    def get(self, name: str) -> Value:
        if name in self.attributes:
            return self.attributes[name]
        return next((v for base in self.bases if (v := base.get(name)) is not UNKNOWN), UNKNOWN)


def options(value: Value) -> tuple[Value, ...]:
    return value.options if isinstance(value, Choice) else (value,)


def either(values: Iterable[Value]) -> Value:
    """A value that could be any of these. Several dataframes become their union."""
    distinct = {
        option if isinstance(option, str | int | float) else ("object", id(option)): option
        for value in values
        for option in options(value)
    }
    found = list(distinct.values())
    if any(isinstance(option, str) for option in found):
        found = [option for option in found if option is not SETTING]
    if len(found) == 1:
        return found[0]
    if frames := [option for option in found if isinstance(option, Frame)]:
        rows = union_by_name([frame.rows for frame in frames])
        return frames[0] if len(frames) == 1 else Frame(rows, frames[0].library)
    return Choice(tuple(found)) if 1 < len(found) <= MAX_OPTIONS else UNKNOWN


def combinations(values: Iterable[Value]) -> Iterator[tuple[Value, ...]]:
    return islice(product(*map(options, values)), MAX_OPTIONS)


def items(value: Value) -> list[Value] | UnsizedList:
    """What a loop over the value gives."""
    match value:
        case list() | dict():
            return list(value)
        case UnsizedList():
            return value
        case Choice():
            lists = [items(option) for option in value.options]
            return UnsizedList(either(i for part in lists for i in flatten(part)))
        case Frame() | ColumnValue():
            return UnsizedList(value)
    return UnsizedList(opaque([value]))


def loop_items(collection: Value) -> list[Value]:
    """A collection's items or, if its length is unknown, one item that represents them all."""
    members = items(collection)
    return [members.item] if isinstance(members, UnsizedList) else members


def has_length(collection: Value) -> bool:
    """Whether the length is known. An unknown item in a list may represent many."""
    members = items(collection)
    return isinstance(members, list) and not any(
        isinstance(member, Unknown | ColumnValue)
        or (isinstance(member, str) and WILDCARD in member)
        for member in members
    )


def flatten(value: Value, depth: int = 4) -> list[Value]:
    """The leaves of nested collections. `depth` is limited since a list may contain itself."""
    if not depth or not isinstance(value, list | Choice | UnsizedList):
        return [value]
    inner = [value.item] if isinstance(value, UnsizedList) else value
    members = inner.options if isinstance(inner, Choice) else inner
    leaves = (leaf for member in members for leaf in flatten(member, depth - 1))
    return list(islice(leaves, MAX_ITEMS))


def text(value: Value) -> str:
    if isinstance(value, ColumnValue):
        return value.text
    return str(value) if isinstance(value, str | int | float) else WILDCARD


def is_known(value: Value) -> bool:
    if isinstance(value, str):
        return WILDCARD not in value
    return value is None or isinstance(value, int | float)


def names(value: Value) -> list[str]:
    """The column names in an argument that takes one or several."""
    return [name for name in flatten(value) if isinstance(name, str) and is_known(name)]


def data_in(values: Iterable[Value]) -> list[Value]:
    """Those of the values, nested ones too, that hold data from tables. Each has `rows`."""
    unpacked = [list(value.values()) if isinstance(value, dict) else value for value in values]
    return [
        value
        for value in flatten(unpacked)
        if isinstance(value, Frame | ColumnValue)
        or (isinstance(value, Unknown | FileValue | TaintedText) and value.rows.tables)
    ]


def taint(result: Value, operands: Iterable[Value]) -> Value:
    """`result`, marked with the tables that its operands came from if it is a string."""
    if type(result) is str and (rows := opaque(operands).rows).tables:
        result = TaintedText(result)
        result.rows = rows
    return result


def opaque(values: Iterable[Value], name: str = "") -> Unknown:
    """An unknown value that keeps the tables behind `values`."""
    parts = [value.rows for value in data_in(values)]
    return Unknown(name, combine(parts, ())) if parts or name else UNKNOWN


def sources_of(value: Value) -> Sources:
    """The sources of a value that is used as one column."""
    return merge(
        part.sources
        if isinstance(part, ColumnValue)
        else part.rows.without([*part.index, STAR]).all_sources()
        for part in data_in([value])
        if isinstance(part, ColumnValue | Frame)
    )


def relation_of(value: Value) -> Relation:
    """A value as a table: a dataframe, a series, a dictionary of columns, or a list of those."""
    match value:
        case Frame():
            return value.rows
        case ColumnValue() if value.name:
            return value.rows.with_fields([RelationColumn(value.name, value.sources)])
        case dict() if all(isinstance(key, str) for key in value):
            fields = [RelationColumn(name, sources_of(column)) for name, column in value.items()]
            return opaque([value]).rows.with_fields(fields)
        case list() | UnsizedList() | Choice() if parts := flatten(value):
            if all(isinstance(part, Frame | dict) for part in parts):
                return union_by_name([relation_of(part) for part in parts])
    return opaque([value]).rows.with_fields([RelationColumn(STAR, {})])
