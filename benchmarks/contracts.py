"""Contracts beside datacontract-cli, which needs an environment of its own.

python -m benchmarks.contracts verdicts PEER            20 contracts, on CSV and on Parquet
python -m benchmarks.contracts speed PEER FOLDER SCALE  TPC-H's lineitem; scale 1.35 is 1 GB
python -m benchmarks.contracts drafts PEER ARCHIVE...   drafts, tried on later versions
"""

import copy
import json
import subprocess
import sys
import tarfile
import tempfile
import time
from collections import Counter
from pathlib import Path

import duckdb
import yaml

import ground

BIN = Path(sys.executable).parent
DRAFTED_FROM = 8
TYPES = {
    **dict.fromkeys(("l_orderkey", "l_partkey", "l_suppkey", "l_linenumber"), "integer"),
    **dict.fromkeys(("l_quantity", "l_extendedprice", "l_discount", "l_tax"), "number"),
    **dict.fromkeys(("l_returnflag", "l_linestatus"), "string"),
    **dict.fromkeys(("l_shipdate", "l_commitdate", "l_receiptdate"), "date"),
    **dict.fromkeys(("l_shipinstruct", "l_shipmode", "l_comment"), "string"),
}


def options(**given):
    return {"logicalTypeOptions": given}


def metric(name, arguments=None, **threshold):
    rule = {"metric": name, **threshold} | ({"arguments": arguments} if arguments else {})
    return {"quality": [rule]}


def query(text, **threshold):
    return {"quality": [{"type": "sql", "query": text, **threshold}]}


KEY, REQUIRED = {"primaryKey": True}, {"required": True}
LATE = "SELECT count(*) FROM {object} WHERE l_receiptdate < l_shipdate"
# Changes to the columns, and under None to the table.
CASES = [
    {"l_orderkey": KEY, "l_linenumber": KEY},
    {"l_orderkey": KEY},
    {"l_orderkey": {"unique": True}},
    {"l_comment": REQUIRED},
    {"l_tax": REQUIRED},
    {"l_gone": {"logicalType": "string"}},
    {"l_quantity": options(minimum=1, maximum=50)},
    {"l_quantity": options(exclusiveMaximum=50)},
    {"l_shipmode": options(minLength=3, maxLength=7)},
    {"l_shipmode": options(pattern="^[A-Z]+$")},
    {"l_shipmode": options(pattern="[A-Z]{3}")},
    {"l_returnflag": metric("invalidValues", {"validValues": list("ANR")}, mustBe=0)},
    {"l_returnflag": metric("invalidValues", {"validValues": ["A"]}, mustBeLessThan=9)},
    {"l_tax": metric("nullValues", mustBeLessThan=2, unit="percent")},
    {"l_shipinstruct": metric("missingValues", {"missingValues": [None, "NONE"]}, mustBe=0)},
    {"l_linenumber": metric("duplicateValues", mustBe=7)},
    {None: metric("rowCount", mustBeBetween=[1, 100])},
    {None: metric("duplicateValues", {"properties": ["l_orderkey", "l_linenumber"]}, mustBe=0)},
    {None: query(LATE, mustBe=0)},
    {"l_discount": query("SELECT avg({property}) FROM {object}", mustBeGreaterThan=0.2)},
]
TIMED = [CASES[at] for at in (0, 3, 6, 8, 11, 13, 18)]


def write_contract(table, cases):
    described = {name: {"name": name, "logicalType": kind} for name, kind in TYPES.items()}
    whole = {"name": "lineitem"}
    for name, change in (item for case in copy.deepcopy(cases) for item in case.items()):
        (described.setdefault(name, {"name": name}) if name else whole).update(change)
    server = {"server": "own", "type": "local", "path": str(table), "format": table.suffix[1:]}
    document = {
        "apiVersion": "v3.1.0",
        "kind": "DataContract",
        "id": "lineitem",
        "version": "1.0.0",
        "status": "active",
        "servers": [server],
        "schema": [whole | {"properties": list(described.values())}],
    }
    (file := table.with_name("lineitem.odcs.yaml")).write_text(yaml.safe_dump(document))
    return file


