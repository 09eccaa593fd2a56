import json
import zipfile

import pandas as pd
import pytest

TRIPS = "id,fare,tip\n1,10,1\n2,20,0\n"
JOB = """\
import pandas as pd
trips = pd.read_csv("trips.csv")
trips["paid"] = trips.fare + trips.tip
trips[["id", "paid"]].to_csv("paid.csv", index=False)
"""


def write(lake, files):
    for name, text in files.items():
        (lake / name).parent.mkdir(exist_ok=True)
        (lake / name).write_text(text)


def upstream(catalog, name, column=None):
    return sorted(str(edge.source) for edge in catalog.lineage(name, column).edges)


def test_a_crawl_gives_a_python_script_its_columns_and_its_workflow(catalog, lake):
    write(lake, {"trips.csv": TRIPS, "paid.csv": "id,paid\n1,11\n", "job.py": JOB})

    catalog.crawl(lake)

    assert upstream(catalog, "paid.csv", "paid") == ["lake/trips.csv.fare", "lake/trips.csv.tip"]
    workflow = catalog.workflow("job.py")
    assert [(step.line, step.uses, step.makes) for step in workflow.operations] == [
        (2, ("trips.csv",), ("trips",)),
        (3, ("trips",), ("trips",)),
        (4, ("trips",), ("paid.csv",)),
    ]
    assert catalog.item(workflow.id, kind="graph").type == "workflow"
    assert catalog.verify().faults == ()


def test_a_script_follows_the_module_that_it_imports_as_that_changes(catalog, lake):
    job = "from places import *\npd.read_csv(RAW).to_csv('paid.csv')"
    write(lake, {"a.csv": TRIPS, "b.csv": TRIPS, "paid.csv": TRIPS, "job.py": job})
    catalog.crawl(lake)

    for raw in ("a.csv", "./b.csv"):
        write(lake, {"places.py": f"RAW = '{raw}'"})
        catalog.crawl(lake)
        assert upstream(catalog, "paid.csv") == [f"lake/{raw.removeprefix('./')}"]


def test_a_script_reads_and_writes_the_sheets_of_a_workbook(embedded, lake):
    job = """
pd.read_excel("in.xlsx").to_csv("first.csv")
pd.ExcelFile("in.xlsx").parse(1).to_csv("second.csv")
pd.read_excel("in.xlsx", sheet_name="alpha").to_excel("out.xlsx")
"""
    write(lake, {"job.py": job, "first.csv": TRIPS, "second.csv": TRIPS})
    embedded.crawl(lake)
    table = pd.read_csv(lake / "first.csv")
    table.to_excel(lake / "out.xlsx", index=False)
    with pd.ExcelWriter(lake / "in.xlsx") as book:
        for sheet in ("zeta", "alpha"):
            table.to_excel(book, sheet_name=sheet, index=False)

    embedded.crawl(lake)

    assert upstream(embedded, "first.csv") == ["lake/in.xlsx#zeta"]
    assert upstream(embedded, "second.csv") == ["lake/in.xlsx#alpha"]
    assert upstream(embedded, "out.xlsx#Sheet1", "tip") == ["lake/in.xlsx#alpha.tip"]


def test_a_workflow_has_one_version_for_each_text(embedded, lake):
    write(lake, {"job.sql": "SELECT * FROM a"})
    embedded.crawl(lake)
    first = embedded.workflow("job.sql")
    write(lake, {"a.csv": TRIPS})
    embedded.crawl(lake)
    write(lake, {"job.sql": "INSERT INTO b SELECT * FROM a"})
    embedded.crawl(lake)

    assert len(embedded.versions(first.id, kind="graph")) == 2
    assert embedded.workflow("job.sql", first.version) == first
    assert embedded.workflow("job.sql").operations[0].makes == ("b",)


def test_a_crawled_notebook_keeps_its_cells_in_its_workflow(remote, lake):
    cells = [{"cell_type": "code", "source": line} for line in JOB.splitlines()]
    write(lake, {"job.ipynb": json.dumps({"cells": cells})})

    remote.crawl(lake)

    assert [step.cell for step in remote.workflow("job.ipynb").operations] == [2, 3, 4]


def test_a_path_finds_its_file_under_an_unknown_folder_or_with_backslashes(embedded, lake):
    job = r"pd.read_csv(f'{root}/raw/trips.csv').to_csv('out\\paid.csv')"
    write(lake, {"raw/trips.csv": TRIPS, "out/paid.csv": TRIPS + "3,1,1\n", "jobs/job.py": job})

    embedded.crawl(lake)

    assert upstream(embedded, "lake/out/paid.csv") == ["lake/raw/trips.csv"]


def test_a_loop_over_a_folder_pairs_each_output_with_its_namesake(embedded, lake):
    job = "for f in Path('raw').glob('*.csv'): pd.read_csv(f).to_csv(f'out/{f.stem}.csv')"
    names = ["raw/may.csv", "raw/june.csv", "out/may.csv", "out/june.csv"]
    write(lake, {name: f"{TRIPS}9,{n},0\n" for n, name in enumerate(names)} | {"job.py": job})

    embedded.crawl(lake)

    assert upstream(embedded, "out/may.csv") == ["lake/raw/may.csv"]


