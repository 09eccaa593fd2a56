"""Split a script into the statements that move data, including those inside procedures.

Procedural code is not parsed. Its control flow is skipped token by token, so the statements inside
a procedure are found in every dialect, and a broken one does not affect the others.
"""

import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import takewhile
from typing import NamedTuple

from sqlglot import Dialect, Parser, Tokenizer, TokenType
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token

from ground.lineage.collector import WILDCARD, LineageCollector
from ground.lineage.sql.assignments import Assignment, assignment_at, into_clause
from ground.lineage.sql.constants import Constants
from ground.lineage.sql.dialects import SELECTS_INTO_VARIABLES, TRANSACT_SQL
from ground.lineage.sql.tokens import SIGILS, STRINGS, Tokens


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


DML = _words("SELECT INSERT UPDATE DELETE MERGE")
DDL = _words("CREATE ALTER DROP")
OTHER_VERBS = _words("COPY UNLOAD TRUNCATE USE BULK UPSERT")
# Verbs only at the start of a statement; anywhere else they mean something else.
LEADING_VERBS = _words(
    "( FROM WITH SEL INS UPD DEL PIVOT UNPIVOT TABLE VALUES REPLACE RENAME CACHE EXCHANGE"
)
ROUTINES = _words("PROCEDURE PROC FUNCTION TRIGGER PACKAGE TASK PIPE EVENT")
CALLS = _words("CALL EXEC EXECUTE")
CONTROL = CALLS | _words(
    "BEGIN END DECLARE SET IF ELSE WHILE RETURN PRINT COMMIT ROLLBACK OPEN CLOSE DEALLOCATE "
    "RAISERROR THROW GOTO BREAK CONTINUE WAITFOR GRANT LOCKING PREPARE FETCH LET"
)
BLOCKS = _words("BEGIN DECLARE DO IF FOR LOOP WHILE")
WITHOUT_LINEAGE = DDL | _words(
    "GRANT REVOKE DENY SHOW DESC DESCRIBE EXPLAIN COMMENT ANALYZE ANALYSE VACUUM OPTIMIZE REFRESH "
    "UNCACHE ADD MSCK PRAGMA INSTALL LOAD ATTACH DETACH CHECKPOINT RESET UNSET START ABORT LOCK "
    "UNLOCK SAVEPOINT RELEASE REINDEX CLUSTER COLLECT COMPUTE INVALIDATE SUMMARIZE FLUSH DISCARD "
    "LIST REMOVE UNDROP ASSERT DBCC PROMPT SPOOL EXIT QUIT DEFINE"
)
# The first words of statements that move data in ways that are not followed.
NOT_FOLLOWED = re.compile(
    r"(?:IMPORT|EXPORT|RESTORE|PUT|GET(?! DIAGNOSTICS| STACKED)|LOAD (?:XML|TABLE|FROM|LABEL))\b"
    r"|COPY FROM DATABASE "
    r"|CREATE (?:\S+ ){0,4}(?:STREAM|SYNONYM|MODEL|DICTIONARY|SUBSCRIPTION|SINK|SOURCE|LOAD) "
    r"|(?:CREATE|ALTER) (?:\S+ ){0,3}(?:DATABASE|SCHEMA) .*\b(?:CLONE|SWAP)\b"
)
BRANCHES = _words("IF ELSE ELSIF ELSEIF WHEN WHILE LOOP END EXCEPTION CATCH")
ENDS_A_VALUE = _words(", USING INTO AS BEGIN")
MAX_DYNAMIC_DEPTH = 8  # of strings that are run by strings
# In scripts without semicolons, the words that continue each kind of statement.
CONTINUES = {
    "WITH": DML,
    "INSERT": _words("SELECT VALUES EXEC EXECUTE"),
    "BULK": _words("INSERT"),
    "UPDATE": _words("SET"),
    "ALTER": _words("ALTER DROP SET"),
}
JOINERS = _words("UNION ALL EXCEPT INTERSECT AS ON TABLE VIEW FOR OR")

