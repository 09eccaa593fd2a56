"""Write a small catalog with every kind of record, in a folder named for the present format.

Run `python -m tests.formats.make` after raising FORMAT_VERSION. The folder of a released format
is never written again.
"""

import os
import pkgutil
import shutil
import sqlite3
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

import ground
from ground.catalog.auth.sessions import begin_session
from ground.catalog.catalog import client_of
from ground.catalog.core.records.alerts import ALERTED
from ground.catalog.core.records.causes import CAUSE_NEWS, CauseNews
from ground.catalog.core.records.datasets import ANALYSES
from ground.catalog.core.records.ingest import (
    DISPATCHED_CRAWLS,
    HISTORY_CURSORS,
    SHARED_TABLES,
    TASK_OUTCOMES,
    DispatchedCrawl,
    SharedTable,
)
from ground.catalog.core.records.retention import THINNED
from ground.catalog.core.space import Space
from ground.catalog.ingest.crawler import crawler_for
from ground.catalog.ingest.reading import Reader
from ground.catalog.ingest.recording import record
from ground.catalog.ingest.sources import begin_crawl
from ground.catalog.ingest.workers.encryption import QueueCipher
from ground.catalog.integrations.dbt import record_manifest
from ground.catalog.quality.queues import report_late_count
from ground.model.dataset import Declared
from ground.model.format_version import FORMAT_VERSION
from ground.model.graph import Reference
from ground.model.labels import QuarantineKey
from ground.model.messages import Chunks
from ground.model.observation import Code, Outcome, ReadTask
from ground.model.projects import DbtRelation, Exposure, Manifest, Model
from ground.model.usage import Use
from ground.model.writes import NewItem, NewVersion
from tests.catalog.shop import REPORT, deliver, fill, orders
from tests.gate.contracts import column, contract
from tests.support.events import column_lineage, dataset, event, field, schema
from tests.support.repository import Repository

HOME = "/srv"  # stands for the folder in which it was made
SETTINGS = """
sources.lake.uri = "../lake"
retention.alerts = 30
webhooks.ops = { url = "http://127.0.0.1:0/", secret = "env:LOGNAME" }  # so a delivery stays due
"""


def spaces():
    """Every space of records that the catalog declares."""
    found = pkgutil.walk_packages(import_module("ground.catalog").__path__, "ground.catalog.")
    values = (value for module in found for value in vars(import_module(module.name)).values())
    return [value for value in values if isinstance(value, Space)]


def answers(catalog):
    """What users stored, as they read it. Nothing here depends on how results are ranked."""
    return msgspec.to_builtins(
        {
            "datasets": {
                listed.name: [
                    (found := catalog.dataset(listed.id)).rows,
                    found.description,
                    [column.name for column in found.columns],
                    [(v.id, v.time, v.author) for v in catalog.history(listed.id)],
                    sorted(f"{e.source} > {e.target}" for e in catalog.lineage(listed.id).edges),
                    sorted(each.id for each in catalog.discrepancies(listed.id)),
                ]
                for listed in catalog.datasets()
            },
            "script": catalog.script("report.sql").text,
            "model": [(v.id, v.parents, repr(v.tags)) for v in catalog.versions("model")],
            "found": sorted(hit.name for hit in catalog.search("SalesRegion")),
            "runs": len(catalog.runs("dw:totals")),
        }
    )


