"""Resolving the tables and paths that a script names to datasets in the catalog."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import product

from ground.catalog.core.names import candidates, set_name
from ground.catalog.core.records.datasets import CODE
from ground.catalog.core.records.ingest import SEEN
from ground.catalog.core.records.names import ALIASES, NAMES
from ground.catalog.core.transaction import Transaction
from ground.model.dataset import (
    COLUMNS,
    CONSUMER,
    INPUTS,
    NAME,
    QUERY,
    QUERY_DATABASE,
    QUERY_SCHEMA,
    URI,
    content_version,
)
from ground.model.errors import Invalid
from ground.model.graph import Draft
from ground.model.names import (
    FILE,
    MAX_NAME_LENGTH,
    PART,
    NamedItem,
    canonical_uri,
    segments,
    stem,
    within,
    without_credentials,
)
from ground.model.projects import BOUND_IDS, BOUND_NAMES
from ground.model.script_lineage import STAR, ScriptLineage
from ground.model.uris import table_uri
from ground.storage.ports import GraphStore

DEFAULT_SCHEMAS = ("main", "public", "dbo", "default")
BINDINGS = BOUND_NAMES, BOUND_IDS
IN_NOTEBOOK = f".ipynb{PART}"  # in the name of a running notebook's cell or dataframe
ITSELF = "ground_query_result"  # what a dataset that has a query calls itself
MENTION = "mention:"  # starts the key of a dataset that is known only because code names it


class References(Mapping[str, Sequence[str]]):
    """Resolves the references of one script. As a mapping, it gives the columns of a table.

    `problems` gathers a sentence for each reference that fits several datasets, and `imported`
    the last word in the name of each script that was looked for. `modules` has the ids of those
    that were found.
    """

    def __init__(self, tx: Transaction, script: Draft, *, of_run: bool = False) -> None:
        self._tx = tx
        self._name: str = script.tags[NAME]
        self._uri: str | None = script.tags.get(URI)
        self._bound = dict(zip(*(script.tags.get(key, ()) for key in BINDINGS), strict=True))
        self._bound[ITSELF] = script.item
        inputs = script.tags.get(INPUTS, ()) if QUERY in script.tags else ()
        self._inputs = {f"input_{at}": str(name) for at, name in enumerate(inputs)}
        self._database: str | None = script.tags.get(QUERY_DATABASE)
        self._schema: str | None = script.tags.get(QUERY_SCHEMA)
        # A notebook cell's run reports full paths, so its text must not add duplicates of them.
        self._creates_mentions = of_run or IN_NOTEBOOK not in self._name
        self._found: dict[str, list[NamedItem]] = {}
        self.problems: dict[str, str] = {}
        self.imported: set[str] = set()
        self.modules: set[str] = set()

    def ids(self, reference: str) -> list[str]:
        """The datasets that a reference means. An unknown one is created, with no version."""
        found = self._datasets(reference)
        if found or reference in self.problems or not self._creates_mentions:
            return [named.id for named in found]
        name = _normalised(_file_and_part(reference)[0])[:MAX_NAME_LENGTH]
        item = self._tx.find("node", MENTION + name.casefold())
        if item is None:
            item = self._tx.create("node", MENTION + name.casefold(), "dataset")
            set_name(self._tx, NamedItem(item.id, name, "dataset", "mentioned"), new=True)
        return [item.id]

    def datasets(self, reference: str) -> list[NamedItem]:
        """The known datasets that a reference means."""
        return self._datasets(reference)

    def narrow(self, flow: ScriptLineage) -> None:
        """Narrow each path such as f"{name}.csv" to the files that there is evidence for.

        The evidence is a file of the same name at the other end of the flow, or else the columns
        that the script uses.
        """
        literal = [name for name in (*flow.inputs, *flow.outputs) if STAR not in name]
        taken = {named for name in literal for named in self._datasets(name)}
        for pattern in filter(is_nameless, flow.undetermined):
            if not (matching := self._datasets(pattern)):
                continue
            flows = [pair for pair in flow.pairs if pattern in pair]
            kept = {named for pair in flows for both in self._same_named(*pair) for named in both}
            if not kept:
                files = {named: self._columns(named) for named in matching if named not in taken}
                kept = set(same_schema_files(pattern, files, columns_named(pattern, flow)))
            self._found[pattern] = [named for named in matching if named in kept]
            if not kept:
                self.problems[pattern] = (
                    f'"{pattern}" could be any file; put more of its name in the code'
                )

    def pairs(self, source: str, target: str) -> list[tuple[str, str]]:
        """The pairs of datasets at the two ends of a flow.

        If both ends are patterns, an output with the same name as an input comes from that input
        alone. An output pattern never matches a file that is also read.
        """
        sources, targets = self.ids(source), self.ids(target)
        if STAR not in target or source == target:
            return list(product(sources, targets))
        paired = [(one.id, other.id) for one, other in self._same_named(source, target)]
        settled = {*sources, *(other for _, other in paired)}
        return [*paired, *product(sources, [other for other in targets if other not in settled])]

    def _same_named(self, source: str, target: str) -> list[tuple[NamedItem, NamedItem]]:
        """Pairs of a file that is read and another file of the same name that is written."""
        read = self._datasets(source)
        by_key = defaultdict(list)
        for named in read:
            for key in name_keys(named.name, source):
                by_key[key].append(named)
        inputs = set(read)
        found = (
            (same_named, written)
            for written in self._datasets(target)
            if written not in inputs
            for key in name_keys(written.name, target)
            for same_named in by_key[key]
        )
        return list(dict.fromkeys(found))

    def _columns(self, named: NamedItem) -> list[str]:
        head = self._tx.latest(named.id)
        return list(head.tags.get(COLUMNS, ())) if head else []

    def __getitem__(self, reference: str) -> Sequence[str]:
        found = self._datasets(reference)
        if is_nameless(reference):  # one file's columns would pass for evidence that it is meant
            found = same_schema_files(reference, {named: self._columns(named) for named in found})
        if columns := next(filter(None, map(self._columns, found)), None):
            return columns
        raise KeyError(reference)

    def __iter__(self) -> Iterator[str]:
        return iter(())  # tables are looked up one by one, never listed

    def __len__(self) -> int:
        return 0

    def __bool__(self) -> bool:
        return True

    def _datasets(self, reference: str) -> list[NamedItem]:
        if reference not in self._found:
            self._found[reference] = self._look_up(reference)
        return self._found[reference]

    def _look_up(self, reference: str) -> list[NamedItem]:
        reference = self._inputs.get(reference.lower(), reference)
        if id := self._bound.get(reference.lower()):
            return list(NAMES.many(self._tx.store, [id]).values())
        name = reference.replace("\\", "/")
        if name.startswith("*/") and "*" not in name[2:]:
            name = name[2:]  # the folder is known only at run time; try the rest
        file, part = _file_and_part(name)
        if not _is_path(name):
            return self._in_database(name) or self._by_name(name, reference)
        return (
            self._at_path(name)
            or self._parts(file, part)
            or self._at_path(file)
            or self._by_name(name, reference)
            or self._by_name(file, reference)
        )

    def _in_database(self, name: str) -> list[NamedItem]:
        """The table of this name in the database that the query is known to run on."""
        if not self._database:
            return []
        *qualifiers, table = name.split(".")
        server, schema = self._database.rpartition("/")[0], qualifiers[-1:] or [self._schema or ""]
        uris = [table_uri(server, *qualifiers, table)] if qualifiers else []
        if len(qualifiers) < 2 or self._database.startswith(FILE):
            uris += (table_uri(self._database, *path, table) for path in (schema, []))
        ids = ALIASES.many(self._tx.store, uris)
        return list(
            NAMES.many(self._tx.store, [ids[uri] for uri in uris if uri in ids][:1]).values()
        )

    def _parts(self, file: str, part: str) -> list[NamedItem]:
        """The sheets or members of a file: all, or that at the position which `part` gives."""
        if part and not re.fullmatch(r"\d{1,4}", part):
            return []
        found = self._at_path(f"{file}{PART}*")
        if not part:
            return found
        heads = self._tx.store.latest([named.id for named in found]).values()
        files = SEEN.many(self._tx.store, {head.tags[URI].partition(PART)[0] for head in heads})
        placed = {id for seen in files.values() for id in [*seen.parts.values()][int(part) :][:1]}
        return [named for named in found if named.id in placed]

    def beside(self, paths: Sequence[str]) -> dict[str, str]:
        """The text of each script of the same source that is at one of these relative paths."""
        self.imported.update(segments(paths[0])[:1], ["__init__"])
        if not self._uri:
            return {}
        store, (folder, root) = self._tx.store, self._bases(self._uri)
        uris = {uri: path for path in paths if within(uri := _join(folder, path), root)}
        ids = ALIASES.many(store, uris)
        heads = {uris[uri]: self._tx.latest(id) for uri, id in ids.items()}
        codes = {
            path: CODE.get(store, content_version(head))
            for path, head in heads.items()
            if head and not head.removed
        }
        self.modules.update(head.item for path, head in heads.items() if head and codes.get(path))
        return {path: code.text for path, code in codes.items() if code}

    def _bases(self, uri: str) -> tuple[str, str]:
        """The script's folder, and its source's root."""
        return uri.rpartition("/")[0], uri.removesuffix("/" + self._name.partition("/")[2])

    def _at_path(self, path: str) -> list[NamedItem]:
        """Try the script's folder, then its source's root, but never the working directory."""
        if "://" in path or path.startswith("/"):
            uris = [FILE + posixpath.normpath(path) if path.startswith("/") else _uri(path)]
        elif self._uri:
            uris = [_join(base, path) for base in self._bases(self._uri)]
        else:
            uris = []
        return next(filter(None, map(self._at_uri, uris)), [])

    def _at_uri(self, uri: str) -> list[NamedItem]:
        """The files that a URI or a pattern matches, or the partitioned dataset that holds them."""
        store, (fixed, wild, _) = self._tx.store, uri.partition("*")
        if wild:
            pattern = uri.replace("[", "[[]")
            ids = [id for at, id in ALIASES.scan(store, fixed) if _matches(at, pattern)]
        else:
            ids = list(ALIASES.many(store, [uri]).values())
        folders = [fixed[:at] for at, character in enumerate(fixed) if character == "/"]
        found = NAMES.many(store, ids or list(ALIASES.many(store, folders).values())).values()
        datasets = [named for named in found if named.type == "dataset"]
        return [named for named in datasets if named.state == "present" or not wild]

    def _by_name(self, name: str, reference: str) -> list[NamedItem]:
        if "*" in name:
            return []
        for text in _less_qualified(_normalised(name)):
            found = candidates(self._tx.store, text, "dataset")
            if found := self._nearest([n for n in found if _is_stored(n) and self._has_rows(n)]):
                if len(found) == 1:
                    return found
                names = ", ".join(named.name for named in found[:5])
                self.problems[reference] = (
                    f'"{reference}" could be any of {names}; write more of its name'
                )
                return []
        found = self._nearest(tables_by_uri(self._tx.store, name))
        return found if len(found) == 1 else []

    def _has_rows(self, named: NamedItem) -> bool:
        """A chart or a metric may have the name of a table, but SQL cannot read it."""
        head = self._tx.latest(named.id)
        return head is None or CONSUMER not in head.tags

    def _nearest(self, found: list[NamedItem]) -> list[NamedItem]:
        """Those in the script's own folder, or else in its own source, or else all."""
        folder, source = posixpath.dirname(self._name), self._name.partition("/")[0]
        beside = [named for named in found if posixpath.dirname(named.name) == folder]
        return beside or [named for named in found if named.name.startswith(f"{source}/")] or found


