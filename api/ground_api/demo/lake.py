"""Builds the demo lake: the nycflights13 tables, and three scripts that SQLite really runs."""

import csv
import shutil
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path
from zipfile import Path as ZipPath

from ground.model.errors import needs_extra

Rows = list[list[str]]

TABLES = ("airlines", "airports", "flights", "planes", "weather")
SCRIPTS = ("departures.sql", "fleet.sql", "routes.sql")  # in the order in which they run
CONTRACT = "flights.odcs.yaml"
MISSING = "NA"

BAD_TAILNUM = "#REF!"
ROUTE, MARKED_ROUTE = (
    "f.origin || '-' || f.dest AS route",
    "f.origin || '-' || f.dest || CASE WHEN MAX(f.distance) > 4000 THEN '*' ELSE '' END AS route",
)
# One edit renames a column, and the other changes a unit.
BRANCH = {
    "departures.sql": ("tailnum AS aircraft", "tailnum AS tail_number"),
    "routes.sql": ("AVG(f.arr_delay)", "AVG(f.arr_delay) / 60"),
}
PLANTED = (
    f'one December flight in raw/flights.csv has the tail number "{BAD_TAILNUM}"',
    "an edit to scripts/routes.sql puts a star after the longest routes",
)


def deliveries(lake: Path) -> Iterator[str]:
    """Write each delivery over the one before, and yield what it holds."""
    tables = {name: _real_table(name) for name in TABLES}
    scripts = {name: (files(__package__) / "scripts" / name).read_text() for name in SCRIPTS}
    header, *flights = tables["flights"]
    month, origin, tailnum = map(header.index, ("month", "origin", "tailnum"))
    december = [row for row in flights if row[month] == "12"]
    earlier = [row for row in flights if row[month] != "12"]

    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("ATTACH ':memory:' AS raw")
        for name, rows in (tables | {"flights": [header, *earlier]}).items():
            _write(lake / "raw" / f"{name}.csv", rows)
            _load(database, name, rows)
        _run(database, lake, scripts)
        (lake / "raw" / CONTRACT).write_text(
            (files(__package__) / "scripts" / CONTRACT).read_text()
        )
        yield "January to November 2013"

        [row for row in december if row[origin] == "JFK"][1000][tailnum] = BAD_TAILNUM
        scripts["routes.sql"] = scripts["routes.sql"].replace(ROUTE, MARKED_ROUTE)
        _write(lake / "raw" / "flights.csv", [header, *earlier, *december])
        _load(database, "flights", [header, *december])
        _run(database, lake, scripts)
        yield "with December added"


def write_branch(lake: Path, branch: Path) -> None:
    """Another checkout of the lake's code, with edits that are not yet merged."""
    shutil.copytree(lake, branch, ignore=shutil.ignore_patterns("*.csv"))
    for name, edit in BRANCH.items():
        script = branch / "scripts" / name
        script.write_text(script.read_text().replace(*edit, 1))


def _real_table(name: str) -> Rows:
    """From the package's files, since importing it would load them all into pandas."""
    with needs_extra("demo"):
        folder = Path(str(distribution("nycflights13").locate_file("nycflights13/data")))
    plain = folder / f"{name}.csv"
    file = plain if plain.exists() else ZipPath(f"{plain}.zip", plain.name)
    return list(csv.reader(file.read_text(encoding="utf-8").splitlines()))


def _load(database: sqlite3.Connection, name: str, rows: Rows) -> None:
    header, *body = rows
    columns = ", ".join(f"{column} NUMERIC" for column in header)
    cells = ", ".join([f"NULLIF(?, '{MISSING}')"] * len(header))
    with database:
        database.execute(f"CREATE TABLE IF NOT EXISTS raw.{name} ({columns})")
        database.executemany(f"INSERT INTO raw.{name} VALUES ({cells})", body)


def _run(database: sqlite3.Connection, lake: Path, scripts: dict[str, str]) -> None:
    database.execute("ATTACH ':memory:' AS derived")
    (lake / "scripts").mkdir(exist_ok=True)
    for name, text in scripts.items():
        (lake / "scripts" / name).write_text(text, encoding="utf-8")
        database.executescript(text)
    for (table,) in database.execute("SELECT name FROM derived.sqlite_schema").fetchall():
        rows = database.execute(f"SELECT * FROM derived.{table}")
        _write(lake / "derived" / f"{table}.csv", [[name for name, *_ in rows.description], *rows])
    database.execute("DETACH derived")


def _write(path: Path, rows: Iterable[Sequence[object]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)
