"""A count of rewritten rows reads as exact only where it is."""

import pytest


@pytest.mark.parametrize(("columns", "words"), [(1, "in 100 of"), (2, "in up to 100 of")])
def test_the_count_is_a_bound_if_several_columns_changed(embedded, lake, columns, words):
    for day in range(5):
        edits = [day == 4 and n < 100 for n in range(200 + 10 * day)]
        rows = (f"{n},{n % 9 + e},{n % 7 + e * (columns - 1)}\n" for n, e in enumerate(edits))
        (lake / "t.csv").write_text("id,a,b\n" + "".join(rows))
        embedded.crawl(lake)

    reasons = [one.reason for one in embedded.discrepancies("t.csv") if one.cause == "rewritten"]

    assert [words in reason for reason in reasons] == [True] * columns
