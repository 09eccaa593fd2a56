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


@pytest.mark.parametrize(
    ("code", "is_sql"),
    [
        ("select doc #>> '{a}' || 1 from t", True),
        ("select a from #staged where a > 1", True),
        ("log.amount * 1 as total", True),
        ("log.loc[0, 'total'] = 1", False),
        ("total = amount --1", False),
    ],
)
def test_code_that_looks_like_a_comment_or_a_log_message_counts(code, is_sql):
    assert code_diff(code, code.replace("1", "2"), is_sql).added == {1}


@pytest.mark.parametrize(
    ("code", "is_sql"),
    [
        ("select a from t --1", True),
        ("select a from t # 1", True),
        ("total = amount #1", False),
        ("logger.info('step 1')", False),
    ],
)
def test_comments_and_log_messages_do_not_count(code, is_sql):
    assert not code_diff(code, code.replace("1", "2"), is_sql).added
