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
from ground.model.script_lineage import STAR, ScriptLineage

MAX_PAIRS = 100_000  # each pair of input and output may become an edge

Inputs = dict[str, list[Link]]  # by the id of an input


class _RunCache(dict[str, tuple[RunRecord, dict[str, Inputs]]]):
    """Run records with their inputs by output. Each is read once, however many outputs it has."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx

    def __missing__(self, key: str) -> tuple[RunRecord, dict[str, Inputs]]:
        if (record := self._tx.get(RUN_RECORDS, key)) is None:
            raise KeyError(key)
        return self.setdefault(key, (record, inputs_by_output(record)))


def record_job_lineage(tx: Transaction, key: str, record: RunRecord) -> None:
    """Update the edges to each of a run's outputs from the run's record."""
    if len(record.inputs) * len(record.outputs) > MAX_PAIRS:
        raise LimitExceeded(f"A run may have at most {MAX_PAIRS:,} pairs of input and output.")
    run, runs = f"{record.order} {key}", _RunCache(tx)
    runs[key] = record, inputs_by_output(record)
    outputs = [id for id in record.outputs if record.inputs or id in record.links]
    tx.load_records(JOB_OUTPUTS, [f"{record.job}\n{output}" for output in outputs])
    for output in outputs:
        known = tx.get(JOB_OUTPUTS, f"{record.job}\n{output}") or JobOutput()
        complete = max(known.complete, run) if record.completed else known.complete
        job_output = JobOutput(complete, max(known.last, run), known.edges)
        if run in (job_output.complete, job_output.last):
            _update_edges(tx, record.job, output, job_output, runs)


def restore_job_lineage(tx: Transaction, job: str, output: str, written: set[str]) -> None:
    """Reset edges to the current lineage, after they were `written` to describe a past run."""
    job_output = tx.get(JOB_OUTPUTS, f"{job}\n{output}") or JobOutput()
    _update_edges(
        tx, job, output, replace(job_output, edges=(*job_output.edges, *written)), _RunCache(tx)
    )


def drop_job_lineage(tx: Transaction, job: str) -> None:
    """Take a job's edges out of the present lineage, until it runs again."""
    for key, job_output in JOB_OUTPUTS.scan(tx.store, f"{job}\n"):
        tx.delete(JOB_OUTPUTS, key)
        for id in job_output.edges:
            drop_edge(tx, id)


def inputs_by_output(record: RunRecord) -> dict[str, Inputs]:
    """The inputs of each output of a run, less those that are known to feed only others."""
    links = _column_links(record)
    explained = {source for sources in links.values() for source in sources}
    every: Inputs = {id: [] for id in record.inputs}
    unexplained: Inputs = {id: [] for id in record.inputs if id not in explained}
    return {id: unexplained | links[id] if id in links else every for id in record.outputs}


def _update_edges(
    tx: Transaction, job: str, output: str, job_output: JobOutput, runs: _RunCache
) -> None:
    current: dict[str, tuple[RunRecord, list[Link]]] = {}
    for run in filter(None, (job_output.last, job_output.complete)):
        record, inputs = runs[run.partition(" ")[2]]
        current |= {source: (record, links) for source, links in inputs[output].items()}
    tx.load_keys("lineage_edge", [edge_key(source, output, job) for source in current])
    tx.load(job_output.edges)
    tx.load_versions([head for id in job_output.edges for head in tx.heads(id)])
    edges = tuple(
        _put_current_edge(tx, source, output, *current[source]) for source in sorted(current)
    )
    for id in sorted(set(job_output.edges).difference(edges)):
        drop_edge(tx, id)
    tx.put(JOB_OUTPUTS, f"{job}\n{output}", replace(job_output, edges=edges))


def _put_current_edge(
    tx: Transaction, source: str, output: str, run: RunRecord, links: list[Link]
) -> str:
    """A run that repeats the last one adds no version, so the edge keeps its paired versions."""
    how: How = "observed" if run.run_id else "declared"
    state = run.state if run.run_id else None
    edge = tx.find("lineage_edge", edge_key(source, output, run.job))
    head = tx.latest(edge.id) if edge else None
    current = head and not head.removed and (head.tags[HOW], head.tags.get(RUN_STATE))
    if head and current == (how, state) and links_in(head.tags) == links:
        return head.item
    read, written, via = map(VersionRef, (source, output, run.job))
    return put_edge(tx, read, written, via, how, links, fed=False, more={RUN_STATE: state})


def _column_links(record: RunRecord) -> dict[str, Inputs]:
    """Column links by output, as they were reported or as the job's SQL shows them.

    A report that gives no transformation was itself parsed from the SQL, as Airflow's is, by a
    parser that ignores an INSERT's column list. The SQL then wins, if it names the columns.
    """
    described = {id for id, inputs in record.links.items() if _has_transformations(inputs)}
    if record.sql is None or described >= record.outputs.keys():
        return record.links
    found: dict[str, Inputs] = {}
    for mapping in _sql_lineage(record.sql).mappings:
        source = _dataset_for_table(mapping.source_table, record.inputs)
        if source and (output := _dataset_for_table(mapping.target_table, record.outputs)):
            found.setdefault(output, {}).setdefault(source, []).append(Link.of(mapping))
    parsed = {id: inputs for id, inputs in found.items() if _names_columns(inputs)}
    return found | record.links | {id: parsed[id] for id in parsed if id not in described}


def _has_transformations(inputs: Inputs) -> bool:
    return any(k.role != "derive" or k.expression for links in inputs.values() for k in links)


def _names_columns(inputs: Inputs) -> bool:
    return any(link.target != STAR for links in inputs.values() for link in links)


@lru_cache(maxsize=64)  # each event of a run, and each run of a job, brings the same text
def _sql_lineage(sql: Code) -> ScriptLineage:
    from ground.lineage import sql_lineage

    for dialect in dict.fromkeys((sql.dialect, None)):  # producers have dialects of their own
        try:
            return sql_lineage(sql.text, dialect)
        except GroundError:
            continue
    return ScriptLineage()


def _dataset_for_table(table: str, datasets: Mapping[str, str]) -> str | None:
    """The one dataset whose name ends as the table's does."""
    wanted = segments(table)
    matches = [
        id
        for id, name in datasets.items()
        if all(a == b for a, b in zip(segments(name), wanted, strict=False))
    ]
    return matches[0] if len(matches) == 1 else None
