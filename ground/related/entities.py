"""Which columns stand for the same entity, and which of them is its key.

Each pair is first judged alone. Then it is judged again in the lake: a column refers to one key,
so keys compete for it, and two columns that refer to the same key join each other.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import product

import numpy as np

from ground.related.join_features import JoinFeatures
from ground.related.join_model import Trees, probability, trained
from ground.related.sketch_view import ColumnView, Pair, TableView
from ground.tables.buffers import Floats

NEVER, STATED = -12.0, 12.0  # log odds
# These bound the work: the keys that compete for a column, and the columns judged in the lake.
COMPETING_KEYS, LIKELY_KEYS, SHORTLIST = 24, 3, 40
LEAST_ODDS = -6.0  # a pair that is less likely than this by itself is not judged again
CONTEXT = """+forward +backward +forward_share +backward_share +forward_lead +backward_lead
    +same_key +same_key_odds our_best their_best -better_there -better_here +other_links
    refers_to_rival rival_refers""".split()  # noqa: SIM905


class Entities:
    """Probabilities that columns identify the same things, among the `columns` of one search.

    `stated` has each column that is known to refer to another, with that other.
    """

    def __init__(
        self,
        columns: Iterable[ColumnView],
        stated: Iterable[Pair] = (),
        shortlist: int = SHORTLIST,
        pair_model: Trees | None = None,
    ) -> None:
        self._columns = [column for column in dict.fromkeys(columns) if column.joinable]
        self._keys = defaultdict(list)
        for key in (column for column in self._columns if column.unique):
            self._keys[key.sketch.kind].append(key)
        self._features, self._model = JoinFeatures(), pair_model or trained("pair")
        self._odds = dict.fromkeys(stated, STATED)
        self._shortlist = max(shortlist, SHORTLIST)
        self._chances, self._competing = cache(self._judge), cache(self._competing_keys)

    def same(self, column: ColumnView, other: ColumnView) -> float:
        """The probability that one refers to the other, or that both refer to a third."""
        return self._chances(column).get(other, (0, 0))[0]

    def refers(self, column: ColumnView, key: ColumnView) -> float:
        """The probability that `key` is the key that `column` refers to."""
        return self._chances(column).get(key, (0, 0))[1] * key.unique

    def _judge(self, column: ColumnView) -> dict[ColumnView, tuple[float, float]]:
        others, rows = self.in_context(column)
        same, key = (probability(trained(each).log_odds(rows)).tolist() for each in ("same", "key"))
        return dict(zip(others, zip(same, key, strict=True), strict=True))

    def in_context(self, column: ColumnView) -> tuple[list[ColumnView], Floats]:
        """The columns likeliest to join `column`, each with its FEATURES and then its CONTEXT."""
        near = [c for c in self._columns if c is not column and self._features.can_match(column, c)]
        ours = self._scored(column, [key for key in near if key.unique])
        likely = [k for k in heapq.nlargest(LIKELY_KEYS, ours, ours.__getitem__) if ours[k] > -3]
        near = [other for other in near if other.table is not column.table]
        self._score([*product([column], near), *product(near, [column, *likely])])
        odds = self._odds

        def by_key(other: ColumnView) -> float:
            both = (min(ours[key], odds[other, key]) for key in likely if key is not other)
            return max(both, default=NEVER)

        alone = {c: max(odds[column, c], odds[c, column], by_key(c)) for c in near}
        best = heapq.nlargest(self._shortlist, near, alone.__getitem__)
        others = [other for other in best if alone[other] > LEAST_ODDS]
        mates = [c for c in column.table.columns if c is not column and c.could_be_key]
        mates = mates[:COMPETING_KEYS]
        self._score([(other, key) for other in others for key in self._competing(other)])
        self._score([*product(mates, others), *product(likely, others)])
        links = self._links(mates, {other.table for other in others})
        rows = []
        for other in others:
            theirs = self._scored(other, [*self._competing(other), *likely])
            our_rival, our_share = _against_rivals(ours, other, odds[column, other])
            their_rival, their_share = _against_rivals(theirs, column, odds[other, column])
            rivals = [key for key in likely if key is not other]
            beside = (alone[c] for c in other.table.columns if c is not other and c in alone)
            rows.append(
                (
                    *(odds[column, other], odds[other, column], our_share, their_share),
                    *(odds[column, other] - our_rival, odds[other, column] - their_rival),
                    sum(_share(ours, key) * _share(theirs, key) for key in rivals),
                    *(by_key(other), our_rival, their_rival),
                    max(beside, default=NEVER) - alone[other],
                    max((odds[mate, other] for mate in mates), default=NEVER) - odds[column, other],
                    max(
                        (odds[a, b] for a, b in links[other.table] if b is not other), default=NEVER
                    ),
                    max((theirs[key] for key in rivals), default=NEVER),
                    max((odds[key, other] for key in rivals), default=NEVER),
                )
            )
        context = np.array(rows, float).reshape(len(others), len(CONTEXT))
        return others, np.hstack([self._features.of([(column, c) for c in others]), context])

    def _links(
        self, mates: list[ColumnView], tables: set[TableView]
    ) -> dict[TableView, list[Pair]]:
        """For each table, the other pairs of columns that may tie it to the table of `mates`."""
        links = {
            table: [(a, b) for a in mates for b in table.columns if a.name == b.name and b.joinable]
            for table in tables
        }
        self._score(pair for pairs in links.values() for pair in pairs)
        return links

    def _competing_keys(self, column: ColumnView) -> list[ColumnView]:
        """The keys most worth weighing: those named like a column, then the nearest in range."""
        wanted = set(column.subject)

        def distance(key: ColumnView) -> tuple[bool, float]:
            return wanted.isdisjoint(key.words + key.table.words), abs(key.reach - column.reach)

        keys = (key for key in self._keys[column.sketch.kind] if key is not column)
        return heapq.nsmallest(COMPETING_KEYS, keys, key=distance)

    def _scored(self, column: ColumnView, keys: Sequence[ColumnView]) -> dict[ColumnView, float]:
        self._score([(column, key) for key in keys])
        return {key: self._odds[column, key] for key in keys}

    def _score(self, pairs: Iterable[Pair]) -> None:
        """Judge by itself each pair that has not been judged yet, all in one call of the model."""
        new = dict.fromkeys((pair for pair in pairs if pair not in self._odds), NEVER)
        if possible := [(a, b) for a, b in new if a is not b and self._features.can_match(a, b)]:
            odds = self._model.log_odds(self._features.of(possible))
            new.update(zip(possible, odds.tolist(), strict=True))
        self._odds |= new


def _against_rivals(
    keys: dict[ColumnView, float], key: ColumnView, odds: float
) -> tuple[float, float]:
    """The odds of a column's best other key, and the share that `key` has among them all."""
    rival = max((each for other, each in keys.items() if other is not key), default=NEVER)
    return rival, _share(keys | {key: odds}, key)


def _share(keys: dict[ColumnView, float], key: ColumnView) -> float:
    """A softmax over a column's keys, and over its having none."""
    return math.exp(keys[key]) / (1 + sum(map(math.exp, keys.values())))
