"""A catalog of an earlier release gains causes and row changes, and no flood of alerts."""

import os
from dataclasses import replace
from pathlib import Path

from ground.catalog.core.records.datasets import ANALYSES
from ground.catalog.core.review_queue import queue_for_review
from ground.catalog.quality.suppressions import of_kind
from ground.model.dataset import content_version
from ground.model.discrepancy import AuditSummary
from ground.model.discrepancy_groups import replace_groups
from tests.catalog import shop
from tests.causes.shop import heard, orders, places, transact
from tests.governance.acting import acting

EXPORT = Path(__file__).parents[1] / "formats" / "1" / "export.jsonl"


def test_a_catalog_of_the_last_release_gains_it_all_from_its_next_crawl(catalog, lake):
    catalog.import_(EXPORT)
    subscriber = acting(catalog, "tester")
    subscriber.subscribe("orders.csv")
    shop.deliver(shop.fill(lake), last="oops!")

    catalog.crawl(lake, "lake")

    [cause] = catalog.causes(name="report.csv")
    assert (cause.standing, str(cause.blame.origin)) == (False, "lake/raw/orders.csv.code")
    assert not any(id for digest in heard(subscriber) for _, id in digest)
    shop.deliver(lake)
    catalog.crawl(lake)
    assert str(catalog.diff("orders.csv").rows) == "1 row changed, in code"
    assert catalog.cause(cause.id).state == "resolved"


def as_if_checked_by_an_older_release(catalog, name):
    """One that found nothing wrong in it."""
    id = catalog.dataset(name).id

    def plan(tx):
        old = tx.get(ANALYSES, version := content_version(tx.latest(id)))
        findings = replace_groups(old.findings, of_kind("structure", "outlier"), AuditSummary())
        tx.put(ANALYSES, version, replace(old, findings=findings, revision=0))
        queue_for_review(tx, id)

    transact(catalog, plan)


def test_what_only_a_newer_release_flags_is_standing_unless_it_has_just_arrived(catalog, team):
    team.write("orders.csv", orders(0, "oops"))
    catalog.crawl(team.lake)
    as_if_checked_by_an_older_release(catalog, "orders.csv")
    catalog.subscribe("orders.csv")
    team.write("orders.csv", orders(0, "oops") + "200,AB-9999,3000000\n")

    catalog.crawl(team.lake)

    incident, standing = catalog.causes()
    assert ("orders.csv", "outlier") in places(incident)
    assert (places(standing), standing.standing) == ([("orders.csv", "structure")], True)
    assert not standing.effects[0].new
    assert heard(catalog) == [[("discrepancies", incident.id)]]


def test_an_untouched_file_that_now_reads_differently_raises_no_alert(catalog, team):
    file = team.lake / "orders.csv"
    team.write("orders.csv", orders(0))
    catalog.crawl(team.lake)
    as_if_checked_by_an_older_release(catalog, "orders.csv")
    catalog.subscribe("orders.csv")
    stat = file.stat()
    file.write_text(orders(0).replace("20.5", "#REF!").replace("id,", "number,"))
    os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))

    catalog.crawl(team.lake)

    assert [cause.standing for cause in catalog.causes()] == [True]
    assert heard(catalog) == []
