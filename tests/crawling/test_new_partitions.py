import os
import random
import shutil
from dataclasses import replace
from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from pyarrow import parquet

import ground
from ground_crawlers.files import crawler, opening
from ground_crawlers.files.partitions import group_partitions

EXACT = "name data_type total null_count distinct_count min max min_col_len max_col_len frequent"


@pytest.fixture(autouse=True)
def every_dataset_is_large(monkeypatch):
    monkeypatch.setattr(crawler, "LARGE_BYTES", 1)


@pytest.fixture
def opened(monkeypatch):
    """The names of the files that are parsed."""
    names, tables_in = [], opening.tables_in

    def watched(file, layout):
        names.append(file.name)
        return tables_in(file, layout)

    monkeypatch.setattr(opening, "tables_in", watched)
    return names


@pytest.fixture
def deliver(lake, write):
    def delivery(day, last_code="AB-1234"):
        rng = random.Random(day)
        regions = ["EU", "US", ""]
        rows = [
            f"{day * 1000 + n},{rng.choice(regions)},{rng.randrange(50) / 4},AB-{1000 + n}"
            for n in range(199)
        ]
        path = f"sales_2026-01-{day:02}.csv"
        write({path: "\n".join(["id,region,price,code", *rows, f"{day},EU,1,{last_code}"])})
        os.utime(lake / path, (day, day))

    return delivery


def test_a_new_partition_alone_is_read_and_the_figures_are_those_of_all(
    embedded, lake, deliver, opened
):
    deliver(1)
    deliver(2)
    embedded.crawl(lake)
    opened.clear()
    deliver(3, last_code="lost in the post")

    assert embedded.crawl(lake).changed == ["lake/sales.csv"]

    assert "sales_2026-01-01.csv" not in opened
    added = embedded.dataset("sales")
    flagged = [(d.row, d.key, d.value) for d in embedded.discrepancies("sales")]
    assert (600, "sales_2026-01-03.csv, row 200", "lost in the post") in flagged
    assert "read on their own" in added.notes[0]

    os.utime(lake / "sales_2026-01-01.csv", (0, 0))  # so that all are read again
    assert embedded.crawl(lake).unchanged == ["lake/sales.csv"]
    whole = embedded.dataset("sales")
    assert (whole.rows, whole.notes) == (added.rows, ())
    assert "sales_2026-01-03.csv, row 200" in [d.key for d in embedded.discrepancies("sales")]
    for ours, exact in zip(added.columns, whole.columns, strict=True):
        figures = EXACT.split()[: None if exact.distinct_count < 10 else -1]
        assert [getattr(ours, name) for name in figures] == [
            getattr(exact, name) for name in figures
        ]
        assert (ours.avg, ours.variance) == pytest.approx((exact.avg, exact.variance))


def test_a_rewritten_or_deleted_partition_has_them_all_read_again(embedded, lake, deliver, opened):
    for day in (1, 2, 3):
        deliver(day)
    embedded.crawl(lake)
    opened.clear()
    (lake / "sales_2026-01-02.csv").unlink()
    deliver(4)
    deliver(5)

    embedded.crawl(lake)

    assert (len(opened), embedded.dataset("sales").rows) == (4, 800)


def test_a_new_partition_may_bring_other_columns_and_types(embedded, lake, deliver, write):
    deliver(1)
    deliver(2)
    embedded.crawl(lake)
    write({"sales_2026-01-03.csv": "id,price,note\nnew,2,hello\nnewer,3,there\n"})

    embedded.crawl(lake)

    columns = {c.name: (c.data_type, c.null_count) for c in embedded.dataset("sales").columns}
    assert [columns[name] for name in ("id", "price", "code", "note")] == [
        ("string", 0),
        ("float", 0),
        ("string", 2),
        ("string", 400),
    ]


