"""Recognise the statements of procedural SQL that give values to variables and cursors."""

from typing import NamedTuple

from ground.lineage.sql.tokens import SIGILS, Tokens

# Words that may come between SET or DECLARE and the variable.
MODIFIERS = ("OR", "REPLACE", "VARIABLE", "VAR")
STARTS_A_STATEMENT = (";", "BEGIN", "THEN", "ELSE", "LOOP", "DO", "IS", "AS")
NOT_VARIABLES = ("CREATE", "ALTER", "IF", "ELSIF", "ELSEIF", "WHILE", "WHEN")
QUERIES = ("SELECT", "WITH", "(")
OPERATORS = ("=", ":=", "DEFAULT")
LOOK_AHEAD = 12  # the most tokens between a variable and its value, as for a type
LOOK_BEHIND = 1000  # the most tokens in one list of declarations


class Assignment(NamedTuple):
    """The tokens from `start` give the `variables` their values.

    They are an expression, a query, or the name of a cursor.
    """

    variables: tuple[str, ...]
    start: int
    kind: str  # "expression", "query" or "cursor"
    adds: bool = False  # as `+=` does


def assignment_at(code: Tokens, at: int, procedural: bool) -> Assignment | None:
    """The assignment that starts with this token, if one does."""
    word = code.word(at)
    if word == "FETCH":
        return _fetch(code, at)
    if word == "FOR" and code.word(at + 2) in ("IN", "AS"):
        return _loop(code, at)
    if word in ("CURSOR", "OPEN"):
        return _cursor(code, at)
    if word in ("SET", "DECLARE", "LET") or (word == "," and _continues_declaration(code, at)):
        at += 1
        while code.word(at) in MODIFIERS and code.word(at + 1) not in OPERATORS:
            at += 1
        return _value(code, at)
    is_first = procedural and code.word(at - 1) in STARTS_A_STATEMENT
    if not is_first or not word.isidentifier() or word in (*STARTS_A_STATEMENT, *NOT_VARIABLES):
        return None
    found = _value(code, at)
    compares = found and code.word(found.start - 1) == "=" and found.start > at + 2
    return None if compares else found


def _continues_declaration(code: Tokens, comma: int) -> bool:
    """Whether `, @x` follows SET or DECLARE, and is not an argument or a parameter."""
    if code.word(comma + 1) != "@":
        return False
    earlier = reversed(code.words[max(0, comma - LOOK_BEHIND) : comma])
    verbs = ("SET", "DECLARE", "EXEC", "EXECUTE", "PROC", "PROCEDURE", ";")
    return next((word for word in earlier if word in verbs), "") in ("SET", "DECLARE")


def _value(code: Tokens, at: int) -> Assignment | None:
    """`x = 1`, `x INT DEFAULT 1` or `(x, y) = (SELECT ...)`."""
    if code.word(at) == "(":
        names, at = code.variable_list(at + 1)
        at += 1
    else:
        names, at = code.variable_list(at)
    ends = (*OPERATORS, ",", "@", "CURSOR", "TABLE", "SET", "DECLARE", "BEGIN", "IF", "SELECT")
    operator = code.find((*ends, "UPDATE", "DELETE", "FOR", "IN"), at, at + LOOK_AHEAD)
    if operator is None or code.word(operator) not in OPERATORS:
        return None
    if code.word(operator + 1) in ("CURSOR", ";"):
        return None
    return Assignment(names, operator + 1, "expression", adds=code.word(operator - 1) == "+")


def _cursor(code: Tokens, at: int) -> Assignment | None:
    """`c CURSOR FOR query`, `CURSOR c IS query` or `OPEN c FOR query`."""
    link = code.find(("FOR", "IS"), at + 1, at + (3 if code.word(at) == "OPEN" else LOOK_AHEAD))
    if link is None or code.word(link + 1) not in QUERIES:
        return None
    named = at + 1
    if code.word(at) == "CURSOR" and code.word(link) == "FOR":
        named = at - 1
        while code.word(named) in ("=", ":=", "NO", "SCROLL", "INSENSITIVE", "BINARY"):
            named -= 1
    return Assignment((code.variable(named)[0],), link + 1, "query")


def _loop(code: Tokens, at: int) -> Assignment | None:
    """`FOR r IN query` or `FOR r IN cursor`."""
    record, source = code.variable(at + 1)[0], at + 3
    if code.word(source) in QUERIES:
        return Assignment((record,), source, "query")
    is_cursor = code.word(source + 1) in ("LOOP", "DO", "(")
    return Assignment((record,), source, "cursor") if is_cursor else None


def _fetch(code: Tokens, at: int) -> Assignment | None:
    """`FETCH NEXT FROM cursor INTO a, b`."""
    if (into := code.find(("INTO",), at, at + LOOK_AHEAD)) is None:
        return None
    cursor = into - (3 if code.word(into - 1) == "COLLECT" else 1)
    return Assignment(code.variable_list(into + 1)[0], cursor, "cursor")


def into_clause(
    code: Tokens, start: int, end: int, declared: frozenset[str], always: bool
) -> tuple[tuple[str, ...], int, int] | None:
    """The variables of a SELECT's INTO, and the clause's bounds. None if it names a table."""
    verb = code.find(("SELECT", "INSERT", "MERGE"), start, end)
    if code.word(start) not in QUERIES or verb is None or code.word(verb) != "SELECT":
        return None
    if (into := code.find(("INTO",), verb, end)) is None:
        return None
    first = into + 1 + (code.word(into + 1) == "STRICT")
    names, after = code.variable_list(first)
    is_variable = always or code.word(first) in SIGILS or names[0] in declared or first > into + 1
    if code.word(first) in ("OUTFILE", "DUMPFILE") or code.word(after) == "." or after > end:
        return None
    into -= 2 * (code.word(into - 1) == "COLLECT")
    return (names, into, after) if is_variable or len(names) > 1 else None