def lineitem(folder, scale):
    if not (table := folder / "lineitem.csv").exists():
        words = ["csv", "-s", scale, "--tables", "lineitem", "--output-dir", folder]
        subprocess.run([BIN / "tpchgen-cli", *words], check=True)
    return table


def in_peer(peer, action, files):
    """One process for all the files, since it takes seconds to start."""
    code = (
        "import sys, json; from datacontract.data_contract import DataContract as D; print(json."
        f"dumps([D(data_contract_file=f).{action}().result.value for f in sys.argv[1:]]))"
    )
    done = subprocess.run([Path(peer).with_name("python"), "-c", code, *files], capture_output=True)
    return [result in ("passed", "warning") for result in json.loads(done.stdout.splitlines()[-1])]


def verdicts(peer):
    with tempfile.TemporaryDirectory() as scratch:
        folder, files = Path(scratch), []
        rows = f"""SELECT * REPLACE (if(l_orderkey % 97 = 0, NULL, l_tax) AS l_tax)
                   FROM '{lineitem(folder, "0.002")}'"""
        for suffix in ("csv", "parquet"):
            duckdb.sql(f"COPY ({rows}) TO '{(table := folder / f'rows.{suffix}')}'")
            for at, case in enumerate(CASES):
                files.append(write_contract(table, [case]).rename(folder / f"{at}-{suffix}.yaml"))
        ours, theirs = [ground.check(None, f).passed for f in files], in_peer(peer, "test", files)
    differ = [file.name for file, a, b in zip(files, ours, theirs, strict=True) if a != b]
    print(f"{len(files) - len(differ)} of {len(files)} verdicts equal; {sum(ours)} pass.", *differ)


def speed(peer, folder, scale):
    table = lineitem(Path(folder).resolve(), scale)
    file, seconds = write_contract(table, TIMED), []
    for command in ([BIN / "ground", "check", table, "--contract", file], [peer, "test", file]):
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        seconds.append(time.perf_counter() - start)
    print(
        f"{table.stat().st_size / 1e6:,.0f} MB: Ground {seconds[0]:.1f} s, datacontract-cli "
        f"{seconds[1]:.1f} s, ratio {seconds[0] / seconds[1]:.2f}"
    )


def drafts(peer, *archives):
    """Each archive holds a table's versions. The draft is made from the first few."""
    passed, files = [], []
    with tempfile.TemporaryDirectory() as scratch:
        for archive in map(Path, archives):
            (lake := Path(scratch, archive.stem, "lake")).mkdir(parents=True)
            table, file, broken = lake / "table.csv", lake.parent / "table.odcs.yaml", Counter()
            with tarfile.open(archive) as tar, ground.connect(lake.parent / "catalog") as catalog:
                for number, member in enumerate(tar, 1):
                    table.write_bytes(tar.extractfile(member).read())
                    if number <= DRAFTED_FROM:
                        catalog.crawl(lake)
                        file.write_text(catalog.draft_contract("table.csv"))
                        continue
                    report = ground.check(table, file)
                    passed.append(report.passed)
                    failed = (one for one in report.results if one.status == "failed")
                    broken.update(f"{one.column} {one.rule:.40}" for one in failed)
            kinds = Counter(one.kind for one in report.results if one.kind != "column")
            print(archive.name, dict(kinds), "broken:", dict(broken), flush=True)
            files.append(file)
        linted = sum(in_peer(peer, "lint", files))
    print(f"{sum(passed)} of {len(passed)} later versions pass; {linted} of {len(files)} lint.")


if __name__ == "__main__":
    {"verdicts": verdicts, "speed": speed, "drafts": drafts}[sys.argv[1]](*sys.argv[2:])
