"""Faults in the key of a small table, seen only in the table that joins to it."""

import pytest

JOIN = """COPY (SELECT o.id, s.region FROM 'orders.csv' o
JOIN 'stores.csv' s ON s.store = o.store ORDER BY id) TO 'sales.csv'"""
STORES = [f"store {n},{'NSEW'[n % 4]}" for n in range(100, 130)]


@pytest.fixture
def night(embedded, team):
    def run(day):
        rows = "".join(f"{n},store {100 + n * 7 % 30}\n" for n in range(150 * (day + 1)))
        team.write("orders.csv", f"id,store\n{rows}")
        team.run("sales.sql", "sales.csv")
        embedded.crawl(team.lake)

    team.write("sales.sql", JOIN)
    team.write("stores.csv", "\n".join(["store,region", *STORES]))
    return run


def test_rows_lost_to_a_renamed_key_are_blamed_on_that_key(embedded, team, night):
    for day in range(9):
        night(day)
    team.write("stores.csv", "\n".join(["store,region", "store 900,N", *STORES[1:]]))
    night(9)

    [lost] = (one for one in embedded.discrepancies("sales.csv") if one.kind == "drift")

    assert lost.reason == "Lost 45 of its 1,350 rows."
    assert str(embedded.blame(lost.id).origin) == "lake/stores.csv.store"


def test_a_join_that_fans_out_is_flagged_and_blamed_until_it_is_repaired(embedded, team, night):
    def drift():
        return [one for one in embedded.discrepancies("sales.csv") if one.kind == "drift"]

    night(0)
    night(1)
    team.write("stores.csv", "\n".join(["store,region", *STORES, "store 100,E", "store 101,W"]))
    for day in (2, 3):
        night(day)
        [found] = drift()
        assert (found.column, found.cause, found.new) == ("id", "duplicated", day == 2)
        assert str(embedded.blame(found.id).origin) == "lake/stores.csv.store"

    team.write("stores.csv", "\n".join(["store,region", *STORES]))
    night(4)
    assert drift() == []


def test_duplicates_are_still_blamed_on_the_key_on_later_days(embedded, team, night):
    night(0)
    team.write("stores.csv", "\n".join(["store,region", *STORES, *STORES[:1]]))
    night(1)
    began = embedded.history("stores.csv")[0].id
    night(2)

    copy = next(d for d in embedded.discrepancies("sales.csv") if d.kind.startswith("duplicate"))
    origin = embedded.blame(copy.id).origin

    assert (origin.name, origin.version) == ("lake/stores.csv", began)


def test_an_old_duplicate_in_a_source_first_appeared_in_its_own_version(embedded, team):
    def rows(count):
        return "id,code\n3,AB-1003\n" + "".join(f"{n},AB-{1000 + n}\n" for n in range(count))

    for count in (200, 300):
        team.write("orders.csv", rows(count))
        embedded.crawl(team.lake)

    copy = embedded.discrepancies("orders.csv")[0]

    assert embedded.blame(copy.id).origin.version == embedded.history("orders.csv")[-1].id
