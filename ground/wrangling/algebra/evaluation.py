"""The value of an expression over one batch of rows."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ground.model.errors import Invalid
from ground.model.layout import UNPINNED, Layout
from ground.tables.nested.values import field, inflate, kind_of, members
from ground.wrangling.algebra import operators
from ground.wrangling.algebra.conversion import (
    as_boolean,
    as_number,
    as_text,
    as_time,
    scatter,
    units_of,
    unlike_units,
)
from ground.wrangling.algebra.did_you_mean import no_such
from ground.wrangling.algebra.dimensions import (
    ITEM_BYTES,
    Dimension,
    Mask,
    Values,
    auto_join,
    group_numbers,
    inflated,
)
from ground.wrangling.algebra.functions import COMPARISONS, Function, find_function
from ground.wrangling.algebra.limits import check_limits
from ground.wrangling.algebra.reductions import REDUCTIONS, reduce
from ground.wrangling.algebra.syntax import (
    Call,
    Expression,
    Literal,
    Member,
    Name,
    StarField,
    children,
    columns_read,
    flat_name,
    walk,
)
from ground.wrangling.algebra.text_cells import text_of, value_of, without_null_markers

_SKIP_NULLS = {"IS_NULL", "??", *REDUCTIONS} - {"ARRAY"}
_READ_TEXT = {"||", "TO_STRING", "LIST", "COUNT_DISTINCT"}


def nesting_depth(node: Expression) -> int | None:
    """How many dimensions deeper than the rows a value lies, or None for a constant."""
    below = [depth for child in children(node) if (depth := nesting_depth(child)) is not None]
    if isinstance(node, Call) and node.function in REDUCTIONS:
        return max(below, default=0) - 1
    if isinstance(node, Call) and node.function == "INFLATE":
        return max(below, default=0) + 1
    return 0 if isinstance(node, Name) else max(below, default=None)


def reduces_rows(node: Expression) -> bool:
    """Whether any part of an expression depends on rows other than its own."""
    return any((nesting_depth(each) or 0) < 0 for each in walk(node))


class BatchScope:
    """A batch of rows, and the dimensions that expressions over it have opened."""

    def __init__(
        self, batch: pa.RecordBatch, layout: Layout = UNPINNED, is_raw_text: bool = False
    ) -> None:
        """In raw text, words such as NA have yet to be read as null."""
        self.batch, self.layout, self._is_raw_text = batch, layout, is_raw_text
        self._whole = Dimension(1)
        self.rows = Dimension(len(batch), self._whole, np.zeros(len(batch), np.int64))
        # Cached, so that the same INFLATE is one dimension, and a grouping key one value per group.
        self._known: dict[Expression, Values] = {}
        # Bytes in use: by pending operands and results, and by the inflated items in `_known`.
        self._pending = self._inflated = 0
        self.failures: dict[str, Mask] = {}
        """By column, the rows where an operation turned a non-null value into null."""

    def take_failures(self, result: Values) -> dict[str, Mask]:
        """Hand over the failures that cost `result` a value, in the rows that are still wanted."""
        failures, self.failures = self.failures, {}
        if not failures:
            return {}
        lost = self.rows.selected()
        if result.dimension is self.rows:
            lost = lost & np.asarray(result.array.is_null())
        return {name: failed & lost for name, failed in failures.items()}

    @cached_property
    def names(self) -> list[str]:
        return list(self.batch.schema.names)

    def group_by(self, keys: Sequence[Expression]) -> Dimension:
        """Add a dimension of groups above the rows, so that reductions give a value per group."""
        arrays, grouped = auto_join([self.cells(key) for key in keys])
        if grouped is not self.rows:
            raise Invalid(
                "GROUP BY needs one value for each row. To group the items of an array, inflate "
                "it first: SELECT tag, COUNT(*) FROM (SELECT INFLATE(tags) AS tag FROM data) "
                "GROUP BY tag."
            )
        numbers, firsts = group_numbers(arrays, self.rows.size)
        groups = Dimension(len(firsts), self._whole, np.zeros(len(firsts), np.int64))
        groups.keep(np.bincount(numbers[self.rows.selected()], minlength=len(firsts)) > 0)
        self.rows.parent, self.rows.parents = groups, numbers
        for key, array in zip(keys, arrays, strict=True):
            self._known[key] = Values(array.take(firsts), groups)
        return groups

    def column(self, node: Expression) -> pa.Array:
        """The value for each row. Raises Invalid if there would be several."""
        values = self.evaluate(node)
        if values.dimension not in self.rows.ancestry():
            raise Invalid(
                "This expression has a value for each item of an array, and one for each row is "
                "needed. Reduce it, as in SUM(INFLATE(x)), or use an inflate step first."
            )
        return values.within(self.rows)

    def evaluate(self, node: Expression) -> Values:
        """Raises Invalid for an unknown name, or an operation that cannot be done."""
        cells = self.cells(node)
        return Values(value_of(cells.array), cells.dimension)

    def _operand(self, node: Expression, function: str, as_written: bool = False) -> Values:
        """An argument as `function` needs it."""
        cells = self.cells(node)
        array = text_of(cells.array) if as_written else value_of(cells.array)
        if self._is_raw_text and function in _SKIP_NULLS and isinstance(node, Name):
            array = without_null_markers(array, self.layout)
        return Values(array, cells.dimension)

    def cells(self, node: Expression) -> Values:
        """As `evaluate`, but a column of a text file still has the text of its cells."""
        pending = self._pending
        values = self._known.get(node) or self._compute(node)
        self._pending = pending + values.array.nbytes
        check_limits(self._pending + self._inflated)
        return values

    def _compute(self, node: Expression) -> Values:
        name = None if isinstance(node, StarField) else flat_name(node)
        if name is not None and self.batch.schema.get_field_index(name) >= 0:
            return Values(self.batch.column(name), self.rows)
        match node:
            case Literal(value):
                return Values(pa.array([value]), self._whole)
            case Name(name):
                raise no_such("column", name, self.names)
            case Member():
                return self._member(node)
        try:
            return self._call(node)
        except (pa.ArrowException, OverflowError) as error:
            raise Invalid(f"{node.function} cannot be worked out: {error}.") from error

    def _member(self, node: Member) -> Values:
        if (name := flat_name(node)) and not columns_read(node, self.names):
            raise no_such("column", name, self.names)
        outer = self.evaluate(node.of)
        if isinstance(node.key, int):
            return Values(_item(outer.array, node.key), outer.dimension)
        if (inner := field(outer.array, node.key)) is not None:
            return Values(inner, outer.dimension)
        record = members(outer.array).get("object")
        if record is not None and record.type.num_fields:
            raise no_such("field", node.key, record.type.names)
        return Values(pa.nulls(len(outer.array)), outer.dimension)

    def _call(self, node: Call) -> Values:
        name = node.function
        if name in REDUCTIONS:
            return self._reduce(node)
        if name == "INFLATE":
            items = self._known[node] = inflated(self._only_argument(node))
            self._inflated += items.array.nbytes + ITEM_BYTES * len(items.array)
            return items
        if name == "KEY":
            dimension = self._only_argument(node).dimension
            if dimension.keys is None:
                raise Invalid("KEY needs an inflated value, as in KEY(INFLATE(prices)).")
            return Values(dimension.keys, dimension)
        if name in COMPARISONS:
            cells, dimension = auto_join([self.cells(each) for each in node.arguments])
            given = [*map(value_of, cells)]
            if name in ("=", "!=") and {kind_of(e.type) for e in given} == {"number", "string"}:
                given = [*map(text_of, cells)]  # so that '3.10' does not find 3.1
            self._require_times(node.arguments, given)
            result = operators.compare(COMPARISONS[name], self.layout, *given)
            self._record_failures(node.arguments, given, [result, result], dimension)
            return Values(result, dimension)
        return self._apply(node, find_function(name))

    def _require_times(self, sides: Sequence[Expression], given: Sequence[pa.Array]) -> None:
        """Refuse to compare dates with a constant that is none, since no row could pass."""
        for side, other in zip(sides, reversed(given), strict=True):
            if nesting_depth(side) is None and kind_of(other.type) == "time":
                constant = self.evaluate(side).array
                if as_time(constant, self.layout).null_count > constant.null_count:
                    raise Invalid(
                        f"A date cannot be compared with {constant[0].as_py()!r:.40}. Write a "
                        "whole date in quotes, as in '2024-01-31', or compare its YEAR."
                    )

    def _only_argument(self, node: Call) -> Values:
        if len(node.arguments) != 1:
            raise Invalid(f"{node.function} takes 1 argument, not {len(node.arguments)}.")
        return self._operand(node.arguments[0], node.function, node.function in _READ_TEXT)

    def _reduce(self, node: Call) -> Values:
        counting_rows = node == Call("COUNT", ())
        values = self.evaluate(Literal(1)) if counting_rows else self._only_argument(node)
        if nesting_depth(node) == -1 and values.dimension in self.rows.ancestry():
            # A constant or a grouping key is reduced over the rows, as in SQL.
            values = Values(values.within(self.rows), self.rows)
        if node.function in ("SUM", "AVERAGE") and values.dimension is self.rows:
            self._record_skipped(node.arguments[0], values.array)
        return reduce(node.function, values, self.layout)

    def _record_skipped(self, argument: Expression, values: pa.Array) -> None:
        if "string" in members(values):
            self._record_failures([argument], [values], [as_number(values, self.layout)], self.rows)

    def _apply(self, node: Call, function: Function) -> Values:
        constants = _constants(node, function)
        arguments = node.arguments[: len(function.takes)]
        as_written = node.function in _READ_TEXT or as_text in function.takes
        if node.function in ("IF", "??"):
            given, dimension = self._alternatives(node)
        else:
            operands = [self._operand(e, node.function, as_written) for e in arguments]
            given, dimension = auto_join(operands)
        if node.function in ("+", "-") and any(kind_of(each.type) == "time" for each in given):
            return Values(operators.date_arithmetic(node.function, self.layout, *given), dimension)
        if node.function in ("+", "-"):
            columns = [self.cells(each).array for each in arguments if isinstance(each, Name)]
            _refuse_unlike_units([*map(text_of, columns)] if len(columns) == 2 else given)
        conversions = zip(function.takes, given, strict=True)
        converted = [convert(array, self.layout) for convert, array in conversions]
        result = function.apply(*converted, *constants)
        if not function.may_return_null:
            pairs = zip(converted, given, strict=True)
            unconverted = any(after.null_count > before.null_count for after, before in pairs)
            outcomes = converted if unconverted else [result] * len(given)
            self._record_failures(arguments, given, outcomes, dimension)
        return Values(result, dimension)

    def _alternatives(self, node: Call) -> tuple[list[pa.Array], Dimension]:
        """The operands of IF or `??`. A failure counts only in a row whose result it decides."""
        earlier, operands, failures = self.failures, [], []
        for argument in node.arguments:
            self.failures = {}
            operands.append(self._operand(argument, node.function))
            failures.append(self.failures)
        self.failures = earlier
        given, dimension = auto_join(operands)
        for place, (argument, found) in enumerate(zip(node.arguments, failures, strict=True)):
            for name, failed in found.items():
                by_row = dimension is self.rows and not reduces_rows(argument)
                counted = failed & self._decides(node, place, given) if by_row else failed
                self.failures[name] = self.failures.get(name, counted) | counted
        return given, dimension

    def _decides(self, node: Call, place: int, given: Sequence[pa.Array]) -> Mask:
        """The rows in which a failure of the operand at `place` shows in the result."""
        if node.function == "??":
            return np.asarray(pc.and_(*(each.is_null() for each in given)))
        holds = np.asarray(as_boolean(given[0], self.layout).fill_null(False))
        return holds if place == 1 else ~holds

    def _record_failures(
        self,
        arguments: Sequence[Expression],
        given: Sequence[pa.Array],
        outcomes: Sequence[pa.Array],
        dimension: Dimension,
    ) -> None:
        if dimension is not self.rows or not any(outcome.null_count for outcome in outcomes):
            return
        present = np.logical_and.reduce([np.asarray(array.is_valid()) for array in given])
        for argument, outcome in zip(arguments, outcomes, strict=True):
            for name in columns_read(argument, self.names)[:1]:
                failed = present & np.asarray(outcome.is_null())
                self.failures[name] = self.failures.get(name, failed) | failed


def _refuse_unlike_units(sides: Sequence[pa.Array]) -> None:
    units = [each for each in map(units_of, sides) if each is not None]
    if (
        len(units) == 2
        and len(units[0]) == len(units[1])
        and (differ := pc.not_equal(*units)).true_count
    ):
        raise unlike_units(each.filter(differ)[0].as_py() for each in units)


def _constants(node: Call, function: Function) -> list[object]:
    most = len(function.takes) + len(function.constants)
    least = most - function.optional
    if not least <= len(node.arguments) <= most:
        count = f"{least} or {most}" if least < most else most
        raise Invalid(
            f"{node.function} takes {count} argument{'s' * (most > 1)}, not {len(node.arguments)}."
        )
    constants: list[object] = []
    trailing = node.arguments[len(function.takes) :]
    for argument, wanted in zip(trailing, function.constants, strict=False):
        if not isinstance(argument, Literal) or type(argument.value) is not wanted:
            what = "a 'quoted text'" if wanted is str else "a whole number"
            place = len(function.takes) + len(constants) + 1
            raise Invalid(f"Argument {place} of {node.function} must be {what}.")
        constants.append(argument.value)
    return constants


def _item(values: pa.Array, index: int) -> pa.Array:
    if (arrays := members(values).get("array")) is None:
        return pa.nulls(len(values))
    found = inflate(arrays)
    wanted = np.asarray(pc.equal(found.keys, index))
    return scatter(found.items.filter(wanted), found.parents[wanted], len(values))
