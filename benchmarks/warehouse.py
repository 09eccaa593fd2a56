"""A made-up warehouse of any size, written straight through the catalog's transactions.

Each of its sources has a tenth of the datasets, and every dataset has the columns `id` and
`created_at`. Coined words stand for products and projects, so the vocabulary grows with it.
"""

import random
from dataclasses import dataclass
from functools import partial

from ground.catalog.catalog import Catalog, client_of
from ground.catalog.core.entries import revise
from ground.catalog.core.local_connection import LocalConnection
from ground.catalog.core.transaction import Transaction
from ground.catalog.datasets.contents import declared_content
from ground.catalog.datasets.recording import Arrival, record_content
from ground.catalog.lineage.edges import VersionRef, edge_key, put_edge
from ground.catalog.lineage.linking import link_scripts
from ground.model.dataset import Declared

SOURCES = "archive billing commerce finance logistics marketing platform research support warehouse"
LAYERS = "raw staging core marts reports"
ENTITIES = """accounts campaigns carriers claims contracts coupons customers devices employees
    invoices leads orders payments products refunds sessions shipments stores suppliers tickets"""
GRAINS = "daily weekly monthly history latest snapshot summary details clean export"
FIELDS = """id name code status type amount total count price currency country region city date
    score rank weight channel category segment source reason quantity discount margin"""
SYLLABLES = [first + second for first in "bdfgklmnprstvz" for second in "aeiou"]

SOURCE = "made-up"
FAN_IN = 10  # so two levels of lineage have about 100 datasets
AT_ONCE = 500  # each so many are made from those before them


@dataclass(frozen=True, slots=True)
class Table:
    name: str
    coined: str
    columns: tuple[str, ...]
    written: dict[str, object]


def table(number: int) -> Table:
    """The same one, whenever it is asked for."""
    draw = random.Random(number)

    def one(words: str) -> str:
        return draw.choice(words.split())

    coined = "".join(random.Random(number // 3).choices(SYLLABLES, k=4))
    entity, grain = one(ENTITIES), one(GRAINS)
    name = f"{one(SOURCES)}/{one(LAYERS)}/{entity}_{coined}_{grain}_v{number % 3 + 1}"
    columns = ["id", "created_at", f"{coined}_{one(FIELDS)}"]
    columns += [f"{one(ENTITIES)[:-1]}_{one(FIELDS)}" for _ in range(draw.randint(3, 20))]
    written: dict[str, object] = {"owner": f"team{draw.randrange(40)}", "tier": one("gold plain")}
    written["description"] = f"The {grain} {entity} of {coined}, by {one(FIELDS)}."
    return Table(name, coined, tuple(dict.fromkeys(columns)), written)


def grow(catalog: Catalog, numbers: range, *, lineage: bool = True) -> None:
    """Add these tables, by default with ten lineage edges each, and leave no work waiting."""
    assert isinstance(client_of(catalog).connection, LocalConnection)
    ctx = client_of(catalog).connection.own_context()
    above: list[str] = []
    for start in numbers[::AT_ONCE]:
        ids = ctx.write(partial(_add_tables, range(start, start + AT_ONCE)))
        if lineage:
            ctx.write(partial(_add_edges, above or ids, ids, start))
        above = ids
        link_scripts(ctx, SOURCE)
        catalog.search()
    catalog.send_alerts()  # or a server would go through all this while it is being timed


def _add_tables(numbers: range, tx: Transaction) -> list[str]:
    ids = []
    for number in numbers:
        made = table(number)
        content = declared_content([Declared(column) for column in made.columns])
        id, _ = record_content(
            tx, None, Arrival(content, made.name, source=SOURCE, written=made.written)
        )
        for review in range(number % 3):
            if head := tx.latest(id):
                revise(tx, head, {"review": review})
        ids.append(id)
    return ids


def _add_edges(above: list[str], ids: list[str], seed: int, tx: Transaction) -> None:
    draw = random.Random(seed)
    pairs = [(source, id) for id in ids for source in draw.sample(above, FAN_IN)]
    tx.load_keys("lineage_edge", [edge_key(*pair, None) for pair in pairs])
    for source, target in pairs:
        put_edge(tx, VersionRef(source), VersionRef(target), None, "declared", (), fed=False)
