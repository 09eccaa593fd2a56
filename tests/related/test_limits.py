"""Each stated limit, just under it and just over."""

import pandas as pd
import pytest

from ground.catalog.related.search import MAX_MATCHES
from ground.model.errors import Invalid
from ground.model.sketch import MAX_ROWS_KEPT
from ground.related import candidates, schema_mapping, sketching
from ground.related.value_hashes import MAX_CHARACTERS
from tests.related.lakes import places, sketch

either_side = pytest.mark.parametrize("over", [0, 1])


def codes(count, prefix="AB"):
    return [f"{prefix}-{n}" for n in range(count)]


def test_more_matches_than_the_limit_are_refused(embedded):
    frame = pd.DataFrame({"code": codes(9)})
    embedded.register(frame, "codes")

    assert places(embedded.related(frame, limit=MAX_MATCHES)) == ["codes.code"]
    with pytest.raises(Invalid, match=f"limit.*{MAX_MATCHES}"):
        embedded.related(frame, limit=MAX_MATCHES + 1)


@either_side
def test_a_rate_is_exact_while_the_sketch_holds_every_value(embedded, over):
    frame = pd.DataFrame({"code": codes(sketching.MAX_HASHES + over)})
    embedded.register(frame, "codes")

    [match] = embedded.related(frame)

    assert (match.join.match_rate, match.join.exact) == (1, not over)


@either_side
def test_shared_rows_are_certain_while_the_sketch_holds_every_row(embedded, over):
    frame = pd.DataFrame({"code": codes(MAX_ROWS_KEPT + over)})
    embedded.register(frame, "codes")

    [match] = embedded.related(frame, "contains")

    assert ("appears to hold all" in match.reasons[1]) == over


@either_side
def test_texts_are_told_apart_by_their_first_characters(over):
    start = "x" * (MAX_CHARACTERS - 1 + over)

    assert sketch({"text": [start + "a", start + "b"]}).columns[0].distinct == 2 - over


@either_side
def test_a_join_tries_the_likeliest_columns_unless_one_is_named(embedded, over):
    varied = {f"v{n}": codes(20, f"V{n}") for n in range(candidates.COLUMNS_PROBED - 1 + over)}
    query = pd.DataFrame({**varied, "town": codes(10) * 2})
    embedded.register(pd.DataFrame({"town": codes(10)}), "towns")

    assert places(embedded.related(query)) == ([] if over else ["towns.town"])
    assert places(embedded.related(query, column="town")) == ["towns.town"]


@either_side
def test_a_very_wide_table_is_aligned_to_its_last_column(embedded, over):
    width = schema_mapping.MAX_COLUMNS + over
    frame = pd.DataFrame({f"gene {n}": [n + 0.5, n + 0.25] for n in range(width)})
    embedded.register(frame, "genes")

    [match] = embedded.related(frame, "union")

    assert [(pair.query, pair.other) for pair in match.mapping] == [(n, n) for n in frame]
