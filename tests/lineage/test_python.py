import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ground import script_lineage
from ground.lineage import code_lineage, notebook_code
from ground.model.errors import Invalid, Unreadable
from ground.model.script_lineage import WorkflowStep

SCRIPT = """\
import pandas as pd
trips = pd.read_csv("trips.csv")
trips["fare"] = trips["fare"].astype(float) * 100
paid = (
    trips[trips.tip > 0]
    .merge(pd.read_csv("zones.csv"), on="zone")
    .groupby("name", as_index=False)
    .agg(total=("fare", "sum"))
)
paid.to_csv("paid.csv")
"""
SCHEMAS = {"trips.csv": ["zone", "fare", "tip"], "zones.csv": ["zone", "name"]}


def mappings(code):
    flow = code_lineage(code, "python", schemas=SCHEMAS)
    return {(m.source_table, m.source_column, m.target_column): m for m in flow.mappings}


def notebook(*sources):
    cells = [{"cell_type": "markdown", "source": "open('no.txt')"}]
    cells += [
        {"cell_type": "code", "source": source.splitlines(True), "outputs": [{"text": "secret"}]}
        for source in sources
    ]
    return json.dumps({"cells": cells})


def test_a_computed_column_keeps_every_expression_on_its_way():
    total = mappings(SCRIPT)["trips.csv", "fare", "total"]

    assert [(step.expression, step.line) for step in total.steps] == [
        ("trips['fare'].astype(float) * 100", 3),
        ("('fare', 'sum')", 8),
    ]
    assert (total.copies, total.aggregates) == (False, True)


def test_schemas_tell_which_side_of_a_merge_has_a_column():
    assert mappings(SCRIPT)["zones.csv", "name", "name"].copies
    assert code_lineage(SCRIPT, "python").unresolved == (
        'line 7: "name" could be in several tables; crawl them, or give their schemas',
    )


def test_filters_and_keys_are_indirect_and_give_their_lines():
    indirect = {(t, c): m.line for (t, c, _), m in mappings(SCRIPT).items() if m.indirect}

    assert indirect == {
        ("trips.csv", "tip"): 5,
        ("trips.csv", "zone"): 6,
        ("zones.csv", "zone"): 6,
        ("zones.csv", "name"): 7,
    }


@pytest.mark.parametrize(
    "change", ["t = t.fillna(0)", "t = t * 2", "for c in some(): t[c] = 0", "t.iloc[0, 1] = 0"]
)
def test_after_a_change_to_any_column_none_is_a_plain_copy(change):
    found = mappings(f"t = pd.read_csv('trips.csv')\n{change}\nt.to_csv('o')")

    assert [(m.copies, m.line) for m in found.values()] == [(False, 2)] * 3


def test_an_option_that_alters_values_is_a_step():
    found = mappings("pd.read_csv('trips.csv', dtype={'fare': int}, sep=';').to_csv('o')")

    assert [m.expression for m in found.values()] == ["zone", "dtype={'fare': int}", "tip"]


def test_sql_in_a_string_has_the_lines_of_the_script():
    code = 'import duckdb\nq = """\nINSERT INTO o\nSELECT a + 1 AS b FROM t"""\n\nduckdb.sql(q)'

    assert mappings(code)["t", "a", "b"].line == 4


def test_a_table_is_followed_through_code_whose_columns_are_not():
    flow = code_lineage(
        "a, b = pd.read_csv('a'), pd.read_csv('b')\nmodel(a).to_csv('o'); b.to_csv('p')", "python"
    )

    assert flow.pairs == (("a", "o"), ("b", "p"))
    assert flow.unresolved == ("line 2: not all the columns written to o could be followed",)


def test_a_path_that_the_code_does_not_give_is_reported():
    assert code_lineage("import sys\npd.read_csv(sys.argv[1])", "python").unresolved == (
        "line 2: the name of what read_csv reads is known only when the script runs",
    )


def test_the_workflow_has_a_node_for_each_statement_that_makes_data():
    assert code_lineage(SCRIPT, "python").workflow == (
        WorkflowStep("read_csv", 2, ("trips.csv",), ("trips",)),
        WorkflowStep("select.astype.assign", 3, ("trips",), ("trips",)),
        WorkflowStep("select.read_csv.merge.groupby.agg", 4, ("zones.csv", "trips"), ("paid",)),
        WorkflowStep("to_csv", 10, ("paid",), ("paid.csv",)),
    )


def test_a_notebook_is_followed_across_its_cells_and_past_those_that_do_not_parse():
    text = notebook(
        "%load_ext sql\nt = pd.read_csv('a.csv')",
        "%%bash\nopen('no.txt')",
        "for for",
        "%%time\nt.to_csv('b.csv')",
        "%%sql\nINSERT INTO o SELECT * FROM u",
    )

    flow = code_lineage(text, "notebook")

    assert flow.pairs == (("a.csv", "b.csv"), ("u", "o"))
    assert [operation.cell for operation in flow.workflow] == [2, 5, 6]
    (problem,) = flow.unresolved
    assert notebook_code(text).splitlines()[int(problem.split()[1][:-1]) - 1] == "for for"


