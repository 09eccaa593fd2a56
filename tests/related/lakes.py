"""Tables for tests of related tables."""

import numpy as np
import pandas as pd
import pyarrow as pa

from ground.profiling import count_table
from ground.quality.auditing import audit_counts
from ground.related import sketch_table
from ground.tables import open_table


def sketch(source):
    table = open_table(pa.table(source) if isinstance(source, dict) else source)
    with count_table(table) as counts:
        return sketch_table(counts, audit_counts(table, counts).findings())


def save(folder, **tables):
    """Write each table, given as a dataframe or as its columns, to a CSV file named after it."""
    for name, table in tables.items():
        pd.DataFrame(table).to_csv(folder / f"{name}.csv", index=False)
    return folder


def places(matches):
    return [
        m.name.rpartition("/")[2].removesuffix(".csv") + (f".{m.column}" if m.column else "")
        for m in matches
    ]


def run_pandas(match, **frames):
    exec(match.pandas, frames)
    return frames["result"]


def shop():
    """Small tables whose keys all count from 1, so that every one lies inside another."""
    draw = np.random.default_rng(0)
    return {
        "customers": {"id": range(1, 61), "name": [f"customer {n}" for n in range(60)]},
        "products": {"id": range(1, 26), "title": [f"product {n}" for n in range(25)]},
        "orders": {
            "order_id": range(1, 401),
            "customer_id": draw.integers(1, 61, 400),
            "product_id": draw.integers(1, 26, 400),
            "quantity": draw.geometric(0.4, 400),
        },
        "reviews": {"stars": draw.integers(1, 6, 90), "CustomerID": draw.integers(1, 61, 90)},
    }
