"""Seeded pipelines of SQL and pandas steps, which really run, with one fault planted in each.

Every delivery overwrites the files, with new rows or with more rows, and is crawled. Scripts get
harmless edits too, so that the fault is never the only thing to have changed.
"""

import contextlib
import csv
import os
import random
import runpy
import string
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import duckdb

from tests.support.repository import Repository

FAULTS = (
    "malformed fact",
    "malformed dimension",
    "corrupting edit",
    "unit in the data",
    "unit in a script",
    "changed filter",
    "fan-out",
    "duplicated load",
    "missing partition",
)

# Each step in both languages, with the places where a fault or a harmless edit goes.
STEPS = {
    "clean": (
        """COPY (
    SELECT
        {id},
        {key},
        {code_sql} AS reference,
        {amount_sql} AS amount,
        {note_sql} AS note,
        day
    FROM '../raw/{facts}.csv'
    WHERE {filter_sql}
) TO '../work/clean.csv';{remark_sql}
""",
        """import pandas as pd

rows = pd.read_csv("../raw/{facts}.csv")
rows = rows[{filter_py}]
rows["reference"] = {code_py}
rows["amount"] = {amount_py}
rows["note"] = {note_py}
rows = rows[["{id}", "{key}", "reference", "amount", "note", "day"]]
{opaque_py}rows.to_csv("../work/clean.csv", index=False)
{remark_py}""",
    ),
    "joined": (
        """COPY (
    SELECT c.{id}, c.reference, c.amount, c.day, d.region, d.phone AS contact
    FROM '../work/clean.csv' AS c
    JOIN '../raw/{dimension}.csv' AS d ON d.{key} = c.{key}
    ORDER BY c.{id}
) TO '../work/joined.csv';{remark_sql}
""",
        """import pandas as pd

left = pd.read_csv("../work/clean.csv")
right = pd.read_csv("../raw/{dimension}.csv").rename(columns={{"phone": "contact"}})
both = left.merge(right, on="{key}")
both = both[["{id}", "reference", "amount", "day", "region", "contact"]]
both.to_csv("../work/joined.csv", index=False)
{remark_py}""",
    ),
    "totals": (
        """COPY (
    SELECT region, SUM(amount) AS revenue
    FROM '../work/joined.csv'
    GROUP BY region
    ORDER BY region
) TO '../work/totals.csv';{remark_sql}
""",
        """import pandas as pd

rows = pd.read_csv("../work/joined.csv")
totals = rows.groupby("region", as_index=False).agg(revenue=("amount", "sum"))
totals.to_csv("../work/totals.csv", index=False)
{remark_py}""",
    ),
}


