"""Models of the built-in operations on lists and dictionaries."""

from collections.abc import Callable
from contextlib import suppress

from ground.lineage.python.call import PythonCall
from ground.lineage.python.values import (
    MAX_ITEMS,
    SETTING,
    UNKNOWN,
    Object,
    Unknown,
    UnsizedList,
    Value,
    either,
    flatten,
    has_length,
    is_known,
    items,
    loop_items,
    opaque,
)


def item(container: Value, key: Value) -> Value:
    """`container[key]`. An unknown key could give any of the items."""
    if isinstance(container, UnsizedList):
        return container if isinstance(key, slice) else container.item
    if isinstance(container, Unknown) and container.name in ("sys.argv", "os.environ"):
        return SETTING
    if isinstance(container, dict):
        if is_known(key):
            return container.get(key, container.get(UNKNOWN, UNKNOWN))
        return either(container.values())
    if isinstance(key, int | slice) and (isinstance(container, list) or _can_slice(container, key)):
        with suppress(IndexError, TypeError, ValueError):
            return container[key]
    if isinstance(container, list):
        return UnsizedList(either(container)) if isinstance(key, slice) else either(container)
    return opaque([container])


def _can_slice(text: Value, key: int | slice) -> bool:
    """Whether enough of a string is known to slice it: for `name[:-4]`, only its end."""
    is_end = isinstance(key, slice) and key.start is None and isinstance(key.stop, int)
    if isinstance(text, str) and isinstance(key, slice) and is_end and key.stop < 0:
        return is_known(text[key.stop :])
    return is_known(text)


def key_of(value: Value) -> Value:
    return value if is_known(value) else UNKNOWN


def call_method(call: PythonCall) -> Value:
    container, first = call.receiver, call.argument(0)
    match container, call.name:
        case list(), "append" | "add" | "insert" | "extend" if len(container) < MAX_ITEMS:
            container += loop_items(first) if call.name == "extend" else call.arguments[-1:]
        case list(), "remove" if is_known(first) and first in container:
            container.remove(first)
        case list() | UnsizedList(), "pop":
            return item(container, UNKNOWN)
        case list() | UnsizedList(), "copy" | "tolist" | "to_list":
            return items(container)
        case dict(), "items":
            return [list(pair) for pair in container.items()]
        case dict(), "keys" | "values":
            return list(getattr(container, call.name)())
        case dict(), "copy":
            return dict(container)
        case dict(), "get" | "pop" | "setdefault":
            absent = is_known(first) and first not in container
            return call.argument(1) if absent else item(container, first)
        case dict(), "update":
            container |= (first if isinstance(first, dict) else {}) | call.keywords
    return UNKNOWN


def _range(*bounds: Value) -> Value:
    with suppress(TypeError, ValueError, OverflowError):
        if len(numbers := range(*bounds)) <= MAX_ITEMS:
            return list(numbers)
    return UnsizedList(UNKNOWN)


def _zip(*collections: Value) -> Value:
    parts = [items(collection) for collection in collections]
    lists = [part for part in parts if isinstance(part, list)]
    if not lists:
        return UnsizedList([item(part, UNKNOWN) for part in parts])
    return [[item(part, n) for part in parts] for n in range(min(map(len, lists)))]


def _enumerate(collection: Value, start: Value = 0) -> Value:
    members = items(collection)
    if isinstance(members, UnsizedList) or not has_length(members) or not isinstance(start, int):
        return _zip(UnsizedList(UNKNOWN), members)
    return [[n, member] for n, member in enumerate(members, start)]


def _product(*collections: Value) -> Value:
    rows: list[list[Value]] = [[]]
    for part in map(items, collections):
        members = part if isinstance(part, list) and len(part) * len(rows) <= MAX_ITEMS else None
        rows = [[*row, member] for row in rows for member in members or [item(part, UNKNOWN)]]
    return rows


def _dictionary(pairs: Value = None, **named: Value) -> Value:
    if pairs is None or isinstance(pairs, dict):
        return (pairs or {}) | named
    if isinstance(pairs, list) and all(isinstance(p, list) and len(p) == 2 for p in pairs):
        return {key_of(key): value for key, value in pairs}
    return opaque([pairs])


def _same_items(collection: Value = None, *_: Value, **__: Value) -> Value:
    return [] if collection is None else items(collection)


def _any_item(*collections: Value, **_: Value) -> Value:
    texts = [value for value in flatten(list(collections)) if isinstance(value, str)]
    return either(texts) if texts else NotImplemented


FUNCTIONS: dict[str, Callable[..., Value]] = {
    **dict.fromkeys(["range", "xrange", "numpy.arange", "tqdm.trange"], _range),
    "len": lambda sized: len(sized) if has_length(sized) and sized else opaque([sized]),
    "int": lambda value: value if isinstance(value, int) else NotImplemented,
    "zip": _zip,
    "enumerate": _enumerate,
    "itertools.product": _product,
    "dict": _dictionary,
    **dict.fromkeys(["list", "tuple", "set", "sorted", "reversed", "iter"], _same_items),
    **dict.fromkeys(["tqdm.tqdm", "tqdm.auto.tqdm", "tqdm.notebook.tqdm"], _same_items),
    **dict.fromkeys(["numpy.sort", "natsort.natsorted", "tqdm.tqdm_notebook"], _same_items),
    "filter": lambda _, collection: items(collection),
    "vars": lambda owner: owner.attributes if isinstance(owner, Object) else NotImplemented,
    **dict.fromkeys(["max", "min", "next"], _any_item),
}
