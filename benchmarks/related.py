"""Related tables: the sketches and their index beside datasketch's LSH Ensemble, and a search
among 10,000 tables beside one among 100,000.

`python -m benchmarks.related TABLES [TASK ...]` times only the search, up to that many tables.
"""

import random
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean

import numpy as np
import pyarrow as pa
from datasketch import MinHash, MinHashLSHEnsemble

import ground
from benchmarks import inputs
from benchmarks.timing import race, report, seconds
from ground.catalog.catalog import Catalog
from ground.catalog.core.transaction import Transaction
from ground.catalog.datasets.recording import Arrival, record_content
from ground.catalog.local import open_local
from ground.catalog.search.indexing import catch_up
from ground.model.access import Caller
from ground.model.discrepancy import AuditSummary
from ground.model.observation import Content
from ground.model.sketch import HASH_BYTES, ColumnSketch, TableSketch
from ground.profiling import count_table
from ground.related import sketch_table
from ground.related.candidates import HASHES_PROBED, large_column_label
from ground.related.overlap import overlap
from ground.related.sketch_view import TableView
from ground.related.tasks import TASKS
from ground.storage.embedded.postings import Postings
from ground.tables import Source, open_table

COLUMNS, QUERIES, CONTAINMENT = 20_000, 300, 0.7
LEAST_DISTINCT = 10
PERMUTATIONS, PARTITIONS = 128, 16
MANY_TABLES, AT_ONCE = 100_000, 1000
SMALL_FILE, ORIGINALS = 2000, 200


def sketch(source: Source) -> TableSketch:
    with count_table(open_table(source)) as counts:
        return sketch_table(counts, AuditSummary())


def value_sets() -> list[list[str]]:
    """The lake's columns of integers and of text, then random parts of them."""
    real = []
    for path in sorted(inputs.lake().iterdir()):
        table = ground.read(path)
        for field, cells in zip(table.schema, table.columns, strict=True):
            if field.type in (pa.int64(), pa.string()) and field.name != "rownames":
                values = {
                    str(value).strip().lower() for value in cells.unique().drop_null().tolist()
                }
                real += [sorted(values)] * (len(values) >= LEAST_DISTINCT)
    draw = random.Random(0)
    parts = (draw.sample(whole, draw.randint(LEAST_DISTINCT, len(whole))) for whole in cycle(real))
    return [*real, *islice(parts, COLUMNS - len(real))]


def containers(sets: Sequence[list[str]], queries: Sequence[int]) -> list[set[int]]:
    """The exact answers."""
    holders = defaultdict(list)
    for place, values in enumerate(sets):
        for value in values:
            holders[value].append(place)
    shared = (Counter(place for value in sets[q] for place in holders[value]) for q in queries)
    return [
        {place for place, count in counts.items() if count >= CONTAINMENT * len(sets[query])}
        for query, counts in zip(queries, shared, strict=True)
    ]


def accuracy(found: Sequence[set[int]], wanted: Sequence[set[int]]) -> tuple[float, float]:
    """Mean recall and precision."""
    pairs = list(zip(found, wanted, strict=True))
    return (
        fmean(len(got & want) / len(want) for got, want in pairs),
        fmean(len(got & want) / max(1, len(got)) for got, want in pairs),
    )