STARTS_A_BODY = _words("AS DO PLPGSQL")
FIRST_WORDS = DML | DDL | OTHER_VERBS | _words("WITH BEGIN DECLARE FROM SET PIVOT")
READS_AS_SQL = re.compile(rf"[\s(]*(?:--|/\*|<<|(?:{'|'.join(FIRST_WORDS)})\s)", re.I)
TRIGGER_ROWS = _words("new old")
# The most tokens between CREATE and the kind of thing, as in MySQL's `DEFINER = a@b ... VIEW`.
KIND_WITHIN = 20


class Statement(NamedTuple):
    text: str
    line: int
    nesting: int
    variables: frozenset[str]  # those declared so far, which are not to be taken for columns
    into: tuple[str, ...] = ()  # the variables that get its columns, or the one that gets its rows
    branch: int | None = None  # of control flow; None if it surely replaces their values


def split(
    script: str,
    line: int,
    dialects: Sequence[str],
    collector: LineageCollector,
    routine: "_Scanner | None" = None,
) -> Iterator[Statement]:
    """The statements of a script that starts on `line`. Reports what is not SQL to `collector`."""
    for dialect in dialects:
        with suppress(TokenError):
            tokens = _lexer(dialect)(dialect).tokenize(script)
            yield from _Scanner(script, tokens, line, dialects, collector, routine).statements()
            return
    pieces = script.split(";")
    if len(pieces) == 1:
        blank = script[: len(script) - len(script.lstrip())]
        collector.report(line + blank.count("\n"), "a quote or a comment is never closed")
        return
    for piece in pieces:
        yield from split(piece, line, dialects, collector, routine)
        line += piece.count("\n")


@cache
def _lexer(dialect: str) -> type[Tokenizer]:
    """The dialect's tokenizer, but one that does not swallow all that follows EXECUTE or CALL."""
    return type("Lexer", (Dialect.get_or_raise(dialect).tokenizer_class,), {"COMMANDS": set()})


