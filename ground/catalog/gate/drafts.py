"""The `draft_contract` operation."""

from itertools import islice

from ground.catalog.core.context import Context
from ground.catalog.core.entries import content_history
from ground.catalog.core.operation import operation
from ground.catalog.core.records.datasets import ANALYSES
from ground.catalog.core.records.quality import RULES
from ground.catalog.datasets.reads import dataset
from ground.model.errors import Invalid
from ground.model.formats import BY_SUFFIX, FileFormat, suffix_of, unpacked_name
from ground.model.names import PART
from ground.model.quality_rules import Rules

MAX_VERSIONS = 200


@operation("GET /datasets/{name}/contract")
def draft_contract(ctx: Context, name: str) -> str:
    """The text of an ODCS contract, with rules that the dataset has kept in all its versions."""
    from ground.contracts.drafting import TableHistory, draft

    found = dataset(ctx, name)
    versions = [one.id for one in islice(content_history(ctx.store, found.id), MAX_VERSIONS)]
    analyses = ANALYSES.many(ctx.store, versions)
    if not versions or versions[0] not in analyses:
        raise Invalid(f"No rows of {found.name} have been seen, so there is nothing to draft from.")
    kind = BY_SUFFIX.get(suffix_of(unpacked_name(found.name.partition(PART)[0])))
    history = TableHistory(
        found.name,
        [analyses[id] for id in versions if id in analyses],
        {column.name: column.label for column in found.columns if column.label},
        (RULES.get(ctx.store, found.id) or Rules()).pins,
        found.primary_key,
        found.description,
        is_text_file=kind in (FileFormat.DELIMITED, FileFormat.WORKBOOK, FileFormat.ZIP),
    )
    return draft(history)