def test_a_day_that_could_be_a_month_leaves_a_column_of_dates(embedded, lake, write):
    write({f"t_2026-07-{day}.csv": f"n,day\n{day},{day}/07/2026\n" for day in (30, 31)})
    embedded.crawl(lake)

    for day in ("01", "02"):
        write({f"t_2026-08-{day}.csv": f"n,day\n1{day},{day}/08/2026\n"})
        embedded.crawl(lake)

        column = embedded.dataset("t.csv").columns[1]
        assert (column.data_type, column.max) == ("date", f"2026-08-{day}")


def test_a_file_that_is_delivered_twice_is_flagged(embedded, lake, write):
    def rows(part):
        return "id,code,n\n" + "".join(
            f"{part}{n:03},C{part}{n:02},{n * 7 + part}\n" for n in range(50)
        )

    write({f"out/part-{part}.csv": rows(part) for part in (1, 2, 3, 4)})
    embedded.crawl(lake)
    shutil.copy(lake / "out/part-2.csv", lake / "out/part-5.csv")

    embedded.crawl(lake)

    assert "duplicate_row" in {found.kind for found in embedded.discrepancies("out")}


END = "9999-12-31T23:59:59"
CELLS = {
    "day": ["01/02/2026", "25/02/2026", "03/04/2026", ""],
    "amount": ["1", "2.50", "NA", "-", "9007199254740993", "12345678901234567.89"],
    "code": ["007", "12", "NA", "DE", "x"],
}


@pytest.mark.parametrize("seed", range(4))
def test_any_order_of_adding_partitions_ends_as_one_fresh_crawl_does(
    embedded, lake, write, tmp_path, monkeypatch, seed
):
    monkeypatch.undo()
    monkeypatch.setattr(crawler, "SUMMED_FILES", 2)
    rng = random.Random(seed)
    for part in rng.sample(range(5), 5):
        names = rng.sample(list(CELLS), rng.choice([2, 3]))
        rows = ([str(rng.randrange(99)), *(rng.choice(CELLS[n]) for n in names)] for _ in range(3))
        write({f"t/part-{part}.csv": "\n".join(map(",".join, [["id", *names], *rows]))})
        embedded.crawl(lake)

    with ground.connect(tmp_path / "fresh") as fresh:
        fresh.crawl(lake)
        ours, theirs = (catalog.dataset("t") for catalog in (embedded, fresh))

    assert (ours.rows, ours.keys, ours.notes) == (theirs.rows, theirs.keys, theirs.notes)
    assert [replace(c, structure=None) for c in ours.columns] == [
        replace(c, structure=None) for c in theirs.columns
    ]


@pytest.mark.parametrize(
    ("first", "second", "highest"),
    [
        (pa.array([2**53 + 1]), pa.array([0.5]), "9007199254740993.0"),
        (pa.array([Decimal("12345678901234567.89")]), pa.array([0.5]), "12345678901234567.89"),
        (pa.array([3]), pa.array([0.5]), 3),
        (pa.array([datetime.fromisoformat(END)]), pa.array([0], pa.timestamp("ns")), END),
    ],
)
def test_partitions_of_different_types_lose_no_digit(embedded, lake, first, second, highest):
    for part, values in enumerate([first, second]):
        parquet.write_table(pa.table({"v": values}), lake / f"part-{part}.parquet")

    assert embedded.crawl(lake).failed == []

    assert embedded.dataset("lake").columns[0].max == highest


@pytest.mark.parametrize(
    ("paths", "datasets"),
    [
        ("t/2026-01-01/trip-001.csv t/2026-01-01/trip-002.csv", ["t/trip.csv"]),
        ("web_2026-01-01T07.csv web_2026-01-01T23.csv web_2026-01-02T00.csv", ["web.csv"]),
        ("2026/01/31/07/web.csv 2026/01/31/08/web.csv", ["web.csv"]),
        (
            "2025/f-1040.csv 2025/f-1099.csv 2026/f-1040.csv 2026/f-1099.csv",
            ["f-1040.csv", "f-1099.csv"],
        ),
    ],
)
def test_the_numbered_or_hourly_files_of_a_feed_are_one_dataset(paths, datasets):
    assert list(group_partitions(paths.split())) == datasets
