"""Whether a table is fit to query: it may be deprecated, stale or faulty."""

from collections.abc import Collection, Iterator

from ground.catalog.blame.history_loader import HistoryLoader
from ground.catalog.blame.impact import unused_versions
from ground.catalog.causes.listing import causes
from ground.catalog.core.context import Context
from ground.model.dataset import NAME, STATUS, STATUS_NOTE, Dataset
from ground.model.review import Issue, IssueKind


def input_issues(
    ctx: Context, dataset: Dataset, columns: Collection[str]
) -> tuple[list[Issue], list[str]]:
    """The issues of a table and of some of its columns, and notes of what it has always had."""
    issues, notes, name = list(_stale(ctx, dataset)), [], dataset.name
    if dataset.tags.get(STATUS) == "deprecated":
        message = f"{name} is deprecated. {dataset.tags.get(STATUS_NOTE, '')}".strip()
        issues.append(Issue("deprecated", message, name))
    for cause in causes(ctx, name=dataset.id):
        own = (effect for effect in cause.effects if effect.dataset == name)
        if effect := next((e for e in own if e.column is None or e.column in columns), None):
            message = f"{name}{f'.{effect.column}' if effect.column else ''}: {effect.reason}"
            if cause.standing:
                notes.append(message)
            else:
                kind: IssueKind = "stale" if effect.kind == "late" else "faulty"
                message += f" Ask for the blame of {effect.id}."
                issues.append(Issue(kind, message, name, effect.column))
    return issues, notes


def _stale(ctx: Context, dataset: Dataset) -> Iterator[Issue]:
    history = HistoryLoader(ctx.store)
    inputs = history.inputs(history.newest(dataset.id))
    changed = {version.tags[NAME] for each in inputs for version in unused_versions(history, each)}
    if changed:
        message = f"{dataset.name} has not been rebuilt since {', '.join(sorted(changed))} changed."
        yield Issue("stale", message, dataset.name)