@dataclass
class Pipeline:
    """After `play`, `culprit` is the name of the file at fault, and `symptom` where it shows.

    With `decoy`, a small change of the other kind comes with the fault, and the lake is in git.
    """

    lake: Path
    fault: str
    seed: int
    decoy: bool = False
    culprit: str = ""
    symptom: tuple[str, str] = ("totals.csv", "revenue")
    _clock: int = 1_700_000_000
    _parts: dict = field(default_factory=dict)

    def __post_init__(self):
        self.random = pick = random.Random(f"{self.fault} {self.seed}")
        facts, dimension, key = pick.choice(
            [
                ("orders", "shops", "shop"),
                ("trips", "depots", "depot"),
                ("claims", "agents", "agent"),
            ]
        )
        measure = pick.choice(["price", "value", "cost"])
        self._parts = {
            "facts": facts,
            "dimension": dimension,
            "key": f"{key}_id",
            "id": f"{facts[:-1]}_id",
            "measure": measure,
            **pick.choice(
                [
                    {"code_sql": "code", "code_py": 'rows["code"]'},
                    {"code_sql": "UPPER(code)", "code_py": 'rows["code"].str.upper()'},
                ]
            ),
            "amount_sql": measure,
            "amount_py": f'rows["{measure}"]',
            "note_sql": "channel",
            "note_py": 'rows["channel"]',
            "filter_sql": "status <> 'void'",
            "filter_py": 'rows["status"] != "void"',
            "remark_sql": "",
            "remark_py": "",
            # Column lineage ends at an unknown library, so blame cannot tell what an edit touches.
            "opaque_py": "import copy\nrows = copy.deepcopy(rows)\n" * self.decoy,
        }
        self.scripts = {step: f"{step}.{pick.choice(['sql', 'py'])}" for step in STEPS}
        self._size, self._keys = pick.randint(600, 1500), pick.randint(40, 90)
        self._appends, self._earlier = pick.random() < 0.3, []
        self._prefix = "".join(pick.choices(string.ascii_uppercase, k=2))
        regions = [f"{side} {n}" for side in ("North", "South", "East") for n in "ABCD"]
        self._dimension = [
            [n + 1, pick.choice(regions), f"{pick.randint(200, 999)}-{pick.randint(1000, 9999)}"]
            for n in range(self._keys)
        ]
        for folder in ("raw", "work", "jobs"):
            (self.lake / folder).mkdir(parents=True)
        self._repository = Repository(self.lake) if self.decoy else None

    def play(self, catalog):
        """Some ordinary deliveries, then the faulty one."""
        for delivery in range(self.random.choice([1, 2, 4, 6])):
            self.deliver(delivery)
            catalog.crawl(self.lake)
        self.last_good = datetime.now(UTC)
        self.deliver(9, faulty=True)
        catalog.crawl(self.lake)

    def deliver(self, number, faulty=False):
        pick, parts = self.random, self._parts
        facts, dimension = self._facts(number), [list(row) for row in self._dimension]
        if pick.random() < 0.3:
            parts |= {"remark_sql": f"\n-- checked {number}", "remark_py": f"# checked {number}\n"}
        if pick.random() < 0.2:
            parts |= {"note_sql": "LOWER(channel)", "note_py": 'rows["channel"].str.lower()'}
        if faulty:
            self._plant(facts, dimension)
            self._add_decoy(facts)
        if self._appends:
            facts = self._earlier = self._earlier + facts
        header = [parts["id"], parts["key"], "code", parts["measure"], "status", "channel", "day"]
        self._write(f"raw/{parts['facts']}.csv", [header, *facts])
        self._write(
            f"raw/{parts['dimension']}.csv", [[parts["key"], "region", "phone"], *dimension]
        )
        for step, name in self.scripts.items():
            script = self.lake / "jobs" / name
            text = STEPS[step][name.endswith(".py")].format(**parts)
            if not script.exists() or script.read_text() != text:
                script.write_text(text)
                self._stamp(script)
            run(script)
            self._stamp(self.lake / "work" / f"{step}.csv")
        if self.decoy:
            self._repository.commit({".gitignore": "work\n"}, time=self._clock)

    def _facts(self, number):
        pick = self.random
        return [
            [
                number * 10_000 + n,
                pick.randint(1, self._keys),
                f"{self._prefix}-{pick.randint(10_000, 99_999)}",
                round(pick.lognormvariate(3, 0.5), 2),
                pick.choices(["paid", "open", "void"], [5, 4, 1])[0],
                pick.choice(["Web", "Store", "Phone"]),
                f"2026-0{number + 1}-0{pick.randint(1, 2)}"
                if number < 9
                else f"2026-10-0{n % 2 + 1}",
            ]
            for n in range(round(self._size * pick.uniform(0.94, 1.06)))
        ]

    def _plant(self, facts, dimension):
        pick, parts, measure = self.random, self._parts, self._parts["measure"]
        self.culprit = f"{parts['facts']}.csv"
        kept = [row for row in facts if row[4] != "void"]
        match self.fault:
            case "malformed fact":
                pick.choice(kept)[2] = pick.choice(["see notes", "#REF!", "x_19", "12 34/5"])
                self.symptom = "joined.csv", "reference"
            case "malformed dimension":
                dimension[pick.choice(kept)[1] - 1][2] = pick.choice(
                    ["call back", "55512 x", "(none"]
                )
                self.culprit, self.symptom = f"{parts['dimension']}.csv", ("joined.csv", "contact")
            case "corrupting edit":
                bar = sorted(row[3] for row in kept)[-pick.randint(3, 20)]
                parts["code_sql"] = f"CASE WHEN {measure} >= {bar} THEN code || '?' ELSE code END"
                parts["code_py"] = (
                    f'rows["code"].where(rows["{measure}"] < {bar}, rows["code"] + "?")'
                )
                self.culprit, self.symptom = self.scripts["clean"], ("joined.csv", "reference")
            case "unit in the data":
                factor = pick.choice([100, 1000, 0.01])
                for row in facts:
                    row[3] = round(row[3] * factor, 4)
            case "unit in a script":
                change = pick.choice(["* 100", "/ 100", "/ 1000"])
                parts["amount_sql"] += f" {change}"
                parts["amount_py"] += f" {change}"
                self.culprit = self.scripts["clean"]
            case "changed filter":
                status = pick.choice(["open", "void"])
                parts["filter_sql"] = f"status = '{status}'"
                parts["filter_py"] = f'rows["status"] == "{status}"'
                self.culprit = self.scripts["clean"]
            case "fan-out":
                again = pick.sample(dimension, round(len(dimension) * pick.uniform(0.7, 1)))
                dimension += [
                    [key, region, "555-0100"] for key, region, _ in again * pick.randint(1, 2)
                ]
                self.culprit = f"{parts['dimension']}.csv"
            case "duplicated load":
                facts += [list(row) for row in facts]
            case "missing partition":
                facts[:] = [row for row in facts if row[6].endswith("1")]

    def _add_decoy(self, facts):
        """Both the script and the data change in a way that bears on the faulty column."""
        if not self.decoy:
            return
        parts, pick = self._parts, self.random
        if self.culprit == self.scripts["clean"]:
            factor = pick.uniform(1.5, 2.5) ** (-1 if "/" in parts["amount_sql"] else 1)
            del facts[round(len(facts) * pick.uniform(0.8, 0.9)) :]
            for row in facts:
                row[3] = round(row[3] * factor, 2)
        else:
            parts["amount_sql"] += " * 1.02"
            parts["amount_py"] += " * 1.02"
            parts["code_sql"] = f"TRIM({parts['code_sql']})"
            parts["code_py"] += ".str.strip()"
            parts["filter_sql"] += f" AND {parts['id']} % 50 > 0"
            parts["filter_py"] = f'({parts["filter_py"]}) & (rows["{parts["id"]}"] % 50 > 0)'

    def _write(self, name, rows):
        with (self.lake / name).open("w", newline="") as file:
            csv.writer(file).writerows(rows)
        self._stamp(self.lake / name)

    def _stamp(self, path):
        self._clock += 60
        os.utime(path, (self._clock, self._clock))


