"""Small tables of text, as a CSV file would give them."""

import random

import pyarrow as pa

from ground.quality import audit
from ground.tables.table import in_memory


def table(**columns):
    text = {name: [str(cell) for cell in cells] for name, cells in columns.items()}
    return in_memory(pa.table(text), untyped=text)


def flagged(cells, **options):
    """The distinct flagged values of one column, each with its first discrepancy."""
    found = audit(table(row=range(len(cells)), value=cells), **options)
    return {one.value: one for one in reversed(list(found)) if one.column == "value"}


def structure(cells, **options):
    return audit(table(value=cells), **options).structures["value"]


def draw(make, size=300, seed=0):
    dice = random.Random(seed)
    return [make(dice) for _ in range(size)]


def choices(text, size=300):
    return draw(lambda dice: dice.choice(text.split(",")), size)


def dates(layout, size=300):
    return draw(
        lambda dice: layout.format(
            y=dice.randint(1995, 2001), m=dice.randint(1, 12), d=dice.randint(1, 28)
        ),
        size,
    )


def amounts(size=300):
    return draw(lambda dice: round(dice.gauss(50, 8), 2), size)