def _crawl(catalog, lake):
    """Scripts in git, a table that is late, a fault that spreads, and a recipe."""
    fill(lake)
    Repository(lake).commit(
        {".gitignore": "*.csv\n", "tidy.recipe": '[[step]]\ndo = "drop"\ncolumn = "total"\n'}
    )
    (lake / "people.csv").write_text(
        "id,email\n" + "".join(f"{n},u{n}@example.org\n" for n in range(9))
    )
    for day in range(8):
        (lake / "daily.csv").write_text(orders(20 + day))
        os.utime(
            lake / "daily.csv", (time := datetime.now(UTC).timestamp() - 86400 * (7 - day), time)
        )
        catalog.crawl(lake)
    catalog.set_user("tester", "A Tester", "tester@example.org", ["data"])
    catalog.subscribe("report.csv", webhook="ops")
    catalog.send_alerts()
    deliver(lake, last="oops!")
    catalog.crawl(lake)
    catalog.send_alerts()
    catalog.run_recipe(lake / "tidy.recipe", lake / "raw" / "orders.csv", lake / "tidy.csv")
    run = catalog.start_crawl("lake")
    while catalog.crawl_run(run.id).state == "running":
        pass


def _report(catalog, lake):
    """What other programs tell: events, a dbt project and a query log."""
    lineage = column_lineage(total=[field("sales", "amount", "DIRECT/AGGREGATION")])
    totals = dataset("totals", schema=schema("total"), columnLineage=lineage)
    catalog.record_events(
        [event(type, ["sales"], [totals], at=n) for n, type in enumerate(("START", "COMPLETE"))]
    )
    catalog.alias("dw:sales", "orders.csv")
    catalog.register_dataset("planned", [Declared("id", "integer")], inputs=["report.csv"])
    [source], code = catalog.sources(), Code("SELECT 1 AS one")
    model = Model("one.sql", code, True, code.text, None, (), "one")
    relations, exposure = (
        {"one": DbtRelation("dw", "main", "one")},
        Exposure("board", "dashboard", ("one",)),
    )
    root = f"{source.uri}/dbt"
    client_of(catalog).call(
        record_manifest,
        source,
        Manifest(f"{root}/manifest.json", root, None, relations, (model,), (exposure,), ()),
    )
    catalog.record_usage(
        [Use("tester", query="SELECT id FROM orders"), Use("tester", dataset="report.csv")]
    )


def _govern(catalog):
    catalog.annotate("orders.csv", description="All orders", owner="tester", tags=["gold"])
    catalog.define("order", "A request to buy.")
    catalog.add_policy("personal", "marketing", "No consent.")
    catalog.restrict("dataset", "people.csv", allow=["data"])
    catalog.accept(catalog.discrepancies("tidy.csv")[0].id)
    catalog.pin("daily.csv", "code")
    token = catalog.create_token("reader", "reader", days=1).token
    begin_session(client_of(catalog).connection, token, timedelta(seconds=1))


def _monitor(catalog, lake):
    """A contract, a failed read, an assigned cause, a copy, an edit and a database."""
    contract(lake / "orders.odcs.yaml", column("id", "integer", required=True))
    (lake / "broken.parquet").write_text("PAR1")
    shutil.copy(lake / "people.csv", lake / "people_backup.csv")
    Repository(lake).commit({"report.sql": REPORT.replace("> 0", ">= 0")})
    catalog.crawl(lake)
    catalog.update_cause(catalog.causes()[0].id, assignee="tester", note="Looking into it.")
    with closing(sqlite3.connect(database := lake.with_name("shop.db"))) as db, db:
        db.execute("CREATE TABLE sales (id INT PRIMARY KEY, shop INT REFERENCES shops (id))")
        db.execute("INSERT INTO sales VALUES (1, 1)")
    catalog.crawl(f"sqlite:///{database}")
    (gone := lake.with_name("gone")).mkdir()
    (gone / "old.csv").write_text(orders(5))
    catalog.crawl(gone)
    catalog.remove("gone")


