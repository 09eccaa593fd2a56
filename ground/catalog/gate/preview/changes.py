"""Which columns a merge would give another meaning, how far that reaches, and personal data."""

import ast
from collections import defaultdict, deque
from collections.abc import Iterator
from functools import cache

from ground.catalog.core.records.privacy import LABELS
from ground.catalog.gate.preview.merge import Merge, MergedScript, folded
from ground.catalog.gate.preview.scripts import ScriptFacts, stored_code
from ground.catalog.lineage.label_propagation import carries_values
from ground.catalog.lineage.same_as import members
from ground.catalog.privacy.masking_gate import masked_columns
from ground.lineage.sql.meaning import Meaning
from ground.model.dataset import CONSUMER, OWNER
from ground.model.lineage import VIA, Link, links_in
from ground.model.observation import Code
from ground.model.preview import Consequence
from ground.model.projects import code_key
from ground.model.script_lineage import STAR

Place = tuple[str, str | None]  # a table, and one column or else its rows
Change = tuple[str, str | None, str]  # with the reason
NEW, COMPUTED, ROWS = "It is new.", "It is computed differently.", "Its rows may change."


class Changes:
    """`no_effect` has the edited scripts that compute what they did."""

    def __init__(self, merge: Merge) -> None:
        self._merge = merge
        self._found: dict[Place, tuple[str, dict[str, None]]] = {}
        self._links_from = cache(self._links_after)
        self.no_effect: list[MergedScript] = []
        for script in merge.scripts.values():
            direct = list(self._direct(script)) if script.causes else []
            if (
                script.causes
                and not direct
                and script.after.missing.keys() <= script.before.missing.keys()
            ):
                self.no_effect.append(script)
            self._spread(direct, script.causes)
        for table in merge.gone:
            self._spread([(table, None, "It is no longer made.")], merge.causes[table])
        for table, columns in merge.columns.items():
            had = folded(merge.columns_before(table))
            direct = [(table, name, "It is removed.") for name in merge.lost_columns(table)]
            direct += [(table, name, NEW) for name in columns if name.casefold() not in had]
            self._spread([one for one in direct if one[1] != STAR], merge.causes[table])

        for script in merge.scripts.values():
            if script.after.missing.keys() - script.before.missing.keys():
                failing: list[Change] = [
                    (t, None, "Its script would fail.") for t in sorted(script.after.outputs)
                ]
                self._spread(failing, merge.causes_of(script))

    def consequences(self) -> Iterator[Consequence]:
        for (table, column), (reason, edits) in self._found.items():
            yield self._consequence(table, column, reason, tuple(edits))

    def _consequence(
        self, table: str, column: str | None, reason: str, edits: tuple[str, ...]
    ) -> Consequence:
        tags, name = self._merge.tags_of(table), self._merge.name_of(table)
        kind, owner = tags.get(CONSUMER, "table"), tags.get(OWNER)
        return Consequence(
            name=name, column=column, reason=reason, type=kind, edits=edits, owner=owner
        )

    def _direct(self, script: MergedScript) -> Iterator[Change]:
        """What the edit itself changes. Both texts are read against the catalog's columns."""
        merge, action = self._merge, script.edit.action if script.edit else "edit"
        if action == "unreadable":
            yield from ((table, None, "Its script is edited.") for table in script.before.outputs)
        if action != "edit" or script.code is None:
            return
        new = merge.reader(script.head, script.code, merge.columns_before, edited=True).meanings()
        for table in sorted(script.after.outputs):
            # If the file was renamed, another script made this table.
            makers = (s for s in (script, *merge.scripts.values()) if table in s.before.outputs)
            maker = next(makers, None)
            code = stored_code(merge.tx, maker.old) if maker and maker.old else None
            if not (maker and maker.old and code):
                yield table, None, ROWS if merge.tx.latest(table) else NEW
                continue
            old = merge.reader(maker.old, code, merge.columns_before, edited=False).meanings()
            if old and new and _differ_only_in_tables(old, new, maker, script):
                if table in old and table in new:
                    yield from self._compared(table, old[table], new[table])
            elif found := list(self._by_lineage(table, maker.before, script.after)):
                yield from found
            elif not (script.edit and _is_same_code(code, script.code)):
                yield table, None, "The code that makes it is edited."

    def _compared(self, table: str, old: Meaning, new: Meaning) -> Iterator[Change]:
        if old.rows != new.rows or old.columns.get(STAR) != new.columns.get(STAR):
            yield table, None, ROWS
        for name in self._merge.columns_after(table):
            fingerprints = {one.columns.get(name.lower()) for one in (old, new)}
            if name != STAR and None not in fingerprints and len(fingerprints) > 1:
                yield table, name, COMPUTED

    def _by_lineage(self, table: str, before: ScriptFacts, after: ScriptFacts) -> Iterator[Change]:
        old, new = (_derivations(facts, table) for facts in (before, after))
        if old[STAR] != new[STAR]:
            yield table, None, ROWS
        had = folded(self._merge.columns_before(table))
        for name in self._merge.columns_after(table):
            key = name.casefold()
            if name != STAR and key in had and old[key] != new[key]:
                yield table, name, COMPUTED

    def _links_after(self, table: str) -> list[tuple[str, list[Link]]]:
        """Each table that would be made from this one, with the links of their columns."""
        merge = self._merge
        stored = [
            (members(merge.tx, edge.target or "")[0], links_in(state.tags))
            for edge, state in merge.edges("source", table)
            if state.tags.get(VIA, edge.target) not in merge.scripts
        ]
        scripts = (one.after.links.items() for one in merge.scripts.values())
        return stored + [
            (to, links) for pairs in scripts for (of, to), links in pairs if of == table
        ]

    def _next(self, table: str, column: str | None) -> Iterator[tuple[Place, Link | None]]:
        for target, links in self._links_from(table):
            if column is None or not links:
                yield (target, None), None
                continue
            for link in links:
                if link.source == link.target == STAR and link.role != "indirect":
                    yield (target, column), Link(column, column, link.role)
                elif link.source.casefold() == column.casefold():
                    yield (target, None if link.target == STAR else link.target), link

    def _spread(self, direct: list[Change], edits: tuple[str, ...]) -> None:
        pending, seen = deque(direct), {(table, column) for table, column, _ in direct}
        for table, column, reason in direct:
            self._found[table, column] = reason, self._found.get((table, column), ("", {}))[1]
        while pending:
            table, column, reason = pending.popleft()
            self._found.setdefault((table, column), (reason, {}))[1].update(dict.fromkeys(edits))
            source = ".".join(filter(None, (self._merge.name_of(table), column)))
            for place, link in self._next(table, column) if reason != NEW else ():
                if place not in seen:
                    seen.add(place)
                    verb = "comes from" if place[1] else "is filtered by" if link else "reads"
                    pending.append((*place, f"It {verb} {source}, which changes."))

    def personal(self) -> Iterator[Consequence]:
        """The columns with no label that an edit would fill from a labelled one."""
        merge = self._merge
        labels = cache(lambda id: masked_columns(LABELS.get(merge.store, id) or {}))
        seen: set[Place] = set()
        for script in (one for one in merge.scripts.values() if one.causes):
            pending = deque(
                (table, column, f"{merge.name_of(table)}.{column}", label, True)
                for table in sorted(script.after.inputs)
                for column, label in labels(table).items()
            )
            while pending:
                table, column, origin, label, is_first = pending.popleft()
                for (target, name), link in self._next(table, column):
                    if not (link and name and carries_values(link)) or (target, name) in seen:
                        continue
                    is_elsewhere = is_first and target not in script.after.outputs
                    had = script.before.links.get((table, target), ())
                    is_old = any((k.source, k.target) == (link.source, name) for k in had)
                    if is_elsewhere or is_old or name.casefold() in folded(labels(target)):
                        continue
                    seen.add((target, name))
                    reason = f"It would hold {origin}, which is labelled {label}."
                    yield self._consequence(target, name, reason, script.causes)
                    pending.append((target, name, origin, label, False))


def _differ_only_in_tables(
    old: dict[str, Meaning], new: dict[str, Meaning], before: MergedScript, after: MergedScript
) -> bool:
    """Whether all else is the same, such as temporary tables and UPDATE statements."""
    others = (old.keys() | new.keys()) - before.before.outputs - after.after.outputs
    return all(old.get(key) == new.get(key) for key in others)


def _derivations(facts: ScriptFacts, table: str) -> dict[str, set[object]]:
    """Where each column of a table comes from, and through what. Its rows are under a star."""
    found: dict[str, set[object]] = defaultdict(set)
    for (source, target), links in facts.links.items():
        for link in links if target == table else ():
            steps = () if link.role == "copy" else tuple(text for text, _ in link.steps())
            found[link.target.casefold()].add((source, link.source.casefold(), steps))
    return found


def _is_same_code(old: Code, new: Code) -> bool:
    """Whether they differ only in comments, docstrings and layout."""
    try:
        trees = [ast.parse(code.text) for code in (old, new)]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return code_key(old.text) == code_key(new.text)
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [
                s
                for s in body
                if not (isinstance(s, ast.Expr) and isinstance(s.value, ast.Constant))
            ]
    return ast.dump(trees[0]) == ast.dump(trees[1])
