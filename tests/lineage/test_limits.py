"""Each stated limit, just under and just over. Nesting and modules are tested with their kin."""

import pytest

import ground
from ground.lineage import code_lineage
from ground.lineage.limits import MAX_CHARACTERS, MAX_NOTEBOOK_CHARACTERS
from ground.lineage.python import interpreter
from ground.lineage.python.source import MAX_REPAIRS
from ground.lineage.python.values import MAX_ITEMS
from ground.lineage.relation import MAX_STEPS
from ground.model.errors import LimitExceeded, Unreadable


def test_code_is_read_up_to_its_length():
    assert code_lineage("open('a') #".ljust(MAX_CHARACTERS, "x"), "python").inputs == ("a",)
    with pytest.raises(LimitExceeded, match=f"{MAX_CHARACTERS:,}"):
        code_lineage("#" * (MAX_CHARACTERS + 1), "python")


@pytest.mark.parametrize(("more", "error"), [(0, Unreadable), (1, LimitExceeded)])
def test_a_notebooks_file_is_opened_up_to_its_size(tmp_path, more, error):
    with (tmp_path / "holes.ipynb").open("wb") as file:
        file.truncate(MAX_NOTEBOOK_CHARACTERS + more)

    with pytest.raises(error):
        ground.script_lineage(tmp_path / "holes.ipynb")


def test_a_loop_gives_each_path_up_to_its_length():
    def paths(rounds):
        return code_lineage(f"for n in range({rounds}): open(f'a{{n}}')", "python").inputs

    assert len(paths(MAX_ITEMS)) == MAX_ITEMS
    assert paths(MAX_ITEMS + 1) == ("a*",)


def test_lines_that_do_not_parse_are_passed_over_up_to_a_number():
    def flow(lines):
        return code_lineage("x = = 1\n" * lines + "open('a')", "python")

    assert flow(MAX_REPAIRS).inputs == ("a",)
    assert f"over {MAX_REPAIRS} lines" in flow(MAX_REPAIRS + 1).unresolved[0]


def test_a_script_is_followed_until_its_budget_is_spent(monkeypatch):
    monkeypatch.setattr(interpreter, "SCRIPT_BUDGET", 100)

    assert code_lineage("x\n" * 100 + "open('a')", "python").inputs == ("a",)
    assert "too complex" in code_lineage("x\n" * 101 + "open('a')", "python").unresolved[0]


@pytest.mark.parametrize(("steps", "first"), [(MAX_STEPS, "a + 0"), (MAX_STEPS + 1, "a + 1")])
def test_a_column_keeps_its_last_steps(steps, first):
    chain = ", ".join(f"t{n + 1} AS (SELECT a + {n} AS a FROM t{n})" for n in range(steps))

    (mapping,) = ground.sql_lineage(f"CREATE TABLE o AS WITH {chain} FROM t{steps}").mappings

    assert (len(mapping.steps), mapping.steps[0].expression) == (MAX_STEPS, first)
