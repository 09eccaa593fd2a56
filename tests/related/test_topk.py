from itertools import islice
from operator import itemgetter

from hypothesis import given
from hypothesis import strategies as st

from ground.related.search import DECIMALS, WeightedMeasure, best_first

shares = st.sampled_from([0, 0.1, 0.25, 0.5, 0.7, 1])
scores_and_slack = st.lists(st.tuples(shares, shares), min_size=3, max_size=3)


def term(place, weight, at_least=0):
    return WeightedMeasure(weight, lambda c: c[place][0], lambda c: min(1, sum(c[place])), at_least)


@given(
    st.lists(scores_and_slack, max_size=30),
    st.lists(st.tuples(st.integers(1, 5), st.sampled_from([0, 0.25])), min_size=3, max_size=3),
    st.integers(1, 10),
)
def test_the_engine_returns_what_scoring_every_candidate_returns(candidates, settings, k):
    terms = [term(place, *setting) for place, setting in enumerate(settings)]
    total = sum(t.weight for t in terms)
    everyone = [
        (c, round(sum(t.weight * t.score(c) for t in terms) / total, DECIMALS))
        for c in candidates
        if all(t.score(c) >= t.at_least for t in terms)
    ]

    found = [answer[:2] for answer in islice(best_first(candidates, terms), k)]

    assert found == sorted(everyone, key=itemgetter(1), reverse=True)[:k]


def test_a_costly_measure_is_spared_where_it_cannot_change_the_answer():
    scored = []

    def costly(candidate):
        scored.append(candidate)
        return 1

    terms = [
        WeightedMeasure(1, lambda c: c / 100, lambda _: 1),
        WeightedMeasure(1, costly, lambda _: 1),
    ]

    assert [c for c, _, _ in islice(best_first(range(100), terms), 2)] == [99, 98]
    assert scored == [99, 98]