def tables_by_uri(store: GraphStore, qualified: str) -> list[NamedItem]:
    """The tables whose URIs end with a dotted name. A source's name may stand for their schema."""
    words = segments(qualified)
    if len(words) < 2 or _is_path(qualified):
        return []
    found = candidates(store, qualified.rpartition(".")[2], "dataset")
    heads = store.latest([named.id for named in found])
    uris = {id: str(head.tags.get(URI, "")) for id, head in heads.items()}
    return [named for named in found if segments(uris.get(named.id, ""))[: len(words)] == words]


def _is_stored(named: NamedItem) -> bool:
    """Whether a script could read this. It cannot read a mention or a notebook's dataframe."""
    return named.state != "mentioned" and IN_NOTEBOOK not in named.name


def _uri(url: str) -> str:
    try:
        return canonical_uri(url)
    except Invalid:
        return without_credentials(url).partition("?")[0]


def _file_and_part(reference: str) -> tuple[str, str]:
    file, _, part = reference.partition(PART)
    return (file, part) if stem(file) != file else (reference, "")


def _is_path(reference: str) -> bool:
    return "/" in reference or stem(reference) != reference


def _normalised(reference: str) -> str:
    """A reference without credentials, control characters, or leading dots of a relative path."""
    text = " ".join(reference.replace("\0", " ").split()) or "?"
    if "://" in text:
        return _uri(text)
    return posixpath.normpath(text).replace("../", "") if _is_path(text) else text


