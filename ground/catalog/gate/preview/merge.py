"""The catalog as it would be after a merge: each affected script, and each table's columns."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache

from ground.catalog.core.context import Context
from ground.catalog.core.records.lineage import MENTIONS, SCRIPT_LINKS
from ground.catalog.core.records.names import NAMES
from ground.catalog.core.transaction import Transaction
from ground.catalog.gate.preview.scripts import (
    UNKNOWN,
    Columns,
    ColumnsOf,
    ScriptFacts,
    ScriptReader,
    stored_code,
)
from ground.catalog.ingest.sources import sources
from ground.catalog.lineage.same_as import members
from ground.catalog.metamodel.items import edges_at
from ground.model.dataset import COLUMNS, DIALECT, NAME, QUERY, URI, content_version
from ground.model.graph import Draft, End, Item, Version
from ground.model.names import segments, within
from ground.model.observation import Code
from ground.model.preview import Branch, Edit
from ground.model.projects import BOUND_IDS, BOUND_NAMES, BUILT_BY, MANIFEST
from ground.model.script_lineage import STAR
from ground.model.tags import Tags

MAX_READS_OF_A_SCRIPT = 50  # ends a cycle of tables
MAX_INFERENCE_DEPTH = 60


@dataclass(eq=False)
class MergedScript:
    """A script or a dashboard's query, `before` and `after` the merge. `causes` are paths."""

    name: str
    old: Draft | None
    head: Draft
    code: Code | None
    edit: Edit | None = None
    before: ScriptFacts = field(default_factory=ScriptFacts)
    after: ScriptFacts = field(default_factory=ScriptFacts)
    causes: tuple[str, ...] = ()


def folded(columns: Iterable[str]) -> set[str]:
    return {name.casefold() for name in columns}


