"""Stand-ins for the values of a script that is not running.

Numbers, texts, lists and dictionaries stand for themselves; tuples and sets are lists. A text has
a HOLE wherever the code does not determine it.
"""

import ast
from collections import ChainMap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, product
from typing import Any, TypeAlias

from ground.lineage.collector import HOLE
from ground.lineage.relation import Relation, RelationColumn, Sources, combine, merge, stack_by_name
from ground.model.script_lineage import STAR

Value: TypeAlias = Any
Variables: TypeAlias = ChainMap[str, Value]

# More possibilities than this for one value, and it counts as unknown.
MAX_OPTIONS = 32
# More items than this in a list, or characters in a text, and the same goes.
MAX_ITEMS = 1_000
MAX_TEXT = 200_000


@dataclass(frozen=True, eq=False)
class Unknown:
    """Anything else. `name` is how it was reached from an import, such as `duckdb.connect`.

    `rows` holds the tables that went into it, by ways that cannot be followed.
    """

    name: str = ""
    rows: Relation = field(default_factory=Relation)


UNKNOWN = Unknown()
# Any part of the command line or the environment. It gives way to a default.
SETTING = Unknown("setting")


class PathText(str):
    """A `pathlib.Path`."""


class DataText(str):
    """A text with data from some tables in it, such as a line that is about to be written."""

    rows: Relation


@dataclass(frozen=True, eq=False)
class Choice:
    """Any one of these, as after an `if`."""

    options: tuple[Value, ...]


@dataclass(frozen=True, eq=False)
class Some:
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
    text: str = HOLE  # what is known of it where one of its values is made into a path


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
    """A value that could be any of these. Several dataframes count as one with all their rows."""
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
        rows = stack_by_name([frame.rows for frame in frames])
        return frames[0] if len(frames) == 1 else Frame(rows, frames[0].library)
    return Choice(tuple(found)) if 1 < len(found) <= MAX_OPTIONS else UNKNOWN


def combinations(values: Iterable[Value]) -> Iterator[tuple[Value, ...]]:
    return islice(product(*map(options, values)), MAX_OPTIONS)


def items(value: Value) -> list[Value] | Some:
    """What a loop over the value gives."""
    match value:
        case list() | dict():
            return list(value)
        case Some():
            return value
        case Choice():
            lists = [items(option) for option in value.options]
            return Some(either(i for part in lists for i in flatten(part)))
        case Frame() | ColumnValue():
            return Some(value)
    return Some(opaque([value]))


def stand_ins(collection: Value) -> list[Value]:
    """A collection's items or, if their number is not known, one that stands for them all."""
    members = items(collection)
    return [members.item] if isinstance(members, Some) else members


def is_counted(collection: Value) -> bool:
    """Whether its length is sure. In a list, an item that is not known may stand for many."""
    members = items(collection)
    return isinstance(members, list) and not any(
        isinstance(member, Unknown | ColumnValue) or (isinstance(member, str) and HOLE in member)
        for member in members
    )


def flatten(value: Value, depth: int = 4) -> list[Value]:
    """The single values in nested collections, one of which may hold itself."""
    if not depth or not isinstance(value, list | Choice | Some):
        return [value]
    inner = [value.item] if isinstance(value, Some) else value
    members = inner.options if isinstance(inner, Choice) else inner
    leaves = (leaf for member in members for leaf in flatten(member, depth - 1))
    return list(islice(leaves, MAX_ITEMS))


def text(value: Value) -> str:
    if isinstance(value, ColumnValue):
        return value.text
    return str(value) if isinstance(value, str | int | float) else HOLE


def is_known(value: Value) -> bool:
    if isinstance(value, str):
        return HOLE not in value
    return value is None or isinstance(value, int | float)


def names(value: Value) -> list[str]:
    """The column names in an argument that takes one or several."""
    return [name for name in flatten(value) if isinstance(name, str) and is_known(name)]


def data_in(values: Iterable[Value]) -> list[Frame | ColumnValue | Unknown | FileValue | DataText]:
    spread = [list(value.values()) if isinstance(value, dict) else value for value in values]
    return [
        value
        for value in flatten(spread)
        if isinstance(value, Frame | ColumnValue)
        or (isinstance(value, Unknown | FileValue | DataText) and value.rows.tables)
    ]


def carrying(result: Value, operands: Iterable[Value]) -> Value:
    """`result`, which if it is a text remembers the tables that it was made from."""
    if type(result) is str and (rows := opaque(operands).rows).tables:
        result = DataText(result)
        result.rows = rows
    return result


def opaque(values: Iterable[Value], name: str = "") -> Unknown:
    """An unknown value made from these."""
    parts = [value.rows for value in data_in(values)]
    return Unknown(name, combine(parts, ())) if parts or name else UNKNOWN


def sources_of(value: Value) -> Sources:
    """The sources of a value that is used as one column."""
    return merge(
        part.sources if isinstance(part, ColumnValue) else _sources_of_frame(part)
        for part in data_in([value])
        if isinstance(part, ColumnValue | Frame)
    )


def _sources_of_frame(frame: Frame) -> Sources:
    return frame.rows.without([*frame.index, STAR]).all_sources()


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
        case list() | Some() | Choice() if parts := flatten(value):
            if all(isinstance(part, Frame | dict) for part in parts):
                return stack_by_name([relation_of(part) for part in parts])
    return opaque([value]).rows.with_fields([RelationColumn(STAR, {})])
