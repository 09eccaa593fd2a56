from ground.profiling.summary import profile_of
from ground.tables import Table


def batched(rows, size, untyped=()):
    """A Table that gives these rows `size` at a time."""

    def scan(columns):
        return rows.select(columns).to_batches(size)

    return Table(rows.schema, scan, rows.nbytes, frozenset(untyped))


def summarise(counts):
    return profile_of(counts.rows, counts.columns, counts.notes)
