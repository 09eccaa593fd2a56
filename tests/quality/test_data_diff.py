"""Comparing two tables: the counts, the key, the explanations, and what stays masked."""

from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from deltalake import write_deltalake
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import csv, parquet

import ground
from ground.model.errors import Invalid, NotFound
from ground.quality.data_diff import partitions

# Equal rows are paired first. The rest are joined on the key, in the order of their tables.
FULL_OUTER_JOIN = """
    WITH a AS (SELECT *, row_number() OVER (PARTITION BY k, x, s ORDER BY place) AS copy FROM l),
    b AS (SELECT *, row_number() OVER (PARTITION BY k, x, s ORDER BY place) AS copy FROM r),
    gone AS (SELECT a.*, row_number() OVER (PARTITION BY k ORDER BY place) AS n FROM a ANTI JOIN b
      ON (a.k, a.x, a.s, a.copy) IS NOT DISTINCT FROM (b.k, b.x, b.s, b.copy)),
    come AS (SELECT b.*, row_number() OVER (PARTITION BY k ORDER BY place) AS n FROM b ANTI JOIN a
      ON (a.k, a.x, a.s, a.copy) IS NOT DISTINCT FROM (b.k, b.x, b.s, b.copy))
    SELECT count(*) FILTER (gone.n IS NULL), count(*) FILTER (come.n IS NULL),
      count(*) FILTER (gone.n = come.n),
      count(*) FILTER (gone.n = come.n AND gone.x IS DISTINCT FROM come.x),
      count(*) FILTER (gone.n = come.n AND gone.s IS DISTINCT FROM come.s)
    FROM gone FULL OUTER JOIN come ON gone.k IS NOT DISTINCT FROM come.k AND gone.n = come.n"""
SCHEMA = pa.schema({"k": pa.int64(), "x": pa.float64(), "s": pa.string()})
ROWS = st.lists(
    st.fixed_dictionaries(
        {
            "k": st.none() | st.integers(0, 12),
            "x": st.sampled_from([None, float("nan"), -float("nan"), float("inf"), 0.0, -0.0, 1.5]),
            "s": st.sampled_from([None, "", "NA", "a", "A", "a long text, of over sixteen bytes"]),
        }
    ),
    max_size=25,
)


def counts(diff):
    return diff.added, diff.removed, diff.changed


def orders(rows=200):
    draw = np.random.default_rng(0)
    return pa.table(
        {
            "country": ["FR", "DE", "NO", "IT", "ES"] * (rows // 5),
            "order_id": np.arange(rows),
            "amount": draw.integers(100, 9999, rows) / 100,
            "status": draw.choice(["paid", "open"], rows),
        }
    )


def edited(rows, name, cells):
    return rows.set_column(rows.column_names.index(name), name, cells)


@given(ROWS, ROWS, ROWS, st.permutations(SCHEMA.names), st.booleans())
def test_the_counts_equal_those_of_a_full_outer_join(kept, gone, come, order, in_partitions):
    before, after = (pa.Table.from_pylist(rows, SCHEMA) for rows in (kept + gone, come + kept))
    with duckdb.connect() as database:
        for name, rows in (("l", before), ("r", after)):
            database.register(
                name, rows.append_column("place", pa.array(range(len(rows)), "int64"))
            )
        expected = database.sql(FULL_OUTER_JOIN).fetchall()[0]

    with pytest.MonkeyPatch.context() as patch:
        if in_partitions:
            patch.setattr(partitions, "PARTITION_BYTES", 200)
        diff = ground.compare(before, after.select(order), "k")
        keyless = ground.compare(before, after.select(order), ())

    assert (*counts(diff), diff.columns.get("x", 0), diff.columns.get("s", 0)) == expected
    assert diff.unchanged == len(before) - diff.removed - diff.changed
    assert counts(keyless) == (diff.added + diff.changed, diff.removed + diff.changed, 0)


def test_a_table_equals_itself_in_another_format_order_and_letter_case(tmp_path):
    rows = pa.table(
        {
            "id": [1, 2, 3],
            "price": [Decimal("1.50"), Decimal("20.00"), None],
            "ratio": pa.array([0.1, float("nan"), 3], pa.float32()),
            "day": [date(2026, 1, 31), date(2026, 2, 1), None],
            "at": [datetime(2026, 1, 31, 9, 30, tzinfo=UTC)] * 3,
            "zip": ["01234", "NA", ""],
            "paid": [True, False, None],
        }
    )
    parquet.write_table(rows, tmp_path / "a.parquet")
    (tmp_path / "b.csv").write_text(
        "PAID;ID;PRICE;RATIO;DAY;AT;ZIP\n"
        ";3;;3;;2026-01-31T09:30:00Z;\n"
        "true;1;1,5;0,1;31/01/2026;2026-01-31T09:30:00Z;01234\n"
        "false;2;20;NaN;01/02/2026;2026-01-31T09:30:00Z;NA\n"
    )

    diff = ground.compare(tmp_path / "a.parquet", tmp_path / "b.csv")

    assert (counts(diff), diff.unchanged, bool(diff)) == ((0, 0, 0), 3, False)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("$5", "€5"),
        ("007", "7"),
        ("89014103211118510721", "89014103211118510722"),
        ("12345678901234567.89", "12345678901234567.88"),
        ("1.5", "#REF!"),
        ("a", "a "),
    ],
)
def test_cells_that_only_look_alike_have_changed(tmp_path, old, new):
    for name, cell in (("a.csv", old), ("b.csv", new)):
        (tmp_path / name).write_text(f'id,cell\n1,"{cell}"\n2,"{old}"\n')

    assert ground.compare(tmp_path / "a.csv", tmp_path / "b.csv").columns == {"cell": 1}


