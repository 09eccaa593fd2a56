"""A clock that steps back changes no order of versions, and one that moves on clears old keys."""

import os
from datetime import UTC, datetime, timedelta

import time_machine

from tests.catalog.shop import deliver, fill


def test_what_is_written_after_the_clock_steps_back_still_comes_later(catalog, lake):
    catalog.crawl(fill(lake))
    catalog.annotate("orders.csv", description="before")
    earlier = datetime.now(UTC) - timedelta(hours=1)

    with time_machine.travel(earlier):
        deliver(lake, last="ab-#!?!")  # of the same size, and now with an older time
        for step, file in enumerate(("raw/orders.csv", "report.csv")):
            os.utime(lake / file, (earlier.timestamp() + step,) * 2)
        changed = catalog.crawl(lake).changed
        catalog.annotate("orders.csv", description="afterwards")

        history = catalog.history("orders.csv")
        states = [catalog.dataset("orders.csv", as_of=version.time) for version in history]
        assert changed == ["lake/raw/orders.csv", "lake/report.csv"]
        assert [state.version for state in states] == [version.id for version in history]
        assert [state.description for state in states] == ["afterwards", "before", "before", None]
        assert [hit.name for hit in catalog.search("afterwards")] == ["lake/raw/orders.csv"]
        blamed = catalog.blame(catalog.discrepancies("report.csv")[0].id)
        assert (blamed.verdict, blamed.origin.version) == ("source", history[1].id)
        assert catalog.verify().faults == ()


def test_an_idempotency_key_is_remembered_for_a_week_and_then_cleared_away(catalog):
    def repeated(days):
        with time_machine.travel(datetime.now(UTC) + timedelta(days=days)):
            return catalog.once("nightly").add_version("model", {"n": 1})

    catalog.once("never again").create_item("model")
    first = repeated(0)

    assert repeated(7) == first
    assert repeated(9) != first
    lines = b"".join(catalog.export_lines())
    assert (b"nightly" in lines, b"never again" in lines) == (True, False)
