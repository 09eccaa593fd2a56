"""Which datasets an access rule covers: those that it names, and those that share their data."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

from ground.catalog.core.entries import has_tag
from ground.catalog.core.records.auth import ACCESS_RULES, ALL_RULES
from ground.catalog.core.records.ingest import ALL_SOURCES, FORMER_SOURCES, SOURCES
from ground.catalog.core.records.names import ALIASES, BY_NAME, GROUPS, NAMES
from ground.catalog.core.records.privacy import ORIGINS, Origins
from ground.model.access import AccessRule
from ground.model.dataset import URI
from ground.model.graph import Version
from ground.model.names import PART, within
from ground.model.observation import Source
from ground.storage.ports import GraphStore

_NESTING = re.compile(r"[#.\[]")


def all_rules(store: GraphStore) -> list[AccessRule]:
    return list((ACCESS_RULES.get(store, ALL_RULES) or {}).values())


def all_datasets(store: GraphStore, prefix: str = "") -> list[str]:
    """The ids of the datasets whose names start with `prefix`, removed ones included."""
    return [named.id for _, named in BY_NAME.scan(store, f"dataset/{prefix}")]


class Coverage:
    """Works out which of some rules cover an item. It caches, so it serves one request.

    A rule on a dataset also covers its aliases, the tables nested in it, and its copies.
    """

    def __init__(self, store: GraphStore, rules: Sequence[AccessRule]) -> None:
        self._store = store
        self._rules = rules
        self._direct: dict[str, list[AccessRule]] = {}
        self._inherits_from: dict[str, set[str]] = {}

    def rules_of(self, ids: Collection[str]) -> dict[str, dict[AccessRule, str]]:
        """The rules that cover each id, each with the id of the item that it covers directly."""
        level = set(ids)
        while level := level - self._direct.keys():
            self._load(level)
            level = {other for id in level for other in self._inherits_from[id]}
        return {id: self._reached_from(id) for id in ids}

    def source_rules(self, name: str) -> list[AccessRule]:
        """The source rules that cover a name or a URI."""
        name = name.casefold().partition(PART)[0]
        return [
            rule
            for rule, places in self._places.items()
            if any(within(name, place) for place in places)
        ]

    @cached_property
    def _places(self) -> dict[AccessRule, set[str]]:
        """For each source rule, every name and URI that its target has or has had."""
        if not (rules := [rule for rule in self._rules if rule.scope == "source"]):
            return {}
        present = (SOURCES.get(self._store, ALL_SOURCES) or {}).values()
        former = FORMER_SOURCES.get(self._store, ALL_SOURCES) or ()
        sources = [Source(s.name.casefold(), s.uri.casefold()) for s in (*present, *former)]
        return {rule: set(_places_of(rule.target.casefold(), sources)) for rule in rules}

    def _load(self, ids: set[str]) -> None:
        store = self._store
        heads, groups = store.latest(ids), GROUPS.many(store, ids)
        names = {id: named.name for id, named in NAMES.many(store, ids).items()}
        origins = ORIGINS.many(store, ids)
        outer = {id: enclosing_names(name) for id, name in names.items()}
        outer_ids = ALIASES.many(store, {name for some in outer.values() for name in some})
        for id in ids:
            origin = origins.get(id, Origins())
            self._direct[id] = self._naming(id, [names.get(id, ""), *origin.names], heads.get(id))
            parents = (outer_ids[name] for name in outer.get(id, ()) if name in outer_ids)
            self._inherits_from[id] = {*groups.get(id, ()), *parents, *origin.rules_from}

    def _naming(self, id: str, names: list[str], head: Version | None) -> list[AccessRule]:
        places = [*names, head.tags.get(URI, "") if head else ""]
        return [rule for place in places for rule in self.source_rules(place)] + [
            rule
            for rule in self._rules
            if (rule.scope == "dataset" and rule.target == id)
            or (rule.scope == "tag" and has_tag(head, rule.target))
        ]

    def _reached_from(self, start: str) -> dict[AccessRule, str]:
        reached, found = [start], dict[AccessRule, str]()
        for id in reached:
            found = dict.fromkeys(self._direct[id], id) | found
            reached += sorted(self._inherits_from[id].difference(reached))
        return found


def _places_of(target: str, sources: Sequence[Source]) -> Iterator[str]:
    """A source that a crawl of its parent folder took over has a new name, but the same URI."""
    yield target
    uris = {target} if "://" in target else set()
    uris |= {s.uri + target.removeprefix(s.name) for s in sources if within(target, s.name)}
    yield from uris
    yield from (s.name_of(uri) for uri in uris for s in sources if within(uri, s.uri))


def enclosing_names(name: str) -> list[str]:
    """The names of the tables that a nested table may be in.

    >>> enclosing_names("lake/a.json#orders.items")
    ['lake/a.json', 'lake/a.json#orders']
    """
    start = name.find(PART)
    return [name[: step.start()] for step in _NESTING.finditer(name, start)] if start > 0 else []
