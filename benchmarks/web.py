"""What a page costs as the catalog and the file grow: `python -m benchmarks.web`."""

import re
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import httpx
import pyarrow as pa

import ground
from benchmarks import inputs
from benchmarks.timing import race, report
from ground.analysis import analyse
from ground.catalog.catalog import Catalog, client_of
from ground.catalog.ingest.recording import record
from ground.catalog.ingest.sources import begin_crawl, finish_crawl
from ground.model.observation import Observation, ReadResult, ReadTask
from ground.tables import open_table
from ground_api.server import create_app
from tests.support.servers import serving

FEW, MANY, AT_ONCE = 1000, 100_000, 1000
SMALL_FILE_BYTES = 1_000_000
PAIRS = 41
TOP_PAGES = (
    *("", "search?q=tailnum", "browse", "browse?kind=node", "browse?kind=dashboard", "alerts"),
    *("discrepancies", "contracts", "compare", "glossary", "sources", "access", "reference"),
)
DATASET_PAGES = ("item", "discrepancies", "checks", "why", "lineage", "history", "users", "runs")


def reader_of(catalog: Catalog) -> Callable[[str, str], None]:
    """Signs in, and returns a function that fetches a page and checks some words on it."""
    client = create_app(client_of(catalog).connection).test_client()
    key = re.findall(r'name="form_key" value="(\w+)"', client.get("/sign-in").text)[0]
    client.post("/sign-in", data={"form_key": key, "token": catalog.create_token("timer").token})

    def read(url: str, words: str) -> None:
        if words not in client.get(url).text:
            raise AssertionError(f'{url} lacks "{words}".')

    return read


def fill(catalog: Catalog, count: int) -> None:
    """Datasets with the profile of a real table, recorded as a crawl's workers would."""
    table = ground.read(inputs.flights(), as_text=True).select(range(9, 14))[:200]
    faulty = table.set_column(0, "carrier", pa.array([*table["carrier"].to_pylist()[1:], "#REF!"]))
    clean, flagged = (
        replace(analyse(open_table(rows), client_of(catalog).connection.settings), sketch=None)
        for rows in (table, faulty)
    )
    crawl = client_of(catalog).call(begin_crawl, "file:///lake")
    for start in range(0, count, AT_ONCE):
        uris = (f"file:///lake/{n % 100}/table_{n}.csv" for n in range(start, start + AT_ONCE))
        tasks = (ReadTask(crawl.source, crawl.number, Observation(uri, "1"), "") for uri in uris)
        contents = (flagged, *[clean] * (AT_ONCE - 1))
        results = [ReadResult(task, (one,)) for task, one in zip(tasks, contents, strict=True)]
        client_of(catalog).call(record, results)
    client_of(catalog).call(finish_crawl, crawl.number, crawl.source.name, {})


def dataset_page(folder: Path) -> None:
    with ground.connect(folder / "few") as few, ground.connect(folder / "many") as many:
        fill(few, FEW)
        fill(many, MANY)
        page = "/item/lake/7/table_507.csv", "tailnum"
        timed = race(partial(reader_of(few), *page), partial(reader_of(many), *page), pairs=PAIRS)
    detail = f"{timed.peer * 1000:.1f} ms against {timed.ours * 1000:.1f} ms"
    report(
        f"a dataset's page among {MANY:,} / among {FEW:,}", timed.ratio, at_most=1.5, detail=detail
    )


def every_page(folder: Path) -> None:
    """Through a real server and one open connection, as a browser would ask."""
    with ground.connect(folder / "many") as many:
        token, cause = many.create_token("admin", "admin").token, many.causes(1)[0]
    name = "lake/7/table_507.csv"
    urls = [
        *(f"/{page}" for page in TOP_PAGES),
        *(f"/{page}/{name}" for page in DATASET_PAGES),
        *(f"/causes/{cause.id}", f"/blame/{cause.effects[0].id}"),
    ]
    with serving(folder / "many") as server, httpx.Client(base_url=server, timeout=60) as client:
        key = re.findall(r'name="form_key" value="(\w+)"', client.get("/sign-in").text)[0]
        client.post("/sign-in", data={"form_key": key, "token": token})

        def read(url: str) -> None:
            client.get(url).raise_for_status()

        for url in urls:
            timed = race(partial(read, "/api/v1/health"), partial(read, url), pairs=11)
            report(f"{url} / health", timed.ratio, at_most=20, detail=f"{timed.peer * 1000:.1f} ms")


def first_rows(folder: Path) -> None:
    large, small = inputs.lineitem(), folder / "small.csv"
    with large.open("rb") as lines:
        small.write_bytes(b"".join(lines.readlines(SMALL_FILE_BYTES)))
    sources = f"[sources.large]\nuri = '{large}'\n[sources.small]\nuri = '{small}'\n"
    (folder / "catalog").mkdir()
    (folder / "catalog/ground.toml").write_text(sources)
    with ground.connect(folder / "catalog") as catalog:
        names = [catalog.crawl(source).added[0] for source in ("small", "large")]
        read = reader_of(catalog)
        pages = (partial(read, f"/wrangle/{name}", "Sort by l_comment") for name in names)
        timed = race(*pages, pairs=PAIRS)
    detail = f"{timed.peer * 1000:.1f} ms against {timed.ours * 1000:.1f} ms"
    report("the wrangler's first rows of 766 MB / of 1 MB", timed.ratio, at_most=2, detail=detail)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        dataset_page(Path(folder))
        every_page(Path(folder))
        first_rows(Path(folder))


if __name__ == "__main__":
    main()
