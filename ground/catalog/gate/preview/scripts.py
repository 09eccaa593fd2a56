"""Reading one script against the catalog's schemas, or against those that a branch would give."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ground.catalog.core.records.datasets import CODE
from ground.catalog.core.transaction import Transaction
from ground.catalog.lineage.name_resolution import ITSELF, References
from ground.catalog.lineage.same_as import members
from ground.catalog.lineage.script_plans import links_between
from ground.lineage import collect_lineage
from ground.lineage.sql.meaning import Meaning, meanings
from ground.model.dataset import DIALECT, QUERY, QUERY_DIALECT, content_version
from ground.model.errors import GroundError
from ground.model.graph import Draft
from ground.model.lineage import Link
from ground.model.observation import Code
from ground.model.projects import IS_TEMPLATE
from ground.model.script_lineage import STAR

Columns = Sequence[str]  # with a star for any that are not known
ColumnsOf = Callable[[str], Columns]
UNKNOWN = (STAR,)


@dataclass(frozen=True, slots=True)
class ScriptFacts:
    """What a script does, by dataset id. `defines` has the tables whose columns it decides.

    `missing` has each column that it reads and no table has, with its line.
    """

    inputs: frozenset[str] = frozenset()
    outputs: frozenset[str] = frozenset()
    defines: dict[str, Columns] = field(default_factory=dict)
    links: dict[tuple[str, str], list[Link]] = field(default_factory=dict)
    missing: dict[str, int] = field(default_factory=dict)
    gaps: frozenset[str] = frozenset()
    modules: frozenset[str] = frozenset()


def stored_code(tx: Transaction, head: Draft) -> Code | None:
    if query := head.tags.get(QUERY):
        return Code(f"CREATE TABLE {ITSELF} AS {query}", "sql", head.tags.get(QUERY_DIALECT))
    code = None if IS_TEMPLATE in head.tags else CODE.get(tx.store, content_version(head))
    return code and replace(code, dialect=head.tags.get(DIALECT, code.dialect))


class ScriptReader(Mapping[str, Columns]):
    """As a mapping, it gives the columns of each table that the script names.

    `edited` has the branch's text of the scripts that it may import, by id.
    """

    def __init__(
        self,
        tx: Transaction,
        head: Draft,
        code: Code,
        columns_of: ColumnsOf,
        edited: Mapping[str, str],
    ) -> None:
        self._tx, self._code, self._columns_of, self._edited = tx, code, columns_of, edited
        self._references = References(tx, head)

    def facts(self) -> ScriptFacts:
        code, references = self._code, self._references
        try:
            found = collect_lineage(
                code.text, code.language, code.dialect, self, beside=self._beside, parts=True
            )
        except GroundError as error:
            return ScriptFacts(gaps=frozenset([str(error)]))
        references.narrow(flow := found.lineage())
        links: dict[tuple[str, str], list[Link]] = defaultdict(list)
        for names, between in links_between(flow).items():
            for source, target in references.pairs(*names):
                links[self._main(source), self._main(target)] += between
        defines: dict[str, Columns] = {}
        for write in found.writes:
            for id in self._ids(write.table):
                if write.replaces or code.language != "sql":
                    defines[id] = write.rows.names or defines.get(id, UNKNOWN)
                elif id in defines:
                    defines[id] = tuple(dict.fromkeys((*defines[id], *write.rows.names)))
        gaps = (text.partition(": ")[2] for text in flow.unresolved)
        return ScriptFacts(
            frozenset(id for name in flow.inputs for id in self._ids(name)),
            frozenset(id for name in flow.outputs for id in self._ids(name)),
            defines,
            dict(links),
            found.missing_columns,
            frozenset(g for g in gaps if g.partition('" ')[0][1:] not in found.missing_columns),
            frozenset(references.modules),
        )

    def meanings(self) -> dict[str, Meaning] | None:
        def resolve(name: str) -> tuple[str, Columns]:
            return "".join(self._ids(name)), self.get(name, UNKNOWN)

        is_sql = self._code.language == "sql"
        return meanings(self._code.text, self._code.dialect, resolve) if is_sql else None

    def _main(self, id: str) -> str:
        return members(self._tx, id)[0]

    def _ids(self, name: str) -> list[str]:
        return [*map(self._main, self._references.ids(name))]

    def _beside(self, paths: Sequence[str]) -> dict[str, str]:
        found = {}
        for path in paths:
            known = self._references.modules
            self._references.modules = own = set[str]()
            if text := self._references.beside([path]).get(path):
                found[path] = next((self._edited[id] for id in own if id in self._edited), text)
            own |= known
        return found

    def __getitem__(self, name: str) -> Columns:
        columns = next(map(self._columns_of, self._ids(name)), UNKNOWN)
        if tuple(columns) == UNKNOWN:
            raise KeyError(name)
        return columns

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def __len__(self) -> int:
        return 0

    def __bool__(self) -> bool:
        return True
