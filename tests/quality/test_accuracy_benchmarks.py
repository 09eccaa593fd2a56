"""The scoring of `benchmarks.histories` and `benchmarks.wrong_cells`."""

import random
import subprocess

import pytest

from benchmarks import drift, histories, wrong_cells

EMPTY = drift.Version("day,amount", ["day", "amount"], [])


def growing(versions):
    rows = [(str(day), f"{20 + day % 7}.5") for day in range(1, versions * 6 + 1)]
    return [EMPTY.with_rows(rows[: 6 * (at + 1)]) for at in range(versions)]


def planted(before, version):
    faults = drift.planted(before, version, {"miles become kilometres": "amount"}, random.Random(0))
    return {name: spoilt.rows for name, _, spoilt in faults}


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


@pytest.mark.parametrize("options", [[], ["--bare"]])
def test_a_history_ends_at_its_pinned_commit(tmp_path, options):
    source, clones, versions = tmp_path / "sales", tmp_path / "clones", growing(26)
    source.mkdir()
    clones.mkdir()
    git = ["git", "-C", source, "-c", "user.name=tester", "-c", "user.email=t@t"]
    subprocess.run([*git, "init", "-q"], check=True)
    for version in versions:
        (source / "sales.csv").write_text(version.text)
        subprocess.run([*git, "add", "."], check=True)
        subprocess.run([*git, "commit", "-qm", "Deliver"], check=True)
    subprocess.run(["git", "clone", "-q", *options, source], cwd=clones, check=True)

    found = histories.history(clones, histories.Repository("shop/sales", "HEAD~"), "sales.csv")

    assert found == versions[1:25]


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