def _model(catalog):
    """An item of each kind, a tag of each type, a fork and a removal."""
    now = datetime.now(UTC)
    tags = {"loss": 0.5, "é": "ü", "n": 1, "good": True, "at": now, "times": [now], "sizes": [1, 2]}
    catalog.once("first").batch(
        [
            NewItem("rules", "structure"),
            NewItem("model"),
            NewItem("paper"),
            NewItem("cites", "edge", "cites", "model", "paper"),
            NewItem("library", "graph"),
            NewItem("trained", "lineage_edge", None, "paper", "model"),
            NewItem("training", "lineage_graph"),
        ],
        [
            NewVersion("rules", {"loss": "float"}, "structure"),
            NewVersion("model", tags, structure="rules"),
            NewVersion("paper", reference=Reference("https://example.org/paper", {"page": "1"})),
            NewVersion("cites", kind="edge"),
            NewVersion("library", kind="graph", members=["cites"]),
            NewVersion("trained", kind="lineage_edge"),
            NewVersion("training", kind="lineage_graph", members=["trained"]),
        ],
    )
    [root] = catalog.heads("model")
    for loss in (0.4, 0.3):
        catalog.add_version("model", {"loss": loss}, parents=[root.id], fork=True)
    catalog.remove_item("paper")


def _leave_unfinished(catalog, lake):
    """A crawl that was cut off, with what a cluster keeps of one."""
    (lake / "daily.csv").write_text(orders(40).replace("code", "kind", 1))
    crawler = crawler_for(str(lake / "daily.csv"), client_of(catalog).connection.settings)
    crawl, [seen] = client_of(catalog).call(begin_crawl, crawler.uri), crawler.observe()
    task = ReadTask(crawl.source, crawl.number, seen, "", seal=QuarantineKey.new())
    client_of(catalog).call(record, [Reader(crawler, client_of(catalog).connection.settings)(task)])

    thinned, cause = catalog.history("daily.csv")[-1].id, catalog.causes()[0].id
    QueueCipher(client_of(catalog).connection.own_context())

    def hand_over(tx):
        tx.put(
            DISPATCHED_CRAWLS,
            f"{crawl.number}:",
            DispatchedCrawl("lake", "tester", datetime.now(UTC), {}, True),
        )
        posted = {"totals/0": Chunks(0, (7,))}
        tx.put(SHARED_TABLES, "0", SharedTable(datetime.now(UTC), 1, 1, [[0], [1]], posted))
        tx.put(HISTORY_CURSORS, "postgresql://dw/shop", "2026-01-01T00:00:00Z")
        tx.put(THINNED, thinned, True)
        tx.delete(ANALYSES, thinned)
        tx.put(CAUSE_NEWS, "0", CauseNews(cause))
        report_late_count(tx, tx.latest(catalog.lookup("daily.csv").id), 0)
        tx.put(TASK_OUTCOMES, f"{crawl.number}:{seen.uri}", [Outcome("lake/daily.csv", "changed")])

    client_of(catalog).connection.own_context().transact(hand_over)


def make(target, scratch):
    (lake := scratch / "lake").mkdir()
    (first := scratch / "first").mkdir()
    (first / "ground.toml").write_text(SETTINGS)
    with ground.connect(first) as catalog:
        _crawl(catalog, lake)
        _report(catalog, lake)
        _govern(catalog)
        _monitor(catalog, lake)
        _model(catalog)
        _leave_unfinished(catalog, lake)
        moved = scratch / "moved.jsonl"
        moved.write_bytes(b"".join(catalog.export_lines()).replace(bytes(scratch), HOME.encode()))
    shutil.rmtree(target, ignore_errors=True)
    with ground.connect(target / "catalog") as catalog:
        catalog.import_(moved)
        catalog.export(target / "export.jsonl")
        (target / "answers.json").write_bytes(
            msgspec.json.format(msgspec.json.encode(answers(catalog)))
        )
        written = {space.name for space in spaces() if space != ALERTED}
        if missing := written - set(client_of(catalog).connection.store.spaces()):
            sys.exit(
                f"It has no record in {', '.join(sorted(missing))}. Have this program make one."
            )
    shutil.rmtree(target / "catalog" / "index")  # which a release may always build again


if __name__ == "__main__":
    os.environ["LOGNAME"] = "tester"  # the author of every version
    with TemporaryDirectory() as temporary:
        make(Path(__file__).with_name(str(FORMAT_VERSION)), Path(temporary).resolve())
