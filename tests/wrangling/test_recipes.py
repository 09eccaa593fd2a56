import csv
import json
import runpy
import subprocess
import sys

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ground
from ground.model.errors import Invalid, Unavailable
from ground.model.recipe import StepLineage
from ground.wrangling import (
    Recipe,
    apply_recipe,
    compile_recipe,
    preview,
    run_recipe,
    running,
    steps,
)

TIDY = """
[[step]]
do = "split"
column = "weight"
into = ["amount", "unit"]
examples = { "12kg" = ["12", "kg"], "7.5lb" = ["7.5", "lb"] }

[[step]]
do = "format"
column = "item"
expression = "TABLE_NAME() || '/' || UPPER(value)"

[[step]]
do = "select"
where = "code != '000'"
"""


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "stock.csv"
    path.write_text("item,weight,code\nnails,300g,007\nsand,heavy,012\nair,0g,000\n")
    return path


def cells(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_a_run_writes_the_result_and_leaves_the_source(source, tmp_path):
    before = source.read_bytes()

    run = run_recipe(Recipe.parse(TIDY), source, tmp_path / "out.csv")

    assert (tmp_path / "out.csv").read_text() == (
        "item,amount,unit,code\nstock/NAILS,300,g,007\nstock/SAND,,,012\n"
    )
    assert (run.rows, source.read_bytes()) == (2, before)


def test_misfits_are_listed_beside_the_output_until_there_are_none(source, tmp_path):
    listing = tmp_path / "out.csv.misfits"

    run = run_recipe(Recipe.parse(TIDY), source, tmp_path / "out.csv")

    assert (run.misfit_count, run.misfit_file) == (1, str(listing))
    assert json.loads(listing.read_text()) == {
        "step": 1,
        "row": 2,
        "column": "weight",
        "value": "heavy",
    }
    run_recipe(Recipe.parse(TIDY).undo(1), source, tmp_path / "out.csv")
    assert not listing.exists()


def test_a_run_observes_lineage_by_step_and_column(source, tmp_path):
    query = steps.Query("SELECT u, SUM(a) AS total FROM (SELECT unit AS u, amount AS a) GROUP BY u")

    run = run_recipe(Recipe.parse(TIDY).then(query), source, tmp_path / "out.csv")

    assert [(step.sources, step.deciding) for step in run.steps] == [
        ({"amount": ("weight",), "unit": ("weight",)}, ()),
        ({"item": ("item",)}, ()),
        ({}, ("code",)),
        ({"u": ("unit",), "total": ("amount",)}, ("unit",)),
    ]
    assert run.steps[2] == StepLineage(3, "select where = \"code != '000'\"", {}, ("code",), True)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".parquet"])
def test_every_format_reads_back(tmp_path, suffix):
    table = pa.table({"text": ['a,"b"\nc', "é\t;", None], "n": [1.5, 12345678901.0, -2.0]})

    run_recipe(Recipe(), table, tmp_path / f"out{suffix}")

    assert ground.read(tmp_path / f"out{suffix}").to_pydict() == table.to_pydict()


def test_a_file_with_decimal_commas_gives_the_same_numbers(tmp_path):
    (tmp_path / "de.csv").write_text("item;price\na;1.234,5\nb;2,25\nc;1.000\n")

    doubled = apply_recipe(Recipe.of(steps.Format(("price",), "value * 2")), tmp_path / "de.csv")

    assert doubled["price"].to_pylist() == [2469, 4.5, 2000]


def test_a_recipe_sees_json_flat_unless_it_inflates(tmp_path):
    path = tmp_path / "orders.jsonl"
    path.write_text('{"to": {"city": "Ely"}, "n": [1, 2]}\n{"to": {"city": "York"}, "n": [3]}\n')

    flat = apply_recipe(Recipe.of(steps.Rename("to.city", "city")), path)
    nested = apply_recipe(Recipe.of(steps.Inflate("n"), steps.Add("city", "to.city")), path)

    assert flat["city"].to_pylist() == ["Ely", "York"]
    assert nested["city"].to_pylist() == ["Ely", "Ely", "York"]


def test_a_missing_column_fails_before_anything_is_written(source, tmp_path):
    recipe = Recipe.parse(TIDY).then(steps.Drop(("weight",)))

    with pytest.raises(Invalid, match=r'Step 4 \(drop\): There is no column "weight"'):
        run_recipe(recipe, source, tmp_path / "new" / "out.csv")

    assert list(tmp_path.iterdir()) == [source]


def test_a_failure_half_way_leaves_the_old_output(tmp_path):
    output = tmp_path / "out.csv"
    output.write_text("old")
    numbers = pa.table({"n": [1] * 200_000 + [2**62]})

    with pytest.raises(Invalid, match="overflow"):
        run_recipe(Recipe.of(steps.Add("m", "n * 4")), numbers, output)

    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.csv", "old")]


def test_the_source_is_never_the_output(source, tmp_path):
    (tmp_path / "link.csv").symlink_to(source)

    with pytest.raises(Invalid, match="is the source"):
        run_recipe(Recipe(), tmp_path / "link.csv", source)


def test_a_place_that_cannot_be_written_is_named(source):
    with pytest.raises(Unavailable, match="cannot be written"):
        run_recipe(Recipe(), source, source / "out.csv")


