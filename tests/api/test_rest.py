"""The REST API, through a real server."""

import gzip
import re

import httpx
import pytest

import ground
from ground.catalog.catalog import operations
from ground.catalog.core.operation import Upload
from ground.model.errors import Ambiguous, Forbidden, NotFound, Unauthenticated, Unavailable
from ground.model.writes import NewItem
from tests.catalog.shop import deliver, fill, orders


@pytest.fixture
def http(remote):
    headers = {"Authorization": f"Bearer {remote.token}"}
    with httpx.Client(base_url=f"{remote.url}/api/v1", headers=headers, timeout=60) as client:
        yield client


def routes(http):
    paths = http.get("/openapi.json").json()["paths"]
    return [(method, path) for path, methods in paths.items() for method in methods]


def test_every_route_but_health_refuses_a_caller_without_a_working_token(remote, http):
    revoked = remote.create_token("gone", "admin").token
    remote.revoke_token("gone")
    every = [*routes(http), ("get", "/api/v1/openapi.json"), ("get", "/api/v1/nonsense")]

    with httpx.Client(base_url=remote.url, timeout=60) as stranger:
        answered = {
            path
            for headers in ({}, {"Authorization": f"Bearer {revoked}"}, {"Authorization": "Bearer"})
            for method, path in every
            if stranger.request(method, re.sub(r"{\w+}", "1", path), headers=headers).status_code
            != 401
        }

    assert len(every) > len(list(operations()))
    assert answered == {"/api/v1/health"}


def test_a_role_bounds_what_a_token_may_do_and_its_name_is_the_author(remote, tmp_path):
    secrets = {role: remote.create_token(role, role).token for role in ("reader", "writer")}

    with ground.connect(remote.url, secrets["writer"]) as writer:
        writer.create_item("a")
        assert writer.add_version("a").author == "writer"
        with pytest.raises(Forbidden, match="admin"):
            writer.create_token("mine", "admin")
    with ground.connect(remote.url, secrets["reader"]) as reader:
        assert len(reader.versions("a")) == 1
        with pytest.raises(Forbidden, match="writer"):
            reader.add_version("a")
    with ground.connect(remote.url) as nobody, pytest.raises(Unauthenticated):
        nobody.items()
    stored = b"".join(path.read_bytes() for path in (tmp_path / "catalog").glob("catalog.db*"))
    assert not any(secret.encode() in stored for secret in secrets.values())


def test_a_url_gives_the_answers_that_the_folder_does(remote, embedded, lake, tmp_path):
    fill(lake)
    (lake / "odd name?#%2F..csv").write_text("a\n1\n")
    remote.crawl(lake)
    deliver(lake, last="oops!")
    assert remote.crawl(lake).changed == ["lake/raw/orders.csv", "lake/report.csv"]
    flag = remote.discrepancies("report.csv")[0]

    for ask in (
        lambda catalog: catalog.search("region"),
        lambda catalog: catalog.dataset(lake / "raw" / "orders.csv"),
        lambda catalog: catalog.dataset("lake/odd name?#%2F..csv"),
        lambda catalog: catalog.show("report.sql"),
        lambda catalog: catalog.history("orders"),
        lambda catalog: catalog.diff("orders"),
        lambda catalog: catalog.lineage("report.csv", "reference"),
        lambda catalog: catalog.discrepancies(),
        lambda catalog: catalog.blame(flag.id),
        lambda catalog: catalog.why("report.csv"),
        lambda catalog: catalog.impact("orders"),
        lambda catalog: catalog.related("orders", column="customer"),
        lambda catalog: catalog.verify(),
    ):
        assert ask(remote) == ask(embedded)
    remote.export(tmp_path / "remote.jsonl")
    embedded.export(tmp_path / "local.jsonl")
    assert (tmp_path / "remote.jsonl").read_bytes() == (tmp_path / "local.jsonl").read_bytes()