MIXED = {
    "trips.csv": TRIPS,
    "zones.csv": "id,borough\n1,Queens\n",
    "raw/may.csv": TRIPS + "3,1,1\n",
    "raw/june.csv": TRIPS + "4,1,1\n",
    "misc/fares.csv": TRIPS + "5,1,1\n",
    "misc/staff.csv": "id,name\n1,Ann\n",
    "out/result.csv": "fare\n10\n",
}


@pytest.mark.parametrize(
    ("read", "sources"),
    [
        ("pd.read_csv(f'{x}.csv')", []),
        ("pd.read_csv(f'{x}.csv')[['id']]", []),
        ("pd.read_csv(f'{x}.csv')[['fare']]", ["trips"]),
        ("pd.read_csv(f'raw/{x}.csv')", ["raw/june", "raw/may"]),
        ("pd.read_csv(f'misc/{x}.csv')", []),
        ("pd.read_csv(f'misc/{x}.csv')[['fare']]", ["misc/fares"]),
        ("pd.read_csv(f'misc/st{x}.csv')", ["misc/staff"]),
        ("pd.concat(map(pd.read_csv, glob.glob(f'{x}/*.csv')))", []),
        ("pd.concat(map(pd.read_csv, x.glob('*.csv')))", []),
        ("pd.concat(map(pd.read_csv, Path('misc').glob('*')))", ["misc/fares", "misc/staff"]),
        ("pd.concat(map(pd.read_csv, glob.glob('misc/*.csv')))", ["misc/fares", "misc/staff"]),
        (
            "pd.concat(pd.read_csv(f'misc/{x}') for x in os.listdir('misc'))",
            ["misc/fares", "misc/staff"],
        ),
        ("duckdb.sql(f\"FROM '{x}.csv'\").df()", []),
        ("duckdb.sql(\"FROM 'misc/*.csv'\").df()", ["misc/fares", "misc/staff"]),
    ],
)
def test_a_name_that_only_a_run_would_give_is_matched_on_evidence(embedded, lake, read, sources):
    job = f"import duckdb, glob, os, pandas as pd\n{read}.to_csv('out/result.csv')"
    write(lake, MIXED | {"job.py": job})

    embedded.crawl(lake)

    assert upstream(embedded, "result.csv") == [f"lake/{name}.csv" for name in sources]
    assert sources or "could be any file" in embedded.script("job.py").unresolved[-1]


def test_a_namesake_is_evidence_at_both_ends(embedded, lake):
    job = "pd.read_csv(f'misc/{x}.csv').to_csv(f'out/{x}_clean.csv')"
    write(lake, MIXED | {"out/staff_clean.csv": "id,name\n2,Bo\n", "job.py": job})

    embedded.crawl(lake)

    script = embedded.script("job.py")
    assert script.inputs == ("lake/misc/staff.csv",)
    assert script.outputs == ("lake/out/staff_clean.csv",)


def test_an_update_in_place_shows_in_a_columns_lineage(embedded, lake):
    write(lake, {"trips.csv": TRIPS, "fix.sql": "UPDATE trips SET fare = fare * 100"})

    embedded.crawl(lake)

    (edge,) = embedded.lineage("trips.csv", "fare").edges
    assert (edge.via.name, edge.expression) == ("lake/fix.sql", "fare * 100")


def test_a_url_keeps_no_credentials_and_a_bad_one_stops_nothing(embedded, lake):
    job = "pd.read_csv('https://ann:hunter2@example.org/a.csv?key=hunter2'); open('http://[x/b')"
    write(lake, {"job.py": job})

    embedded.crawl(lake)

    assert embedded.script("job.py").inputs == ("http://[x/b", "https://example.org/a.csv")
    assert "hunter2" not in str(embedded.workflow("job.py"))


def test_the_commands_print_a_flow_and_a_workflow(cli, lake):
    write(lake, {"job.py": JOB})
    cli("crawl", lake)

    assert "trips.fare + trips.tip" in cli("flow", lake / "job.py")
    assert ["trips.csv.id", "paid.csv.id"] in cli("flow", lake / "job.py", "--json")["columns"]
    assert "read_csv" in cli("workflow", "job.py")


def test_a_script_reads_the_members_of_an_archive(embedded, lake):
    job = """
import zipfile
pd.read_csv("one.zip").to_csv("first.csv")
pd.read_csv(zipfile.ZipFile("two.zip").open("b.csv")).to_csv("second.csv")
"""
    write(lake, {"job.py": job, "first.csv": TRIPS, "second.csv": TRIPS})
    for name, members in (("one.zip", ["a.csv"]), ("two.zip", ["a.csv", "b.csv"])):
        with zipfile.ZipFile(lake / name, "w") as archive:
            for member in members:
                archive.writestr(member, TRIPS)

    embedded.crawl(lake)

    assert upstream(embedded, "first.csv") == [embedded.dataset("one.zip#a.csv").name]
    assert upstream(embedded, "second.csv") == ["lake/two.zip#b.csv"]
