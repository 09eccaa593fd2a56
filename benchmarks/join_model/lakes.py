"""Lakes: several databases and unrelated tables mixed together, with the right answers."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

from benchmarks.join_model.databases import Database
from benchmarks.join_model.naming import RENAMINGS, renamed
from ground.model.sketch import ColumnSketch, TableSketch
from ground.model.words import header_labels
from ground.related.overlap import overlap
from ground.related.sketch_view import ColumnView, TableView


@dataclass
class Lake:
    """`parents` has the keys that each column refers to, and `entities` the columns that join."""

    tables: list[TableView]
    database: dict[TableView, str]
    headers: dict[ColumnView, str]  # before any renaming
    parents: dict[ColumnView, list[ColumnView]]
    entities: dict[ColumnView, set[ColumnView]]

    def partners(self, column: ColumnView) -> set[ColumnView]:
        """The columns of the same entity, in other tables, with which a join has any rows."""
        others = (c for c in self.entities.get(column, ()) if c.table is not column.table)
        return {other for other in others if overlap(column, other).values}

    def keys(self, column: ColumnView) -> set[ColumnView]:
        return self.partners(column).intersection(self.parents.get(column, ()))


def mixed(
    databases: Sequence[Database],
    draw: random.Random,
    renamed_share: float = 0,
    renamings: Sequence[str] = RENAMINGS,
    named: bool = False,
    folders: bool = False,
    lost_share: float = 0,
    masked_share: float = 0,
) -> Lake:
    """Unless tables are `named` and in `folders`, their names say nothing."""
    lake = Lake([], {}, {}, {}, {})
    for database in databases:
        columns = {}
        for name, sketch in database.tables.items():
            path = f"{name}.csv" if named else f"t_{draw.getrandbits(40):010x}0.csv"
            folder = database.name if draw.random() < 0.75 else draw.choice(["raw", "marts"])
            path = f"lake/{folder}/{path}" if folders else f"lake/{path}"
            masked = {column.name for column in sketch.columns if draw.random() < masked_share}
            spoilt = _with_headers_renamed(sketch.mask(masked), renamed_share, renamings, draw)
            table = TableView(f"{database.name}/{name}", path, spoilt)
            for column, before in zip(table.columns, sketch.columns, strict=True):
                columns[name, before.name], lake.headers[column] = column, before.name
            lake.database[table] = database.name
            lake.tables += [table] * (draw.random() >= lost_share)
        for source, target in database.references:
            lake.parents.setdefault(columns[source], []).append(columns[target])
        for pair in database.references + database.copies:
            ends = [columns[place] for place in pair]
            entity = set().union(*(lake.entities.get(end, {end}) for end in ends))
            lake.entities |= dict.fromkeys(entity, entity)
    lake.tables.sort(key=lambda table: table.name)
    return lake


def _with_headers_renamed(
    sketch: TableSketch, share: float, renamings: Sequence[str], draw: random.Random
) -> TableSketch:
    columns: list[ColumnSketch] = list(sketch.columns)
    for at, column in enumerate(columns):
        if draw.random() < share:
            name = renamed(column.name, at, draw.choice(renamings), draw)
            if all(name != other.name for other in columns):
                traits = column.labels[len(header_labels(column.name)) :]
                columns[at] = replace(column, name=name, labels=header_labels(name) + traits)
    return replace(sketch, columns=tuple(columns))
