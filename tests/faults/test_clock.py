"""A clock that steps back changes neither the order of versions nor which is the newest."""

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
