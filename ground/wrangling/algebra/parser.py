"""Tokenize and parse expressions, and the SQL-like queries made of them."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from itertools import chain, islice
from typing import TypeVar

from ground.model.errors import Invalid, LimitExceeded
from ground.wrangling.algebra.decimals import MAX_DIGITS
from ground.wrangling.algebra.syntax import (
    Call,
    Expression,
    Literal,
    Member,
    Name,
    Ordering,
    Output,
    SelectQuery,
    call,
    children,
)

Parsed = TypeVar("Parsed")

MAX_LENGTH = 100_000
MAX_DEPTH = 100
MAX_NODES = 100_000
LARGEST_INTEGER = 2**63 - 1

_TOKEN = re.compile(
    r"""
    (?P<space>  \s+ | --[^\n]* )
  | (?P<number> (?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)? )
  | (?P<text>   '(?:[^']|'')*+' )
  | (?P<quoted> "(?:[^"]|"")*+" | `(?:[^`]|``)*+` )
  | (?P<word>   [^\W\d]\w* )
  | (?P<symbol> \?\? | \|\| | <= | >= | <> | != | == | \S )
    """,
    re.VERBOSE,
)

# Operator precedence: a higher number binds more tightly.
NOT, COMPARISON, SIGN = 3, 4, 8
_PRECEDENCE = {
    "OR": 1,
    "AND": 2,
    **dict.fromkeys(["=", "==", "!=", "<>", "<", "<=", ">", ">="], COMPARISON),
    **dict.fromkeys(["IS", "NOT", "IN", "LIKE", "BETWEEN"], COMPARISON),
    "??": 5,
    **dict.fromkeys(["+", "-", "||"], 6),
    **dict.fromkeys(["*", "/", "%"], 7),
}
_SYNONYMS = {"==": "=", "<>": "!=", "AVG": "AVERAGE", "COALESCE": "??", "CONCAT": "||"}
_CONSTANTS = {"TRUE": True, "FALSE": False, "NULL": None}
_RESERVED = {"SELECT", "FROM", "WHERE", "AS", "AND", "OR", "WHEN", "THEN", "ELSE"}
_CLAUSES = ("FROM", "WHERE", "GROUP", "HAVING", "ORDER", "LIMIT")
_SOURCE = 'a word, or a name in double quotes such as "raw/orders.csv",'


@lru_cache(maxsize=1024)
def parse_expression(text: str) -> Expression:
    """Raises Invalid, naming the place, or LimitExceeded."""
    expression = _parse(text, _Parser.expression)
    _check_size([expression])
    return expression


@lru_cache(maxsize=64)
def parse_query(text: str) -> SelectQuery:
    """Raises Invalid, naming the place, or LimitExceeded."""
    query = _parse(text, _Parser.query)
    if len(levels := query.levels()) > MAX_DEPTH:
        raise _too_deep()
    _check_size([expression for level in levels for expression in level.expressions()])
    return query


def _parse(text: str, rule: Callable[["_Parser"], Parsed]) -> Parsed:
    tokens = Tokens(text)
    try:
        parsed = rule(_Parser(tokens))
    except RecursionError as error:
        raise _too_deep() from error
    tokens.skip(";")
    if tokens.next.kind != "end":
        raise tokens.expected("the end")
    return parsed


def _too_deep() -> LimitExceeded:
    return LimitExceeded(f"An expression may nest up to {MAX_DEPTH} operations deep.")


def _check_size(level: list[Expression]) -> None:
    """IN and BETWEEN repeat their left side, so a short text can stand for a vast tree."""
    left = MAX_NODES
    for _ in range(MAX_DEPTH + 1):
        if (left := left - len(level)) < 0:
            limit = f"{MAX_NODES:,} operations and values"
            raise LimitExceeded(f"An expression may have up to {limit}.")
        level = list(islice(chain.from_iterable(map(children, level)), left + 1))
    if level:
        raise _too_deep()


@dataclass(frozen=True, slots=True)
class LexicalToken:
    kind: str
    text: str
    start: int

    @property
    def unquoted(self) -> str:
        if self.kind not in ("text", "quoted"):
            return self.text
        quote = self.text[0]
        return self.text[1:-1].replace(quote * 2, quote)


class Tokens:
    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise LimitExceeded(f"An expression may have up to {MAX_LENGTH:,} characters.")
        self.text = text = text.encode(errors="replace").decode()  # Arrow rejects lone surrogates
        found = (LexicalToken(m.lastgroup or "", m[0], m.start()) for m in _TOKEN.finditer(text))
        self._left = [token for token in found if token.kind != "space"]
        self._left.append(LexicalToken("end", "", len(text)))
        self._left.reverse()

    @property
    def next(self) -> LexicalToken:
        return self._left[-1]

    def pop(self) -> LexicalToken:
        return self._left.pop()

    def at(self, *words: str) -> bool:
        """Whether these keywords or symbols come next, in this order."""
        return [token.text.upper() for token in self._left[: -len(words) - 1 : -1]] == [*words]

    def skip(self, *words: str) -> bool:
        """Consume these words if they come next, and return whether they did."""
        if found := self.at(*words):
            del self._left[-len(words) :]
        return found

    def expect(self, *words: str) -> None:
        if not self.skip(*words):
            raise self.expected(f'"{" ".join(words)}"')

    def expected(self, what: str) -> Invalid:
        token = self.next
        found = "the end" if token.kind == "end" else f'"{token.text[:30]}"'
        return Invalid(f"Expected {what} at character {token.start + 1}, but found {found}.")


class _Parser:
    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens

    def query(self) -> SelectQuery:
        tokens = self._tokens
        tokens.expect("SELECT")
        distinct = tokens.skip("DISTINCT")
        outputs = self._list(self._output)
        source = self._source() if tokens.skip("FROM") else None
        where = self.expression() if tokens.skip("WHERE") else None
        group_by = self._list(self.expression) if tokens.skip("GROUP", "BY") else ()
        having = self.expression() if group_by and tokens.skip("HAVING") else None
        order_by = self._list(self._ordering) if tokens.skip("ORDER", "BY") else ()
        limit = self._whole_number() if tokens.skip("LIMIT") else None
        return SelectQuery(outputs, source, distinct, where, group_by, order_by, limit, having)

    def _output(self) -> Output:
        tokens = self._tokens
        if tokens.skip("*"):
            return Output(None, "*", is_star=True)
        start = tokens.next.start
        expression = self.expression()
        name = _default_name(expression) or tokens.text[start : tokens.next.start].strip()
        if tokens.skip(".", "*"):
            return Output(expression, name, is_star=True)
        if tokens.skip("AS"):
            return Output(expression, self._name())
        if tokens.next.kind in ("word", "quoted") and not any(map(tokens.at, _CLAUSES)):
            raise tokens.expected("a comma, or AS before a new name,")
        return Output(expression, name)

    def _source(self) -> str | SelectQuery:
        tokens = self._tokens
        if tokens.skip("("):
            inner = self.query()
            tokens.expect(")")
            return inner
        name = self._name(or_else=_SOURCE)
        if any(map(tokens.at, "./-")):
            raise tokens.expected(_SOURCE)
        return name

    def _ordering(self) -> Ordering:
        expression = self.expression()
        return Ordering(expression, not self._tokens.skip("ASC") and self._tokens.skip("DESC"))

    def expression(self, tighter_than: int = 0) -> Expression:
        left = self._operand()
        while _PRECEDENCE.get(self._tokens.next.text.upper(), 0) > tighter_than:
            left = self._operation(left)
        return left

    def _operation(self, left: Expression) -> Expression:
        tokens = self._tokens
        if tokens.skip("IS", "NOT"):
            tokens.expect("NULL")
            return call("NOT", call("IS_NULL", left))
        if tokens.skip("IS"):
            tokens.expect("NULL")
            return call("IS_NULL", left)
        if tokens.skip("NOT"):
            if not any(map(tokens.at, ("IN", "LIKE", "BETWEEN"))):
                raise tokens.expected("IN, LIKE or BETWEEN")
            return call("NOT", self._operation(left))
        if tokens.skip("IN"):
            return _balanced("OR", [call("=", left, each) for each in self._arguments()])
        if tokens.skip("BETWEEN"):
            low = call(">=", left, self.expression(COMPARISON))
            tokens.expect("AND")
            return call("AND", low, call("<=", left, self.expression(COMPARISON)))
        operator = tokens.pop().text.upper()
        return call(_SYNONYMS.get(operator, operator), left, self.expression(_PRECEDENCE[operator]))

    def _operand(self) -> Expression:
        tokens = self._tokens
        if tokens.skip("NOT"):
            return call("NOT", self.expression(NOT))
        if tokens.skip("-"):
            inner = self.expression(SIGN)
            if isinstance(inner, Literal) and isinstance(inner.value, int | float):
                return Literal(-inner.value)
            return call("-", Literal(0), inner)
        node = self._atom()
        while True:
            if not tokens.at(".", "*") and tokens.skip("."):
                node = Member(node, self._name(keywords_too=True))
            elif tokens.skip("["):
                named = tokens.next.kind in ("text", "quoted")
                node = Member(node, tokens.pop().unquoted if named else self._whole_number())
                tokens.expect("]")
            else:
                return node

    def _atom(self) -> Expression:
        tokens = self._tokens
        token, word = tokens.next, tokens.next.text.upper()
        if token.kind == "number":
            return Literal(_number(tokens.pop().text))
        if token.kind == "text":
            return Literal(tokens.pop().unquoted)
        if word in _CONSTANTS:
            tokens.pop()
            return Literal(_CONSTANTS[word])
        if tokens.skip("("):
            inner = self.expression()
            tokens.expect(")")
            return inner
        if tokens.skip("CASE", "WHEN"):
            return self._case()
        name = self._name(or_else="a value")
        return self._call(word) if token.kind == "word" and tokens.at("(") else Name(name)

    def _call(self, function: str) -> Expression:
        tokens = self._tokens
        if function == "COUNT" and tokens.skip("(", "*", ")"):
            return call("COUNT")
        if function == "COUNT" and tokens.skip("(", "DISTINCT"):
            counted = call("COUNT_DISTINCT", self.expression())
            tokens.expect(")")
            return counted
        function, arguments = _SYNONYMS.get(function, function), self._arguments()
        if function in ("??", "||") and arguments:
            return _balanced(function, list(arguments))
        return Call(function, arguments)

    def _case(self) -> Expression:
        tokens = self._tokens
        condition = self.expression()
        tokens.expect("THEN")
        result = self.expression()
        if tokens.skip("WHEN"):
            return call("IF", condition, result, self._case())
        otherwise = self.expression() if tokens.skip("ELSE") else Literal(None)
        tokens.expect("END")
        return call("IF", condition, result, otherwise)

    def _arguments(self) -> tuple[Expression, ...]:
        self._tokens.expect("(")
        arguments = () if self._tokens.at(")") else self._list(self.expression)
        self._tokens.expect(")")
        return arguments

    def _list(self, item: Callable[[], Parsed]) -> tuple[Parsed, ...]:
        items = [item()]
        while self._tokens.skip(","):
            items.append(item())
        return tuple(items)

    def _name(self, or_else: str = "a name", keywords_too: bool = False) -> str:
        token = self._tokens.next
        reserved = token.text.upper() in _RESERVED and not keywords_too
        if token.kind not in ("word", "quoted") or reserved:
            raise self._tokens.expected(or_else)
        return self._tokens.pop().unquoted

    def _whole_number(self) -> int:
        token = self._tokens.next
        if token.kind != "number" or not token.text.isdigit() or len(token.text) > 18:
            raise self._tokens.expected("a whole number")
        return int(self._tokens.pop().text)


def _number(text: str) -> int | float | Decimal:
    """An integer or a float if that holds every digit, and otherwise a decimal."""
    if "e" in text.lower() or len(text) > MAX_DIGITS:
        return float(text)
    if text.isdigit():
        return int(text) if int(text) <= LARGEST_INTEGER else Decimal(text)
    return float(text) if Decimal(repr(float(text))) == Decimal(text) else Decimal(text)


def _balanced(operator: str, operands: list[Expression]) -> Expression:
    """Combine any number of operands into a balanced tree, to stay within MAX_DEPTH."""
    if len(operands) <= 1:
        return operands[0] if operands else Literal(False)
    half = len(operands) // 2
    left, right = _balanced(operator, operands[:half]), _balanced(operator, operands[half:])
    return call(operator, left, right)


def _default_name(node: Expression) -> str | None:
    """The default output name of a column or a field, also through `??` or INFLATE."""
    match node:
        case Name(name) | Member(_, str(name)):
            return name
        case Call("INFLATE" | "??", (first, *_)):
            return _default_name(first)
    return None
