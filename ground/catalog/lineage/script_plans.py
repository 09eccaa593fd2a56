"""What one version of a script does, in terms of the catalog's datasets."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import product

from ground.catalog.core.records.datasets import CODE
from ground.catalog.core.records.names import NAMES
from ground.catalog.core.transaction import Transaction
from ground.catalog.lineage.joins import joins_in
from ground.catalog.lineage.name_resolution import ITSELF, References
from ground.model.dataset import DIALECT, INPUTS, OUTPUTS, QUERY, QUERY_DIALECT, URI
from ground.model.errors import GroundError
from ground.model.graph import Draft
from ground.model.lineage import How, Link
from ground.model.match import KnownJoin
from ground.model.names import segments
from ground.model.observation import Code
from ground.model.projects import BUILT_BY, IS_TEMPLATE
from ground.model.script_lineage import STAR, ScriptLineage

Pairs = dict[tuple[str, str], tuple[How, list[Link]]]  # by the ids of source and target


@dataclass(frozen=True, slots=True)
class ScriptPlan:
    """A script's lineage by dataset id.

    `mentions` are the last segments of the names that it may refer to. When a dataset with such a
    name changes, the script is linked again.
    """

    head: Draft
    version: str
    is_script: bool
    flow: ScriptLineage = field(default_factory=ScriptLineage)
    pairs: Pairs = field(default_factory=dict)
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    unresolved: tuple[str, ...] = ()
    mentions: frozenset[str] = frozenset()
    modules: tuple[str, ...] = ()  # the ids of the scripts that it imports or runs
    joins: tuple[KnownJoin, ...] = ()


def read_plan(tx: Transaction, head: Draft, version: str) -> ScriptPlan:
    """Join the text of `version` with what is declared on `head`, its item's newest version."""
    is_script = tx.item(head.item).type == "script"
    if head.removed:
        return ScriptPlan(head, version, is_script)
    references = References(tx, head)

    def ids(names: Iterable[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(id for name in names for id in references.ids(name)))

    flow = _script_lineage(tx, head, version, references)
    references.narrow(flow)
    pairs = _inferred_pairs(flow, references)
    pairs = {pair: how for pair, how in pairs.items() if not _repeats_model(tx, head, pair[1])}
    declared_in, declared_out = _declared(head, INPUTS), _declared(head, OUTPUTS)
    inputs = ids([*flow.inputs, *declared_in])
    outputs = ids([*flow.outputs, *declared_out, *([] if is_script else [ITSELF])])

    # A declaration adds what the code does not show, and never overrides what it does show.
    unread = set(inputs).difference(ids(flow.inputs))
    unwritten = set(outputs).difference(target for _, target in pairs)
    for source, target in product(inputs, outputs):
        is_unexplained = source in unread or (target in unwritten and (declared_in or declared_out))
        if source != target and is_unexplained:
            pairs.setdefault((source, target), ("declared", []))

    found = [named.name for named in NAMES.many(tx.store, [*inputs, *outputs]).values()]
    words = {
        w
        for name in {*flow.inputs, *flow.outputs, *declared_in, *declared_out} - {ITSELF}
        for w in segments(name)
    }
    words |= references.imported
    words.update(word for name in found for word in segments(name)[:1])
    mentions = frozenset(STAR if STAR in word else word for word in words)
    unresolved = (*flow.unresolved, *references.problems.values())
    modules = tuple(sorted(references.modules))
    return ScriptPlan(
        head,
        version,
        is_script,
        flow,
        pairs,
        inputs,
        outputs,
        unresolved,
        mentions,
        modules,
        joins_in(flow, references),
    )


def _repeats_model(tx: Transaction, script: Draft, output: str) -> bool:
    """Whether a script is the database's definition of a view that a dbt model builds."""
    table = tx.latest(output)
    tags = table.tags if table else {}
    return BUILT_BY in tags and script.tags.get(URI) == f"{tags.get(URI)}.sql"


def _script_lineage(
    tx: Transaction, head: Draft, version: str, references: References
) -> ScriptLineage:
    code = CODE.get(tx.store, version)
    if query := head.tags.get(QUERY):
        code = Code(f"CREATE TABLE {ITSELF} AS {query}", "sql", head.tags.get(QUERY_DIALECT))
    if code is None or IS_TEMPLATE in head.tags:
        return ScriptLineage()
    from ground.lineage import code_lineage

    dialect = head.tags.get(DIALECT, code.dialect)
    try:
        return code_lineage(
            code.text,
            code.language,
            dialect and str(dialect),
            references,
            beside=references.beside,
            parts=True,
        )
    except GroundError as error:
        return ScriptLineage(unresolved=(str(error),))


def _inferred_pairs(flow: ScriptLineage, references: References) -> Pairs:
    pairs: Pairs = {}
    for (source, target), links in links_between(flow).items():
        for pair in references.pairs(source, target):
            pairs.setdefault(pair, ("inferred", []))[1].extend(links)
    return pairs


def links_between(flow: ScriptLineage) -> dict[tuple[str, str], list[Link]]:
    """The column links of each pair. A table whose values are changed in place feeds itself."""
    links: dict[tuple[str, str], list[Link]] = {pair: [] for pair in flow.pairs}
    for mapping in flow.mappings:
        pair = mapping.source_table, mapping.target_table
        if pair in links or not mapping.indirect:
            links.setdefault(pair, []).append(Link.of(mapping))
    return links


def _declared(version: Draft, key: str) -> list[str]:
    names = version.tags.get(key, [])
    return [str(name) for name in (names if isinstance(names, list) else [names])]
