"""Contracts, the history of tests, and comparing two tables."""

from collections import defaultdict

from flask import Blueprint, render_template
from werkzeug.exceptions import NotFound

from ground.catalog.quality.contracts import bound_contracts, contract_runs
from ground.catalog.recipes.comparing import compare_datasets
from ground.model.errors import GroundError
from ground_api.web.pages.items import subject_of
from ground_api.web.request_context import call, catalog, param

RUNS = 30

pages = Blueprint("checks", __name__)


@pages.get("/contracts")
def contracts() -> str:
    results = {(run.dataset, run.script, run.table): run.results for run in call(contract_runs)}
    listed = [
        (
            one,
            results.get((one.dataset.dataset, one.script, one.table.name)) if one.dataset else None,
        )
        for one in call(bound_contracts)
    ]
    return render_template("contracts.html", listed=listed)


@pages.get("/checks/<path:name>")
def of_dataset(name: str) -> str:
    subject = subject_of(name)
    runs = catalog().runs(subject.id, RUNS)
    tests: defaultdict[tuple[str, str | None], list[object]] = defaultdict(list)
    for run in reversed(runs):
        for check in (check for check in run.checks if check.dataset == subject.name):
            tests[check.name, check.column].append((run.started, check.passed))
    contracts = call(contract_runs, dataset=subject.id)
    return render_template("checks.html", subject=subject, contracts=contracts, tests=tests)


@pages.get("/compare")
def compare() -> str:
    before, after, diff, fault = param("before"), param("after"), None, None
    key = [name.strip() for name in (param("key") or "").split(",") if name.strip()]
    try:
        if before and after:
            diff = call(compare_datasets, before=before.strip(), after=after.strip(), key=key)
    except GroundError as error:
        fault = str(error)
    except NotFound as error:
        fault = error.description
    return render_template("compare.html", diff=diff, fault=fault)