def _less_qualified(reference: str) -> Iterator[str]:
    """A table's name, then the same without a database, then without a default schema."""
    yield reference
    if not _is_path(reference):
        *qualifiers, table = reference.split(".")
        if len(qualifiers) > 1:
            yield f"{qualifiers[-1]}.{table}"
        if qualifiers and qualifiers[-1].casefold() in DEFAULT_SCHEMAS:
            yield table


def _join(base: str, path: str) -> str:
    scheme, _, rest = base.partition("://")
    return f"{scheme}://{posixpath.normpath(posixpath.join(rest, path))}"


def _matches(uri: str, pattern: str) -> bool:
    """Only "**" crosses folders."""
    if "**" in pattern:
        return fnmatchcase(uri, pattern.replace("**/", "*"))
    return fnmatchcase(uri, pattern) and uri.count("/") == pattern.count("/")


def is_nameless(pattern: str) -> bool:
    """Whether a pattern fixes nothing of a file's name but its extension.

    >>> is_nameless("raw/*_*.csv"), is_nameless("sales_*.csv")
    (True, False)
    """
    return not _file_stem(pattern).strip(f"{STAR}_-. ")


def name_keys(name: str, pattern: str) -> list[str]:
    """The keys by which files are paired: the name, and the part that the wildcard matched.

    >>> name_keys("out/may_clean.parquet", "out/*_clean.parquet")
    ['may_clean', 'may']
    """
    whole, literals = _file_stem(name), _file_stem(pattern).split(STAR)
    return [whole, whole.removeprefix(literals[0]).removesuffix(literals[-1]) or whole]


def columns_named(pattern: str, flow: ScriptLineage) -> set[str]:
    """The columns that a script reads from the files of a pattern, or writes to them."""
    read = {m.source_column for m in flow.mappings if m.source_table == pattern}
    written = {m.target_column for m in flow.mappings if m.target_table == pattern}
    return (read | written) - {STAR}


def same_schema_files(
    pattern: str, files: Mapping[NamedItem, Iterable[str]], needed: Collection[str] = ()
) -> list[NamedItem]:
    """The files that have the `needed` columns, provided that they all have the same columns.

    If no column is needed, the pattern must name a folder, since any file could lie beside a
    script.
    """
    if not (needed or pattern.rpartition("/")[0].strip(f"{STAR}/.")):
        return []
    headers = {file: frozenset(map(str.casefold, columns)) for file, columns in files.items()}
    matching = [file for file, own in headers.items() if own.issuperset(map(str.casefold, needed))]
    return matching if len({headers[file] for file in matching}) == 1 else []


def _file_stem(name: str) -> str:
    return stem(name.partition(PART)[0]).rpartition("/")[2]
