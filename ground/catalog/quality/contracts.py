"""Contracts in the catalog: which dataset each describes, and recording their broken rules."""

from collections.abc import Iterator
from dataclasses import replace

from xxhash import xxh3_64_hexdigest

from ground.catalog.core.context import Context
from ground.catalog.core.operation import operation
from ground.catalog.core.records.contracts import CONTRACT_RUNS, CONTRACTS
from ground.catalog.core.records.datasets import ANALYSES, CODE
from ground.catalog.core.transaction import Transaction
from ground.catalog.lineage.joins import record_joins
from ground.catalog.lineage.name_resolution import References
from ground.catalog.privacy.masking_gate import mask_of
from ground.catalog.quality.checks import report_check
from ground.catalog.quality.queues import report_late_count
from ground.catalog.quality.row_checks import table_location
from ground.catalog.quality.suppressions import amend
from ground.model.causes import Assertion
from ground.model.codec import encode
from ground.model.contracts import (
    BoundContract,
    CheckResult,
    Contract,
    ContractRun,
    TableContract,
    as_discrepancies,
    without_data,
)
from ground.model.dataset import NAME, content_version
from ground.model.discrepancy import Kind
from ground.model.errors import GroundError
from ground.model.graph import Draft
from ground.model.match import KnownJoin
from ground.model.page import Page

ASSERTIONS: dict[str, Assertion] = {"duplicates": "unique", "missing": "not_null", "rows": "rows"}
QUOTED_KINDS = ("type", "invalid", "range", "length", "multiple", "reference")


@operation("GET /contracts")
def bound_contracts(ctx: Context) -> Page[BoundContract]:
    """Each table of each contract, with the dataset that it describes."""
    tx = Transaction(ctx.store, ctx.caller.name, ctx.store)  # never committed
    heads = ctx.store.latest([id for id, _ in CONTRACTS.scan(ctx.store)]).values()
    present = sorted((head for head in heads if not head.removed), key=lambda h: h.tags[NAME])
    return Page([one for head in present for one in _bind_stored(tx, head)])


def _bind_stored(tx: Transaction, head: Draft) -> Iterator[BoundContract]:
    from ground.contracts.odcs import parse_contract

    code, name = CODE.get(tx.store, content_version(head)), head.tags[NAME]
    if code and code.language == "contract":
        try:
            yield from bind(tx, head, parse_contract(code.text, name))
        except GroundError as error:  # a crawl refuses such a file, but git or a user may give one
            empty = TableContract(name, name, (), ())
            yield BoundContract(Contract(name, ()), empty, head.item, problem=str(error))


def bind(tx: Transaction, script: Draft, contract: Contract) -> Iterator[BoundContract]:
    """A contract's paths and names are resolved as those of any script are."""
    references = References(tx, script)

    def dataset(name: str) -> Draft | None:
        table = contract.table(name)
        for place in table.places if table else (name,):
            heads = tx.store.latest([named.id for named in references.datasets(place)]).values()
            if len(present := [h for h in heads if not h.removed and NAME in h.tags]) == 1:
                return present[0]
        return None

    referred = [r.argument for t in contract.tables for r in t.rules if r.kind == "reference"]
    names = dict.fromkeys([*(table.name for table in contract.tables), *referred])
    heads = {name: head for name in names if (head := dataset(name))}
    places = {name: table_location(tx.store, head) for name, head in heads.items()}
    for table in contract.tables:
        if (head := heads.get(table.name)) is None:
            doubt = next(filter(None, map(references.problems.get, table.places)), None)
            problem = f"{doubt or f'No dataset is named {table.physical_name}'}."
            yield BoundContract(contract, table, script.item, problem=problem)
            continue
        reads_others = any(rule.kind in ("reference", "sql") for rule in table.rules)
        versions = [*map(content_version, heads.values() if reads_others else [head])]
        fingerprint = xxh3_64_hexdigest(encode([table, versions]))
        place, version = places[table.name], content_version(head)
        yield BoundContract(contract, table, script.item, place, version, places, fingerprint)