def test_one_stray_word_in_a_column_of_numbers_is_one_change(tmp_path):
    (tmp_path / "b.csv").write_text("id,amount\n1,1.50\n2,#REF!\n3,3.0\n")

    diff = ground.compare(pa.table({"id": [1, 2, 3], "amount": [1.5, 2, 3]}), tmp_path / "b.csv")

    assert [(row.key, row.before, row.after) for row in diff.examples] == [
        ({"id": "2"}, {"amount": "2"}, {"amount": "#REF!"})
    ]


def test_an_id_that_was_rounded_to_a_float_has_changed():
    before = pa.table({"id": [1], "big": [2**53 + 1]})

    assert ground.compare(before, pa.table({"id": [1], "big": [2.0**53]})).columns == {"big": 1}


@pytest.mark.parametrize(
    ("columns", "key"),
    [
        ({"n": [5, 6, 7, 8], "user_id": [1, 2, 3, 4]}, ("user_id",)),
        ({"city": ["a", "a", "b", "b"], "n": [1, 1, 2, 2], "ref": ["x", "y", "z", "w"]}, ("ref",)),
        ({"order": [1, 1, 2, 2], "line": [1, 2, 1, 2], "n": [9, 9, 9, 9]}, ("order", "line")),
        ({"a": [1, 1, 1, 2], "b": [0.5, 1.5, 2.5, 3.5]}, ()),
    ],
)
def test_the_key_is_inferred(columns, key):
    assert ground.compare(pa.table(columns), pa.table(columns)).key == key


