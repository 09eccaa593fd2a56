"""Split a script into the statements that move data, including those inside procedures.

Procedural code is not parsed. Its control flow is skipped token by token, so the statements inside
a procedure are found in every dialect, and a broken one does not affect the others.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from sqlglot import Dialect, Parser, Tokenizer, TokenType
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token

from ground.lineage.collector import LineageCollector
from ground.lineage.sql.dialects import TRANSACT_SQL


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


DML = _words("SELECT INSERT UPDATE DELETE MERGE")
DDL = _words("CREATE ALTER DROP")
OTHER_VERBS = _words("COPY UNLOAD TRUNCATE USE BULK UPSERT")
# Verbs only at the start of a statement; anywhere else they mean something else.
LEADING_VERBS = _words(
    "( FROM WITH SEL INS UPD DEL PIVOT UNPIVOT TABLE VALUES REPLACE RENAME CACHE"
)
ROUTINES = _words("PROCEDURE PROC FUNCTION TRIGGER PACKAGE TASK PIPE EVENT")
CALLS = _words("CALL EXEC EXECUTE")
CONTROL = CALLS | _words(
    "BEGIN END DECLARE SET IF ELSE WHILE RETURN PRINT COMMIT ROLLBACK OPEN CLOSE DEALLOCATE "
    "RAISERROR THROW GOTO BREAK CONTINUE WAITFOR GRANT LOCKING PREPARE"
)
BLOCKS = _words("BEGIN DECLARE DO IF FOR LOOP WHILE")
WITHOUT_LINEAGE = DDL | _words(
    "GRANT REVOKE DENY SHOW DESC DESCRIBE EXPLAIN COMMENT ANALYZE ANALYSE VACUUM OPTIMIZE REFRESH "
    "UNCACHE ADD MSCK PRAGMA INSTALL LOAD ATTACH DETACH CHECKPOINT RESET UNSET START ABORT LOCK "
    "UNLOCK SAVEPOINT RELEASE REINDEX CLUSTER COLLECT COMPUTE INVALIDATE SUMMARIZE FLUSH DISCARD "
    "PUT GET LIST REMOVE UNDROP EXPORT IMPORT ASSERT DBCC PROMPT SPOOL EXIT QUIT"
)
# In scripts without semicolons, the words that continue each kind of statement.
CONTINUES = {
    "WITH": DML,
    "INSERT": _words("SELECT VALUES EXEC EXECUTE"),
    "BULK": _words("INSERT"),
    "UPDATE": _words("SET"),
    "ALTER": _words("ALTER DROP SET"),
}
JOINERS = _words("UNION ALL EXCEPT INTERSECT AS ON TABLE VIEW FOR OR")

STRINGS = {
    TokenType.STRING,
    TokenType.NATIONAL_STRING,
    TokenType.HEREDOC_STRING,
    TokenType.RAW_STRING,
}
RUNS_A_STRING = _words("AS DO IMMEDIATE EXECUTE EXEC SP_EXECUTESQL PLPGSQL")
FIRST_WORDS = DML | DDL | OTHER_VERBS | _words("WITH BEGIN DECLARE FROM SET PIVOT")
READS_AS_SQL = re.compile(rf"[\s(]*(?:--|/\*|<<|(?:{'|'.join(FIRST_WORDS)})\s)", re.I)
TRIGGER_ROWS = _words("new old")
NAME = "?"  # the word of a token that cannot be a keyword
# The most tokens between CREATE and the kind of thing, as in MySQL's `DEFINER = a@b ... VIEW`.
KIND_WITHIN = 20


class Statement(NamedTuple):
    text: str
    line: int
    nesting: int
    variables: frozenset[str]  # those declared so far, which are not to be taken for columns


def split(
    script: str,
    line: int,
    dialects: Sequence[str],
    collector: LineageCollector,
    routine: "_Scanner | None" = None,
) -> Iterator[Statement]:
    """The statements of a script that starts on `line`. Reports what is not SQL to `ledger`."""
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


class _Scanner:
    def __init__(
        self,
        script: str,
        tokens: list[Token],
        line: int,
        dialects: Sequence[str],
        collector: LineageCollector,
        routine: "_Scanner | None",
    ) -> None:
        self.script, self.tokens = script, tokens
        self.dialects, self.collector = dialects, collector
        self.procedural = routine is not None
        self.variables: frozenset[str] = routine.variables if routine else frozenset()
        self._line, self._counted = line, 0
        self.words: list[str] = []
        for token in tokens:
            quoted = token.token_type in STRINGS or token.token_type is TokenType.IDENTIFIER
            qualified = self.words[-1:] in (["."], ["@"], ["#"])
            self.words.append(NAME if quoted or qualified else token.text.upper())

    def word(self, at: int) -> str:
        return self.words[at] if 0 <= at < len(self.words) else ";"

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
                text = self.script[self.tokens[at].start : self.tokens[end - 1].end + 1]
                yield Statement(text, self.line(at), nesting, self.variables)
                at = end
            elif self.word(at - 1) == ";" and not self.may_hold_statements(at):
                at, _ = self.end(at)
            else:
                yield from self.step_over(at)
                at += 1

    def opens(self, at: int) -> bool:
        """Whether a statement that moves data starts here."""
        before, word, after = self.word(at - 1), self.word(at), self.word(at + 1)
        if before in ROUTINES:
            return False
        if word in DDL:
            return self.kind(at) in ("TABLE", "VIEW", "STAGE")
        if word in ("LOAD", "EXPORT"):
            return after == "DATA"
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
        if word in DDL and word != "DROP" and self.kind(at):
            self.procedural, self.variables = True, TRIGGER_ROWS
        elif word in WITHOUT_LINEAGE:
            return False
        elif word in BLOCKS:
            self.procedural |= self.word(at + 1) not in (";", "TRANSACTION", "TRAN", "WORK")
        elif not (self.procedural or word in CONTROL or word == ";"):
            self.collector.report(self.line(at), "this does not start like a SQL statement")
            return False
        return True

    def step_over(self, at: int) -> Iterator[Statement]:
        """Skip a token of procedural code, noting any variable, call or routine body in it."""
        token, word = self.tokens[at], self.word(at)
        if token.token_type in STRINGS and self.is_code(at):
            yield from split(token.text, self.line(at), self.dialects, self.collector, self)
        elif word in CALLS and self.word(at + 1) not in ("AS", "ON", "PROCEDURE", "FUNCTION"):
            ahead = range(at + 1, min(at + 4, len(self.tokens)))
            if not any(self.tokens[n].token_type in STRINGS and self.is_code(n) for n in ahead):
                self.collector.report(self.line(at), f"{word} runs SQL that is not in this script")
        elif self.procedural and at + 1 < len(self.tokens) and self.declares(at):
            self.variables |= {token.text.lower()}

    def declares(self, at: int) -> bool:
        kind = self.tokens[at + 1].token_type
        has_own_type = kind is TokenType.VAR and self.word(at - 1) in (";", "(", ",", "IS", "AS")
        typed = kind in Parser.TYPE_TOKENS or has_own_type
        return typed or self.word(at - 1) in ("DECLARE", "FOR") or self.word(at + 1) in ("IN", ":=")

    def is_code(self, at: int) -> bool:
        """Whether this string is a routine's body, or the whole of a dynamic statement."""
        before = self.word(at - 2 if self.word(at - 1) == "(" else at - 1)
        whole = self.word(at + 1) not in ("||", "+")
        return before in RUNS_A_STRING and whole and bool(READS_AS_SQL.match(self.tokens[at].text))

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