@operation("GET /contract-runs")
def contract_runs(ctx: Context, dataset: str | None = None) -> Page[ContractRun]:
    """The last results of each contract, as a crawl found them: all, or one dataset's, by id."""
    return Page(
        [run for _, run in CONTRACT_RUNS.scan(ctx.store, f"{dataset}\n" if dataset else "")]
    )


@operation("POST /contract-runs", "writer")
def record_contract_runs(ctx: Context, runs: list[ContractRun]) -> None:
    """Make broken rules into causes, and resolve those of rules that now pass or are gone."""
    bound = bound_contracts(ctx.unrestricted())
    current = {_key(b.dataset.dataset, b.script, b.table.name) for b in bound if b.dataset}
    malformed = {one.script for one in bound if not one.contract.tables}
    gone = [
        run
        for key, run in CONTRACT_RUNS.scan(ctx.store)
        if key not in current and run.script not in malformed
    ]

    def store(tx: Transaction) -> None:
        for script, _ in CONTRACTS.scan(tx.store):
            if script not in malformed:
                joins = (join for one in bound if one.script == script for join in _joins(one))
                record_joins(tx, script, "contract", joins)
        tx.load([run.dataset for run in (*gone, *runs)])
        for run in gone:
            _replace_run(tx, replace(run, results=()))
            tx.delete(CONTRACT_RUNS, _key(run.dataset, run.script, run.table))
        for run in runs:
            head = tx.latest(run.dataset) if tx.known("node", run.dataset) else None
            is_bound = _key(run.dataset, run.script, run.table) in current
            if head and is_bound and content_version(head) == run.version:
                _replace_run(tx, run)

    ctx.transact(store)


def _joins(bound: BoundContract) -> Iterator[KnownJoin]:
    """The relationships of one table, where both ends are in the catalog."""
    for rule in (rule for rule in bound.table.rules if rule.kind == "reference"):
        if bound.dataset and (target := bound.related.get(rule.argument)):
            on = tuple(zip(rule.columns, rule.values or (), strict=True))
            yield KnownJoin(bound.dataset.dataset, target.dataset, on, "contract")


def _key(dataset: str, script: str, table: str) -> str:
    return f"{dataset}\n{script}\n{xxh3_64_hexdigest(table.encode())}"


def _replace_run(tx: Transaction, run: ContractRun) -> None:
    """A rule that some values break is a discrepancy, as a pin is, which blame can follow."""
    key, head = _key(run.dataset, run.script, run.table), tx.latest(run.dataset)
    before = tx.get(CONTRACT_RUNS, key)
    has_rows = head is not None and tx.get(ANALYSES, content_version(head)) is not None
    undecided = {one.check for one in run.results if one.status == "not_checked"}
    earlier = {one.check: one for one in (before.results if before else ())}
    broken = {one.check: one for one in run.results if one.status == "failed" and one.blocking}
    quoted = {c: one for c, one in broken.items() if has_rows and one.kind in QUOTED_KINDS}
    quoted = {check: one for check, one in quoted.items() if one.examples}
    for check, one in earlier.items():
        if check in quoted or (check not in broken and check not in undecided):
            report_check(tx, run.dataset, _kind(one), check, None)
    for check, one in broken.items():
        if check not in quoted:
            is_count = one.kind in ("missing", "duplicates") and one.value
            report_check(
                tx,
                run.dataset,
                _kind(one),
                check,
                f"{one.breach} {one.reason}",
                column=one.column,
                count=max(1, int(one.value or 1)) if is_count else 1,
                asserts=ASSERTIONS.get(one.kind, "values"),
            )
    if head and has_rows and not head.removed:
        outdated = {*earlier, *broken} - undecided
        found = mask_of(tx, head.item).summary(as_discrepancies(quoted.values()))
        report_late_count(tx, head, amend(tx, head, lambda group: group.cause in outdated, found))
    tx.put(CONTRACT_RUNS, key, replace(run, results=tuple(map(without_data, run.results))))


def _kind(result: CheckResult) -> Kind:
    return "late" if result.kind == "freshness" else "failed_test"
