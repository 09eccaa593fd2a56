"""Resolving a name, path, URI or id, as a person or a script writes it, to an item."""

from collections.abc import Collection
from dataclasses import replace
from itertools import islice

from ground.catalog.core.records.names import ALIASES, BY_NAME, GROUPS, NAMES, SUFFIXES
from ground.catalog.core.transaction import Transaction
from ground.model.dataset import CONSUMER
from ground.model.errors import Ambiguous, NotFound
from ground.model.names import (
    FILE,
    JOB,
    PART,
    NamedItem,
    best_name_matches,
    canonical_uri,
    segments,
    without_credentials,
)
from ground.storage.ports import GraphStore

MAX_CANDIDATES = 5000  # bounds the scan for a very common suffix
SHOWN_CANDIDATES = 8  # in the error for an ambiguous name


def resolve(store: GraphStore, text: str, type: str | None = None) -> NamedItem:
    """Find an item by its id, name, URI, path, alias, or any unique end of its name.

    The name of a file that holds several tables, such as a workbook, matches those tables.
    Raises NotFound, or Ambiguous with the candidates.
    """
    found = candidates(store, text, type) or _exact_match(store, _as_uri(text), type)
    found = found or _parts_of(store, text, type)
    if len(found) == 1:
        return found[0]
    if not found:
        if type and (job := candidates(store, text, JOB)):
            raise NotFound(f"{job[0].name} is a job. Ask for its runs, or for its lineage.")
        shown = without_credentials(text)
        nothing = f"No {type}" if type else "Nothing"
        raise NotFound(f'{nothing} is named "{shown}". Try a search.')
    names = [named.name for named in found[:SHOWN_CANDIDATES]]
    listed = ", ".join(names) + (", and more" if len(found) > len(names) else "")
    parts = names[0].split("/")
    endings = ("/".join(parts[-length:]) for length in range(text.count("/") + 2, len(parts) + 1))
    unique = (ending for ending in endings if len(candidates(store, ending, type)) == 1)
    longer = next(unique, found[0].id)
    raise Ambiguous(
        f'"{text}" matches {len(found)} {found[0].type}s: {listed}. '
        f"Give more of the name, such as {longer}."
    )


def candidates(store: GraphStore, text: str, type: str | None = None) -> list[NamedItem]:
    """The items that match `text` best. There are several if it is ambiguous."""
    if exact := _exact_match(store, text, type):
        return exact
    if not (prefix := _reversed_segments(text)):
        return []
    matches = _without_consumers(store, _with_suffix(store, prefix, type))
    groups = GROUPS.many(store, matches)
    # An alias of a dataset ranks as high as its own name.
    ranked = (replace(n, state="present") if n.id in groups else n for n in matches.values())
    one_each = {groups.get(n.id, n.id): matches[n.id] for n in best_name_matches(text, ranked)}
    return [_main_of_group(store, n) if n.id in groups else n for n in one_each.values()]


def _without_consumers(store: GraphStore, matches: dict[str, NamedItem]) -> dict[str, NamedItem]:
    """A chart or a metric does not make the name of a table ambiguous."""
    if len(matches) < 2:
        return matches
    consumers = {id for id, head in store.latest(matches).items() if CONSUMER in head.tags}
    has_table = any(n.state == "present" for id, n in matches.items() if id not in consumers)
    return {id: n for id, n in matches.items() if id not in consumers} if has_table else matches


def names_of(store: GraphStore, ids: Collection[str]) -> dict[str, str]:
    """Each item's name, or its key if it has no name."""
    names = {id: named.name for id, named in NAMES.many(store, ids).items()}
    if unnamed := [id for id in ids if id not in names]:
        names |= {id: item.key for id, item in store.items(unnamed).items()}
    return names


def set_name(tx: Transaction, named: NamedItem, *, new: bool = False) -> None:
    """Record an item's name and state. Its old name still finds it, until another takes that."""
    before = None if new else tx.get(NAMES, named.id)
    if before == named:
        return
    if before:
        for key in _suffix_keys(before):
            tx.delete(SUFFIXES, key)
        tx.delete(BY_NAME, _listing_key(before))
    tx.put(NAMES, named.id, named)
    tx.put(BY_NAME, _listing_key(named), named)
    for key in _suffix_keys(named):
        tx.put(SUFFIXES, key, named)
    # A mention must not shadow the dataset once that is crawled, nor a job the table it writes.
    if named.state == "present" and named.type != JOB:
        tx.put(ALIASES, named.name, named.id)


def _listing_key(named: NamedItem) -> str:
    return f"{named.type}/{named.name}\n{named.id}"


def _suffix_keys(named: NamedItem) -> list[str]:
    """A sheet or member is also indexed by its file's name, under a prefix for `_parts_of`."""
    file, is_part, _ = named.name.partition(PART)
    prefixes = [
        _reversed_segments(named.name),
        *([PART + _reversed_segments(file)] if is_part else []),
    ]
    return [prefix + named.id for prefix in prefixes]


def _reversed_segments(name: str) -> str:
    return "".join(f"{segment}/" for segment in segments(name))


def _with_suffix(store: GraphStore, prefix: str, type: str | None) -> dict[str, NamedItem]:
    scanned = islice(SUFFIXES.scan(store, prefix), MAX_CANDIDATES)
    return {named.id: named for _, named in scanned if type in (None, named.type)}


def _parts_of(store: GraphStore, text: str, type: str | None) -> list[NamedItem]:
    """The sheets or members of the file that `text` names, or is the path or URL of."""
    if "://" in (uri := _as_uri(text)):
        ids = [id for _, id in islice(ALIASES.scan(store, uri + PART), MAX_CANDIDATES)]
        return [named for named in NAMES.many(store, ids).values() if type in (None, named.type)]
    parts = _with_suffix(store, PART + _reversed_segments(text), type) if segments(text) else {}
    files = (replace(named, name=named.name.partition(PART)[0]) for named in parts.values())
    return [parts[file.id] for file in best_name_matches(text, files)]


def _exact_match(store: GraphStore, text: str, type: str | None) -> list[NamedItem]:
    named = NAMES.get(store, text)
    if named is None and (id := ALIASES.get(store, text)):
        named = NAMES.get(store, id)
    return [_main_of_group(store, named)] if named and type in (None, named.type) else []


def _main_of_group(store: GraphStore, named: NamedItem) -> NamedItem:
    """An item with no data of its own resolves to the main dataset of its same-as group."""
    group = None if named.state == "present" else GROUPS.get(store, named.id)
    return (group and NAMES.get(store, group[0])) or named


def _as_uri(text: str) -> str:
    """What an alias would be if `text` were a path or a URL. This never looks at a disk."""
    if text.startswith("/"):
        return FILE + text
    return canonical_uri(text) if "://" in text and not text.startswith(FILE) else text
