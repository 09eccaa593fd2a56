"""Follow a script's statements in order, as one connection to a database would run them."""

import re
from contextlib import nullcontext
from itertools import chain

from sqlglot.errors import SqlglotError

from ground.lineage.collector import LineageCollector
from ground.lineage.limits import MAX_NESTING, check_length, deeper_stack
from ground.lineage.relation import Relation
from ground.lineage.sql.dialects import candidate_dialects
from ground.lineage.sql.parsing import Unparsed, parse
from ground.lineage.sql.scope import QueryScope, StatementContext
from ground.lineage.sql.splitting import Statement, split
from ground.lineage.sql.statements import execute
from ground.lineage.sql.tables import Schemas, Tables
from ground.lineage.sql.templates import plain_sql

# sqlglot's parser goes about 25 calls deeper for each parenthesis.
FRAMES_PER_LEVEL = 40
# This much nesting fits in Python's usual stack.
SAFE_NESTING = 15
# sqlglot accepts much that is not SQL, and its tree then lacks parts.
MALFORMED = (AttributeError, LookupError, RecursionError, SqlglotError, TypeError, ValueError)
INSERTS_FROM_CALL = re.compile(
    r"(?:INSERT|CREATE)\s(?:(?!SELECT\b|VALUES\b).)*?\sEXEC(?:UTE)?\s", re.I | re.S
)


class SqlSession:
    """Analyses SQL. If `embedded` in Python, it belongs to the workflow step that runs it."""

    def __init__(
        self, collector: LineageCollector, schemas: Schemas | None, embedded: bool
    ) -> None:
        self.collector, self.embedded = collector, embedded
        self.tables = Tables(collector, schemas)

    def run(self, sql: str, dialect: str | None, line: int = 1) -> Relation | None:
        """Record the lineage of SQL that starts on `line`; return its last statement's rows.

        Raises Invalid for an unknown dialect, and LimitExceeded if the SQL is too long.
        """
        check_length(len(sql))
        dialects = candidate_dialects(sql, dialect)
        rows = None
        scripts = (split(text, line, dialects, self.collector) for text in plain_sql(sql))
        for statement in chain.from_iterable(scripts):
            if statement.nesting > MAX_NESTING:
                problem = f"nesting is {statement.nesting:,} deep, and the limit is {MAX_NESTING}"
                self.collector.report(statement.line, problem)
                continue
            frames = statement.nesting * FRAMES_PER_LEVEL
            with deeper_stack(frames) if statement.nesting > SAFE_NESTING else nullcontext():
                rows = self._execute(statement, dialects)
        return rows

    def _execute(self, statement: Statement, dialects: tuple[str, ...]) -> Relation | None:
        rows, line = None, statement.line
        if INSERTS_FROM_CALL.match(statement.text):
            self.collector.report(line, "EXEC runs SQL that is not in this script")
        for parsed in parse(statement.text, dialects):
            if isinstance(parsed, Unparsed):
                self.collector.unparsed_lines.add(line + parsed.lines_in)
                self.collector.report(line + parsed.lines_in, parsed.problem)
                continue
            context = StatementContext(self.tables, statement, parsed.dialect, execute)
            step = self.collector.operation(line, name=parsed.tree.key)
            try:
                with nullcontext() if self.embedded else step:
                    rows = execute(parsed.tree, QueryScope(context, parsed.tree))
            except MALFORMED:
                self.collector.report(
                    line, "this statement is incomplete, or too complex to follow"
                )
        return rows
