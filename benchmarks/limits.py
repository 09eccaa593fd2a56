"""Each stated limit at its real size, just under and just over, with memory and time capped.

A trial has a process of its own. Only Linux tells its peak memory apart from that of its input.
"""

import argparse
import gzip
import json
import multiprocessing
import random
import re
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from http import HTTPStatus
from pathlib import Path
from tempfile import TemporaryDirectory

import ground
from ground.catalog.catalog import Catalog, client_of
from ground.catalog.core.local_connection import LocalConnection
from ground.model.usage import Use
from ground.model.writes import NewItem, NewVersion
from ground_api.server import create_app
from tests.support.events import event

CPU_SECONDS, DATA_BYTES = 120, 6 << 30
MB = 1 << 20
RENAME = '[[step]]\ndo = "rename"\ncolumn = "c{}"\nto = "c{}"\n'
UNFOLD = '[[step]]\ndo = "unfold"\nnames = "key"\nvalues = "value"\n'

Trial = Callable[[], object]
Case = Callable[[int, Path], Trial]  # makes an input of a size, in a folder
CASES: dict[str, tuple[Case, int, int]] = {}


def limit(size: int, within: int = 0) -> Callable[[Case], Case]:
    """A case is tried at `size`, and just past it, give or take `within`."""

    def register(case: Case) -> Case:
        CASES[case.__name__] = case, size - within, size + within + 1
        return case

    return register


def _profile(path: Path, text: str) -> Trial:
    path.write_text(text)
    return partial(ground.profile, path)


def _catalog(folder: Path) -> Catalog:
    return ground.connect(folder / "catalog")


def _crawl(catalog: Catalog, path: Path) -> None:
    if failed := catalog.crawl(path).failed:
        raise ground.GroundError(failed[0].cause)


def _recipe(folder: Path, table: str, steps: str) -> Trial:
    recipe, source, output = (folder / name for name in ("r.recipe", "t.csv", "out.csv"))
    recipe.write_text(steps)
    source.write_text(table)
    return partial(_catalog(folder).run_recipe, recipe, source, output)


def _post(folder: Path, path: str, body: bytes) -> Trial:
    catalog, packed = _catalog(folder), gzip.compress(body)
    assert isinstance(client_of(catalog).connection, LocalConnection)
    client, token = (
        create_app(client_of(catalog).connection).test_client(),
        catalog.create_token("a", "writer"),
    )
    headers = {"Authorization": f"Bearer {token.token}", "Content-Encoding": "gzip"}

    def send() -> None:
        reply = client.post(f"/api/v1{path}", data=packed, headers=headers)
        if reply.status_code == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
            raise ground.GroundError(reply.get_json()["detail"])
        assert reply.status_code < HTTPStatus.BAD_REQUEST, reply.text

    return send


@limit(20_000)
def columns(size: int, folder: Path) -> Trial:
    rows = [[f"c{n}" for n in range(size)], *([str(row)] * size for row in range(5))]
    return _profile(folder / "t.csv", "\n".join(map(",".join, rows)))


@limit(200)
def stacked_tables(size: int, folder: Path) -> Trial:
    (folder / "t.csv").write_text("\n".join(f"id,n{n}\n1,2\n3,4\n5,6\n" for n in range(size)))
    return partial(_crawl, _catalog(folder), folder / "t.csv")


@limit(32 * MB, within=MB)
def row_bytes(size: int, folder: Path) -> Trial:
    return _profile(folder / "t.csv", f"id,text\n1,a\n2,{'x' * size}\n3,b\n")


