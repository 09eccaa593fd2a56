import doctest
import sys
from collections.abc import Mapping

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlglot import Dialects

import ground.lineage
from ground import sql_lineage
from ground.lineage.limits import MAX_CHARACTERS, MAX_NESTING
from ground.model.errors import Invalid, LimitExceeded

SCRIPT = """\
SELECT 1;
CREATE TABLE paid AS
WITH cents AS (
    SELECT id, zone,
           fare * 100 AS fare
    FROM trips
    WHERE fare > 0
)
SELECT id,
       sum(CASE WHEN zone = 1
                THEN fare END) AS total
FROM cents
GROUP BY id
"""


def mapping(flow, source, target):
    (found,) = (m for m in flow.mappings if (m.source_column, m.target_column) == (source, target))
    return found


def test_the_docstring_example_runs():
    assert doctest.testmod(ground.lineage) == (0, 1)


def test_a_copied_column_says_so_and_gives_the_line_that_copies_it():
    copied = mapping(sql_lineage(SCRIPT), "id", "id")

    assert (copied.copies, copied.line, copied.steps) == (True, 9, ())


def test_a_computed_column_keeps_every_expression_on_its_way():
    total = mapping(sql_lineage(SCRIPT), "fare", "total")

    assert [(step.expression, step.line, step.end_line) for step in total.steps] == [
        ("fare * 100", 5, 5),
        ("SUM(CASE WHEN zone = 1 THEN fare END)", 10, 11),
    ]
    assert (total.line, total.copies, total.aggregates) == (10, False, True)


def test_a_filter_gives_its_own_line():
    chooser = mapping(sql_lineage(SCRIPT), "fare", "*")

    assert (chooser.indirect, chooser.expression, chooser.line) == (True, "WHERE fare > 0", 7)


def test_lines_hold_inside_a_procedure_and_after_a_template():
    sql = "{% set a =\n1 %}\nDO $$\nBEGIN\n  INSERT INTO o\n  SELECT a + 1 AS b FROM t;\nEND $$"

    assert mapping(sql_lineage(sql), "a", "b").line == 6


def test_each_output_is_paired_with_its_own_inputs():
    flow = sql_lineage("INSERT INTO o SELECT * FROM t; INSERT INTO p SELECT * FROM u, o")

    assert flow.pairs == (("o", "p"), ("t", "o"), ("u", "p"))
    assert [(step.name, step.uses, step.makes) for step in flow.workflow] == [
        ("insert", ("t",), ("o",)),
        ("insert", ("u", "o"), ("p",)),
    ]


@pytest.mark.parametrize(
    "broken", ["SELEC a FROM x", "SELECT a FROM (x", "SELECT 'a FROM x", "INSERT INTO x"]
)
def test_a_broken_statement_is_reported_and_the_rest_count(broken):
    flow = sql_lineage(f"SELECT * FROM t;\n{broken};\nSELECT * FROM u WHERE a = 'b'")

    assert flow.inputs == ("t", "u")
    assert [problem.split(":")[0] for problem in flow.unresolved] == ["line 2"]


def test_a_column_that_could_be_in_either_table_is_reported():
    flow = sql_lineage("INSERT INTO o SELECT a FROM t, u")

    assert flow.unresolved == (
        'line 1: "a" could be in several tables; crawl them, or give their schemas',
    )


def test_a_statement_that_does_not_parse_is_neither_logged_nor_quoted(caplog):
    flow = sql_lineage("ALTER VIEW v SET PASSWORD 'hunter2' AND SO ON")

    assert flow.unresolved
    assert "hunter2" not in caplog.text + str(flow)


@pytest.mark.parametrize("dialect", [dialect.value for dialect in Dialects])
def test_every_dialect_of_sqlglot_is_accepted(dialect):
    assert sql_lineage("INSERT INTO o SELECT a FROM t", dialect).columns == (("t.a", "o.a"),)


def test_an_unknown_dialect_is_refused():
    with pytest.raises(Invalid, match='no SQL dialect "sequel"'):
        sql_lineage("SELECT 1", "sequel")


def test_schemas_are_not_listed_when_each_name_is_found():
    class Lazy(Mapping):
        __iter__ = __len__ = None

        def __getitem__(self, name):
            return {"t": ["a"], "o": ["x"]}[name]

    assert sql_lineage("INSERT INTO o SELECT * FROM t", schemas=Lazy()).columns == (("t.a", "o.x"),)


def test_sql_past_the_length_limit_is_refused():
    with pytest.raises(LimitExceeded, match=f"{MAX_CHARACTERS:,}"):
        sql_lineage(" " * (MAX_CHARACTERS + 1))


def nested(depth):
    return sql_lineage(f"INSERT INTO o SELECT {'f(' * depth}a{')' * depth} AS b FROM t")