def test_the_client_follows_pages_and_raises_the_servers_errors(remote, http):
    remote.batch([NewItem(f"n{n:04}") for n in range(1200)])
    remote.register_script("a/x.sql", "SELECT 1")
    remote.register_script("b/x.sql", "SELECT 1")

    assert len(http.get("/nodes").json()["results"]) == 1000
    assert len(remote.items()) == 1202
    with pytest.raises(Ambiguous, match=r"a/x\.sql, b/x\.sql"):
        remote.script("x.sql")
    with pytest.raises(NotFound):
        remote.item("..")


def test_a_server_that_is_not_there_is_said_to_be_so():
    with ground.connect("http://127.0.0.1:1") as catalog, pytest.raises(Unavailable, match="serve"):
        catalog.search("x")


def test_a_dataset_is_registered_from_an_upload_or_a_schema_and_versioned_by_name(http):
    form = {"name": "orders", "tags": '{"tier": 1}'}
    first = http.post("/datasets", data=form, files={"file": ("../../o.csv", orders())})
    second = http.post("/datasets", json={"name": "orders", "schema": [{"name": "id"}]})

    assert (first.status_code, first.json()["rows"], first.json()["tags"]) == (
        201,
        200,
        {"tier": 1},
    )
    [found] = http.get("/datasets", params={"name": "orders"}).json()["results"]
    assert found["id"] == first.json()["id"] == second.json()["id"]
    assert len(http.get(f"/datasets/{found['id']}/versions").json()["results"]) == 2


def test_an_upload_that_is_repeated_under_a_key_is_not_analysed_again(embedded, lake, monkeypatch):
    file = Upload(str(fill(lake) / "report.csv"))
    first = embedded.once("key").register_dataset("report", file=file)
    monkeypatch.delattr("ground.catalog.ingest.registering.analyse")

    assert embedded.once("key").register_dataset("report", file=file) == first


def test_a_stale_parent_is_a_conflict_unless_it_forks(http):
    versions = f"/nodes/{http.post('/nodes', json={'key': 'a'}).json()['id']}/versions"
    tags = {"at": {"timestamp": "2026-03-01T12:00:00Z"}, "n": [1, 2]}
    root = http.post(versions, json={"tags": tags}).json()
    http.post(versions, content=gzip.compress(b"{}"), headers={"Content-Encoding": "gzip"})

    stale = http.post(versions, json={"parents": [root["id"]]})
    forked = http.post(versions, json={"parents": [root["id"]], "fork": True})

    assert (stale.status_code, forked.status_code) == (409, 201)
    assert stale.headers["Content-Type"] == "application/problem+json"
    assert http.get(f"/versions/{root['id']}").json()["tags"] == tags


def test_a_bad_body_is_refused_by_field_and_writes_nothing(http):
    http.post("/nodes", json={"key": "a"})
    log = http.get("/changes").json()
    bad = [
        ("/nodes", {}, "key"),
        ("/nodes", {"key": 5}, "key"),
        ("/nodes", {"key": "b", "colour": "red"}, "colour"),
        ("/edges", {"key": "e", "source": "a"}, "target"),
        ("/nodes/a/versions", {"tags": {"deep": {"a": 1}}}, "deep"),
        ("/nodes/a/versions", {"parents": ["nonsense"]}, "parents"),
        ("/batch", {"items": [{"key": "b"}, {"key": "c", "kind": "vertex"}]}, "items.1.kind"),
        ("/batch", {"items": [{"key": "b"}], "versions": [{"item": "z"}]}, "versions[0]"),
        ("/datasets", {"name": "d", "file": "/etc/hostname"}, "file"),
    ]

    for path, body, field in bad:
        reply = http.post(path, json=body)
        assert 400 <= reply.status_code < 500
        assert field in reply.json()["detail"]
    for content, status in ((b"{", 422), (b"[" * 100_000, 413), (b'{"key": "\\ud800"}', 422)):
        assert http.post("/nodes", content=content).status_code == status
    assert (
        http.post(
            "/datasets", files={"name": (None, "d"), "file": (None, "/etc/hostname")}
        ).status_code
        == 422
    )
    assert http.get("/changes").json() == log
