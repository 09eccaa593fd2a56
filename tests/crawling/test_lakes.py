import io
import zipfile

import pyarrow as pa
import pytest
from pyarrow import parquet

import ground
from ground.model.errors import NotFound
from ground_crawlers.files.partitions import group_partitions

ROWS = "id,city\n1,Oslo\n2,Bergen\n"
MORE = "id,city\n3,Bodø\n"


@pytest.mark.parametrize(
    ("paths", "datasets"),
    [
        ("s/y=1/m=2/a.csv s/y=2/m=1/b.csv", "s"),
        ("s/d=1/orders.csv s/d=1/refunds.csv s/d=2/orders.csv", "s/orders.csv s/refunds.csv"),
        ("out/part-00000-ab.snappy.parquet", "out"),
        ("part-0.csv part-1.csv", ""),
        ("o_2026-01-01.csv o_2026-01-02.csv.gz", "o.csv"),
        ("o_20260101.csv o_20260102.csv o.csv", "o*.csv"),
        ("2026-01_o.csv 2026-02_o.csv", "o.csv"),
        ("log/2026-01-01.jsonl log/2026-01-02.jsonl", "log"),
        ("e/2026/01/31/e.csv e/2026/02/01/e.csv", "e/e.csv"),
        ("e/2026-01-31/data.csv e/2026-02-01/data.csv", "e"),
        ("t/k=1/0.csv t/k=1/0.parquet", "t/*.csv t/*.parquet"),
        ("o_2026-01-01.csv", None),
        ("a_2026-01-01.csv b_2026-01-02.csv", None),
        ("east.csv west.csv o_1.csv o_2.csv t_12345678.csv t_12345679.csv", None),
        ("parts.csv part_numbers.csv census1990.csv census2000.csv", None),
    ],
)
def test_paths_alone_decide_what_folds(paths, datasets):
    assert sorted(group_partitions(paths.split())) == (
        [] if datasets is None else datasets.split(" ")
    )


def test_partitions_fold_into_one_dataset_with_their_columns(catalog, lake, write):
    write({"sales/year=2025/a.csv": ROWS, "sales/year=2026/a.csv": "city,id,new\nBodø,3,x\n"})
    write({"sales/year=2026/_SUCCESS": "", "sales/year=2027/part-1.csv": ""})

    assert catalog.crawl(lake).added == ["lake/sales"]

    sales = catalog.dataset("sales")
    assert sales.rows == 3
    assert [(c.name, c.data_type, c.null_count) for c in sales.columns] == [
        ("id", "integer", 0),
        ("city", "string", 0),
        ("new", "string", 2),
        ("year", "integer", 0),
    ]


def test_partitions_whose_types_differ_lose_nothing(embedded, lake):
    for number, (size, code) in enumerate([(1, 7), (2.5, "x")]):
        parquet.write_table(pa.table({"size": [size], "code": [code]}), lake / f"part-{number}.pq")

    embedded.crawl(lake)

    assert [(c.min, c.max) for c in embedded.dataset("lake").columns] == [(1, 2.5), ("7", "x")]


def test_a_dated_file_keeps_its_id_when_a_second_makes_it_a_partition(embedded, lake, write):
    write({"orders_2026-01-01.csv": ROWS})
    write({"load.sql": "COPY (FROM 'orders_2026-01-02.csv') TO 'out.csv'"})
    embedded.crawl(lake)
    before = embedded.dataset("lake/orders_2026-01-01.csv")
    write({"orders_2026-01-02.csv": MORE})

    report = embedded.crawl(lake)

    orders = embedded.dataset("lake/orders.csv")
    assert (report.changed, report.removed) == (["lake/orders.csv"], [])
    assert (orders.id, orders.rows, orders.columns[-1].max) == (before.id, 3, "2026-01-02")
    assert embedded.dataset(str(lake / "orders_2026-01-02.csv")).id == orders.id


def test_a_moved_file_keeps_its_id_and_history(embedded, lake, write):
    write({"a.csv": ROWS})
    embedded.crawl(lake)
    before = embedded.history("a.csv")
    (lake / "new").mkdir()
    (lake / "a.csv").rename(lake / "new/b.csv")

    assert embedded.crawl(lake).removed == []
    assert embedded.history("b.csv")[1:] == before


def test_what_is_not_the_lakes_own_data_is_passed_over(embedded, lake, write, tmp_path):
    (tmp_path / "secret.csv").write_text(ROWS)
    (lake / "out.csv").symlink_to(tmp_path / "secret.csv")
    (lake / "loop").symlink_to(lake)
    write({".git/a.csv": ROWS, ".a.csv": ROWS, "env/pyvenv.cfg": "", "env/lib/a.csv": ROWS})
    write({"notes.txt": "Dear all,\nthe data is late, again, sorry.\nBye\n"})
    with ground.connect(lake / "other") as other:
        other.register(tmp_path / "secret.csv")
    write({"export.txt": ROWS.replace(",", "|")})

    report = embedded.crawl(lake)

    assert (report.added, report.failed) == (["lake/export.txt"], [])


def test_a_bad_member_of_an_archive_fails_alone(embedded, lake, write):
    def archive(second):
        out = io.BytesIO()
        with zipfile.ZipFile(out, "w") as zipped:
            zipped.writestr("a.csv", ROWS)
            zipped.writestr("b.csv", second)
        return out.getvalue()

    write({"all.zip": archive(MORE)})
    assert embedded.crawl(lake).added == ["lake/all.zip#a.csv", "lake/all.zip#b.csv"]
    write({"all.zip": archive("")})

    for _ in range(2):
        report = embedded.crawl(lake)
        assert [failure.name for failure in report.failed] == ["lake/all.zip#b.csv"]
        assert (report.unchanged, report.removed) == (["lake/all.zip#a.csv"], [])


def test_a_narrowed_filter_or_a_missing_root_removes_nothing(configured, lake, write):
    write({"a.csv": ROWS, "raw/b.csv": MORE, "c/k=1/x.csv": ROWS, "d_2026-01.csv": ROWS})
    write({"d_2026-02.csv": ROWS, "gone.csv": "x\n1\n"})
    with configured(f"[sources.sea]\nuri = '{lake}'") as catalog:
        assert len(catalog.crawl("sea").added) == 5
    (lake / "gone.csv").unlink()

    narrowed = f"[sources.sea]\nuri = '{lake}'\ninclude = ['a.*', 'gone.*']\nexclude = ['raw/']"
    with configured(narrowed) as catalog:
        report = catalog.crawl("sea")
        assert (report.unchanged, report.removed) == (["sea/a.csv"], ["sea/gone.csv"])
        lake.rename(lake.with_name("away"))
        with pytest.raises(NotFound):
            catalog.crawl("sea")
        assert len(catalog.datasets()) == 4


def test_settings_pin_a_layout_and_turn_folding_off(configured, lake, write):
    write({"d_2026-01.csv": "day\n01/02/2026\n", "d_2026-02.csv": ROWS})
    settings = "[sources.sea]\nuri = '../lake'\nfold = false\n"
    with configured(settings) as catalog:
        assert len(catalog.crawl("sea").added) == 2
        assert "day-first or month-first" in catalog.dataset("d_2026-01.csv").notes[0]

    with configured(settings + "layouts.'d_*.csv' = {day_first = true}") as catalog:
        catalog.crawl("sea")
        assert catalog.dataset("d_2026-01.csv").columns[0].min == "2026-02-01"