def run(script):
    """Run a SQL or Python script in its own folder."""
    with contextlib.chdir(script.parent):
        if script.suffix == ".py":
            runpy.run_path(script.name)
        else:
            with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
                database.execute(script.read_text())


def new_flags(catalog, pipeline):
    """One flag of each kind that is new in the tables that scripts make."""
    for name in (f"{step}.csv" for step in STEPS):
        old = {(f.column, f.kind, f.cause) for f in catalog.discrepancies(name, pipeline.last_good)}
        flags = {(f.column, f.kind, f.cause): f for f in reversed(catalog.discrepancies(name))}
        for flag in (flag for group, flag in flags.items() if group not in old):
            if flag.column != "note" and flag.kind != "late":  # of the edits, and of the clock
                yield flag


def diagnose(catalog, pipeline):
    """The files that blame accuses, for every flag that is new in the tables that scripts make.

    None stands for "unknown". If nothing is flagged where the symptom is, `why` is asked.
    Also returns whether something was.
    """
    table, column = pipeline.symptom
    accused, flagged = set(), False
    for flag in new_flags(catalog, pipeline):
        accused.add(catalog.blame(flag.id).origin)
        flagged |= flag.dataset.endswith(f"/{table}") and flag.column in (column, None)
    if not flagged:
        accused.add(next(iter(catalog.why(table, column, pipeline.last_good)), None))
    return {origin and origin.name.rpartition("/")[2] for origin in accused}, flagged
