"""Which run made a crawled version, and from which versions: what blame follows."""

import os
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest

from ground.catalog.catalog import client_of
from ground.catalog.core.records.datasets import CODE
from ground.model.lineage import RECORDS_RUN, VIA_VERSION
from tests.support.events import arrows, dataset, event, symlink

NOW = datetime.now(UTC)


def hours_ago(hours):
    return NOW - timedelta(hours=hours)


def write(path, value, time):
    path.write_text(f"id\n{value}\n")
    os.utime(path, (time.timestamp(), time.timestamp()))


def report(catalog, inputs, outputs, started, ended, type="COMPLETE", **more):
    run = started.isoformat()
    catalog.record_event(event("START", inputs, outputs, run=run, at=started, **more))
    catalog.record_event(event(type, run=run, at=ended))


def fed(catalog, version):
    """The edge versions that say what made a version, the last word on each edge."""
    found = client_of(catalog).connection.store.edge_versions("target", [version])
    return list({edge.item: edge for edge in found if edge.tags[RECORDS_RUN]}.values())


def sources(catalog, version):
    return [edge.source.first if edge.source else None for edge in fed(catalog, version)]


@pytest.fixture
def files(lake):
    return [dataset(str(lake / "in.csv"), "file")], [dataset(str(lake / "out.csv"), "file")]


@pytest.mark.parametrize("events_first", [False, True])
def test_each_night_pairs_with_its_own_input_and_sql(catalog, lake, files, events_first):
    nights = []
    for night, hours in enumerate((48, 24)):
        write(lake / "in.csv", night, hours_ago(hours + 1))
        write(lake / "out.csv", night, hours_ago(hours - 0.5))
        if not events_first:
            catalog.crawl(lake)
        report(catalog, *files, hours_ago(hours), hours_ago(hours - 1), sql=f"SELECT {night}")
        catalog.crawl(lake)
        nights.append([catalog.dataset(name).version for name in ("in.csv", "out.csv")])

    for night, (read, made) in enumerate(nights):
        [edge] = fed(catalog, made)
        assert edge.source.first == read
        assert (
            CODE.get(client_of(catalog).connection.store, edge.tags[VIA_VERSION]).text
            == f"SELECT {night}"
        )
    assert arrows(catalog, "out.csv") == ["lake/in.csv > lake/out.csv"]
    assert catalog.verify().faults == ()


def test_an_input_that_changed_after_the_run_did_not_feed_it(embedded, lake, files):
    write(lake / "in.csv", 1, hours_ago(9))
    embedded.crawl(lake)
    read = embedded.dataset("in.csv").version
    write(lake / "out.csv", 1, hours_ago(5))
    report(embedded, *files, hours_ago(6), hours_ago(4))
    write(lake / "in.csv", 2, hours_ago(1))

    embedded.crawl(lake)

    assert sources(embedded, embedded.dataset("out.csv").version) == [read]


@pytest.mark.parametrize("written", [7, 2])
def test_what_was_written_outside_any_run_pairs_with_none(embedded, lake, files, written):
    write(lake / "in.csv", 1, hours_ago(9))
    write(lake / "out.csv", 1, hours_ago(written))
    report(embedded, *files, hours_ago(6), hours_ago(4))

    embedded.crawl(lake)

    assert fed(embedded, embedded.dataset("out.csv").version) == []


def test_a_backfill_pairs_the_past_and_leaves_the_present(embedded, lake, files):
    write(lake / "in.csv", 1, hours_ago(9))
    write(lake / "out.csv", 1, hours_ago(5))
    embedded.crawl(lake)
    report(embedded, ["other"], files[1], hours_ago(2), hours_ago(1))

    report(embedded, *files, hours_ago(6), hours_ago(4))

    made = embedded.dataset("out.csv").version
    assert sources(embedded, made) == [embedded.dataset("in.csv").version]
    assert arrows(embedded, "out.csv") == ["other > lake/out.csv"]


def test_a_run_pairs_through_a_symlink(embedded, lake, files):
    write(lake / "in.csv", 1, hours_ago(9))
    write(lake / "out.csv", 1, hours_ago(5))
    table = dataset("out", symlinks=symlink(str(lake / "out.csv"), "file"))
    report(embedded, files[0], [table], hours_ago(6), hours_ago(4))

    embedded.crawl(lake)

    made = embedded.dataset("out.csv").version
    assert sources(embedded, made) == [embedded.dataset("in.csv").version]
    assert arrows(embedded, "out.csv") == ["lake/in.csv > lake/out.csv"]


class Undated:
    """Tables whose source, like most databases, does not say when they changed."""

    def __init__(self, catalog):
        self.catalog = catalog

    def see(self, name, value):
        return self.catalog.register(pa.table({"id": [value]}), f"dw:{name}").version

    def run(self, type="COMPLETE"):
        """Returns what reports the run, which has just happened."""
        times = datetime.now(UTC), datetime.now(UTC)
        return lambda: report(self.catalog, ["in"], ["out"], *times, type)


@pytest.mark.parametrize("events_first", [False, True])
def test_an_undated_version_pairs_with_the_run_since_the_last_one(embedded, events_first):
    tables = Undated(embedded)
    read, send = tables.see("in", 1), tables.run()
    if events_first:
        send()
    made = tables.see("out", 1)
    tables.see("in", 2)
    send()

    assert sources(embedded, made) == [read]
    assert fed(embedded, tables.see("out", "changed by hand")) == []


def test_an_undated_version_pairs_with_no_run_that_failed(embedded):
    tables = Undated(embedded)
    tables.see("in", 1)
    tables.run("FAIL")()

    assert fed(embedded, tables.see("out", 1)) == []


def test_blame_follows_a_bad_value_through_a_reported_run(embedded, lake, files):
    codes = [f"AB-{number}" for number in range(1000, 1300)]
    for hours, extra in ((48, []), (24, ["??"])):
        write(lake / "in.csv", "\n".join(codes + extra), hours_ago(hours + 1))
        write(lake / "out.csv", "\n".join(extra + codes), hours_ago(hours - 0.5))
        sql = 'INSERT INTO "out" SELECT id FROM "in"'
        report(embedded, *files, hours_ago(hours), hours_ago(hours - 1), sql=sql)
        embedded.crawl(lake)

    [flag] = [flag for flag in embedded.discrepancies("out.csv") if flag.value == "??"]
    blame = embedded.blame(flag.id)

    assert (blame.verdict, blame.origin.name, blame.how) == ("source", "lake/in.csv", "observed")