@limit(80 * MB, within=4 * MB)
def unpacked_bytes(size: int, folder: Path) -> Trial:
    """These pack a thousand to one, which earns 16 MB beyond the first 64."""
    (folder / "t.csv.gz").write_bytes(gzip.compress(b"a,b\n" + b"1,2\n" * (size // 4)))
    return partial(ground.profile, folder / "t.csv.gz")


@limit(20_000_000, within=1000)
def sheet_cells(size: int, folder: Path) -> Trial:
    import xlsxwriter

    with xlsxwriter.Workbook(folder / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, [f"c{n}" for n in range(1000)])
        sheet.write_row(size // 1000 - 1, 0, range(1000))
    return partial(ground.profile, folder / "t.xlsx")


@limit(256 * MB, within=MB)
def json_document(size: int, folder: Path) -> Trial:
    record = '{"id": 1234567, "name": "Some name", "amounts": [1.5, 2.5], "ok": true}, '
    return _profile(folder / "t.json", f'[{record * (size // len(record))}{{"id": 1}}]')


@limit(100)
def json_depth(size: int, folder: Path) -> Trial:
    return _profile(folder / "t.jsonl", '{"a": ' * size + "1" + "}" * size)


@limit(1000, within=1)
def nested_tables(size: int, folder: Path) -> Trial:
    """In two objects, since one with so many keys would be read as a map."""
    halves = [{f"n{n}s": [{"a": 1}, {"a": 2}] for n in range(half, size, 2)} for half in (0, 1)]
    (folder / "t.jsonl").write_text(
        f"{json.dumps({'id': 1, 'a': halves[0], 'b': halves[1]})}\n" * 2
    )
    return partial(_crawl, _catalog(folder), folder / "t.jsonl")


@limit(200)
def columns_paired_as_keys(size: int, folder: Path) -> Trial:
    """Every pair of 200 is within the limit of 20,000 sets."""
    draw = random.Random(0)
    rows = [[f"c{n}" for n in range(size)]]
    rows += ([str(draw.randrange(500)) for _ in range(size)] for _ in range(10_000))
    return partial(_profile(folder / "t.csv", "\n".join(map(",".join, rows))), key_width=2)


@limit(1_000_000_000)
def manifest_bytes(size: int, folder: Path) -> Trial:
    """Mostly macros, as real ones are."""
    macro = '"macro.p.m{:07}": {{"name": "m", "macro_sql": "' + "x" * 10_000 + '"}},'
    (project := folder / "project").mkdir()
    with (project / "manifest.json").open("w") as file:
        file.write('{"metadata": {"dbt_schema_version": "manifest/v12.json"}, "macros": {')
        file.writelines(map(macro.format, range(size // len(macro) - 1)))
        file.write('"last": {}}}'.ljust(size - file.tell()))
    return partial(_crawl, _catalog(folder), project)


@limit(5_000_000)
def sql_characters(size: int, _folder: Path) -> Trial:
    statement = "INSERT INTO t{0:06} SELECT a, b + c AS d FROM s JOIN u USING (id) WHERE a > 1;\n"
    text = "".join(map(statement.format, range(size // len(statement.format(0)))))
    return partial(ground.sql_lineage, text.ljust(size))


@limit(5_000_000)
def python_characters(size: int, folder: Path) -> Trial:
    line = "pd.read_csv('in{0:06}.csv').to_csv('out{0:06}.csv')\n"
    text = "".join(map(line.format, range(size // len(line.format(0)) - 1)))
    (folder / "s.py").write_text(f"import pandas as pd\n{text}".ljust(size))
    return partial(ground.script_lineage, folder / "s.py")


@limit(200_000_000, within=1000)
def notebook_characters(size: int, folder: Path) -> Trial:
    cell = f'{{"cell_type": "code", "source": "a = 1", "outputs": ["{"x" * size}"]}}'
    (folder / "s.ipynb").write_text(f'{{"nbformat": 4, "metadata": {{}}, "cells": [{cell}]}}')
    return partial(ground.script_lineage, folder / "s.ipynb")


@limit(100_000)
def query_characters(size: int, folder: Path) -> Trial:
    (folder / "t.csv").write_text("a\n1\n2\n")
    text = f"SELECT a FROM t WHERE a IN ({','.join(map(str, range(10_000, 26_000)))})"
    return partial(ground.query, text.ljust(size), t=folder / "t.csv")


@limit(500)
def recipe_steps(size: int, folder: Path) -> Trial:
    steps = "".join(RENAME.format(n, n + 1) for n in range(size))
    return _recipe(folder, "id,c0\n" + "1,a\n" * 1000, steps)


@limit(1_000_000)
def recipe_characters(size: int, folder: Path) -> Trial:
    return _recipe(folder, "id,c0\n1,a\n", f"{RENAME.format(0, 1)}# ".ljust(size, "x"))


@limit(20_000)
def unfolded_columns(size: int, folder: Path) -> Trial:
    """With 10,000 rows, so that the cells are at their limit too."""
    rows = "".join(f"{n % 10_000},k{n},{n}\n" for n in range(size - 1))
    return _recipe(folder, f"id,key,value\n{rows}", UNFOLD)


@limit(100)
def split_examples(size: int, _folder: Path) -> Trial:
    rows = [[f"f{row}x{n}".ljust(23, "y") for n in range(200)] for row in range(size)]
    return partial(ground.learn_split, [(", ".join(row), row) for row in rows])


@limit(10_000)
def pinned_regex(size: int, folder: Path) -> Trial:
    (folder / "t.csv").write_text("a\nx\ny\n")
    (catalog := _catalog(folder)).crawl(folder / "t.csv")
    return partial(catalog.pin, "t.csv", "a", regex=("[a-z]?" * size)[: size // 6 * 6].ljust(size))


@limit(100_000)
def batch(size: int, folder: Path) -> Trial:
    versions = [NewVersion("model", {"n": n}) for n in range(size - 1)]
    return partial(_catalog(folder).batch, [NewItem("model")], versions)


@limit(100_000)
def events(size: int, folder: Path) -> Trial:
    sent = [
        event(inputs=[f"in{n % 500}"], outputs=[f"out{n % 500}"], job=f"j{n % 500}", run=f"r{n}")
        for n in range(size)
    ]
    return partial(_catalog(folder).record_events, sent)


@limit(10_000)
def event_datasets(size: int, folder: Path) -> Trial:
    sent = event(inputs=[f"in{n}" for n in range(size - 1)], outputs=["out"])
    return partial(_catalog(folder).record_event, sent)


@limit(100_000)
def run_pairs(size: int, folder: Path) -> Trial:
    inputs, outputs = ([f"{n}/{of}" for n in range(of)] for of in (-(-size // 100), 100))
    return partial(_catalog(folder).record_event, event(inputs=inputs, outputs=outputs))


@limit(100_000)
def uses(size: int, folder: Path) -> Trial:
    (folder / "t.csv").write_text("a\n1\n")
    (catalog := _catalog(folder)).crawl(folder / "t.csv")
    sent = [Use(f"u{n % 99}", query=f"SELECT a FROM t WHERE a = {n}") for n in range(size)]
    return partial(catalog.record_usage, sent)


@limit(200)
def aliases(size: int, folder: Path) -> Trial:
    (catalog := _catalog(folder)).record_event(event(inputs=[f"t{n}" for n in range(size)]))
    return lambda: [catalog.alias(f"dw:t{n}", "dw:t0") for n in range(1, size)]


@limit(256 * MB)
def body_bytes(size: int, folder: Path) -> Trial:
    return _post(folder, "/nodes", b'{"key": "model"}'.ljust(size))


@limit(10_000_000, within=100)
def body_values(size: int, folder: Path) -> Trial:
    """Objects of one key each, which take the most memory."""
    nested = b'{"":' * 49 + b"0" + b"}" * 49
    return _post(folder, "/lineage/batch", b"[[%b]]" % b",".join([nested] * (size // 50)))


def _try(name: str, size: int) -> tuple[float, int, str]:
    """Its seconds of CPU time, its peak in MB, and any refusal."""
    with TemporaryDirectory() as folder:
        trial = CASES[name][0](size, Path(folder))
        began = time.process_time()
        resource.setrlimit(resource.RLIMIT_CPU, (int(began) + CPU_SECONDS,) * 2)
        resource.setrlimit(resource.RLIMIT_DATA, (DATA_BYTES,) * 2)
        Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from here
        try:
            trial()
            refusal = ""
        except ground.GroundError as error:
            refusal = str(error)
        [peak] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
        return time.process_time() - began, int(peak) >> 10, refusal


def _judged(name: str, size: int, *, is_over: bool) -> bool:
    """Print a trial's figures, and say whether it was taken or refused as it should be."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        trial = pool.submit(_try, name, size)
    if error := trial.exception():
        print(f"{name:20} {size:11,} FAULT {error!r}", flush=True)
        return False
    seconds, peak, refusal = trial.result()
    verdict = refusal if bool(refusal) == is_over else f"FAULT {refusal}"
    print(f"{name:20} {size:11,} {seconds:6.1f} s {peak:5} MB  {verdict}", flush=True)
    return bool(refusal) == is_over


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    right = []
    for name in parser.parse_args().only:
        _, under, over = CASES[name]
        right += [_judged(name, under, is_over=False), _judged(name, over, is_over=True)]
    sys.exit(not all(right))


if __name__ == "__main__":
    main()
