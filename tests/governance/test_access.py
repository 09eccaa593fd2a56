"""What a rule hides leaks through nothing."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from ground.catalog.auth.tokens import authenticate
from ground.catalog.catalog import client_of
from ground.model.errors import Forbidden, NotFound, Unauthenticated
from tests.governance.acting import acting
from tests.governance.asking import Asker
from tests.support.events import dataset, event

ORDERS = "id,staff_id\n" + "".join(f"{n},E{100 + n % 150}\n" for n in range(300)) + "300,E999\n"
PAY = "staff_id,zzwage\n" + "".join(f"E{100 + n},{n}\n" for n in range(199)) + "E299,zzoops\n"


def fill(catalog, lake):
    (lake / "orders.csv").write_text(ORDERS)
    (lake / "zzpay.csv").write_text(PAY)
    (lake / "report.sql").write_text(
        "CREATE TABLE report AS SELECT id FROM orders JOIN zzpay USING (staff_id)"
    )
    (lake / "report.csv").write_text("id\n1\n2\n")
    catalog.crawl(lake)
    catalog.annotate("zzpay.csv", description="zzsalaries", tags={"tier": "Private"})
    catalog.register_script("notes.sql", "SELECT 1", inputs=["orders.csv"])
    catalog.annotate("report.csv", tags={"declared.inputs": ["zzpay.csv", "orders.csv"]})


def names(found):
    return [one.name for one in found]


def test_every_route_and_page_as_nobody_as_a_reader_and_as_a_barred_user(embedded, lake):
    fill(embedded, lake)
    queries = [
        "SELECT * FROM orders, zzpay",
        "SELECT zzwage FROM orders JOIN zzpay ON orders.staff_id = zzpay.staff_id",
        "INSERT INTO report SELECT zzwage FROM zzpay",
    ]
    embedded.record_usage([{"user": "u", "query": query} for query in queries])
    read = dataset(f"{lake}/zzpay.csv", "file")
    embedded.record_event(event(inputs=[read], outputs=["made"], job="zzjob"))
    parent = {"job": {"namespace": "etl", "name": "zzjob"}, "run": {"runId": "1"}}
    embedded.record_event(event(outputs=["other"], job="child", run="2", parent=parent))
    embedded.restrict("dataset", "zzpay.csv", deny=["bob"])
    pay, orders = embedded.dataset("zzpay.csv"), embedded.dataset("orders.csv")
    flags = [embedded.discrepancies(name)[0].id for name in ("zzpay.csv", "orders.csv")]
    flags += [cause.id for cause in embedded.causes()]
    subjects = [pay.id, pay.version, *flags, orders.id, "report.csv", "report.sql", "etl:child"]
    ann, bob = (
        Asker(embedded, embedded.create_token(*who).token)
        for who in (("ann", "reader"), ("bob", "writer"))
    )
    document = ann.document()

    def told(asker):
        replies = [*asker.pages(subjects), *asker.routes(document, subjects)]
        assert [(route, r.text) for route, _, r in replies if r.status_code >= 500] == []
        return {
            route
            for route, subject, reply in replies
            if re.search(
                f"zz(?:pay|wage|oops|sal|job)|{pay.id}|{pay.version}",
                reply.text.replace(subject, ""),
            )
        }

    nobody = Asker(embedded).routes(document, subjects[:1])
    assert {route for route, _, r in nobody if r.status_code != 401} == {"get /api/v1/health"}
    assert all("Sign in" in reply.text for _, _, reply in Asker(embedded).pages(subjects[:1]))
    assert len(told(ann)) > 30
    assert told(bob) == set()


@pytest.mark.parametrize(
    ("scope", "target"), [("dataset", "zzpay.csv"), ("tag", "tier=private"), ("tag", "tier")]
)
def test_only_those_allowed_see_it_now_or_in_the_past(catalog, lake, scope, target):
    fill(catalog, lake)
    before = datetime.now(UTC)
    catalog.set_user("ann", groups=["Finance"])
    catalog.restrict(scope, target, allow=["group:finance"])
    ann, bob = acting(catalog, "ann"), acting(catalog, "bob")

    assert "lake/zzpay.csv" in names(ann.related("orders.csv"))
    assert "lake/zzpay.csv" not in names(bob.related("orders.csv"))
    assert names(bob.datasets(as_of=before)) == ["lake/orders.csv", "lake/report.csv"]
    assert not bob.search("zzwage")
    with pytest.raises(NotFound):
        bob.dataset("zzpay.csv", as_of=before)
    assert names(catalog.search("zzwage")) == ["lake/zzpay.csv"]


def test_a_page_is_full_however_much_is_hidden(embedded, lake, tmp_path, cli):
    for n in range(40):
        (lake / f"t{n}.csv").write_text(f"a\n{n}\n")
    embedded.crawl(lake)
    embedded.register_dataset("open/t", [{"name": "a"}])
    cli("access", "set", "source", "lake")
    bob = acting(embedded, "bob")

    assert names(bob.search("t", limit=1)) == names(bob.datasets(limit=1)) == ["open/t"]
    assert not bob.sources()

    assert "Removed the rule for the source lake." in cli("access", "remove", "source", "lake")
    assert len(bob.datasets()) == 41


def test_a_barred_writer_changes_nothing_hidden_and_all_else_as_usual(embedded, lake):
    fill(embedded, lake)
    embedded.restrict("dataset", "zzpay.csv", deny=["bob"])
    bob, pay = acting(embedded, "bob", "writer"), embedded.dataset("zzpay.csv")
    lineage = embedded.lineage("report.csv")

    with pytest.raises(Forbidden):
        bob.register_dataset("lake/zzpay.csv", [{"name": "a"}])
    with pytest.raises(Forbidden):
        bob.annotate("report.csv", owner="bob")  # which would lose the input that he cannot see
    bob.annotate("orders.csv", owner="bob")
    bob.register_dataset("mine", [{"name": "a"}])

    assert names(bob.search(tags=["owner=bob"])) == ["lake/orders.csv"]
    assert (embedded.dataset("zzpay.csv"), embedded.lineage("report.csv")) == (pay, lineage)
    assert not embedded.verify().faults


def test_a_token_expires(embedded):
    store = client_of(embedded).connection.store
    usual, brief = embedded.create_token("b"), embedded.create_token("a", days=1e-9)

    with pytest.raises(Unauthenticated, match="expired"):
        authenticate(store, brief.token)
    assert authenticate(store, usual.token).name == "b"
    [listed] = embedded.tokens()
    assert listed.expires - listed.created == timedelta(days=90)
    embedded.create_token("a")


def test_grants_leave_a_trail(embedded, cli):
    cli("user", "set", "ann", "--groups", "finance, audit")
    cli("access", "set", "tag", "private", "--allow", "group:finance")
    cli("token", "create", "ann")
    assert [group["name"] for group in cli("groups", "--json")["results"]] == ["audit", "finance"]
    cli("user", "remove", "ann")

    actions = [deed.action for deed in embedded.audit_trail()]

    assert actions == ["remove user", "revoke token", "create token", "restrict", "set user"]
    assert not embedded.users()
