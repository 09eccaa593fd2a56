"""The MCP server, through the SDK's own client."""

import json
import re
import subprocess
from contextlib import contextmanager

import anyio
import httpx
import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

import ground
from ground.catalog.catalog import client_of
from ground.model.dataset import Declared
from ground.model.row_changes import RowChange
from ground_api.demo import lake as demo
from ground_api.mcp import replies
from ground_api.mcp.replies import NOTICE
from ground_api.mcp.server import Backend, create_server
from tests.support.servers import GROUND


def talk(server, conversation):
    """Run `conversation(call, tools)`. A call returns its JSON, or the text of its error."""

    async def run():
        async with Client(server) as client:

            def call(tool, **arguments):
                reply = anyio.from_thread.run(client.call_tool, tool, arguments)
                text = reply.content[0].text
                return text if reply.is_error else json.loads(text)

            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            return await anyio.to_thread.run_sync(conversation, call, tools)

    return anyio.run(run)


def in_process(catalog, token=None, write=False, max_tokens=4000):
    backend = Backend(client_of(catalog).connection)
    return create_server(backend, token, write=write, max_tokens=max_tokens)


@contextmanager
def over_http(*location):
    command = [*GROUND, "--catalog", *map(str, location), "mcp", "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://\S+", server.stdout.readline())[0]
        finally:
            server.terminate()


def test_an_agent_goes_from_a_question_to_the_commit_at_fault(lake, tmp_path, monkeypatch):
    """The demo's lake, with one flight in 20, and with its scripts in git."""
    whole = demo._real_table

    def thinned(name):
        header, *rows = whole(name)
        return [
            header,
            *(r for n, r in enumerate(rows) if n % 20 == 0 or name != "flights" or r[1] == "12"),
        ]

    def git(*words):
        identity = "-c", "user.name=Test", "-c", "user.email=test@example.com"
        return subprocess.check_output(["git", "-C", lake, *identity, *words], text=True).strip()

    monkeypatch.setattr(demo, "_real_table", thinned)
    git("init", "-q")
    with ground.connect(tmp_path / "catalog") as catalog:
        for delivery in demo.deliveries(lake):
            git("add", "scripts")
            git("commit", "-qm", delivery)
            catalog.crawl(lake)

    def conversation(call, tools):
        hits = call("search", text="Why do some routes look odd?", kind="dataset")["results"]
        causes = call("causes", name=hits[0]["name"])
        assert causes["notice"] == NOTICE
        return causes["results"][0]["blame"]

    command, *words = *GROUND, "--catalog", str(tmp_path / "catalog"), "mcp"
    blame = talk(StdioServerParameters(command=command, args=words), conversation)

    assert (blame["origin"]["name"], blame["commit"]) == (
        "lake/scripts/routes.sql",
        git("rev-parse", "HEAD"),
    )


def test_a_barred_token_cannot_tell_a_hidden_table_from_a_missing_one(catalog, shop):
    (shop / "payroll.csv").write_text(
        "customer_id,wage_band\n"
        + "".join(f"{n % 40 + 1},Quokka\n" for n in range(200))
        + "1,#REF!\n"
    )
    (shop / "pay.sql").write_text("CREATE TABLE payroll AS SELECT customer_id FROM customers")
    catalog.crawl(shop)
    catalog.restrict("dataset", "payroll", deny=["eve"])
    flagged = catalog.discrepancies("payroll")[0].id

    def everything(subject, id):
        def conversation(call, tools):
            given = {"name": subject, "text": f"{subject} wages", "question": f"{subject} wages"}
            given |= {"sql": f"SELECT wage FROM {subject}", "value": "quokka", "column": None}
            given |= {"discrepancy_id": id, "id": id}
            replies = {
                name: call(
                    name, **{k: v for k, v in given.items() if k in tool.input_schema["properties"]}
                )
                for name, tool in tools.items()
            }
            return json.dumps(replies).replace(subject, "").replace(id, "")

        return conversation

    barred = in_process(catalog, catalog.create_token("eve", "writer").token, write=True)
    hidden = talk(barred, everything("payroll", flagged))

    assert "Ground failed" not in hidden
    assert hidden == talk(barred, everything("zzzzzzz", "0" * 26 + "-00000000"))
    assert not re.search(
        "payroll|wage_band|Quokka|pay.sql", talk(barred, everything("customers", "x-y"))
    )
    assert "wage_band" in talk(in_process(catalog), everything("payroll", flagged))


def test_it_writes_only_if_it_is_started_so_and_the_token_may(embedded):
    embedded.register_dataset("orders", [Declared("id")])

    def annotate(call, tools):
        return len(tools), call("annotate", name="orders", description="Sales", tags={"tier": 2})

    count, refusal = talk(in_process(embedded), annotate)
    assert count == 18 and refusal.startswith('There is no tool "annotate"')
    reader = embedded.create_token("ann").token
    assert "higher role" in talk(in_process(embedded, reader, write=True), annotate)[1]
    assert embedded.dataset("orders").description is None
    assert talk(in_process(embedded, write=True), annotate)[0] == 20
    assert embedded.dataset("orders").description == "Sales"


def test_a_long_reply_is_paged_and_an_error_says_what_to_try(embedded):
    columns = [f"column_number_{n}" for n in range(300)]
    embedded.register_dataset("wide", list(map(Declared, columns)), description="word " * 9000)
    for number in range(25):
        embedded.register_dataset(f"t{number:02}", [Declared("price")], description="long " * 40)

    def conversation(call, tools):
        def pages(tool, **arguments):
            replies = [call(tool, **arguments)]
            while "next" in replies[-1]:
                replies.append(call(tool, **arguments, cursor=replies[-1]["next"]))
            assert max(len(json.dumps(reply, separators=",:")) for reply in replies) < 3 * 1000
            return replies

        assert [c["name"] for p in pages("dataset", name="wide") for c in p["columns"]] == columns
        hits = [hit["name"] for page in pages("search", text="price") for hit in page["results"]]
        assert hits == [f"t{number:02}" for number in range(25)]
        assert "Call `search`" in call("dataset", name="nothing")
        assert call("related", name=__file__) == call("related", name=__file__ + "x").replace(
            "pyx", "py"
        )
        assert "Use: name, " in call("dataset", table="wide")
        assert "needs name" in call("dataset")
        assert "cursor must be" in call("search", cursor="next")

    talk(in_process(embedded, max_tokens=1000), conversation)


def test_over_http_each_request_acts_as_its_own_token(embedded, remote, tmp_path):
    for name in ("open/orders", "secret/orders"):
        embedded.register_dataset(name, [Declared("id")])
    embedded.restrict("source", "secret", deny=["eve"])
    eve = embedded.create_token("eve").token

    def found(url, token):
        http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"})
        reply = talk(streamable_http_client(url, http_client=http), lambda call, _: call("search"))
        return [hit["name"] for hit in reply["results"]]

    for location in [tmp_path / "catalog"], [remote.url, "--token", remote.token]:
        with over_http(*location) as url:
            assert found(url, eve) == ["open/orders"]
            assert found(url, remote.token) == ["open/orders", "secret/orders"]
            for headers in {}, {"Authorization": "Bearer ground_wrong"}:
                assert httpx.post(url, json={}, headers=headers, timeout=60).status_code == 401


def test_a_column_named_like_a_field_that_is_left_out_stays_in_a_reply():
    columns = {"id": 2, "name": 3, "variance": 4}

    text = replies.reply(RowChange(changed=9, columns=columns), replies.Cursor(0, None), 2000, 10)

    assert json.loads(text)["columns"] == columns
