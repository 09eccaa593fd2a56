"""What dbt's last run and freshness check found, from run_results.json and sources.json."""

import re
from collections.abc import Iterator, Mapping
from datetime import timedelta

from ground.model.projects import DbtResult, DbtStatus
from ground_crawlers.dbt.artifacts import Artifact, ManifestNode, NodeResult

# `compile` and `docs generate` write run_results.json too, and call everything a success.
EXECUTING = ("build", "run", "test", "seed", "snapshot", "retry")
STATUSES: dict[object, DbtStatus] = {
    **dict.fromkeys(("success", "pass"), "passed"),
    **dict.fromkeys(("fail", "warn", "partial success"), "failed"),
    **dict.fromkeys(("error", "runtime error"), "error"),
    "skipped": "skipped",
}
QUOTED = re.compile(r"""'([^']*)'|"([^"]*)"|\(([^()]*)\)=\([^()]*\)""")


def name_of_test(test: ManifestNode) -> str:
    name = test.test_metadata.name if test.test_metadata else test.name
    return f"{name}({test.column_name})" if test.column_name else name


def tested_node(test: ManifestNode) -> str:
    return test.attached_node or "".join(test.depends_on.nodes[-1:])


def results(
    run: Artifact, freshness: Artifact, nodes: Mapping[str, ManifestNode]
) -> Iterator[DbtResult]:
    broken = {one.unique_id for one in run.results if one.status == "error"}
    for artifact in (run, freshness) if run.args.which in EXECUTING else (freshness,):
        for result in artifact.results:
            node, status = nodes.get(result.unique_id), STATUSES.get(result.status)
            times = [t for step in result.timing for t in (step.started_at, step.completed_at) if t]
            if (generated := artifact.metadata.generated_at) is None or not (node and status):
                continue
            is_test = node.resource_type in ("test", "unit_test")
            yield DbtResult(
                invocation=artifact.metadata.invocation_id or generated.isoformat(),
                node=result.unique_id,
                subject=tested_node(node) if is_test else result.unique_id,
                kind="test" if is_test else "freshness" if artifact is freshness else "run",
                name=name_of_test(node)
                if is_test
                else "freshness"
                if artifact is freshness
                else node.name,
                status=status,
                started=min(times, default=generated),
                ended=max(times, default=generated),
                column=node.column_name and node.column_name.strip('"`'),
                failures=result.failures or 0,
                message=_message(result, node) if status != "passed" else "",
                blocked_by=_failed_model(node, nodes, broken) if status == "skipped" else None,
                parent=_parent(node),
            )


def _parent(test: ManifestNode) -> tuple[str, str] | None:
    """The relation and the column that a test of a foreign key refers to."""
    arguments = test.test_metadata and test.test_metadata.kwargs
    others = [key for key in test.depends_on.nodes if key != tested_node(test)]
    if arguments and isinstance(arguments.field, str) and others:
        return others[0], arguments.field.strip('"`')
    return None


def _failed_model(
    skipped: ManifestNode, nodes: Mapping[str, ManifestNode], broken: set[str]
) -> str | None:
    """The nearest model upstream that dbt could not build."""
    keys, seen = list(skipped.depends_on.nodes) if broken else [], set()
    for key in keys:
        if key in broken:
            return key
        if key in nodes and key not in seen:
            seen.add(key)
            keys += nodes[key].depends_on.nodes
    return None


def _message(result: NodeResult, node: ManifestNode) -> str:
    """An error's first lines. Quoted text is left out unless the code has it, as it may be data."""
    if (age := result.max_loaded_at_time_ago_in_s) is not None:
        return f"Its newest row is {timedelta(seconds=round(age))} old."
    code = node.compiled_code or node.compiled_sql or ""
    text = QUOTED.sub(
        lambda m: m[0] if (m[1] or m[2] or "\0") in code else "…", str(result.message or "")
    )
    return " ".join(" ".join(text.strip().splitlines()[:2]).split())[:400]
