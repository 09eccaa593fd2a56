"""Every function that works on one row at a time: the built-in ones, and those that users add."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import entry_points
from typing import Any, get_type_hints

import pyarrow as pa
import pyarrow.compute as pc

from ground.model.errors import Invalid
from ground.model.layout import Layout
from ground.tables.nested.values import to_text
from ground.tables.regex import compile_regex
from ground.wrangling.algebra import operators, times
from ground.wrangling.algebra.conversion import (
    as_boolean,
    as_float,
    as_integer,
    as_is,
    as_number,
    as_text,
    as_time,
    by_distinct,
    finite,
    null_unless,
    to_floats,
)
from ground.wrangling.algebra.decimals import MAX_DIGITS, decimal_type
from ground.wrangling.algebra.did_you_mean import no_such
from ground.wrangling.algebra.limits import check_limits, is_limited

ENTRY_POINTS = "ground.functions"
WIDEST_PAD = 1000

Conversion = Callable[[pa.Array, Layout], pa.Array]


@dataclass(frozen=True, slots=True)
class Function:
    """`apply` gets one array for each of `takes`, converted by it, and then the `constants`."""

    apply: Callable[..., pa.Array]
    takes: tuple[Conversion, ...]
    constants: tuple[type, ...] = ()
    optional: int = 0
    """How many of the last constants may be left out."""
    may_return_null: bool = False
    """A null result is intended, so its input is not reported as a rejected value."""


def _identity(values: pa.Array) -> pa.Array:
    return values


def _substring(text: pa.Array, start: int, length: int | None = None) -> pa.Array:
    rest = pc.utf8_slice_codeunits(text, start - (start > 0))
    return rest if length is None else pc.utf8_slice_codeunits(rest, 0, max(length, 0))


def _replace(text: pa.Array, old: str, new: str) -> pa.Array:
    if not old:
        return text
    check_limits(len(new) * (pc.sum(pc.count_substring(text, old)).as_py() or 0))
    return pc.replace_substring(text, old, new)


def _matches(text: pa.Array, pattern: str) -> pa.Array:
    compile_regex(pattern)
    return pc.match_substring_regex(text, pattern)


def _replace_pattern(text: pa.Array, pattern: str, replacement: str) -> pa.Array:
    """Replace every match. In the replacement, `\\1` is the first group."""
    compile_regex(pattern)
    if is_limited():
        check_limits(_replaced_size_bound(text, pattern, replacement))
    return by_distinct(lambda some: pc.replace_substring_regex(some, pattern, replacement), text)


def _replaced_size_bound(text: pa.Array, pattern: str, replacement: str) -> int:
    """The most bytes that replacing can add: no group is longer than the text that it is in."""
    marked = pc.replace_substring_regex(text, pattern, r"\0.")
    size, longer = (pc.sum(pc.binary_length(each)).as_py() or 0 for each in (text, marked))
    return (longer - size) * len(replacement) + size * replacement.count("\\")


def _extract(text: pa.Array, pattern: str) -> pa.Array:
    """The first group of the first match, or all of that match if the pattern has no group."""
    group = r"\2" if compile_regex(pattern).groups else r"\1"
    matching = null_unless(text, _matches(text, pattern))
    return _replace_pattern(matching, f"^(?s:.*?)({pattern})(?s:.*)$", group)


def _pad(text: pa.Array, width: int, padding: str = " ") -> pa.Array:
    if not 0 <= width <= WIDEST_PAD:
        raise Invalid(f"PAD takes a width from 0 to {WIDEST_PAD}.")
    check_limits(width * len(text))
    return pc.utf8_lpad(text, width, padding)


def _round(numbers: pa.Array, digits: int = 0) -> pa.Array:
    return pc.round(_with_spare_digit(numbers), digits, "half_towards_infinity")


def _whole(operation: Callable[[pa.Array], pa.Array], numbers: pa.Array) -> pa.Array:
    return numbers if pa.types.is_integer(numbers.type) else operation(_with_spare_digit(numbers))


def _with_spare_digit(numbers: pa.Array) -> pa.Array:
    """A decimal that is rounded up may need one more digit."""
    kind = numbers.type
    if not pa.types.is_decimal(kind):
        return numbers
    return numbers.cast(decimal_type(min(kind.precision + 1, MAX_DIGITS), kind.scale))


def _float(operation: Callable[..., pa.Array], *numbers: pa.Array) -> pa.Array:
    return finite(operation(*map(to_floats, numbers)))


_ANY, _TEXT, _NUMBER, _TIME = (as_is,), (as_text,), (as_number,), (as_time,)
_ARITHMETIC = {"+": pc.add_checked, "-": pc.subtract_checked, "*": pc.multiply_checked}
_TIME_PARTS = ("year", "month", "day", "hour", "minute", "second")

COMPARISONS = {
    "=": pc.equal,
    "!=": pc.not_equal,
    "<": pc.less,
    "<=": pc.less_equal,
    ">": pc.greater,
    ">=": pc.greater_equal,
}

BUILT_IN: dict[str, Function] = {
    **{
        sign: Function(partial(operators.arithmetic, operation), _NUMBER * 2)
        for sign, operation in _ARITHMETIC.items()
    },
    "/": Function(operators.divide, _NUMBER * 2),
    "%": Function(operators.remainder, _NUMBER * 2),
    "||": Function(operators.concatenate, _ANY * 2),
    "??": Function(operators.coalesce, _ANY * 2, may_return_null=True),
    "AND": Function(pc.and_kleene, (as_boolean,) * 2),
    "OR": Function(pc.or_kleene, (as_boolean,) * 2),
    "NOT": Function(pc.invert, (as_boolean,)),
    "IF": Function(operators.if_else, (as_boolean, as_is, as_is), may_return_null=True),
    "IS_NULL": Function(pc.is_null, _ANY),
    "ABS": Function(pc.abs_checked, _NUMBER),
    "ROUND": Function(_round, _NUMBER, (int,), optional=1),
    "FLOOR": Function(partial(_whole, pc.floor), _NUMBER),
    "CEILING": Function(partial(_whole, pc.ceil), _NUMBER),
    "SQRT": Function(partial(_float, pc.sqrt), _NUMBER),
    "LN": Function(partial(_float, pc.ln), _NUMBER),
    "POWER": Function(partial(_float, pc.power), _NUMBER * 2),
    "UPPER": Function(pc.utf8_upper, _TEXT),
    "LOWER": Function(pc.utf8_lower, _TEXT),
    "TITLE": Function(pc.utf8_title, _TEXT),
    "TRIM": Function(pc.utf8_trim_whitespace, _TEXT),
    "LENGTH": Function(pc.utf8_length, _TEXT),
    "SUBSTRING": Function(_substring, _TEXT, (int, int), optional=1),
    "PAD": Function(_pad, _TEXT, (int, str), optional=1),
    "REPLACE": Function(_replace, _TEXT, (str, str)),
    "SPLIT": Function(pc.split_pattern, _TEXT, (str,)),
    "LIKE": Function(pc.match_like, _TEXT, (str,)),
    "MATCHES": Function(_matches, _TEXT, (str,)),
    "EXTRACT": Function(_extract, _TEXT, (str,)),
    "REPLACE_PATTERN": Function(_replace_pattern, _TEXT, (str, str)),
    "TO_STRING": Function(to_text, _ANY),
    "TO_INTEGER": Function(_identity, (as_integer,)),
    "TO_FLOAT": Function(partial(_float, _identity), _NUMBER),
    "TO_BOOLEAN": Function(_identity, (as_boolean,)),
    "TO_TIMESTAMP": Function(_identity, _TIME),
    "TO_DATE": Function(lambda time: time.cast(pa.date32()), _TIME),
    "PARSE_TIME": Function(times.parse_time, _TEXT, (str,)),
    "FORMAT_TIME": Function(times.format_time, _TIME, (str,)),
    "FROM_ISO_STRING": Function(times.from_iso, _TEXT),
    "FROM_EPOCH_MILLIS": Function(partial(times.from_epoch, 1000), _NUMBER),
    "FROM_EPOCH_SECONDS": Function(partial(times.from_epoch, 1_000_000), _NUMBER),
    **{part.upper(): Function(getattr(pc, part), _TIME) for part in _TIME_PARTS},
}

_RESULTS = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
_ARGUMENTS: dict[object, Conversion] = {int: as_integer, float: as_float, bool: as_boolean}
_registered: dict[str, Function] = {}


def register_function(name: str, function: Callable[[Any], object]) -> None:
    """Let expressions call `function` as `name`, on one value at a time.

    Its annotations say which of str, int, float and bool it takes and returns; str by default.
    It never sees a null. A value for which it returns None or raises ValueError is undefined.
    """
    if name.upper() in BUILT_IN:
        raise Invalid(f"{name.upper()} is a built-in function. Choose another name.")
    hints = get_type_hints(function)
    returned = hints.pop("return", str)
    result = next((_RESULTS[t] for t in _RESULTS if returned in (t, t | None)), pa.string())
    takes = _ARGUMENTS.get(next(iter(hints.values()), str), as_text)

    def one(value: object) -> object:
        try:
            return function(value)
        except ValueError:
            return None

    def each(values: pa.Array) -> pa.Array:
        return pa.array(map(one, values.to_pylist()), result)

    _registered[name.upper()] = Function(partial(by_distinct, each), (takes,))


@cache
def _register_installed() -> None:
    for entry in entry_points(group=ENTRY_POINTS):
        register_function(entry.name, entry.load())


def find_function(name: str) -> Function:
    """Raises Invalid if there is none of this name."""
    if name not in BUILT_IN:
        _register_installed()
    if (function := BUILT_IN.get(name) or _registered.get(name)) is None:
        raise no_such("function", name, [*filter(str.isidentifier, BUILT_IN), *_registered])
    return function
