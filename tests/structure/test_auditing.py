from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv, parquet

import ground
from ground.model.discrepancy import value_key
from ground.model.shapes import shape_of
from ground.quality import summary
from tests.structure.cells import amounts, choices, draw, table

LARGE = 400_000


def test_findings_hold_true_counts_and_a_few_examples_worst_first():
    weights = [-999 if row % 5 == 0 else amount for row, amount in enumerate(amounts())]
    towns = [*choices("Birmingham,Huntsville", 299), "Ã©"]
    found = ground.audit(table(row=range(300), weight=weights, town=towns))

    findings = found.findings()

    assert [(group.column, group.count) for group in findings.groups] == [
        ("weight", 60),
        ("town", 1),
    ]
    assert len(findings.examples) == summary.EXAMPLES_PER_GROUP + 1
    assert len(list(found)) == len(list(found)) == 61


def test_a_trace_has_each_shape_and_the_first_row_of_each_flagged_value():
    cells = [*amounts(50), "5o", *amounts(50), "5o"]

    trace = ground.audit(table(value=cells)).findings().traces["value"]

    assert trace.shapes == {shape_of("1.5"): 100, shape_of("5o"): 2}
    assert trace.flagged == {value_key("5o"): 51}
    assert trace.shapes_complete
    assert trace.flagged_complete


def test_a_trace_says_when_it_is_cut_short():
    cells = [f"{row}x" if row % 5 == 0 else row for row in range(10 * summary.MAX_TRACED)]

    trace = ground.audit(table(value=cells)).findings().traces["value"]

    assert len(trace.flagged) == summary.MAX_TRACED
    assert not trace.flagged_complete


@pytest.mark.parametrize("write", [csv.write_csv, parquet.write_table])
def test_faults_are_placed_in_a_table_too_large_to_hold(tmp_path, write):
    dice = np.random.default_rng(0)
    shops = dice.integers(0, 500, LARGE)
    regions, prices = shops % 20, dice.normal(500, 50, LARGE)
    codes = [f"AB-{row:07}" for row in range(LARGE)]
    outvoted = np.arange(1000, LARGE, 2000)
    regions[outvoted] = (regions[outvoted] + 1) % 20
    prices[LARGE - 2], codes[300_000] = 1e6, "AB-12"
    path = tmp_path / ("large.csv" if write is csv.write_csv else "large.parquet")
    write(pa.table({"code": codes, "shop_id": shops, "region": regions, "price": prices}), path)

    found = {(one.row - 1, one.column) for one in ground.audit(path)}

    assert found == {(300_000, "code"), (LARGE - 2, "price")} | {(r, "region") for r in outvoted}


def test_a_gap_inside_a_huge_column_is_no_outlier():
    values = np.concatenate([np.arange(0, 700_000), np.arange(5_000_000, 5_500_000)]) + 0.5

    assert not list(ground.audit(pa.table({"value": values})))


def test_every_arrow_type_can_be_audited():
    numbers = [*draw(lambda dice: dice.randrange(100, 120), 99), 90_000]
    start = datetime(2000, 1, 1, tzinfo=UTC)
    source = pa.table(
        {
            "decimal": [Decimal(number) for number in numbers],
            "date": [date(2000, 1, 1) + timedelta(number) for number in numbers],
            "moment": [start + timedelta(number) for number in numbers],
            "float": [float("nan"), float("inf"), None, *map(float, numbers[3:])],
            "time": [time(number % 24) for number in numbers],
            "duration": [timedelta(number) for number in numbers],
            "boolean": [number % 2 == 0 for number in numbers],
            "binary": [bytes([number % 256]) for number in numbers],
            "category": pa.array(choices("a,b", 100)).dictionary_encode(),
            "nothing": pa.nulls(100),
        }
    )

    found = ground.audit(source)

    assert {one.column for one in found if one.row == 100} == {"decimal", "date", "moment", "float"}
    assert list(found.structures) == source.column_names
    assert found.structures["nothing"].pattern == "Empty"


def test_a_table_with_no_rows_has_nothing_wrong():
    assert not list(ground.audit(pa.table({"a": pa.array([], pa.string())})))
