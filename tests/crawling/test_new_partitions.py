import os
import random

import pytest

from ground_crawlers.files import crawler, opening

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

    assert opened == ["sales_2026-01-03.csv"]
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
