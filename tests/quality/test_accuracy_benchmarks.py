"""The scoring of the benchmarks that run on public data."""

import random
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from benchmarks import drift, histories, wrong_cells
from benchmarks.join_model import scoring

EMPTY = drift.Version("day,amount", ["day", "amount"], [])


def growing(versions):
    rows = [(str(day), f"{20 + day % 7}.5") for day in range(1, versions * 6 + 1)]
    return [EMPTY.with_rows(rows[: 6 * (at + 1)]) for at in range(versions)]


def planted(before, version):
    faults = drift.planted(before, version, {"miles become kilometres": "amount"}, random.Random(0))
    return {name: spoilt.rows for name, _, spoilt in faults}


def commit(folder):
    git = ["git", "-C", folder, "-c", "user.name=tester", "-c", "user.email=t@t"]
    for command in ["init", "-q"], ["add", "."], ["commit", "-qm", "Deliver"]:
        subprocess.run([*git, *command], check=True)


class Always:
    def __init__(self, untouched, planted):
        self.receive, self.trial = lambda _: untouched, lambda _: planted


def test_a_fault_touches_only_the_new_rows_wherever_they_are():
    before = EMPTY.with_rows([("1", "10.0"), ("3", "10.0")])
    version = EMPTY.with_rows([("1", "10.0"), ("2", "10.0"), ("3", "10.0")])

    faults = planted(before, version)

    assert faults["miles become kilometres"] == [("1", "10.0"), ("2", "16.1"), ("3", "10.0")]
    assert "a third of the rows arrive" not in faults  # that is the version before
    assert "codes in lower case" not in faults


def test_only_a_further_alarm_in_the_right_column_catches_a_fault():
    alarm, fault = {("amount", "odd")}, "miles become kilometres"

    def caught(monitor, column):
        return drift.replay(growing(9), monitor, [8], {fault: column}).caught(fault)

    assert caught(Always(set(), alarm), "amount") == [True]
    assert caught(Always(set(), alarm), "day") == [False]
    assert caught(Always(alarm, alarm), "amount") == [False]


def test_both_monitors_pass_steady_growth_and_catch_lost_rows(tmp_path):
    for monitor in drift.Crawls(tmp_path, "sales.csv"), histories.ThreeDeviations():
        score = drift.replay(growing(10), monitor, [9], {})

        assert score.alarmed() == [False] * 3
        assert score.caught("only the new rows are left") == [True]


@pytest.mark.parametrize(("options", "delimiter"), [([], ","), (["--bare"], ";"), ([], "\t")])
def test_a_history_ends_at_its_pinned_commit(tmp_path, options, delimiter):
    source, clones = tmp_path / "sales", tmp_path / "clones"
    empty = drift.Version(delimiter.join(EMPTY.columns), EMPTY.columns, [], delimiter)
    versions = [empty.with_rows(version.rows) for version in growing(26)]
    source.mkdir()
    clones.mkdir()
    for version in versions:
        (source / "sales.csv").write_text(version.text)
        commit(source)
    subprocess.run(["git", "clone", "-q", *options, source], cwd=clones, check=True)

    found = histories.history(clones, histories.Repository("shop/sales", "HEAD~"), "sales.csv")

    assert found == versions[1:25]


def test_no_unseen_history_shares_a_repository_with_a_tuned_one():
    unseen, tuned = (
        {Path(repository.name).name for repository, _ in tables}
        for tables in (histories.TABLES, histories.TUNED)
    )

    assert not unseen & tuned


def test_joins_are_scored_only_on_databases_that_the_model_did_not_learn(tmp_path, monkeypatch):
    def unseen(name):
        (tmp_path / name).mkdir()
        with closing(sqlite3.connect(tmp_path / name / f"{name}.db")) as database:
            database.executescript("""
                CREATE TABLE shop (id); CREATE TABLE sale (shop REFERENCES shop (id));
                INSERT INTO shop VALUES (1), (2); INSERT INTO sale VALUES (1), (1);
            """)
        commit(tmp_path / name)
        monkeypatch.setenv("GROUND_BENCH_DATA", str(tmp_path / name / "cache"))
        return scoring.unseen(tmp_path, [(histories.Repository(name, "HEAD"), f"{name}.db")])

    assert [each.references for each in unseen("Sales")] == [[(("sale", "shop"), ("shop", "id"))]]
    with pytest.raises(SystemExit, match="trained on cinema"):
        unseen("Cinema")


def test_a_cell_is_wrong_if_more_than_its_spelling_changed():
    dirty, clean = "a,b,c\n5.0,x,\n6,y ,\n", "a,b,c\n5, x,NA\n7,y,z\n"

    pair = wrong_cells.Pair.of("table", dirty, clean)

    assert pair.wrong == {(2, 0), (2, 1), (2, 2)}
    assert pair.filled(pair.wrong) == {(2, 0), (2, 1)}


def test_wrong_cells_are_scored_in_their_own_rows():
    rows = [f"{20 + at % 30},{('Regional', 'National')[at % 2]}" for at in range(200)]
    clean = "\n".join(["amount,level", *rows])
    rows[10], rows[20], rows[30] = "99000,Regional", "40,Reqional", "21,Regional"

    pair = wrong_cells.Pair.of("table", "\n".join(["amount,level", *rows]), clean)

    assert wrong_cells.audited(pair) == wrong_cells.baseline(pair) == {(11, 0), (21, 1)}
    assert wrong_cells.scores(pair)["F1"] == pytest.approx(0.8)
