"""How alike tables are in their words, weighed against the other candidates."""

from collections.abc import Sequence

import numpy as np

from ground.model.sketch import HASH_BYTES
from ground.related.sketch_view import TableView
from ground.tables.buffers import Floats

# A header says more about a table than one of the words under it.
LABEL, WORD = 2.0, 1.0
# A few candidates say little about which terms are common, so IDF assumes at least this many.
MIN_CORPUS = 100
# A neighbour's weight falls to a third over this many ranks, or this share of a short ranking.
NEIGHBOURS, NEIGHBOURS_SHARE = 5, 0.1
# Below this cosine, even the nearest table counts as less than a full neighbour.
CLOSE = 0.2


def term_cosines(tables: Sequence[TableView]) -> Floats:
    """The TF-IDF cosine of every two tables."""
    lists = [
        (owner, weight, terms)
        for owner, table in enumerate(tables)
        for column in table.sketch.columns
        for weight, terms in ((LABEL, column.labels), (WORD, column.words))
    ]
    owners, weights, packed = zip(*lists, strict=True)
    sizes = [len(terms) // HASH_BYTES for terms in packed]
    terms = np.unique(np.frombuffer(b"".join(packed), np.uint64), return_inverse=True)[1]
    cells, at = np.unique(terms * len(tables) + np.repeat(owners, sizes), return_inverse=True)
    term, owner = np.divmod(cells, len(tables))
    holders = np.bincount(term)[term]
    rarity = np.log((max(len(tables), MIN_CORPUS) + 1) / holders)
    strength = np.sqrt(np.bincount(at, np.repeat(weights, sizes)) * rarity)
    strength /= np.sqrt(np.bincount(owner, strength**2))[owner]
    # A term that one table alone holds adds to its length, and to no product.
    shared = holders > 1
    kept, index = np.unique(term[shared], return_inverse=True)
    vectors = np.zeros((len(tables), len(kept)))
    vectors[owner[shared], index] = strength[shared]
    return vectors @ vectors.T


def shared_neighbours(cosines: Floats) -> Floats:
    """For each table, how far it resembles the same tables as the first does, from 0 to 1.

    Two tables of one kind may use different words, and still each be close to the same others.
    """
    closeness = cosines.round(9)
    np.fill_diagonal(closeness, 1)
    ranks = np.array([np.sort(-row).searchsorted(-row) for row in closeness])
    reach = min(NEIGHBOURS, NEIGHBOURS_SHARE * len(cosines))
    weights = np.exp(-(ranks + ranks.T) / 2 / reach) * np.minimum(closeness / CLOSE, 1)
    neighbourhoods = _unit_rows(_unit_rows(weights) @ _unit_rows(weights))
    return np.asarray(np.minimum(neighbourhoods @ neighbourhoods[0], 1))


def _unit_rows(matrix: Floats) -> Floats:
    return np.asarray(matrix / np.linalg.norm(matrix, axis=1, keepdims=True))
