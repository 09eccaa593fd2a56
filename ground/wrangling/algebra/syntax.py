"""The tree that an expression or a query is parsed into. Nothing in it is ever run as Python."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal


@dataclass(frozen=True, slots=True)
class Literal:
    value: str | int | float | Decimal | bool | None


@dataclass(frozen=True, slots=True)
class Name:
    """A column."""

    name: str


@dataclass(frozen=True, slots=True)
class Member:
    """A field of an object, or an item of an array."""

    of: "Expression"
    key: str | int


@dataclass(frozen=True, slots=True)
class StarField(Member):
    """A field that `a.*` stands for. Unlike `a.b`, it never means a column named "a.b"."""


@dataclass(frozen=True, slots=True)
class Call:
    """A function, a reduction or an operator, by its name in capitals."""

    function: str
    arguments: tuple["Expression", ...]


Expression = Literal | Name | Member | Call


@dataclass(frozen=True, slots=True)
class Output:
    """One item of a SELECT list. `is_star` marks `value.*` or, with no expression, `*`."""

    expression: Expression | None
    name: str
    is_star: bool = False


@dataclass(frozen=True, slots=True)
class Ordering:
    expression: Expression
    descending: bool


@dataclass(frozen=True, slots=True)
class SelectQuery:
    outputs: tuple[Output, ...]
    source: "str | SelectQuery | None" = None
    distinct: bool = False
    where: Expression | None = None
    group_by: tuple[Expression, ...] = ()
    order_by: tuple[Ordering, ...] = ()
    limit: int | None = None
    having: Expression | None = None

    def levels(self) -> list["SelectQuery"]:
        """This query and those within it, innermost first."""
        return [*self.source.levels(), self] if isinstance(self.source, SelectQuery) else [self]

    def expressions(self) -> list[Expression]:
        """Every expression in this query, leaving out those of its source."""
        selected = (output.expression for output in self.outputs)
        ordered = (ordering.expression for ordering in self.order_by)
        clauses = *selected, self.where, *self.group_by, self.having, *ordered
        return [expression for expression in clauses if expression is not None]


def call(function: str, *arguments: Expression) -> Call:
    return Call(function, arguments)


def children(node: Expression) -> tuple[Expression, ...]:
    if isinstance(node, Member):
        return (node.of,)
    return node.arguments if isinstance(node, Call) else ()


def walk(node: Expression) -> Iterator[Expression]:
    """The node and all that is below it, parents first."""
    yield node
    for child in children(node):
        yield from walk(child)


def rewrite(node: Expression, replacement: Callable[[Expression], Expression | None]) -> Expression:
    """A copy in which each outermost node that has a replacement is replaced."""
    if (replaced := replacement(node)) is not None:
        return replaced
    if isinstance(node, Member):
        return Member(rewrite(node.of, replacement), node.key)
    if isinstance(node, Call):
        return Call(node.function, tuple(rewrite(each, replacement) for each in node.arguments))
    return node


def flat_name(node: Expression) -> str | None:
    """The column that a path such as `a.b[0]` has once its rows are flattened."""
    if isinstance(node, Member) and (parent := flat_name(node.of)) is not None:
        return f"{parent}[{node.key}]" if isinstance(node.key, int) else f"{parent}.{node.key}"
    return node.name if isinstance(node, Name) else None


def columns_read(node: Expression, columns: list[str]) -> list[str]:
    """Those of `columns` that an expression reads, in the order that it names them."""
    if (name := flat_name(node)) in columns:
        return [name]
    below = (name for child in children(node) for name in columns_read(child, columns))
    return list(dict.fromkeys(below))
