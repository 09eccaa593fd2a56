"""Listing the names that match no crawled dataset, and aliasing them to one that does."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from more_itertools import chunked

from ground.catalog.core.context import Context
from ground.catalog.core.entries import is_read
from ground.catalog.core.names import names_of, resolve
from ground.catalog.core.operation import operation
from ground.catalog.core.records.lineage import SCRIPT_LINKS, ScriptLinks
from ground.catalog.core.records.names import ALIASES, BY_NAME, NAMES, SUFFIXES
from ground.catalog.core.transaction import Transaction
from ground.catalog.lineage.linking import link_scripts, queue_for_linking
from ground.catalog.lineage.runs import run_records_of
from ground.catalog.lineage.same_as import groups, join, members, unjoin
from ground.catalog.metamodel.items import edges_at
from ground.catalog.search.indexing import catch_up
from ground.model.dataset import CONSUMER, content_version
from ground.model.errors import Invalid
from ground.model.graph import Draft
from ground.model.lineage import VIA
from ground.model.names import NamedItem, segments
from ground.model.page import Limit, Page, page_of
from ground.storage.ports import GraphStore

MAX_SUGGESTIONS = 3
MAX_CANDIDATES = 200  # names read to pick the suggestions from
BATCH_SIZE = 500  # names looked up in one query
AT_LINE = re.compile(r"line (\d+): (.*)", re.S)
NAME_IN_PROBLEM = re.compile(r'"[^"]*"|(?<=written to ).*(?= could)|(?<=name of what )\w+')


@dataclass(frozen=True, slots=True)
class Joined:
    """A dataset, and the names of the others that are the same."""

    id: str
    name: str
    aliases: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Unresolved:
    """A `name` that matched no crawled dataset, or else a `problem` in following a script.

    `by` has the scripts and jobs that refer to it, and `like` the datasets that it may be.
    Problems of one kind are one entry, whose `places` are each a script and a line.
    """

    name: str | None
    by: tuple[str, ...]
    like: tuple[str, ...] = ()
    problem: str | None = None
    places: tuple[str, ...] = ()


@operation("POST /datasets/{name}/same-as", "writer", status=201)
def alias(ctx: Context, name: str, dataset: str) -> Joined:
    """Say that `name` is another name for `dataset`. Their lineage becomes one."""
    other, main = (_resolve_exact(ctx.store, text) for text in (name, dataset))

    def plan(tx: Transaction) -> str:
        join(tx, other.id, main.id)
        _relink(tx, main.id)
        return main.id

    return _link_and_index(ctx, ctx.write(plan))


@operation("DELETE /datasets/{name}/same-as", "writer")
def unalias(ctx: Context, name: str) -> Joined:
    """Separate a dataset from its aliases. No later event joins them again."""
    named = _resolve_exact(ctx.store, name)

    def plan(tx: Transaction) -> str:
        if len(members(tx, named.id)) == 1:
            raise Invalid(f"{named.name} is not joined to another dataset.")
        _relink(tx, named.id)
        unjoin(tx, named.id)
        return named.id

    return _link_and_index(ctx, ctx.write(plan))


@operation("GET /datasets/{name}/same-as")
def aliases(ctx: Context, name: str) -> Joined:
    """The datasets that are joined to this one."""
    return _joined(ctx.store, resolve(ctx.store, name, "dataset").id)


@operation("GET /unresolved")
def unresolved(
    ctx: Context, limit: Limit | None = None, cursor: str | None = None
) -> Page[Unresolved]:
    """List the references in scripts, manifests and events that match no crawled dataset."""
    store = ctx.store
    scripts = _script_links(store)
    uncrawled = _uncrawled(store)
    referrers = _referrers(store, uncrawled, scripts)
    names = names_of(store, {*scripts, *(id for ids in referrers.values() for id in ids)})
    found = [
        Unresolved(
            named.name,
            tuple(sorted(names[id] for id in referrers[named.id])),
            _similar_names(store, named),
        )
        for named in uncrawled
        if named.id in referrers or named.state == "present"
    ]
    problems = {names[id]: links.unresolved for id, links in scripts.items()}
    return page_of([*found, *_by_kind(problems)], limit, cursor)


def _by_kind(problems: dict[str, tuple[str, ...]]) -> Iterator[Unresolved]:
    """One entry for the problems that differ only in place and name, the most common first."""
    kinds = defaultdict(list)
    for script in sorted(problems):
        for problem in problems[script]:
            line, text = (m[1], m[2]) if (m := AT_LINE.fullmatch(problem)) else (None, problem)
            place = f"{script}:{line}" if line else script
            kinds[NAME_IN_PROBLEM.sub("", text)].append((script, place, text))
    for alike in sorted(kinds.values(), key=len, reverse=True):
        scripts, places, texts = (tuple(dict.fromkeys(each)) for each in zip(*alike, strict=True))
        others = f" (and {len(texts) - 1:,} more like it)" * (len(texts) > 1)
        yield Unresolved(None, scripts, problem=texts[0] + others, places=places)


def _resolve_exact(store: GraphStore, text: str) -> NamedItem:
    """The dataset with this name itself, where `resolve` gives the main one of its group."""
    main = resolve(store, text, "dataset")
    group = NAMES.many(store, groups(store, [main.id])[main.id])
    if exact := group.get(text) or group.get(ALIASES.get(store, text) or ""):
        return exact
    ending = segments(text)
    matching = (n for n in (main, *group.values()) if segments(n.name)[: len(ending)] == ending)
    return min(matching, key=lambda named: named.name != text, default=main)


def _relink(tx: Transaction, id: str) -> None:
    for member in members(tx, id):
        queue_for_linking(tx, "", member)


def _link_and_index(ctx: Context, id: str) -> Joined:
    link_scripts(ctx, "")
    catch_up(ctx.store, ctx.index)
    return _joined(ctx.store, id)


def _joined(store: GraphStore, id: str) -> Joined:
    main, *others = groups(store, [id])[id]
    names = names_of(store, [main, *others])
    return Joined(main, names[main], tuple(sorted(names[other] for other in others)))


def _name_batches(store: GraphStore, type: str) -> Iterator[list[NamedItem]]:
    every = (named for _, named in BY_NAME.scan(store, f"{type}/") if named.state != "removed")
    return chunked(every, BATCH_SIZE)


def _script_links(store: GraphStore) -> dict[str, ScriptLinks]:
    found: dict[str, ScriptLinks] = {}
    for batch in _name_batches(store, "script"):
        heads = store.latest([named.id for named in batch])
        texts = {named.id: content_version(heads[named.id]) for named in batch if named.id in heads}
        links = SCRIPT_LINKS.many(store, texts.values())
        found |= {id: links[version] for id, version in texts.items() if version in links}
    return found


def _uncrawled(store: GraphStore) -> list[NamedItem]:
    """The main dataset of each group that no crawl has read. If any was read, the main one was."""
    found = []
    for batch in _name_batches(store, "dataset"):
        ids = [named.id for named in batch]
        heads, joined = store.latest(ids), groups(store, ids)
        found += [n for n in batch if joined[n.id][0] == n.id and _lacks_data(heads.get(n.id))]
    return found


def _lacks_data(head: Draft | None) -> bool:
    """A dashboard or a metric has no data for a crawl to find."""
    return not is_read(head) and not (head and CONSUMER in head.tags)


def _referrers(
    store: GraphStore, datasets: list[NamedItem], scripts: dict[str, ScriptLinks]
) -> dict[str, set[str]]:
    """For each dataset, the scripts, jobs and datasets with declared inputs that refer to it."""
    joined = groups(store, [named.id for named in datasets])
    mains = {member: id for id, group in joined.items() for member in group}
    referrers = defaultdict(set)
    for script, links in scripts.items():
        for id in mains.keys() & {*links.inputs, *links.outputs}:
            referrers[mains[id]].add(script)
    for end in ("source", "target"):
        for edge, version in edges_at(store, "lineage_edge", end, mains, None):
            referrers[mains[getattr(edge, end)]].add(version.tags.get(VIA, edge.target))
    for id in joined:  # a run that reads nothing leaves no edge
        for run in islice(run_records_of(store, id), 1):
            referrers[id].add(run.job)
    return referrers


def _similar_names(store: GraphStore, named: NamedItem) -> tuple[str, ...]:
    """Crawled datasets whose names end in the same word, those that share most words first."""
    words = segments(named.name)
    scanned = islice(SUFFIXES.scan(store, f"{''.join(words[:1])}/"), MAX_CANDIDATES)
    candidates = [n for _, n in scanned if n.type == "dataset" and n.state == "present"]
    heads = store.latest([n.id for n in candidates])
    names = [n.name for n in candidates if is_read(heads.get(n.id))]
    names.sort(key=lambda name: (-len(set(words).intersection(segments(name))), name))
    return tuple(names[:MAX_SUGGESTIONS])