class Merge:
    """`columns` has the tables whose columns would change, and `gone` those no longer made.

    `unread` are those whose edited code could not be read, so that they may have gained any column.
    """

    def __init__(self, ctx: Context, branch: Branch) -> None:
        self.store, self.branch, self._sources = ctx.store, branch, sources(ctx)
        self.tx = Transaction(ctx.store, ctx.caller.name, ctx.store)  # never committed
        self.scripts: dict[str, MergedScript] = {}
        self.columns: dict[str, Columns] = {}
        self.causes: dict[str, tuple[str, ...]] = defaultdict(tuple)  # by table
        self.unread: set[str] = set()
        self._inferring: set[str] = set()
        self._texts = {e.script: e.code.text for e in branch.edits if e.script and e.code}
        self.inferred_columns = cache(self._inferred_columns)
        for edit in branch.edits:
            if edit.code is None or edit.code.language != "contract":
                self._add_edit(edit)
        self._add_importers()
        self._settle()
        self.gone = self._no_longer_made()
        for table in self.gone:
            for script in self._readers(table):
                script.after = script.before if script.after == ScriptFacts() else script.after

    def name_of(self, id: str) -> str:
        named = self.tx.get(NAMES, id)
        return named.name if named else id

    def name_at(self, path: str) -> str:
        uri = f"{self.branch.root}/{path}"
        return next((s.name_of(uri) for s in self._sources if within(uri, s.uri)), path)

    def tags_of(self, id: str) -> Tags:
        head = self.tx.latest(id)
        return head.tags if head else Tags({})

    def edges(self, end: End, id: str) -> list[tuple[Item, Version]]:
        ids = members(self.tx, id)
        return edges_at(self.store, "lineage_edge", end, ids, None)

    def columns_before(self, id: str) -> Columns:
        columns: Columns = self.tags_of(id).get(COLUMNS, ())
        return columns or self.inferred_columns(id)

    def columns_after(self, id: str) -> Columns:
        return self.columns.get(id) or self.columns_before(id)

    def lost_columns(self, id: str) -> list[str]:
        kept = folded(self.columns_after(id))
        return [c for c in self.columns_before(id) if c != STAR and c.casefold() not in kept]

    def reader(
        self, head: Draft, code: Code, columns_of: ColumnsOf, *, edited: bool
    ) -> ScriptReader:
        return ScriptReader(self.tx, head, code, columns_of, self._texts if edited else {})

    def _inferred_columns(self, id: str) -> Columns:
        """The columns of a table that no crawl has read, inferred from the code that makes it."""
        if id in self._inferring or len(self._inferring) > MAX_INFERENCE_DEPTH:
            return UNKNOWN
        self._inferring.add(id)
        facts = (self._stored_facts(head) for head in self._linked_scripts(id, "outputs"))
        columns = next((one.defines[id] for one in facts if id in one.defines), UNKNOWN)
        self._inferring.remove(id)
        return columns

    def _stored_facts(self, head: Draft) -> ScriptFacts:
        code = stored_code(self.tx, head)
        return (
            self.reader(head, code, self.columns_before, edited=False).facts()
            if code
            else ScriptFacts()
        )

    def _mentioning(self, names: Iterable[str]) -> list[Version]:
        words = {word for name in names for word in segments(name)[:1]} | {STAR}
        ids = {id for word in words for _, id in MENTIONS.scan(self.store, f"{word}\n")}
        return [head for _, head in sorted(self.store.latest(ids).items()) if not head.removed]

    def _linked_scripts(self, table: str, side: str) -> Iterator[Version]:
        """The scripts that have a table among their "inputs" or their "outputs"."""
        ids = set(members(self.tx, table))
        heads = self._mentioning(map(self.name_of, ids))
        linked = SCRIPT_LINKS.many(self.store, [content_version(head) for head in heads])
        for head in heads:
            links = linked.get(content_version(head))
            if links and ids.intersection(getattr(links, side)):
                # The warehouse's own record of a dbt model, such as a view's text, follows it.
                is_built = links.outputs and all(BUILT_BY in self.tags_of(o) for o in links.outputs)
                if MANIFEST in head.tags or not is_built:
                    yield head

    def _add_edit(self, edit: Edit) -> None:
        old = self.store.latest([edit.script]).get(edit.script) if edit.script else None
        name = old.tags[NAME] if old else self.name_at(edit.path)
        tags = {NAME: name, URI: f"{self.branch.root}/{edit.path}"}
        tags |= {BOUND_NAMES: list(edit.bindings), BOUND_IDS: list(edit.bindings.values())}
        head = Draft(id="", item=old.item if old else name, parents=(), tags=Tags(tags))
        code = edit.code
        if code and old and DIALECT in old.tags:
            code = replace(code, dialect=old.tags[DIALECT])
        script = self.scripts[head.item] = MergedScript(name, old, head, code, edit)
        script.causes = () if edit.action == "test" else edit.causes or (edit.path,)
        if old:
            script.before = self._stored_facts(old)
        elif code and edit.action == "test":
            script.before = self.reader(head, code, self.columns_before, edited=False).facts()
        if edit.action == "unreadable":
            script.after = script.before
            self.unread |= script.before.outputs

    def _add_stored(self, head: Draft) -> MergedScript:
        if head.item not in self.scripts:
            code, before = stored_code(self.tx, head), self._stored_facts(head)
            self.scripts[head.item] = MergedScript(head.tags[NAME], head, head, code, None, before)
        return self.scripts[head.item]

    def _add_importers(self) -> None:
        """A script changes with the modules that it imports, and the SQL files that it runs."""
        edited = {
            id: one for id, one in self.scripts.items() if one.old and MANIFEST not in one.old.tags
        }
        for head in self._mentioning(one.name for one in edited.values()) if edited else ():
            code = stored_code(self.tx, head)
            may_import = code and code.language != "sql" and head.item not in self.scripts
            if may_import and (used := self._stored_facts(head).modules & edited.keys()):
                causes = {path for id in used for path in edited[id].causes}
                self._add_stored(head).causes = tuple(sorted(causes))

    def _readers(self, table: str) -> list[MergedScript]:
        targets = (self.tx.latest(edge.target or "") for edge, _ in self.edges("source", table))
        queries = [head for head in targets if head and QUERY in head.tags]
        stored = [*map(self._add_stored, (*self._linked_scripts(table, "inputs"), *queries))]
        return [
            *dict.fromkeys(
                [*stored, *(s for s in self.scripts.values() if table in s.after.inputs)]
            )
        ]

    def _settle(self) -> None:
        """Read each edit, and then each reader of a table whose columns change, until none does."""
        pending, reads = deque(self.scripts.values()), Counter[MergedScript]()
        while pending:
            script = pending.popleft()
            reads[script] += 1
            if script.code is None or reads[script] > MAX_READS_OF_A_SCRIPT:
                continue
            script.after = self.reader(
                script.head, script.code, self.columns_after, edited=True
            ).facts()
            for table, columns in script.after.defines.items():
                columns = self._redefined(table, script.before.defines.get(table), columns)
                if folded(columns) != folded(self.columns_after(table)):
                    self.columns[table], self.causes[table] = columns, self.causes_of(script)
                    pending.extend(one for one in self._readers(table) if one not in pending)

    def _redefined(self, table: str, before: Columns | None, after: Columns) -> Columns:
        """The known columns, with the changes that the code makes. A database may add its own."""
        known = self.columns_before(table)
        if before is None or (STAR in before) != (STAR in after) or STAR in known:
            return (
                *after,
                *(c for c in known if STAR in after and c.casefold() not in folded(after)),
            )
        dropped, had = folded(before) - folded(after), folded(known) | folded(before)
        kept = [name for name in known if name.casefold() not in dropped]
        return (*kept, *(name for name in after if name.casefold() not in had))

    def causes_of(self, script: MergedScript) -> tuple[str, ...]:
        """Its own edits, and those that change the columns of what it reads."""
        inherited = (path for table in script.after.inputs for path in self.causes.get(table, ()))
        return tuple(dict.fromkeys((*script.causes, *sorted(inherited))))

    def _no_longer_made(self) -> set[str]:
        edited = [script for script in self.scripts.values() if script.causes]
        made = {table for script in edited for table in script.after.outputs}
        gone = set()
        for script in edited:
            if script.after.gaps - script.before.gaps and not script.after.outputs:
                continue  # it could not be read, which is reported
            for table in script.before.outputs - made:
                writers = {head.item for head in self._linked_scripts(table, "outputs")}
                if writers <= {one.head.item for one in edited}:
                    gone.add(table)
                    self.causes[table] = script.causes
        return gone
