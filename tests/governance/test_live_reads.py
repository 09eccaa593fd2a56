"""`profile` and `audit` of a dataset work on its true values, and show no masked one."""

import pytest


@pytest.fixture
def visits(embedded, lake):
    """Only `code` tells apart the rows of a pair, and `ward` decides `floor` but in one row."""
    rows = [
        [f"QX-{1000 + n}", 70_000 + n, f"Qward{n // 40}", n // 40, n // 2, n // 2 * 7, n // 2 * 3]
        for n in range(400)
    ]
    rows[7][0], rows[9][1], rows[50][3] = "Qunknown here", 98_765_432, 8
    lines = ["code,pay,ward,floor,a,b,c", *(",".join(map(str, row)) for row in rows)]
    (lake / "visits.csv").write_text("\n".join(lines))
    embedded.crawl(lake)
    for column in "code", "pay", "ward":
        embedded.label("visits.csv", column)
    return lake / "visits.csv"


def shows_no_value(result):
    return not any(
        part in str(result) for part in ("QX", "Qunk", "Qward", "7000", "98765", "98,765")
    )


def test_a_profile_has_the_counts_types_and_keys_of_masked_columns(cli, visits):
    masked, true = (cli("profile", source, "--json") for source in ("visits.csv", visits))

    assert masked["keys"] == true["keys"] == [["code"], ["pay"]]
    pay = masked["columns"][1]
    assert (pay["data_type"], pay["distinct_count"]) == ("integer", 400)
    assert not any(pay.get(figure) for figure in ("min", "max", "avg", "quantiles", "histogram"))
    assert masked["columns"][3:] == true["columns"][3:]
    assert shows_no_value(masked)


def test_an_audit_finds_what_it_finds_in_the_file(cli, visits):
    masked, true = (cli("audit", source, "--json") for source in ("visits.csv", visits))

    places = [
        [(found.get("column"), found["kind"], found.get("row")) for found in report["results"]]
        for report in (masked, true)
    ]
    assert places[0] == places[1]
    assert {column for column, _, _ in places[0]} >= {"code", "pay", "floor"}
    assert shows_no_value(masked)
