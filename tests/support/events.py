"""Events as producers send them, and lineage in a form that is easy to compare."""

from datetime import UTC, datetime, timedelta

MIDNIGHT = datetime(2026, 3, 1, tzinfo=UTC)


def dataset(name, namespace="dw", **facets):
    return {"namespace": namespace, "name": name, "facets": facets}


def event(type="COMPLETE", inputs=(), outputs=(), *, job="load", run="1", at=0, sql=None, **facets):
    """`at` is a time, or minutes past midnight. `facets` are the run's, if there is a `run`."""
    time = at if isinstance(at, datetime) else MIDNIGHT + timedelta(minutes=at)
    return {
        "eventType": type if run else None,
        "eventTime": time.isoformat(),
        "run": run and {"runId": run, "facets": facets},
        "job": {"namespace": "etl", "name": job, "facets": {"sql": sql and {"query": sql}}},
        "inputs": [dataset(d) if isinstance(d, str) else d for d in inputs],
        "outputs": [dataset(d) if isinstance(d, str) else d for d in outputs],
    }


def dataset_event(name, at=0, namespace="dw", **facets):
    time = MIDNIGHT + timedelta(minutes=at)
    return {"eventTime": time.isoformat(), "dataset": dataset(name, namespace, **facets)}


def schema(*names):
    return {"fields": [{"name": name, "type": "text"} for name in names]}


def symlink(name, namespace="dw"):
    return {"identifiers": [{"namespace": namespace, "name": name, "type": "TABLE"}]}


def field(table, column, *kinds):
    """Each kind is such as "DIRECT/IDENTITY"."""
    steps = [dict(zip(("type", "subtype"), kind.split("/"), strict=True)) for kind in kinds]
    return {"namespace": "dw", "name": table, "field": column, "transformations": steps}


def column_lineage(**sources):
    return {"fields": {column: {"inputFields": fields} for column, fields in sources.items()}}


def arrows(catalog, name, **options):
    """Each edge as "source > target", without the namespace "dw", and with any caveat."""
    return [
        f"{edge.source} > {edge.target}".replace("dw:", "")
        + (f" ({edge.caveat})" if edge.caveat else "")
        for edge in catalog.lineage(name, **options).edges
    ]