class _Scanner(Tokens):
    def __init__(
        self,
        script: str,
        tokens: list[Token],
        line: int,
        dialects: Sequence[str],
        collector: LineageCollector,
        routine: "_Scanner | None",
    ) -> None:
        super().__init__(script, tokens)
        self.dialects, self.collector = dialects, collector
        self.procedural = routine is not None
        self.variables: frozenset[str] = routine.variables if routine else frozenset()
        self._line, self._counted = line, 0
        self.constants: Constants = routine.constants if routine else Constants()
        self.depth: int = routine.depth + 1 if routine else 0

    def line(self, at: int) -> int:
        """The line of a token. Tokens must be asked for in order."""
        start = self.tokens[at].start
        self._line += self.script.count("\n", self._counted, start)
        self._counted = start
        return self._line

    def statements(self) -> Iterator[Statement]:
        at = 0
        while at < len(self.words):
            if self.opens(at):
                end, nesting = self.end(at)
                yield self.statement(at, end, nesting)
                at = end
            elif self.word(at - 1) == ";" and not self.may_hold_statements(at):
                at, _ = self.end(at)
            elif self.word(at) == "@" and self.words[at + 2 : at + 4] == ["TABLE", "("]:
                end = min(self.closing(at + 3) + 1, len(self.words))
                text = f"CREATE TABLE {self.text(at, at + 2)} {self.text(at + 3, end)}"
                yield Statement(text, self.line(at), 1, self.variables)
                at = end
            elif assignment := assignment_at(self, at, self.procedural):
                at = yield from self.assign(at, assignment)
            elif self.word(at) in CALLS or self.word(at) == "PREPARE":
                at = yield from self.call(at)
            else:
                yield from self.step_over(at)
                at += 1

    def statement(self, start: int, end: int, nesting: int) -> Statement:
        text, line = self.constants.substituted(self, start, end), self.line(start)
        always = self.dialects[0] in SELECTS_INTO_VARIABLES
        names: tuple[str, ...] = ()
        if into := into_clause(self, start, end, self.variables, always):
            names, clause = into[0], self.text(*into[1:])
            text = text.replace(clause, "\n" * clause.count("\n"), 1)
        is_select = self.word(start) == "SELECT"
        set_in_place = (
            self.variable(at)[0]
            for at in (self.outermost(start, end) if is_select else ())
            if self.word(at) == "@" and self.word(at - 1) in ("SELECT", ",")
            if self.word(at + 2) in ("=", ":=", "+")
        )
        for name in (*names, *set_in_place):
            self.constants.assign(name, WILDCARD)
        return Statement(text, line, nesting, self.variables, names, self.constants.branch)

    def assign(self, at: int, assignment: Assignment) -> Generator[Statement, None, int]:
        """Yield an assignment as a query, and return the token after it."""
        names, start, kind, adds = assignment
        if self.word(start) in (";", *ENDS_A_VALUE):
            return start
        if self.procedural and self.word(at) != "SET" and "@" not in self.words[at:start]:
            self.variables |= set(names) if self.word(at) != "FETCH" else set()
        branch, text = None, WILDCARD
        if kind == "cursor":
            end, nesting, query = start + 1, 0, f"SELECT {self.variable(start)[0]}.*"
        elif kind == "query":
            end, nesting = self.end(start)
            end = min(end, self.closing(start) + 1) if self.word(start) == "(" else end
            end = self.find(("DO", "FOR"), start, end) or end
            query = self.constants.substituted(self, start, end)
        else:
            end, nesting = self.expression_end(start)
            text = self.constants.evaluate(self, start, end)
            branch, query = self.constants.branch, self.constants.substituted(self, start, end)
            if len(names) > 1 and self.word(start) == "(":
                query = query[1:-1]
            if len(names) == 1 or self.word(start + 1) not in ("SELECT", "WITH"):
                query = f"SELECT {f'@{names[0]} + ' * adds}{query}"
        for name in names:
            self.constants.assign(name, self.constants.get(name) * adds + text)
        words = set(self.words[start:end])
        may_hold_data = words & {"(", *SIGILS} or self.variables & set(map(str.lower, words))
        if kind == "expression" and not may_hold_data:
            query = "SELECT NULL"  # a constant, or a word such as ON for a setting
        yield Statement(query, self.line(start), nesting + 1, self.variables, names, branch)
        return end

    def expression_end(self, start: int) -> tuple[int, int]:
        end, nesting = self.end(start)
        return self.find(ENDS_A_VALUE, start, end) or end, nesting

    def call(self, at: int) -> Generator[Statement, None, int]:
        """Yield the statements of a string that is run, and return the token to go on from."""
        word, start = self.word(at), at + 1
        if self.word(start) in ("AS", "ON", "PROCEDURE", "FUNCTION"):
            return start
        if word == "PREPARE":
            if self.word(at + 2) == "FROM" and at + 3 < len(self.words):
                text = self.constants.evaluate(self, at + 3, self.end(at + 3)[0])
                self.constants.assign(self.variable(start)[0], text)
            return start
        start += 2 * (self.word(start + 1) == ".")  # as in sys.sp_executesql
        procedure = self.variable(start)[0]
        start += procedure in ("immediate", "sp_executesql", "sp_rename")
        text = self.constants.evaluate(self, start, self.expression_end(start)[0])
        if procedure == "sp_rename" and self.is_string(start + 2) and self.word(start + 3) != ",":
            text = f"ALTER TABLE {text} RENAME TO {self.tokens[start + 2].text}"
        is_sql = READS_AS_SQL.match(text) and self.depth < MAX_DYNAMIC_DEPTH
        if not is_sql or WILDCARD in text:
            self.collector.report(self.line(at), f"{word} runs SQL that is not in this script")
        if is_sql:
            line = self.line(start if self.is_string(start) else at)
            yield from split(text, line, self.dialects, self.collector, self)
        return start

    def opens(self, at: int) -> bool:
        """Whether a statement that moves data starts here."""
        before, word, after = self.word(at - 1), self.word(at), self.word(at + 1)
        if before in ROUTINES:
            return False
        if word in DDL:
            return self.kind(at) in ("TABLE", "VIEW", "STAGE")
        if (word, after) == ("COPY", "FROM"):  # of a whole database
            return False
        if word in ("LOAD", "EXPORT"):
            return after == "DATA"
        if (word, after) in (("REPLACE", "INTO"), ("RENAME", "TABLE")):
            return True
        if word in DML or word in OTHER_VERBS:
            names_an_event = after in ("ON", "OR", "OF", "AS", ",", ";", ")", "STATISTICS")
            return not names_an_event or (before == ";" and after == "OR")
        if before == ";":
            return word in LEADING_VERBS
        return word == "WITH" and after != "EXECUTE" and self.has_cte_name(at + 1)

    def has_cte_name(self, at: int) -> bool:
        return self.word(at) == "RECURSIVE" or (
            self.word(at) != "(" and self.word(at + 1) in ("AS", "(")
        )

    def kind(self, at: int) -> str | None:
        """What a CREATE, ALTER or DROP acts on, if it is a table, a view, a stage or a routine."""
        for ahead in range(at + 1, at + KIND_WITHIN):
            word = self.word(ahead)
            if word in ROUTINES or word in ("TABLE", "VIEW", "STAGE"):
                return "FUNCTION" if self.word(ahead + 1) == "FUNCTION" else word
            if word in ("(", ";", "AS", "ON", "FOR", "INDEX", "SCHEMA", "EXTENSION"):
                break
        return None

    def may_hold_statements(self, at: int) -> bool:
        """Whether a statement that moves no data may contain some that do. Reports non-SQL."""
        word = self.word(at)
        if NOT_FOLLOWED.match(" ".join(takewhile(";".__ne__, self.words[at : at + KIND_WITHIN]))):
            problem = f"Ground has no lineage for this kind of {word} statement"
            self.collector.report(self.line(at), problem)
            return False
        if word in DDL and word != "DROP" and self.kind(at):
            self.procedural, self.variables = True, TRIGGER_ROWS
        elif word in WITHOUT_LINEAGE:
            return False
        elif word in BLOCKS:
            self.procedural |= self.word(at + 1) not in (";", "TRANSACTION", "TRAN", "WORK")
        elif not (self.procedural or word in CONTROL or word == ";"):
            self.collector.report(self.line(at), "Ground does not recognise this statement")
            return False
        return True

    def step_over(self, at: int) -> Iterator[Statement]:
        """Skip a token of procedural code, noting any variable, branch or routine body in it."""
        token = self.tokens[at]
        if token.token_type in STRINGS and self.is_body(at):
            yield from split(token.text, self.line(at), self.dialects, self.collector, self)
        elif self.word(at) in BRANCHES:
            self.constants.branch += 1
        elif self.procedural and at + 1 < len(self.tokens) and self.declares(at):
            self.variables |= {token.text.lower()}

    def declares(self, at: int) -> bool:
        if self.word(at - 1) == "@":  # always written so, and never taken for a column
            return False
        kind = self.tokens[at + 1].token_type
        has_own_type = kind is TokenType.VAR and self.word(at - 1) in (";", "(", ",", "IS", "AS")
        typed = kind in Parser.TYPE_TOKENS or has_own_type
        return (
            typed
            or self.word(at - 1) in ("DECLARE", "FOR", "LET")
            or self.word(at + 1) in ("IN", ":=")
        )

    def is_body(self, at: int) -> bool:
        """Whether this string is a routine's body."""
        return self.word(at - 1) in STARTS_A_BODY and bool(READS_AS_SQL.match(self.tokens[at].text))

    def end(self, start: int) -> tuple[int, int]:
        """The token after the statement that starts here, and the statement's deepest nesting."""
        parentheses = cases = deepest = 0
        unterminated = self.dialects[0] in TRANSACT_SQL
        awaited = CONTINUES.get(self.word(start), frozenset())
        for at in range(start, len(self.words)):
            word = self.words[at]
            parentheses += (word == "(") - (word == ")")
            if word == ";" or parentheses < 0:
                return max(at, start + 1), deepest
            if word == "CASE" or (word == "END" and cases):
                cases += 1 if word == "CASE" else -1
            elif parentheses or cases or at == start:
                pass
            elif word in awaited or (word == "WITH" and self.word(at - 1) == "AS"):
                awaited = CONTINUES.get(word, frozenset())
                unterminated &= word != "MERGE"
            elif self.interrupts(at, unterminated and self.word(start) != "MERGE"):
                return at, deepest
            deepest = max(deepest, parentheses + cases)
        return len(self.words), deepest

    def interrupts(self, at: int, unterminated: bool) -> bool:
        """Whether this word, outside all parentheses, must start the next statement."""
        word = self.word(at)
        if self.word(at - 1) in JOINERS:
            return False
        if unterminated and word != "WITH" and (word in CONTROL or word in DDL or self.opens(at)):
            return True
        return self.procedural and (word == "LOOP" or (word == "END" and self.word(at + 1) == ";"))
