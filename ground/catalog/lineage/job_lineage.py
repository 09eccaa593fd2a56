"""The present lineage of jobs.

A job makes an output from what it read in the last complete run that wrote that output. A later
run that is unfinished or failed adds whatever else it read, marked with its state.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

from ground.catalog.core.records.runs import JOB_OUTPUTS, RUN_RECORDS, JobOutput, RunRecord
from ground.catalog.core.transaction import Transaction
from ground.catalog.lineage.edges import VersionRef, drop_edge, edge_key, put_edge
from ground.model.errors import GroundError, LimitExceeded
from ground.model.lineage import HOW, RUN_STATE, How, Link, links_in
from ground.model.names import segments
from ground.model.observation import Code
from ground.model.script_lineage import ScriptLineage

MAX_PAIRS = 100_000

Inputs = dict[str, list[Link]]  # by the id of an input


class _Runs(dict[str, tuple[RunRecord, dict[str, Inputs]]]):
    """Accounts with their feeds, by key. Each is read once, however many outputs it has."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx

    def __missing__(self, key: str) -> tuple[RunRecord, dict[str, Inputs]]:
        if (account := self._tx.get(RUN_RECORDS, key)) is None:
            raise KeyError(key)
        return self.setdefault(key, (account, inputs_by_output(account)))


def record_job_lineage(tx: Transaction, key: str, account: RunRecord) -> None:
    """Bring the edges to each of a run's outputs up to date with its account."""
    if len(account.inputs) * len(account.outputs) > MAX_PAIRS:
        raise LimitExceeded(f"A run may have at most {MAX_PAIRS:,} pairs of input and output.")
    run, runs = f"{account.order} {key}", _Runs(tx)
    runs[key] = account, inputs_by_output(account)
    outputs = [id for id in account.outputs if account.inputs or id in account.links]
    tx.load_records(JOB_OUTPUTS, [f"{account.job}\n{output}" for output in outputs])
    for output in outputs:
        known = tx.get(JOB_OUTPUTS, f"{account.job}\n{output}") or JobOutput()
        complete = max(known.complete, run) if account.completed else known.complete
        making = JobOutput(complete, max(known.last, run), known.edges)
        if run in (making.complete, making.last):
            _show(tx, account.job, output, making, runs)


def restore_job_lineage(tx: Transaction, job: str, output: str, written: set[str]) -> None:
    """Make the edges that were `written` about the past say what is true at present."""
    making = tx.get(JOB_OUTPUTS, f"{job}\n{output}") or JobOutput()
    _show(tx, job, output, replace(making, edges=(*making.edges, *written)), _Runs(tx))


def drop_job_lineage(tx: Transaction, job: str) -> None:
    """Take a job's edges out of the present lineage, until it runs again."""
    for key, making in JOB_OUTPUTS.scan(tx.store, f"{job}\n"):
        tx.delete(JOB_OUTPUTS, key)
        for id in making.edges:
            drop_edge(tx, id)


def inputs_by_output(account: RunRecord) -> dict[str, Inputs]:
    """The inputs of each output of a run, less those that are known to feed only others."""
    links = _links(account)
    explained = {source for sources in links.values() for source in sources}
    every: Inputs = {id: [] for id in account.inputs}
    unexplained: Inputs = {id: [] for id in account.inputs if id not in explained}
    return {id: unexplained | links[id] if id in links else every for id in account.outputs}


def _show(tx: Transaction, job: str, output: str, making: JobOutput, runs: _Runs) -> None:
    shown: dict[str, tuple[RunRecord, list[Link]]] = {}
    for run in filter(None, (making.last, making.complete)):
        account, fed = runs[run.partition(" ")[2]]
        shown |= {source: (account, links) for source, links in fed[output].items()}
    tx.load_keys("lineage_edge", [edge_key(source, output, job) for source in shown])
    tx.load(making.edges)
    tx.load_versions([head for id in making.edges for head in tx.heads(id)])
    edges = tuple(_present(tx, source, output, *shown[source]) for source in sorted(shown))
    for id in sorted(set(making.edges).difference(edges)):
        drop_edge(tx, id)
    tx.put(JOB_OUTPUTS, f"{job}\n{output}", replace(making, edges=edges))


def _present(tx: Transaction, source: str, output: str, run: RunRecord, links: list[Link]) -> str:
    """A run that repeats the last one adds no version, and leaves those that were paired."""
    how: How = "observed" if run.run_id else "declared"
    state = run.state if run.run_id else None
    edge = tx.find("lineage_edge", edge_key(source, output, run.job))
    head = tx.latest(edge.id) if edge else None
    stands = head and not head.removed and (head.tags[HOW], head.tags.get(RUN_STATE))
    if head and stands == (how, state) and links_in(head.tags) == links:
        return head.item
    tags = {RUN_STATE: state}
    return put_edge(
        tx,
        VersionRef(source),
        VersionRef(output),
        VersionRef(run.job),
        how,
        links,
        fed=False,
        **tags,
    )


def _links(account: RunRecord) -> dict[str, Inputs]:
    """Column links by output: those that were reported, or else those that the job's SQL shows."""
    if account.sql is None or account.links.keys() >= account.outputs.keys():
        return account.links
    found: dict[str, Inputs] = {}
    for mapping in _flow(account.sql).mappings:
        source = _meant(mapping.source_table, account.inputs)
        if source and (output := _meant(mapping.target_table, account.outputs)):
            found.setdefault(output, {}).setdefault(source, []).append(Link.of(mapping))
    return found | account.links


@lru_cache(maxsize=64)  # each event of a run, and each run of a job, brings the same text
def _flow(sql: Code) -> ScriptLineage:
    from ground.lineage import sql_lineage

    for dialect in dict.fromkeys((sql.dialect, None)):  # producers have dialects of their own
        try:
            return sql_lineage(sql.text, dialect)
        except GroundError:
            continue
    return ScriptLineage()


def _meant(table: str, datasets: Mapping[str, str]) -> str | None:
    """The one dataset whose name ends as the table's does."""
    wanted = segments(table)
    fitting = [
        id
        for id, name in datasets.items()
        if all(a == b for a, b in zip(segments(name), wanted, strict=False))
    ]
    return fitting[0] if len(fitting) == 1 else None
