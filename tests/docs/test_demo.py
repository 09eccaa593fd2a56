"""The demo lake, through Python, the command line and REST."""

import json
import re
import shlex
import subprocess

import httpx
import pytest
from click.testing import CliRunner

import ground
from ground.remote.wire import to_json
from ground_api.cli import main
from tests.support.servers import GROUND


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """A running `ground demo`, and all that it printed."""
    folder = tmp_path_factory.mktemp("demo")
    command = [*GROUND, "demo", "--folder", str(folder), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            said = ""
            while "curl" not in said:
                said += process.stdout.readline()
                assert process.poll() is None, said
            yield folder / "catalog", said
        finally:
            process.terminate()


@pytest.fixture(params=["python", "command line", "rest"])
def ask(request, demo):
    """Asks one question, spelled for each interface, and returns the JSON of its answer."""
    location, said = demo
    url, token = re.search(r"http://[\d.:]+", said)[0], re.search(r"ground_[\w-]{40,}", said)[0]

    def answer(call, words, route):
        if request.param == "python":
            with ground.connect(location) as catalog:
                return json.loads(to_json(call(catalog)))
        if request.param == "rest":
            headers = {"Authorization": f"Bearer {token}"}
            return httpx.get(f"{url}/api/v1{route}", headers=headers, timeout=60).json()
        words = ["--catalog", str(location), *words.split(), "--json"]
        return json.loads(CliRunner().invoke(main, words).stdout)

    return answer


def test_search_finds_flights_by_a_column(ask):
    found = ask(lambda c: c.search("dep_delay"), "search dep_delay", "/search?q=dep_delay")

    assert found["results"][0]["name"] == "lake/raw/flights.csv"


def test_each_planted_fault_is_flagged_and_blamed(ask):
    def origin(table, is_planted):
        flags = ask(
            lambda c: c.discrepancies(table),
            f"discrepancies {table}",
            f"/datasets/{table}/discrepancies",
        )
        id = next(flag["id"] for flag in flags["results"] if is_planted(flag["value"] or ""))
        blame = ask(lambda c: c.blame(id), f"blame {id}", f"/discrepancies/{id}/blame")
        name = blame["origin"]["name"].rpartition("/")[2]
        history = ask(lambda c: c.history(name), f"history {name}", f"/datasets/{name}/versions")
        versions = [version["id"] for version in reversed(history["results"])]
        return blame["verdict"], name, versions.index(blame["origin"]["version"]) + 1

    assert origin("jfk_fleet.csv", lambda value: value == "#REF!") == ("source", "flights.csv", 2)
    assert origin("routes.csv", lambda value: value.endswith("*")) == ("transform", "routes.sql", 2)


def test_flights_find_their_planes_and_one_airport_finds_the_others(ask):
    joins = ask(
        lambda c: c.related("flights.csv", column="tailnum"),
        "related flights.csv --column tailnum",
        "/datasets/flights.csv/related?column=tailnum",
    )
    unions = ask(
        lambda c: c.related("departures_jfk.csv", "union"),
        "related departures_jfk.csv --task union",
        "/datasets/departures_jfk.csv/related?task=union",
    )

    assert (joins["results"][0]["name"], joins["results"][0]["column"]) == (
        "lake/raw/planes.csv",
        "tailnum",
    )
    assert {match["name"] for match in unions["results"][:2]} == {
        "lake/derived/departures_ewr.csv",
        "lake/derived/departures_lga.csv",
    }


def test_every_command_that_it_suggests_works(demo):
    suggested = [
        shlex.split(line, comments=True) for line in demo[1].splitlines() if "  # " in line
    ]

    assert len(suggested) == 11
    for _, *words in suggested:
        result = CliRunner().invoke(main, words)
        assert result.exit_code == (words[2] in ("preview", "check")), result.output
        assert not result.stderr


def test_the_branch_breaks_the_fleet_and_december_breaks_the_contract(demo):
    with ground.connect(demo[0]) as catalog:
        preview, check = catalog.preview(demo[0].parent / "branch"), catalog.check("flights.csv")

    assert [(one.name, one.column) for one in preview.breaking] == [
        ("lake/scripts/fleet.sql", "aircraft")
    ]
    assert [bad.value for one in check.results for bad in one.examples] == ["#REF!"]


def test_a_second_run_keeps_what_was_written_in_the_first(demo):
    location, _ = demo
    with ground.connect(location) as catalog:
        catalog.define("fleet", "All the aircraft.")

        again = CliRunner().invoke(main, ["demo", "--folder", str(location.parent), "--no-serve"])

    assert "already built" in again.output
    with ground.connect(location) as catalog:
        assert catalog.term("fleet").definition == "All the aircraft."
