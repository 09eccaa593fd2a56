"""The tools: operations of the catalog, each with a JSON schema and a way to page its reply."""

import inspect
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import msgspec

from ground.catalog.catalog import Catalog
from ground.catalog.core.operation import Connection, Operation
from ground.model.errors import Invalid
from ground_api.mcp.replies import Cursor, reply

PAGE_SIZE = 20  # for an operation that would otherwise return everything


@dataclass(frozen=True)
class Tool:
    """`advice` tells an agent when to use it. A list inside a result keeps `inner` entries."""

    operation: Operation[..., Any]
    advice: str = ""
    alias: str | None = None
    defaults: dict[str, Any] = field(default_factory=dict)
    inner: int = 60

    @property
    def name(self) -> str:
        return self.alias or self.operation.name

    @property
    def writes(self) -> bool:
        return self.operation.route.role != "reader"

    @property
    def description(self) -> str:
        return " ".join(f"{self.operation.__doc__} {self.advice}".split())

    @cached_property
    def schema(self) -> dict[str, Any]:
        parameters = self.operation.signature.parameters
        properties = {name: _schema_of(each.annotation) for name, each in parameters.items()}
        properties["cursor"] = {"type": "string", "description": "`next` from the last reply."}
        required = [n for n, each in parameters.items() if each.default is inspect.Parameter.empty]
        closed = {"type": "object", "additionalProperties": False}
        return closed | {"properties": properties, "required": required}

    def call(self, connection: Connection, given: dict[str, Any], max_tokens: int) -> str:
        """Raises a GroundError. A name is never tried as a path, since the caller may be remote."""
        known, required = self.schema["properties"], self.schema["required"]
        arguments = {name: value for name, value in given.items() if value is not None}
        if unknown := arguments.keys() - known:
            raise Invalid(f'There is no argument "{min(unknown)}". Use: {", ".join(known)}.')
        if missing := [name for name in required if name not in arguments]:
            raise Invalid(f"{self.name} needs {' and '.join(missing)}.")
        cursor = Cursor.parse(arguments.pop("cursor", "0"))
        if "cursor" in self.operation.signature.parameters:
            arguments = {"limit": PAGE_SIZE} | self.defaults | arguments | {"cursor": cursor.page}
        result = connection.call(self.operation, self.operation.checked(arguments), None)
        return reply(result, cursor, max_tokens, self.inner)


TOOLS = (
    Tool(
        Catalog.search, "Use the names that it returns in the other tools.", defaults={"limit": 10}
    ),
    Tool(Catalog.context, "Call this before you write SQL."),
    Tool(Catalog.review, "Call this before you run SQL."),
    Tool(Catalog.dataset),
    Tool(Catalog.script),
    Tool(Catalog.lineage),
    Tool(Catalog.impact),
    Tool(Catalog.causes, "Start here to learn what is wrong. Each has its blame.", inner=4),
    Tool(Catalog.discrepancies, "Give an `id` from here to `blame`."),
    Tool(Catalog.blame, "It names the row, or the script's line and commit."),
    Tool(Catalog.why),
    Tool(Catalog.related_to_dataset, alias="related"),
    Tool(Catalog.holding),
    Tool(Catalog.history),
    Tool(Catalog.diff),
    Tool(Catalog.runs),
    Tool(Catalog.usage),
    Tool(Catalog.terms),
    Tool(Catalog.annotate),
    Tool(Catalog.accept),
)


def _schema_of(annotation: Any) -> dict[str, Any]:
    """An optional argument is simply left out, so null is not offered."""
    schema = msgspec.json.schema(annotation, schema_hook=lambda _: {"type": "object"})
    options = [each for each in schema.get("anyOf", [schema]) if each != {"type": "null"}]
    return options[0] if len(options) == 1 else {"anyOf": options}
