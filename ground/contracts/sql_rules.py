"""Making a contract's SQL safe to run: one SELECT, over the tables beside the checked one."""

import re
from collections.abc import Callable

import sqlglot
from sqlglot import exp
from sqlglot.optimizer.scope import traverse_scope

from ground.contracts.checked_table import identifier, table_node
from ground.model.errors import Invalid
from ground.tables.databases import SqlTable

MAX_QUERY_CHARACTERS = 100_000
_TABLE = re.compile(r"""(?:\$?\{\w+\}\.)*(["`]?)\$?\{(?:object|model|table)\}\1""")
_COLUMN = re.compile(r"""(["`]?)\$?\{(?:property|column|field)\}\1""")
_NEVER = (exp.DML, exp.DDL, exp.Into, exp.Lock, exp.Command, exp.NextValueFor, exp.Hint)
_READS_FILES = (exp.ReadCSV, exp.ReadParquet)
# A server's other functions may read its files or call other servers, and PostgreSQL lets a
# function be called as if it were a field of a value.
_NOT_ON_SERVERS = (exp.Anonymous, exp.AnonymousAggFunc, exp.Dot, exp.UDTF, exp.Operator)
_HARMLESS = {"age", "julianday", "now", "typeof", "unixepoch", "datetime", "timestampdiff"}


def guarded_query(
    text: str,
    table: SqlTable,
    name: str,
    column: str | None,
    related: Callable[[str], SqlTable | None],
) -> exp.Query:
    """The query as it is sent. It may call the table `name`. Raises Invalid if it is refused."""
    if len(text) > MAX_QUERY_CHARACTERS:
        raise Invalid(f"A query may have at most {MAX_QUERY_CHARACTERS:,} characters.")
    dialect = table.dialect
    text = _TABLE.sub(lambda _: exp.to_identifier(name, quoted=True).sql(dialect), text)
    if column:
        text = _COLUMN.sub(lambda _: identifier(column, dialect).sql(dialect), text)
    try:
        statements = [one for one in sqlglot.parse(text, read=dialect) if one]
        statements = [one for one in statements if not isinstance(one, exp.Semicolon)]
        if len(statements) != 1 or not isinstance(query := statements[0], exp.Query):
            raise Invalid("A contract's SQL must be one SELECT.")
        _refuse_side_effects(query, dialect)
        _bind_tables(query, table, related)
        return query
    except (sqlglot.errors.SqlglotError, RecursionError):
        raise Invalid(f"Its query cannot be read as {dialect} SQL.") from None


def _refuse_side_effects(query: exp.Query, dialect: str) -> None:
    for node in query.walk():
        if isinstance(node, _NEVER):
            raise Invalid("A contract's SQL may only read.")
        is_unknown = dialect != "duckdb" and isinstance(node, _NOT_ON_SERVERS)  # it is sandboxed
        is_harmless = isinstance(node, exp.Anonymous) and node.name.lower() in _HARMLESS
        if isinstance(node, _READS_FILES) or (is_unknown and not is_harmless):
            raise Invalid(f"A contract's SQL may not use {node.sql(dialect):.60}.")


def _bind_tables(
    query: exp.Query, own: SqlTable, related: Callable[[str], SqlTable | None]
) -> None:
    ctes = {
        id(node)
        for scope in traverse_scope(query)
        for node in scope.tables
        if not node.db and node.name.lower() in map(str.lower, scope.cte_sources)
    }
    for node in [node for node in query.find_all(exp.Table) if id(node) not in ctes]:
        if isinstance(node.this, exp.GenerateSeries) and own.dialect == "duckdb":
            continue
        found = related(node.name) if isinstance(node.this, exp.Identifier) else None
        schemas = ("", *found.names[:-1]) if found and found.database else (node.db,)
        is_beside = found and found.database == own.database
        if not (found and is_beside) or node.db.lower() not in map(str.lower, schemas):
            raise Invalid(
                "A contract's SQL may read only its own tables, or those in the same schema, and "
                f"{node.sql(own.dialect):.60} is not one."
            )
        bound, alias = table_node(found), node.args.get("alias") or exp.TableAlias(this=node.this)
        for key in ("this", "db", "catalog"):
            node.set(key, bound.args.get(key))
        node.set("alias", alias)