def beside_lsh_ensemble(folder: Path) -> None:
    sets = value_sets()
    queries = random.Random(1).sample(range(len(sets)), QUERIES)
    wanted = containers(sets, queries)

    tables = [
        TableView(str(at), "", sketch(pa.table({"": values}))) for at, values in enumerate(sets)
    ]
    postings = Postings(folder)
    ours = seconds(
        lambda: postings.update({t.id: (t.id, t.sketch.postings(t.name)) for t in tables})
    )
    columns = [table.columns[0] for table in tables]
    probes = [
        columns[query].sketch.hashes[: HASHES_PROBED * HASH_BYTES]
        + large_column_label(columns[query])
        for query in queries
    ]
    found = [
        {
            int(id)
            for id, _, _ in hits
            if overlap(columns[query], columns[int(id)]).values >= CONTAINMENT
        }
        for query, hits in zip(queries, postings.overlaps(probes, COLUMNS), strict=True)
    ]

    signatures = MinHash.bulk(([*map(str.encode, v)] for v in sets), num_perm=PERMUTATIONS)
    ensemble = MinHashLSHEnsemble(CONTAINMENT, PERMUTATIONS, PARTITIONS)
    entries = list(zip(range(len(sets)), signatures, map(len, sets), strict=True))
    theirs = seconds(lambda: ensemble.index(entries))
    rival = [set(ensemble.query(signatures[query], len(sets[query]))) for query in queries]

    figures = zip(accuracy(found, wanted), accuracy(rival, wanted), strict=True)
    for name, (mine, peer) in zip(("recall", "precision"), figures, strict=True):
        report(
            f"{name} at containment {CONTAINMENT}",
            mine,
            at_least=0.97,
            detail=f"ours {mine:.3f}, peer {peer:.3f}",
        )
    detail = f"ours {ours:.3g} s, peer {theirs:.3g} s, from ready sketches"
    report("index built, times faster than LSH Ensemble", theirs / ours, at_least=10, detail=detail)


def variants(originals: Sequence[TableSketch]) -> Iterator[TableSketch]:
    """Endless tables with the originals' headers and integers, and other values of their own.

    So every list in the index for a header or a small integer grows with the lake: the worst case.
    """
    draw = np.random.default_rng(0)

    def fresh(hashes: bytes) -> bytes:
        return np.sort(np.frombuffer(draw.bytes(len(hashes)), np.uint64)).tobytes()

    def varied(column: ColumnSketch) -> ColumnSketch:
        if column.kind == "integer":
            return column
        return replace(column, hashes=fresh(column.hashes), words=fresh(column.words))

    for original in cycle(originals):
        columns = tuple(map(varied, original.columns))
        yield replace(original, columns=columns, prints=fresh(original.prints))


def small_tables() -> list[TableSketch]:
    small = (path for path in sorted(inputs.lake().iterdir()) if path.stat().st_size < SMALL_FILE)
    return [*map(sketch, islice(small, ORIGINALS))]


def filled(tables: int) -> Path:
    """A catalog of sketches alone, since reading so many files would take too long."""

    def store(batch: list[tuple[int, TableSketch]], tx: Transaction) -> None:
        for number, made in batch:
            content = Content("dataset", str(number), sketch=made)
            record_content(tx, None, Arrival(content, f"lake/t{number}.csv"))

    def fill(folder: Path) -> None:
        numbered = enumerate(islice(variants(small_tables()), tables))
        with closing(open_local(folder)) as connection:
            ctx = connection.context(Caller("benchmark", "admin"))
            while batch := list(islice(numbered, AT_ONCE)):
                ctx.transact(partial(store, batch))
            catch_up(ctx.store, ctx.index)

    return inputs.made(f"sketches-{tables}", fill)


def at_ten_times_the_size(tables: int, tasks: Sequence[str]) -> None:
    def search(catalog: Catalog, task: str) -> None:
        for number in range(0, ORIGINALS, 40):
            catalog.related(f"lake/t{number}.csv", task)

    with ground.connect(filled(tables // 10)) as few, ground.connect(filled(tables)) as many:
        for task in tasks:
            times = race(partial(search, few, task), partial(search, many, task))
            detail = f"five queries: {times.ours:.3g} s, then {times.peer:.3g} s"
            report(
                f"{task} among {tables:,} tables over a tenth",
                times.ratio,
                at_most=1.5,
                detail=detail,
            )


if __name__ == "__main__":
    if not sys.argv[1:]:
        with tempfile.TemporaryDirectory() as scratch:
            beside_lsh_ensemble(Path(scratch))
    at_ten_times_the_size(
        int(sys.argv[1]) if sys.argv[1:] else MANY_TABLES, sys.argv[2:] or [*TASKS]
    )