def test_a_column_that_is_unique_only_in_the_sample_is_no_key():
    rows = 400_000
    table = pa.table(
        {"order_id": np.arange(rows) // 2, "line": np.arange(rows) % 2, "n": [1] * rows}
    )

    assert ground.compare(table, table).key == ("order_id", "line")


def nulls_in_germany(rows):
    chosen = pc.and_(pc.equal(rows["country"], "DE"), pc.less(rows["order_id"], 40))
    return edited(rows, "amount", pc.if_else(chosen, None, rows["amount"]))


@pytest.mark.parametrize(
    ("edit", "explanation"),
    [
        (
            lambda t: edited(t, "amount", pc.multiply(t["amount"], 100)),
            "amount: times 100 in every row",
        ),
        (
            lambda t: edited(t, "amount", pc.subtract(t["amount"], 3)),
            "amount: minus 3 in every row",
        ),
        (nulls_in_germany, "amount: null in 4%, all where country is DE"),
        (lambda t: pa.concat_tables([t, t]), "each row twice"),
        (
            lambda t: pa.concat_tables([t, *[t[:100]] * 2]),
            "the added rows are all copies of other rows",
        ),
        (
            lambda t: t.filter(pc.field("country") != "NO"),
            "the removed rows are all where country is NO",
        ),
        (
            lambda t: edited(t, "status", pc.utf8_upper(t["status"])),
            "status: changed only in letter case in every row",
        ),
    ],
)
def test_a_simple_change_is_put_in_words(edit, explanation):
    assert ground.compare(orders(), edit(orders())).explanations == (explanation,)


@pytest.mark.parametrize("key", [None, ()])
def test_numbers_within_the_tolerance_are_equal(key):
    before = pa.table({"id": [1, 2, 3], "amount": [1.0, 100.5, None]})
    after = pa.table({"id": [1, 2, 3], "amount": [1.01, 101.0, 0.0]})

    def unchanged(**tolerance):
        return ground.compare(before, after, key, **tolerance).unchanged

    assert [unchanged(), unchanged(tolerance=0.01), unchanged(relative_tolerance=0.01)] == [0, 1, 2]


def test_other_columns_are_named_and_the_shared_ones_compared():
    after = orders().drop_columns("status").append_column("tax", orders()["amount"])

    diff = ground.compare(orders(), after)

    assert (diff.added_columns, diff.removed_columns) == (("tax",), ("status",))
    assert (counts(diff), bool(diff)) == ((0, 0, 0), True)


@pytest.mark.parametrize(
    ("after", "options", "message"),
    [
        (pa.table({"other": [1]}), {}, "no column in common"),
        (orders(), {"key": "id"}, 'The key "id" is not in both tables'),
        (orders(), {"tolerance": -1}, "zero or more"),
    ],
)
def test_bad_input_is_refused(after, options, message):
    with pytest.raises(Invalid, match=message):
        ground.compare(orders(), after, **options)


def test_snapshots_and_partitioned_folders_are_tables(tmp_path):
    write_deltalake(tmp_path / "orders", orders())
    write_deltalake(tmp_path / "orders", orders()[:150], mode="overwrite")
    parquet.write_to_dataset(orders(), tmp_path / "by_country", partition_cols=["country"])

    assert counts(ground.compare(f"{tmp_path}/orders@0", tmp_path / "orders")) == (0, 50, 0)
    assert not ground.compare(f"{tmp_path}/orders@0", tmp_path / "by_country")
    with pytest.raises(NotFound, match="no snapshot 7"):
        ground.compare(f"{tmp_path}/orders@7", tmp_path / "orders")


def test_labelled_and_personal_values_are_masked_but_still_counted(embedded, lake):
    for name, factor, domain in (("old", 1, "example.com"), ("new", 3, "example.org")):
        contacts = [f"u{n}@{domain}" for n in range(3)]
        rows = {"id": [1, 2, 3], "bonus": [factor * n for n in (7011, 7022, 7033)], "via": contacts}
        csv.write_csv(pa.table(rows), lake / f"{name}.csv")
    embedded.crawl(lake)
    embedded.label("old.csv", "bonus", "personal")

    for before in ("old.csv", lake / "old.csv"):
        diff = embedded.compare(before, "new.csv")
        assert diff.columns == {"bonus": 3, "via": 3}
        assert diff.examples[0].after == {"bonus": "***", "via": "***"}
        assert not any(text in repr(diff) for text in ("7011", "times", "@"))


def test_the_command_prints_the_diff_and_fails_only_when_asked(cli, tmp_path):
    files = [str(tmp_path / name) for name in ("a.csv", "b.parquet")]
    csv.write_csv(orders(), files[0])
    parquet.write_table(nulls_in_germany(orders())[1:], files[1])

    assert "amount: null in 4%, all where country is DE" in cli("compare", *files)
    shown = cli("compare", *files, "--key", "order_id", "--tolerance", "1%", "--json")
    assert (shown["key"], shown["removed"], shown["columns"]) == (["order_id"], 1, {"amount": 8})
    cli("compare", *files, "--exit-code", status=1)


@pytest.mark.parametrize(
    ("old", "shown"), [("Aruba ", '"Aruba "'), ("", '""'), ("null", '"null"'), ("Cuba", "Cuba")]
)
def test_text_that_could_be_misread_is_quoted(old, shown):
    before, after = (pa.table({"id": [1, 2], "land": [text] * 2}) for text in (old, "Aruba"))

    assert ground.compare(before, after).explanations == (
        f"land: set from {shown} to Aruba in every row",
    )
