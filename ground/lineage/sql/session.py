"""Follow a script's statements in order, as one connection to a database would run them."""

from contextlib import AbstractContextManager, nullcontext
from itertools import chain

from sqlglot.errors import SqlglotError

from ground.lineage.collector import LineageCollector
from ground.lineage.limits import MAX_NESTING, check_length, deeper_stack
from ground.lineage.relation import Relation
from ground.lineage.sql.dialects import candidates
from ground.lineage.sql.parsing import Unparsed, parse
from ground.lineage.sql.scope import QueryScope, StatementContext
from ground.lineage.sql.splitting import Statement, split
from ground.lineage.sql.statements import execute
from ground.lineage.sql.tables import Schemas, Tables
from ground.lineage.sql.templates import plain_sql

# sqlglot's parser goes about 25 calls deeper for each parenthesis.
FRAMES_PER_LEVEL = 40
# This much nesting fits in Python's usual stack.
SHALLOW = 15
# sqlglot accepts much that is not SQL, and its tree then lacks parts.
MALFORMED = (AttributeError, LookupError, RecursionError, SqlglotError, TypeError, ValueError)


class SqlSession:
    """SQL that is `embedded` in Python is part of the operation that runs it."""

    def __init__(
        self, ledger: LineageCollector, schemas: Schemas | None, embedded: bool = False
    ) -> None:
        self.ledger, self.embedded = ledger, embedded
        self.tables = Tables(ledger, schemas)

    def run(self, sql: str, dialect: str | None, line: int = 1) -> Relation | None:
        """Record the lineage of SQL that starts on `line`; return its last statement's rows.

        Raises Invalid for an unknown dialect, and LimitExceeded if the SQL is too long.
        """
        check_length(len(sql))
        dialects = candidates(sql, dialect)
        rows = None
        scripts = (split(text, line, dialects, self.ledger) for text in plain_sql(sql))
        for statement in chain.from_iterable(scripts):
            if statement.nesting > MAX_NESTING:
                problem = f"nesting is {statement.nesting:,} deep, and the limit is {MAX_NESTING}"
                self.ledger.report(statement.line, problem)
                continue
            frames = statement.nesting * FRAMES_PER_LEVEL
            with deeper_stack(frames) if statement.nesting > SHALLOW else nullcontext():
                rows = self._execute(statement, dialects)
        return rows

    def _execute(self, statement: Statement, dialects: tuple[str, ...]) -> Relation | None:
        rows = None
        for parsed in parse(statement.text, dialects):
            if isinstance(parsed, Unparsed):
                self.ledger.report(statement.line + parsed.lines_in, parsed.problem)
                continue
            context = StatementContext(self.tables, statement, parsed.dialect, execute)
            try:
                with self._operation(statement, parsed.tree.key):
                    rows = execute(parsed.tree, QueryScope(context, parsed.tree))
            except MALFORMED:
                self.ledger.report(statement.line, "this statement is incomplete or too involved")
        return rows

    def _operation(self, statement: Statement, name: str) -> AbstractContextManager[object]:
        return nullcontext() if self.embedded else self.ledger.operation(statement.line, name=name)
