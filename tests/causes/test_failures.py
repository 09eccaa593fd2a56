"""Failed reads, runs and crawls are causes, and nothing unchecked passes for all clear."""

import gzip
import os
import shutil

import pytest

import ground
from ground.model.errors import Invalid, Unavailable
from tests.causes.shop import deliver, heard, orders, places
from tests.governance.waiting import until
from tests.support.events import event
from tests.support.servers import serving


def test_an_empty_file_is_a_cause_with_an_alert_until_it_is_read(catalog, team):
    deliver(catalog, team, orders(0))
    catalog.subscribe("report.csv")
    team.write("orders.csv", "")

    catalog.crawl(team.lake)
    catalog.crawl(team.lake)

    [cause] = catalog.causes()
    assert places(cause) == [("orders.csv", "failed_read")]
    assert catalog.dataset("orders.csv").warnings[0].startswith("This may be out of date.")
    assert heard(catalog) == [[("failure", cause.id)]]
    deliver(catalog, team, orders(1))
    assert (catalog.causes(), catalog.dataset("orders.csv").warnings) == ([], ())
    assert heard(catalog)[0] == [("resolved", cause.id)]


def test_a_cut_off_file_is_a_cause_and_no_all_clear(catalog, lake):
    whole = gzip.compress(orders().encode())
    for data in (whole, whole[: len(whole) // 2]):
        (lake / "orders.csv.gz").write_bytes(data)
        catalog.crawl(lake)

    assert [places(cause) for cause in catalog.causes()] == [[("orders.csv.gz", "failed_read")]]
    assert [one.name for one in catalog.unchecked()] == ["lake/orders.csv.gz"]


def test_rows_that_could_not_be_compared_are_named_as_unchecked(embedded, team):
    for text in (orders(0), orders(1).replace("code", "label")):
        team.write("orders.csv", text)
        embedded.crawl(team.lake)

    [skipped] = embedded.unchecked()

    assert skipped.reason == "Its rows were not compared with the previous version's."


def test_alerts_do_not_depend_on_when_they_are_read(catalog, team):
    deliver(catalog, team, orders(0))
    catalog.subscribe("report.csv")

    for day, odd in enumerate(("oops", "oops", None), 1):
        deliver(catalog, team, orders(day, odd))

    [cause] = catalog.causes(state="resolved")
    assert heard(catalog) == [[("resolved", cause.id)], [("discrepancies", cause.id)]]
    assert f"ground cause {cause.id}" in catalog.alerts()[1].text


def test_a_change_that_was_undone_before_anyone_looked_is_still_told(embedded):
    embedded.register_dataset("t", [{"name": "a"}])
    embedded.subscribe("t")
    for column in "ba":
        embedded.register_dataset("t", [{"name": column}])

    assert heard(embedded) == [[("schema", None), ("schema", None)]]


def test_a_source_that_is_suddenly_empty_fails_and_loses_nothing(catalog, team):
    deliver(catalog, team, orders(0))
    catalog.subscribe("report.csv")
    away = shutil.move(team.lake, team.lake.with_name("away"))
    team.lake.mkdir()

    with pytest.raises(Unavailable, match="suddenly empty"):
        catalog.crawl(team.lake)

    [cause] = catalog.causes()
    assert places(cause) == [("lake", "failed_read")]
    assert len(catalog.datasets()) == 2
    assert catalog.dataset("orders.csv").warnings
    assert heard(catalog) == [[("failure", cause.id)]]
    team.lake.rmdir()
    shutil.move(away, team.lake)
    assert len(catalog.crawl(team.lake).unchanged) == 3
    assert catalog.causes() == []


def test_a_looping_link_fails_alone_until_it_is_deleted(catalog, team):
    team.write("orders.csv", orders())
    (team.lake / "loop.csv").symlink_to("loop.csv")

    report = catalog.crawl(team.lake)

    assert (report.added, [f.name for f in report.failed]) == (
        ["lake/orders.csv"],
        ["lake/loop.csv"],
    )
    assert [places(cause) for cause in catalog.causes()] == [[("loop.csv", "failed_read")]]
    (team.lake / "loop.csv").unlink()
    catalog.crawl(team.lake)
    assert catalog.causes() == []


def test_a_full_crawl_reads_a_file_whose_size_and_time_are_the_same(catalog, lake):
    file = lake / "orders.csv"
    file.write_text(orders(0))
    catalog.crawl(lake)
    stat = file.stat()
    with file.open("r+") as opened:
        opened.write(orders(1))
        opened.truncate(stat.st_size)
    os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))

    assert catalog.crawl(lake, full=True).changed == ["lake/orders.csv"]
    assert catalog.crawl(lake, full=True).unchanged == ["lake/orders.csv"]


def test_a_failed_run_is_one_cause_until_a_later_run_completes(catalog):
    def send(type, run, minute):
        catalog.record_event(event(type, outputs=["a", "b"], run=run, at=minute))

    send("FAIL", "2", 20)
    send("COMPLETE", "1", 10)
    [cause] = catalog.causes()
    assert [effect.kind for effect in cause.effects] == ["failed_run"] * 2

    send("COMPLETE", "3", 30)

    assert catalog.cause(cause.id).state == "resolved"


def test_the_all_clear_names_what_it_does_not_cover(embedded, team, cli):
    deliver(embedded, team, orders(0))
    deliver(embedded, team, orders(1, "oops"))
    for found in embedded.discrepancies():
        cli("mute", found.id)
    embedded.register_dataset("declared", [{"name": "a"}])

    said = cli("causes")

    assert said.startswith("Nothing looks wrong in what was checked.")
    assert "declared: None of its rows have been seen." in said
    assert "lake/orders.csv: The structure check of code is muted." in said
    assert [(one.is_mute, one.hides) for one in embedded.rules("orders.csv").accepted] == [
        (True, 1)
    ]


def scheduled(folder, lake, schedule):
    folder.mkdir()
    (folder / "ground.toml").write_text(f'[sources.lake]\nuri = "{lake}"\nschedule = "{schedule}"')
    return ground.connect(folder)


def test_a_missed_crawl_is_a_cause_until_the_server_keeps_the_schedule(team, tmp_path):
    team.write("orders.csv", orders())
    with scheduled(tmp_path / "catalog", team.lake, "0.1s") as catalog:
        catalog.crawl("lake")
        until(catalog.causes)
        [cause] = catalog.causes()
        assert places(cause) == [("lake", "missed_crawl")]
        team.write("more.csv", orders(1))

        with serving(tmp_path / "catalog"):
            until(lambda: catalog.cause(cause.id).state == "resolved")

        assert len(catalog.datasets()) == 2


@pytest.mark.parametrize("schedule", ["often", "0s", "61 * * * *"])
def test_a_schedule_that_cannot_be_kept_is_refused(lake, tmp_path, schedule):
    with pytest.raises(Invalid, match="neither an interval"):
        scheduled(tmp_path / "catalog", lake, schedule).crawl("lake")


def test_a_source_crawled_before_the_settings_named_it_is_not_unchecked(tmp_path, lake):
    (lake / "a.csv").write_text("a,b\n1,2\n")
    with ground.connect(home := tmp_path / "home") as catalog:
        catalog.crawl(lake)
    (home / "ground.toml").write_text(f'[sources.raw]\nuri = "{lake}"\n[sources.new]\nuri = "new"')

    with ground.connect(home) as catalog:
        assert [one.name for one in catalog.unchecked()] == ["new"]
