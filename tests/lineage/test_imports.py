import pytest

from ground import script_lineage
from ground.lineage.python.imports import MAX_MODULE_LENGTH, MAX_MODULES

PROJECT = {
    "src/shop/__init__.py": "",
    "src/shop/places.py": "DATA = Path(__file__).parents[2] / 'data'\n",
    "src/shop/steps.py": """
from .places import DATA
def load(name): return pd.read_csv(DATA / f"{name}.csv")
def paid(trips): return trips.assign(paid=trips.fare + trips.tip)[["paid"]]
def endless(trips):
    for _ in range(999): _ = [n for n in range(999)]
    return trips
def unused(): open("unused.txt")
if __name__ == "__main__": open("main.txt")
""",
    "jobs/pandas.py": "def read_csv(path): open('example.txt')",
}


@pytest.fixture
def flow(tmp_path):
    def of(job, files=PROJECT):
        for name, text in {**files, "jobs/job.py": job}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return script_lineage(tmp_path / "jobs" / "job.py")

    return of


@pytest.mark.parametrize(
    ("statement", "prefix"),
    [
        ("from shop.steps import load, paid", ""),
        ("from shop.steps import *", ""),
        ("from shop import steps", "steps."),
        ("import shop.steps as s", "s."),
        ("import shop.steps, shop.places", "shop.steps."),
    ],
)
def test_a_projects_own_paths_and_functions_are_followed(flow, statement, prefix):
    found = flow(f"\n{statement}\n{prefix}paid({prefix}load('trips')).to_csv('o')")

    assert found.inputs == ("../data/trips.csv",)
    assert [(m.source_column, m.target_column, m.line) for m in found.mappings] == [
        ("fare", "paid", 2),
        ("tip", "paid", 2),
    ]


def test_a_function_that_is_too_involved_keeps_the_tables_and_spares_the_script(flow):
    found = flow("import pandas, shop.steps as s\ns.endless(pandas.read_csv('t')).to_csv('o')")

    assert (found.pairs, found.columns) == ((("t", "o"),), ())


@pytest.mark.parametrize("reading", ["open('q.sql').read()", "Path('q.sql').read_text()"])
def test_a_query_is_followed_from_the_file_that_holds_it(flow, reading):
    files = {"jobs/q.sql": "-- fares\nSELECT fare + 1 AS paid -- isn't net\nFROM trips"}

    (mapping,) = flow(f"pd.read_sql({reading}, db).to_csv('o')", files).mappings

    assert (mapping.source_table, mapping.expression, mapping.line) == ("trips", "fare + 1", 1)


def test_modules_may_import_each_other(flow):
    files = {"jobs/a.py": "X = 'x'\nimport b", "jobs/b.py": "import a\nY = a.X + 'y'"}

    assert flow("import a, b\nopen(b.Y)", files).inputs == ("xy",)


def test_modules_are_followed_up_to_their_limits(flow):
    many = {f"jobs/m{n}.py": f"open('{n}')" for n in range(MAX_MODULES + 1)}
    long = {f"jobs/m{n}.py": f"open('{n}')".ljust(MAX_MODULE_LENGTH + n) for n in (0, 1)}
    job = "\n".join(f"import m{n}" for n in range(MAX_MODULES + 1))

    assert len(flow(job, many).inputs) == MAX_MODULES
    assert flow("import m0, m1", long).inputs == ("0",)