def test_a_notebooks_code_leaves_out_its_outputs_and_has_the_same_lineage():
    text = notebook("t = pd.read_csv('a.csv')", "t.to_csv('b.csv')")

    assert "secret" not in notebook_code(text)
    assert code_lineage(notebook_code(text), "python") == code_lineage(text, "notebook")


def test_a_script_is_never_run(tmp_path):
    script = tmp_path / "job.py"
    script.write_text(f"open({str(tmp_path / 'ran')!r}, 'w').write('yes')")

    assert script_lineage(script).outputs == (str(tmp_path / "ran"),)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_is_read_as_its_editor_saved_it(tmp_path, encoding):
    script = tmp_path / "JOB.SQL"
    script.write_bytes("-- Les cafés fermés l'été\r\nSELECT * FROM café\r\n".encode(encoding))

    assert script_lineage(script).inputs == ("café",)


@pytest.mark.parametrize(
    ("name", "error"), [("a.txt", Invalid), ("a.ipynb", Unreadable), ("missing.py", Unreadable)]
)
def test_a_file_that_is_no_script_is_refused(tmp_path, name, error):
    for present in ("a.txt", "a.ipynb"):
        (tmp_path / present).write_text("[]")

    with pytest.raises(error):
        script_lineage(tmp_path / name)


def test_code_that_would_run_for_ever_or_fill_memory_is_cut_short():
    doubling = "x = 'a'\n" + "x = x + x\n" * 100
    loops = "for a in range(999):\n for b in range(999):\n  for c in range(999): y = a * b * c\n"

    assert code_lineage(f"{doubling}{loops}open('a.txt')", "python").inputs == ("a.txt",)


def longer_texts(texts):
    return st.one_of(
        st.builds("({} + {})".format, texts, texts),
        st.builds("os.path.join({}, {})".format, texts, texts),
        st.builds("str(Path({}) / {})".format, texts, texts),
        st.builds("'{{}}_{{x}}'.format({}, x={})".format, texts, texts),
        st.builds("('%s-%02d' % ({}, {}))".format, texts, st.integers(0, 200)),
        st.builds("{}.upper().replace('A', 'z')".format, texts),
        st.builds("os.path.basename({})".format, texts),
        st.builds("(lambda p, s='.csv': p + s)({})".format, texts),
    )


@given(st.recursive(st.sampled_from(["'a'", "'raw/b'", "'c.txt'"]), longer_texts, max_leaves=5))
def test_a_path_built_from_constants_is_the_one_that_python_builds(expression):
    code = f"import os\nfrom pathlib import Path\nopen({expression})"
    opened = []
    exec(code, {"open": opened.append})

    assert code_lineage(code, "python").inputs == tuple(opened)


@pytest.mark.parametrize(
    "writing",
    [
        "o.write(line.strip() + ';')",
        "print(f'{line}', file=o)",
        "o.write(','.join(line.split()))",
        "json.dump({'line': str(line)}, o)",
    ],
)
def test_a_file_feeds_the_one_that_its_lines_are_written_to(writing):
    code = f"open('other'); o = open('b', 'w')\nfor line in open('a'): {writing}"

    assert code_lineage(code, "python").pairs == (("a", "b"),)


@pytest.mark.parametrize("code", ["if x:\n\tp = 'a'\n        open(p)", "  p = 'a'\n  open(p)"])
def test_indentation_that_only_python_2_or_a_notebook_allows_is_followed(code):
    assert code_lineage(code, "python").inputs == ("a",)


SPARK_TABLE = 'from delta.tables import DeltaTable\nDeltaTable.forName(spark, "o").alias("t")'


@pytest.mark.parametrize(
    "merge",
    [
        SPARK_TABLE + '.merge(new.alias("n"), "t.k = n.k").whenMatchedUpdate(set={"b": "n.a"})'
        ".execute()",
        "import deltalake\ndeltalake.DeltaTable('o').merge(new, 't.k = n.k', target_alias='t')"
        ".when_matched_update(updates={'b': 'n.a + 1'}).execute()",
        "new.mergeInto('o', 'o.k = n.k').whenMatched().update({'b': new.a}).merge()",
    ],
)
def test_a_merge_through_a_builder_writes_its_target(merge):
    flow = code_lineage(f"new = spark.read.parquet('new')\n{merge}", "python")

    assert (flow.pairs, flow.columns) == ((("new", "o"),), (("new.a", "o.b"),))


def test_a_call_that_seems_to_store_a_dataframe_is_listed():
    code = "import pandas, vendor\nvendor.write_pandas(db, pandas.read_csv('a.csv'), 'o')"

    assert "write_pandas" in code_lineage(code, "python").unresolved[0]


def test_a_procedure_that_a_cursor_calls_is_reported_as_not_followed():
    flow = code_lineage("cursor.execute('CALL load_orders()')", "python")

    assert flow.unresolved == ("line 1: CALL runs SQL that is not in this script",)
