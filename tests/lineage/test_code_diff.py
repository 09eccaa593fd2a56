import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ground.model.code_diff import code_diff

QUERY = """with paid as (select o.id, sum(o.cents) as c from orders o group by 1)
select paid.id, c
from paid
where c > 0 and kind = 'a'"""


@pytest.mark.parametrize(
    ("old", "new", "lines"),
    [
        ("select", "SELECT", set()),
        ("paid", "settled", set()),
        ("from paid", "from paid /* all\nof it */ {# note #}", set()),
        ("'a'", "'A'", {4}),
        ("sum", "max", {1}),
        ("orders", "refunds", {1}),
        (" and kind = 'a'", "", {4}),
    ],
)
def test_only_an_edit_that_can_change_the_result_counts(old, new, lines):
    diff = code_diff(QUERY, QUERY.replace(old, new), True)

    assert diff.added | diff.cut == lines


def test_another_table_is_not_a_new_name_for_the_same_one():
    assert code_diff("select a.x from a", "select b.x from b", True).added == {1}


@settings(derandomize=True, max_examples=30)
@given(st.lists(st.sampled_from(["", "-- note"]), max_size=4), st.integers(0, 4))
def test_comments_and_blank_lines_only_move_the_others(extra, at):
    lines = QUERY.split("\n")
    edited = [*lines[:at], *extra, *lines[at:]]

    kept = code_diff(QUERY, "\n".join(edited), True).kept

    assert [(edited[new - 1], old) for new, old in kept.items()] == list(
        zip(lines, range(1, 5), strict=True)
    )
