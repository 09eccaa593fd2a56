"""Models of the standard library's string and path functions, on partly unknown strings."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from string import Formatter

from ground.lineage.collector import WILDCARD
from ground.lineage.python.call import PythonCall
from ground.lineage.python.values import (
    MAX_TEXT,
    UNKNOWN,
    PathText,
    UnsizedList,
    Value,
    is_known,
    items,
    options,
    text,
)
from ground.model.script_lineage import STAR

# The script's own folder, against which the catalog resolves relative paths.
SCRIPT_DIR = "\N{BULLSEYE}"
SCRIPT = f"{SCRIPT_DIR}/{WILDCARD}.py"

PERCENT_FIELD = re.compile(r"%(?:\((\w+)\))?([-+ #0]*\d*(?:\.\d+)?[sdifrg%])")
# A format width of 100 or more is padding for display, never part of a name.
WIDE_FIELD = re.compile(r"\d{3}")
SAFE_ON_WILDCARDS = {"lower", "upper", "title", "strip", "lstrip", "rstrip", "replace"}
SAFE_ON_WILDCARDS |= {"removeprefix", "removesuffix", "capitalize", "casefold"}
NEED_KNOWN_STRING = {"startswith", "endswith", "split", "rsplit", "partition", "rpartition"}
NEED_KNOWN_STRING |= {"splitlines", "isdigit"}
# An unknown object with one of these methods is assumed to be a path.
PATH_ONLY_METHODS = {"glob", "rglob", "joinpath", "with_suffix", "with_name"}
LIST_FILES = {"glob", "iglob", "rglob", "iterdir", "listdir", "walk"}


def strip_script_dir(subject: str) -> str:
    return re.sub(rf"{SCRIPT_DIR}[/\\]?", "", subject)


def path_pattern(path: Value) -> str | None:
    """A path with `*` for each unknown part; None if nothing of it is known."""
    if not isinstance(path, str) or "\n" in path:
        return None
    path = strip_script_dir(path)
    if not path.strip(f"{WILDCARD}{STAR}/\\._- "):
        return None
    return re.sub(rf"[{WILDCARD}*]*{WILDCARD}[{WILDCARD}*]*", STAR, path)


def formatted(value: Value, specification: str = "") -> str:
    if is_known(value) and value is not None and not WIDE_FIELD.search(specification):
        with suppress(ValueError, OverflowError):
            return format(value, specification)
    return text(value)


def bounded(result: str) -> str:
    return result if len(result) <= MAX_TEXT else WILDCARD


def percent_format(template: str, given: Value) -> str:
    """`template % given`."""
    queue = iter(given if isinstance(given, list) else [given])

    def fill(field: re.Match[str]) -> str:
        if field[2] == "%":
            return "%"
        by_name = field[1] and isinstance(given, dict)
        value = given.get(field[1], UNKNOWN) if by_name else next(queue, UNKNOWN)
        if is_known(value) and value is not None and not WIDE_FIELD.search(field[2]):
            with suppress(TypeError, ValueError, OverflowError):
                return str(f"%{field[2]}" % value)
        return text(value)

    return bounded(PERCENT_FIELD.sub(fill, template))


def _format(template: str, given: Mapping[str, Value]) -> str:
    parts, automatic = [], 0
    with suppress(ValueError):
        for literal, name, specification, _ in Formatter().parse(template):
            parts.append(literal)
            if name is not None:
                value = given.get(name or str(automatic), UNKNOWN)
                parts.append(formatted(value, specification or ""))
                automatic += not name
        return bounded("".join(parts))
    return WILDCARD


def text_method(call: PythonCall) -> Value:
    subject, name = call.receiver, call.name
    if name == "format":
        return _format(subject, {str(n): v for n, v in enumerate(call.arguments)} | call.keywords)
    if name == "join":
        parts = items(call.argument(0))
        return bounded(subject.join(map(text, parts))) if isinstance(parts, list) else WILDCARD
    if name in ("zfill", "rjust"):
        fill = text(call.argument(1, default="0" if name == "zfill" else " "))
        return formatted(subject, f"{fill}>{text(call.argument(0))}")
    mark = call.argument(0)
    cuts_a_path = name in ("split", "rsplit") and mark in ("/", ".") and mark in subject
    is_determined = name in NEED_KNOWN_STRING and is_known(subject)
    if name in SAFE_ON_WILDCARDS or cuts_a_path or is_determined:
        arguments = [tuple(a) if isinstance(a, list) else a for a in call.arguments]
        if name == "replace":
            arguments[1:2] = [text(call.argument(1))]
            if subject.count(text(call.argument(0))) * len(text(call.argument(1))) > MAX_TEXT:
                return WILDCARD
        with suppress(TypeError, ValueError):
            result = getattr(str(subject), name)(*arguments)
            return list(result) if isinstance(result, tuple) else result
    return UNKNOWN


def join(*parts: Value) -> str:
    return bounded(posixpath.join(*map(text, parts or ["."])))


def parent(path: str) -> str:
    if path.rstrip("/") == SCRIPT_DIR or path.endswith(".."):
        return f"{path.rstrip('/')}/.."
    return WILDCARD if path == WILDCARD else posixpath.dirname(path)


def path_attribute(path: str, name: str) -> Value:
    stem, suffix = posixpath.splitext(posixpath.basename(path))
    match name:
        case "parent":
            return PathText(parent(path) or ".")
        case "parents":
            ancestors = [path]
            ancestors.extend(parent(ancestors[-1]) for _ in range(6))
            return [PathText(ancestor or ".") for ancestor in ancestors[1:]]
        case "name" | "stem" if path.endswith((SCRIPT_DIR, "..")):
            return WILDCARD
    return {"name": stem + suffix, "stem": stem, "suffix": suffix or WILDCARD}.get(name, UNKNOWN)


def as_path(*parts: Value) -> PathText:
    return PathText(re.sub(r"^(?:\./)+(?=.)", "", join(*parts)))


def _pattern(glob: Value) -> str:
    return re.sub(r"(?<!\*)\*(?!\*)|\?|\[[^\]]*\]", WILDCARD, text(glob))


def folders_listed(call: PythonCall) -> Iterator[str]:
    """The folders that a call such as `glob` or `listdir` lists."""
    if call.name not in LIST_FILES:
        return
    start = "" if call.library in ("glob", "os") else text(call.receiver)
    for given in options(call.argument(0, default="")):
        path = strip_script_dir(join(start, "" if call.name == "rglob" else given))
        if call.name in ("glob", "iglob"):
            path = posixpath.dirname(re.split(r"[*?\[]", path)[0])
        yield posixpath.normpath(path)


def path_method(call: PythonCall) -> Value:
    path, given = call.receiver, text(call.argument(0))
    stem, suffix = posixpath.splitext(path)
    match call.name:
        case "resolve" | "absolute" | "expanduser":
            return PathText(SCRIPT_DIR) if path == "." else path
        case "as_posix":
            return str(path)
        case "relative_to":
            return PathText(_relative(path, given))
        case "joinpath":
            return as_path(path, *call.arguments)
        case "with_suffix":
            return PathText(stem + given)
        case "with_name" | "with_stem":
            return as_path(parent(path), given + suffix * (call.name == "with_stem"))
        case "rglob":
            return UnsizedList(as_path(path, "**", _pattern(given)))
        case "glob" | "iterdir":
            return UnsizedList(as_path(path, _pattern(given)))
    return UNKNOWN


def _relative(path: Value, start: Value = SCRIPT_DIR) -> str:
    """`path` relative to `start`. If it is not inside `start`, only its file name is known."""
    whole, folder = text(path), text(start).rstrip("/") + "/"
    if whole.startswith(folder):
        return whole.removeprefix(folder)
    return join(WILDCARD, posixpath.basename(whole))


def _absolute(path: Value = UNKNOWN, *_: Value) -> str:
    return SCRIPT_DIR if path in ("", ".") else text(path)


def _setting(_: Value = None, default: Value = None) -> Value:
    return WILDCARD if default is None else default


def _normalised(path: Value) -> str:
    return text(path) if SCRIPT_DIR in text(path) else posixpath.normpath(text(path))


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "str": lambda value="": text(value),
    "format": formatted,
    "os.fspath": text,
    "os.getcwd": lambda: SCRIPT_DIR,
    "os.getenv": _setting,
    "os.environ.get": _setting,
    "os.listdir": lambda *_: UnsizedList(WILDCARD),
    "os.walk": lambda top: UnsizedList([text(top), UnsizedList(WILDCARD), UnsizedList(WILDCARD)]),
    "os.path.join": join,
    "os.path.abspath": _absolute,
    "os.path.realpath": _absolute,
    "os.path.expanduser": text,
    "os.path.relpath": _relative,
    "os.path.normpath": _normalised,
    "os.path.dirname": lambda path: parent(text(path)),
    "os.path.basename": lambda path: path_attribute(text(path), "name"),
    "os.path.split": lambda path: [parent(text(path)), path_attribute(text(path), "name")],
    "os.path.splitext": lambda path: list(posixpath.splitext(text(path))),
    "glob.glob": lambda pattern: UnsizedList(_pattern(pattern)),
    "glob.iglob": lambda pattern: UnsizedList(_pattern(pattern)),
    "pathlib.Path": as_path,
    "pathlib.PurePath": as_path,
    "pathlib.PosixPath": as_path,
    "pathlib.Path.cwd": lambda: PathText(SCRIPT_DIR),
    "pathlib.Path.home": lambda: PathText("~"),
    "pathlib.Path.joinpath": as_path,
    "importlib.resources.files": lambda _: PathText(WILDCARD),
    "importlib.resources.path": lambda _, name: as_path(WILDCARD, name),
    "pkg_resources.resource_filename": lambda _, name: join(WILDCARD, name),
    "textwrap.dedent": text,
    "fnmatch.filter": lambda _, pattern: UnsizedList(_pattern(pattern)),
    "sqlalchemy.text": text,
    "sqlalchemy.sql.text": text,
    "urllib.parse.urljoin": lambda base, rest: text(base).rpartition("/")[0] + "/" + text(rest),
}
CONSTANTS = {"os.sep": "/", "os.path.sep": "/", "os.pardir": "..", "os.path.pardir": ".."}
