"""The servers' own limits, just under and just over."""

import pytest

import ground
from ground.catalog.catalog import client_of
from ground.model.errors import LimitExceeded
from ground.model.graph import Change, Item


def test_a_key_may_have_8000_bytes(cluster):
    def keyed(size):
        return [Change("ann", [Item(str(size), "lineage_graph", "k" * size, "model")])]

    with ground.connect(cluster) as catalog:
        store = client_of(catalog).connection.store
        store.commit(keyed(8000))
        with pytest.raises(LimitExceeded, match="8,000 bytes"):
            store.commit(keyed(8200))
        assert store.last_commit() == 1


def test_a_range_may_have_900_bytes(cluster):
    with ground.connect(cluster) as catalog:
        catalog.register_dataset("t", [{"name": "a"}], tags={"k": "z"})

        assert catalog.search(tags=["k>" + "a" * 890])
        with pytest.raises(LimitExceeded, match="900"):
            catalog.search(tags=["k>" + "a" * 901])