def test_nesting_is_followed_up_to_its_limit_and_reported_past_it():
    stack = sys.getrecursionlimit()

    assert nested(MAX_NESTING).columns == (("t.a", "o.b"),)
    assert f"the limit is {MAX_NESTING}" in nested(MAX_NESTING + 1).unresolved[0]
    assert sys.getrecursionlimit() == stack


def test_a_union_of_more_branches_than_the_stack_has_frames_is_followed():
    branches = " UNION ALL ".join(f"SELECT a FROM t{n}" for n in range(1200))

    assert len(sql_lineage(f"INSERT INTO o {branches}").columns) == 1200


def test_recursive_queries_deep_within_each_other_are_given_up_on():
    level = "WITH RECURSIVE r AS (SELECT a, b FROM t UNION SELECT b, a FROM r WHERE a IN ("

    flow = sql_lineage(f"{level * 30}SELECT 1{')) SELECT a FROM r' * 30}")

    assert "too complex" in flow.unresolved[0]


def test_a_dumps_rows_are_passed_over_and_lines_still_hold():
    rows = ",\n".join(["(1, 'a (b)', NULL)"] * 30)

    flow = sql_lineage(f"INSERT INTO o (x, y, z) VALUES {rows},\n((SELECT a FROM t), 2, 3)")

    assert mapping(flow, "a", "x").line == 31


COLUMNS = ["a", "b", "c"]
SUMS = st.lists(st.sampled_from(COLUMNS), min_size=1, max_size=2).map(" + ".join)


def larger_queries(queries):
    sums = st.tuples(SUMS, SUMS, SUMS).map(lambda three: "{} a, {} b, {} c".format(*three))
    return st.one_of(
        st.builds("SELECT {} FROM ({}) q".format, sums, queries),
        st.builds("WITH t AS ({1}) SELECT {0} FROM t".format, sums, queries),
        st.builds("SELECT x.a, y.b, x.c + y.c c FROM ({}) x, ({}) y".format, queries, queries),
        st.builds("({}) UNION ALL (SELECT c, a, b FROM ({}) q)".format, queries, queries),
    )


@given(st.recursive(st.sampled_from(["FROM t", "FROM u"]), larger_queries, max_leaves=4))
def test_the_sources_of_a_column_are_those_that_change_it_when_the_query_is_run(query):
    changed = set()
    with duckdb.connect() as database:
        for source in (f"{table}.{column}" for table in "tu" for column in COLUMNS):
            for table in "tu":
                cells = ", ".join(f"{int(source == f'{table}.{c}')} {c}" for c in COLUMNS)
                database.execute(f"CREATE OR REPLACE VIEW {table} AS SELECT {cells}")
            totals = database.execute(f"SELECT sum(a), sum(b), sum(c) FROM ({query})").fetchone()
            changed |= {(source, f"o.{c}") for c, n in zip(COLUMNS, totals, strict=True) if n}

    flow = sql_lineage(f"CREATE TABLE o AS {query}", "duckdb", dict.fromkeys("tu", COLUMNS))

    assert set(flow.columns) == changed


def test_a_field_of_a_struct_is_its_own_source_where_the_schema_lists_it():
    sql = "CREATE TABLE o AS SELECT cab.make AS a, t.cab.make AS b, cab.year AS c FROM t"

    flow = sql_lineage(sql, "bigquery", {"t": ["cab", "cab.make"]})

    assert flow.columns == (("t.cab", "o.c"), ("t.cab.make", "o.a"), ("t.cab.make", "o.b"))


@pytest.mark.parametrize(
    "statement",
    [
        "IMPORT TABLE o FROM 'a'",
        "PUT file://a.csv @inbox",
        "CREATE SCHEMA b CLONE a",
        "CREATE STREAM s ON TABLE t",
        "CREATE TABLE o AS EXECUTE plan(1)",
        "ALTER TABLE o TAKE ROWS FROM t",
        "INSERT INTO o EXEC find_rows",
        "IF @a = 1 SET @q = 'DELETE a' ELSE SET @q = 'DELETE b' PRINT 1 END; EXEC (@q)",
        "SET q = 'DO $$ BEGIN EXECUTE q; END $$'; EXECUTE IMMEDIATE $q",
    ],
)
def test_a_write_that_is_not_understood_is_listed(statement):
    assert sql_lineage(statement, "tsql" if "EXEC " in statement else None).unresolved


def test_a_table_that_only_gave_a_variable_its_value_feeds_the_output():
    sql = "DECLARE @d date = (SELECT max(d) FROM t) INSERT o SELECT a FROM u WHERE d > @d"

    flow = sql_lineage(sql)

    assert (flow.pairs, flow.outputs) == ((("t", "o"), ("u", "o")), ("o",))
