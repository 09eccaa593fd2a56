import re
import subprocess
import sys

import pytest

from tests.catalog.shop import deliver, fill
from tests.support.servers import GROUND


@pytest.fixture
def shop(lake):
    return fill(lake)


def test_a_crawl_says_what_it_found_what_looks_wrong_and_what_to_run(cli, shop):
    deliver(shop, last="oops!")
    (shop / "broken.parquet").write_text("nonsense")

    said = cli("crawl", shop, status=1)

    assert "4 added, 1 failed" in said
    assert "lake/broken.parquet: " in said
    assert re.search(r'What looks wrong:.*orders.csv.\w+ "oops!"', said, re.DOTALL)
    assert " causes\n" in said.partition("Next:")[2]


def test_each_reading_command_prints_for_people_and_as_json(cli, shop):
    cli("crawl", shop)
    deliver(shop, last="oops!")
    cli("crawl", shop)
    cli("annotate", "orders", "--description", "All orders", "--tag", "gold", "--tag", "tier=2")
    flag = cli("discrepancies", "report.csv", "--json")["results"][0]

    expected = {
        ("search", "region", "--tag", "tier>1"): "Nothing matches",
        ("search", "code", "--tag", "tier>1"): "All orders",
        ("datasets",): "lake/raw/customers.csv",
        ("sources",): "file://",
        ("show", "orders"): "gold, tier=2",
        ("show", "report.sql"): "UPPER(o.code)",
        ("history", "orders"): "new data",
        ("diff", "report.csv"): "OOPS!",
        ("diff", "--since", "1h"): "added",
        ("changes",): "--cursor",
        ("lineage", "report.csv", "--column", "reference"): "lake/raw/orders.csv.code",
        ("blame", flag["id"]): "source: lake/raw/orders.csv.code, row 200",
        ("causes",): "seen in 2 tables",
        ("why", "report.csv", "--column", "reference"): " 1. lake/raw/orders.csv.code",
        ("impact", "orders"): "lake/report.sql",
        ("verify",): "no fault",
    }
    for words, text in expected.items():
        assert text in cli(*words)
        assert isinstance(cli(*words, "--json"), dict)


def test_the_metamodel_can_be_worked_from_the_command_line(cli, tmp_path):
    batch = tmp_path / "batch.json"
    batch.write_text('{"items": [{"key": "b"}], "versions": [{"item": "b"}]}')
    cli("item", "batch", batch)
    cli("item", "create", "a", "--type", "model")
    first = cli("item", "add", "a", "--tag", "at=2026-03-01T12:00:00Z", "--tag", "n=0.5").strip()
    for _ in range(2):
        cli("--idempotency-key", "k", "item", "add", "a", "--tag", "code=007")
    cli("item", "create", "e", "--kind", "edge", "--source", "a", "--target", "b")
    cli("item", "add", "e", "--kind", "edge")

    assert cli("item", "version", first, "--json")["tags"] == {
        "at": {"timestamp": "2026-03-01T12:00:00Z"},
        "n": 0.5,
    }
    assert "code=007" in cli("item", "heads", "a")
    assert len(cli("item", "versions", "a", "--json")["results"]) == 2
    assert "b" in cli("item", "neighbours", "a").split()
    assert "b" in cli("item", "closure", "a").split()
    assert "model" in cli("item", "get", "a")
    cli("item", "remove", "a")
    assert "model" not in cli("item", "list")
    cli("revert", "a", first)
    assert "n=0.5" in cli("item", "heads", "a")


def test_an_error_is_one_line_and_exits_1_and_wrong_usage_exits_2(cli):
    assert cli("show", "nothing", status=1).count("\n") == 1
    assert "not a time" in cli("show", "x", "--as-of", "someday", status=2)
    cli("diff", status=2)


def test_a_token_is_printed_alone_and_can_be_revoked(cli):
    assert len(cli("token", "create", "etl", "--role", "writer").split()) == 1
    assert "writer" in cli("token", "list")
    cli("token", "revoke", "etl")
    assert cli("token", "list").startswith("There are none.\n")


def test_data_cannot_steer_the_terminal(cli, lake):
    (lake / "a.csv").write_text("name\x1b[2J\nx\x07y\n")
    cli("crawl", lake)
    cli("annotate", "a", "--description", "\x1b]0;title\x07")

    shown = cli("show", "a") + cli("search", "name")

    assert "\\x1b]0;title" in shown
    assert not {"\x1b", "\x07"} & set(shown)


def test_the_command_works_against_a_url(remote, shop, tmp_path):
    def ground(*words):
        command = [*GROUND, "--catalog", remote.url, "--token", remote.token, *words]
        return subprocess.run(command, capture_output=True, text=True, check=True, cwd=shop).stdout

    assert "4 added" in ground("crawl", ".")
    assert "lake/raw/orders.csv" in ground("show", "./raw/orders.csv")
    assert "4 items removed" in ground("remove", ".")


@pytest.mark.parametrize(
    ("words", "spared"),
    [(["--help"], "ground.catalog"), (["search", "x"], "numpy pyarrow sqlglot flask httpx rich")],
)
def test_a_quick_command_loads_no_heavy_library(words, spared):
    command = [sys.executable, "-X", "importtime", *GROUND[1:], *words]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr

    assert not {line.rpartition("|")[2].strip() for line in imports.splitlines()} & set(
        spared.split()
    )


def test_a_slip_of_the_hand_loses_nothing(cli, shop, tmp_path):
    assert "no catalog" in cli("export", tmp_path / "backup.jsonl", status=1)
    assert "Give a source" in cli("crawl", "", status=1)
    cli("crawl", shop)
    assert "not an export" in cli("export", shop / "report.csv", status=1)
    for _ in range(2):
        cli("export", tmp_path / "backup.jsonl")


def test_a_history_that_is_cut_short_is_still_a_straight_line(cli, shop):
    cli("crawl", shop)
    deliver(shop, last="oops!")
    cli("crawl", shop)

    assert "follows" not in cli("history", "orders", "--limit", "1")
