"""Writing small contracts."""

import yaml


def contract(path, *properties, name="orders", others=(), top=None, **table):
    schema = [{"name": name, "properties": list(properties), **table}, *others]
    head = {"apiVersion": "v3.1.0", "kind": "DataContract", "id": name, "version": "1.0.0"}
    document = {**head, "status": "active", "schema": schema, **(top or {})}
    path.write_text(yaml.safe_dump(document, sort_keys=False))
    return path


def column(name, kind=None, *quality, options=None, **more):
    given = {"logicalType": kind, "quality": list(quality), "logicalTypeOptions": options}
    return {"name": name, **{key: value for key, value in given.items() if value}, **more}


def sql(query, **threshold):
    return {"type": "sql", "query": query, **(threshold or {"mustBe": 0})}


def invalid(**arguments):
    return {"metric": "invalidValues", "arguments": arguments, "mustBe": 0}


def problems(report):
    """The value of each result that did not pass, by its column, kind and status."""
    found = (one for one in report.results if one.status != "passed")
    return {(one.column, one.kind, one.status): one.value for one in found}
