"""The stated limits of the model and of REST, just under and just over."""

import gzip
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ground.catalog.catalog import client_of
from ground.catalog.metamodel.writing import MAX_BATCH
from ground.model.errors import Invalid, LimitExceeded
from ground.model.names import MAX_NAME_LENGTH
from ground.model.page import MAX_LIMIT
from ground.model.tags import MAX_KEY_LENGTH
from ground.model.writes import NewItem, NewVersion
from ground_api.rest import bodies, endpoint
from ground_api.server import create_app
from tests.support.events import dataset, event

WIDEST = "\N{GRINNING FACE}"  # four bytes


@pytest.fixture
def post(embedded):
    """Sends to the application in this process, whose limits a test may then lower."""
    client = create_app(client_of(embedded).connection).test_client()
    token = embedded.create_token("tester", "writer").token
    client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {token}"
    return lambda path, **request: client.post(f"/api/v1{path}", **request)


def assert_refused(reply, status, told):
    assert (reply.status_code, told in reply.json["detail"]) == (status, True), reply.json


def test_the_longest_keys_and_the_largest_integers_are_kept(catalog):
    key, tags = WIDEST * MAX_NAME_LENGTH, {WIDEST * MAX_KEY_LENGTH: [-(2**63), 2**63 - 1]}
    catalog.create_item(key, type="model")

    assert catalog.add_version(key, tags).tags == tags
    assert [item.key for item in catalog.items(type="model", limit=MAX_LIMIT)] == [key]
    assert catalog.verify().faults == ()
    with pytest.raises(Invalid, match=str(MAX_NAME_LENGTH)):
        catalog.create_item(key + "x")
    with pytest.raises(Invalid, match=str(MAX_KEY_LENGTH)):
        catalog.add_version(key, {"x" * (MAX_KEY_LENGTH + 1): 1})
    with pytest.raises(Invalid, match="64-bit"):
        catalog.add_version(key, {"n": 2**63})
    with pytest.raises(Invalid, match=str(MAX_LIMIT)):
        catalog.items(limit=MAX_LIMIT + 1)


def test_a_word_that_is_not_among_the_choices_is_answered_with_them(embedded):
    with pytest.raises(Invalid, match="one of: out, in, both"):
        embedded.neighbours("model", direction="up")


def test_the_size_of_a_batch(embedded):
    versions = [NewVersion("model")] * MAX_BATCH

    with pytest.raises(LimitExceeded, match=f"{MAX_BATCH:,}"):
        embedded.batch([NewItem("model")], versions)
    assert len(embedded.batch([NewItem("model")], versions[1:]).versions) == MAX_BATCH - 1


@pytest.mark.parametrize("encoding", ["identity", "gzip"])
def test_the_size_of_a_json_body(post, monkeypatch, encoding):
    monkeypatch.setattr(bodies, "MAX_JSON_BYTES", 1 << 20)

    def send(size):
        body = b'{"key": "model"}'.ljust(size)
        data = gzip.compress(body) if encoding == "gzip" else body
        return post("/nodes", data=data, headers={"Content-Encoding": encoding})

    assert_refused(send((1 << 20) + 1), 413, "1 MiB")
    assert send(1 << 20).status_code == 201


def test_the_values_in_a_json_body(post, monkeypatch):
    monkeypatch.setattr(bodies, "MAX_JSON_VALUES", 100)

    assert_refused(post("/lineage/batch", json=[0] * 101), 413, "100 commas")
    assert post("/lineage/batch", json=[0] * 100).json["summary"]["received"] == 100


@pytest.mark.parametrize("path", ["/lineage", "/lineage/batch"])
def test_the_depth_of_a_json_body(post, path):
    def send(depth):
        """With structs within structs, which Ground itself walks."""
        is_batch = path.endswith("batch")
        structs, lists = divmod(depth - is_batch - 5, 2)
        schema = {"note": []} if lists else {}
        for _ in range(structs):
            schema = {"fields": [{"name": "f", **schema}]}
        sent = event(outputs=[dataset("table", schema=schema)])
        return post(path, json=[sent] if is_batch else sent)

    assert_refused(send(bodies.MAX_JSON_DEPTH + 1), 413, f"{bodies.MAX_JSON_DEPTH} deep")
    assert send(bodies.MAX_JSON_DEPTH).json["status"] == "success"


TEXTS = st.text('[]{}"\\ a')


@given(st.recursive(TEXTS, lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner)))
def test_depth_is_told_from_json_as_from_its_value(value):
    def depth(value):
        inner = value.values() if isinstance(value, dict) else value
        return 0 if isinstance(value, str) else 1 + max(map(depth, inner), default=0)

    text = json.dumps([value]).encode()

    assert bodies.is_deeper(text, depth(value))
    assert not bodies.is_deeper(text, depth(value) + 1)


def test_the_size_of_a_form(post, monkeypatch):
    monkeypatch.setattr(bodies, "MAX_FORM_BYTES", 2 << 20)

    def send(size=10, **fields):
        file = io.BytesIO(b"id\n1\n2\n".ljust(size, b"\n")), "table.csv"
        return post("/datasets", data={"name": "table", "file": file, **fields})

    assert_refused(send(2 << 20), 413, "GiB")
    assert_refused(send(description="x" * (bodies.MAX_FIELD_BYTES + 1)), 413, "1 MiB")
    assert_refused(send(inputs=["table"] * (bodies.MAX_FIELDS - 1)), 413, "1,000 fields")
    assert send((2 << 20) - 1000).status_code == 201
    assert send(description="x" * bodies.MAX_FIELD_BYTES).status_code == 201
    assert send(inputs=["other"] * (bodies.MAX_FIELDS - 2)).status_code == 201


def test_the_length_of_an_idempotency_key(post):
    def send(length):
        return post("/nodes", json={"key": "model"}, headers={"Idempotency-Key": "k" * length})

    assert_refused(send(endpoint.MAX_KEY_LENGTH + 1), 422, str(endpoint.MAX_KEY_LENGTH))
    assert send(endpoint.MAX_KEY_LENGTH).status_code == 201
