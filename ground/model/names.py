"""Names and URIs of datasets and scripts, and matching a partial name against them."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args
from urllib.parse import urlsplit, urlunsplit

from ground.model.errors import Invalid
from ground.model.script_lineage import Language
from ground.model.uris import AZURE, scheme_of, split_password

MAX_NAME_LENGTH = 2000  # within what every store can index
FILE = "file://"
PART = "#"  # between a file's name and its sheet or member
LOGGED = ".queries.sql"  # after a table's name: the logged statements that write it
ROUTINE = "().sql"  # ends the name of a stored function or procedure
CONTRACT_SUFFIXES = (".odcs.yaml", ".odcs.yml")
JOB = "job"  # the item type of an OpenLineage job, which is named like a dataset or a script

State = Literal["present", "removed", "mentioned"]  # by precedence, where a name fits several

_LANGUAGES: dict[str, Language] = {
    ".sql": "sql",
    ".py": "python",
    ".ipynb": "notebook",
    ".recipe": "recipe",
}
_SEPARATORS = re.compile(r"[/.:#]+")
# A password may hold a slash. What follows a colon is a password, unless it is a port.
_AZURE_CONTAINER = r"(?:(?<=abfs://|wasb://)|(?<=abfss://|wasbs://))[\w$-]+@"
_USER = re.compile(
    rf"""://(?!{_AZURE_CONTAINER})(?:[\w.%+@-]*:(?!\d*[/?;])[^\s'"@]{{0,200}})?[^/\s]*@"""
)
_CONTROL = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")
_EXTENSIONS = re.compile(
    r"(\.(csv|tsv|psv|txt|parquet|pq|orc|arrow|feather|avro|json|jsonl|ndjson|xlsx?"
    r"|sql|py|ipynb|recipe|gz|bz2|xz|zst|lz4|zip))+(?=#|$)",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class NamedItem:
    """The item that a name resolves to. It is "mentioned" if only code refers to it."""

    id: str
    name: str
    type: str
    state: State = "present"


def checked_name(name: str, what: str = "name") -> str:
    """Raises Invalid unless `name` is one line of text, of a sensible length."""
    if not 0 < len(name) <= MAX_NAME_LENGTH or _CONTROL.search(name):
        raise Invalid(f"{what} must be 1 to {MAX_NAME_LENGTH} printable characters: {name!r:.80}")
    return name


def canonical_uri(location: str) -> str:
    """The canonical URI of a path or URL, without credentials. Paths are not percent-encoded."""
    if location.startswith(FILE) or "://" not in location:
        try:
            return FILE + Path(location.removeprefix(FILE)).expanduser().resolve().as_posix()
        except (RuntimeError, ValueError) as error:  # such as ~ before an unknown user
            raise Invalid(f"That is not a path: {str(error).rstrip('.')}.") from None
    try:
        url = urlsplit(split_password(location)[0])
    except ValueError as error:
        raise Invalid(f"That is not a URL: {error}.") from None
    host = url.netloc if scheme_of(location) in AZURE else url.netloc.rpartition("@")[2]
    return f"{url.scheme}://{host.lower()}{urlunsplit(('', '', url.path.rstrip('/'), '', ''))}"


def without_credentials(text: str) -> str:
    """`text` without the user and password of any URL in it. An Azure container is neither."""
    return _USER.sub("://", text)


def within(uri: str, scope: str) -> bool:
    """Whether `uri` is `scope`, or lies under it."""
    return uri == scope or uri.startswith(scope.rstrip("/") + "/")


def segments(name: str) -> list[str]:
    """The parts of a name, last first, in lower case, and without its file extension.

    >>> segments("lake/Raw/orders.csv.gz") == segments("lake.raw.orders")
    True
    """
    return [part for part in reversed(_SEPARATORS.split(stem(name).casefold())) if part]


def language_of(name: str) -> Language | None:
    """The language of a script with this name."""
    if name.lower().endswith(CONTRACT_SUFFIXES):
        return "contract"
    return _LANGUAGES.get(name[name.rfind(".") :].lower())


def stem(name: str) -> str:
    """A name without its file extension."""
    return _EXTENSIONS.sub("", name)


def best_name_matches(text: str, candidates: Iterable[NamedItem]) -> list[NamedItem]:
    """The best matches for `text`, among candidates whose segments end with its segments.

    Existing items come first. Then an exact suffix beats one in another case, and that beats a
    match without the file extension.
    """
    ranked: dict[tuple[int, int, bool], list[NamedItem]] = {}
    for named in candidates:
        if (match := _match_rank(text, named.name)) is not None:
            rank = (get_args(State).index(named.state), match, named.type != "dataset")
            ranked.setdefault(rank, []).append(named)
    return sorted(ranked[min(ranked)], key=lambda named: named.name) if ranked else []


def match_column_name(column: str, known: Collection[str]) -> str | None:
    """A column's name as its table has it: an exact match, or else one in another letter case.

    >>> [match_column_name(name, ["id", "ID"]) for name in ("ID", "Id", "key")]
    ['ID', 'id', None]
    """
    alike = (name for name in known if name.casefold() == column.casefold())
    return column if column in known else next(alike, None)


def paths_overlap(one: str, other: str) -> bool:
    """Whether two columns are the same in any letter case, or one is nested in the other."""
    short, long = sorted((one.casefold(), other.casefold()), key=len)
    return long == short or long.startswith((f"{short}.", f"{short}["))


def _match_rank(text: str, name: str) -> int | None:
    endings = f"/{text}", f":{text}"  # a colon follows an OpenLineage namespace
    if f"/{name}".endswith(endings):
        return 0
    if f"/{name}".casefold().endswith(tuple(map(str.casefold, endings))):
        return 1
    if stem(text) != text:
        return None
    # `public.Stock` means that table, even if there is a `public.stock`.
    return 2 if "." in text and f"/{stem(name)}".endswith("/" + text.replace(".", "/")) else 3