def test_csv_cannot_carry_a_formula(tmp_path):
    formulas = ["=1+1", "+1+1", "-2+3", "@SUM(A1)", "\t=A1", "  =A1", '=HYPERLINK("x","y")']
    harmless = ["-5", "+1.5e3", "-", "a=b", " a", "x;=1"]
    table = pa.table({"=name": formulas + harmless})

    run = run_recipe(Recipe(), table, tmp_path / "safe.csv")
    run_recipe(Recipe(), table, tmp_path / "exact.csv", guard=False)

    marked = [f"'{text}" for text in ("=name", *formulas)]
    assert cells(tmp_path / "safe.csv") == [[text] for text in marked + harmless]
    assert run.guarded == len(marked)
    assert cells(tmp_path / "exact.csv") == [[text] for text in ("=name", *formulas, *harmless)]


def test_a_preview_reads_only_the_first_rows_and_audits_the_result():
    codes = [f"AB-{number:04}" for number in range(5000)]
    recipe = Recipe.of(steps.Format(("code",), pattern="^AB-0007$", replacement="oops!"))

    shown = preview(recipe, pa.table({"code": codes}), rows=300)

    assert (len(shown.rows), shown.source_rows[-1]) == (300, 300)
    assert [(found.row, found.value) for found in shown.discrepancies] == [(8, "oops!")]
    assert preview(recipe.undo(), pa.table({"code": codes}), rows=300).discrepancies == ()


def test_a_preview_of_json_lines_reads_on_only_for_a_late_key(tmp_path, monkeypatch):
    monkeypatch.setattr(running, "HEAD_BYTES", 100)
    path = tmp_path / "log.jsonl"
    path.write_text('{"a": 1}\n' * 100 + '{"late": 2}\n')

    assert preview(Recipe(), path, rows=2).columns == ("a",)
    assert preview(Recipe.of(steps.Drop(("a",))), path, rows=2).columns == ("late",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[step]\n", "not TOML"),
        ("do = 'drop'", "nothing but steps"),
        ("[[step]]\ndo = 'splt'", 'Step 1 .*Did you mean "split"'),
        ("[[step]]\ndo = 'copy'\ncolumn = 'a'", "Step 1 .*`into`"),
        ("[[step]]\ndo = 'select'\nwhere = 'a'\nwere = 'b'", "Step 1 .*`were`"),
        (TIDY + "[[step]]\ndo = 'select'\nwhere = 'a >'", "Step 4 .*character 4"),
    ],
)
def test_a_faulty_file_is_explained(text, message):
    with pytest.raises(Invalid, match=message):
        Recipe.parse(text)


def test_the_compiled_script_runs_alone(source, tmp_path):
    script = tmp_path / "tidy.py"
    script.write_text(compile_recipe(Recipe.parse(TIDY)))

    subprocess.run([sys.executable, script, source, tmp_path / "a.csv"], check=True)
    run_recipe(Recipe.parse(TIDY), source, tmp_path / "b.csv")

    assert cells(tmp_path / "a.csv") == cells(tmp_path / "b.csv")


texts = st.text(st.sampled_from("ab 1,'\"\\\n{}é\x7f"), max_size=5)
column = st.sampled_from("xy")
recipes = st.lists(
    st.one_of(
        st.builds(steps.Replace, column, st.dictionaries(texts, texts, max_size=2)),
        st.builds(steps.Fill, st.tuples(column), texts | st.floats(-9, 9) | st.booleans()),
        st.builds(steps.Format, st.tuples(column), st.sampled_from(["UPPER(value)", "x || y"])),
        st.builds(steps.Select, st.sampled_from(["x > y", r"MATCHES(x, '\d|a')"])),
        st.builds(steps.Cast, st.tuples(column), st.sampled_from(["integer", "string"])),
    ).map(lambda step: (step,))
    | texts.filter(bool).map(
        lambda glue: (steps.Merge(("x", "y"), "z", glue), steps.Split("z", ("x", "y"), at=glue))
    ),
    max_size=4,
).map(lambda groups: Recipe(sum(groups, ())))


@given(recipes)
def test_a_recipe_survives_its_file(recipe):
    assert Recipe.parse(str(recipe)) == recipe


@given(recipes, st.lists(st.tuples(texts, st.none() | texts), min_size=1, max_size=5))
def test_a_recipe_and_its_script_give_the_same_table(tmp_path_factory, recipe, rows):
    folder = tmp_path_factory.mktemp("script")
    source, script, output = folder / "in.parquet", folder / "run.py", folder / "out.parquet"
    run_recipe(Recipe(), pa.table(list(zip(*rows, strict=True)), ["x", "y"]), source)
    script.write_text(compile_recipe(recipe), encoding="utf-8")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", [str(script), str(source), str(output)])
        runpy.run_path(str(script), run_name="__main__")

    assert ground.read(output).to_pydict() == apply_recipe(recipe, source).to_pydict()


def test_a_csv_of_one_column_has_no_blank_line(tmp_path):
    run_recipe(Recipe(), pa.table({"a": ["x", "", " ", None]}), tmp_path / "out.csv")

    assert (tmp_path / "out.csv").read_text() == 'a\nx\n""\n" "\n""\n'
