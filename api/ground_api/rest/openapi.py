"""The OpenAPI document, from the same schemas that check requests."""

import inspect
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any

from apispec import APISpec
from apispec.ext.marshmallow import MarshmallowPlugin

from ground.remote import wire
from ground.remote.schemas import field_for
from ground_api.rest.bodies import FORM
from ground_api.rest.endpoint import MAX_KEY_LENGTH, Endpoint

JSON = "application/json"
IDEMPOTENCY = {
    "name": wire.IDEMPOTENCY_KEY,
    "in": "header",
    "description": "A request that is repeated with the same key adds nothing.",
    "schema": {"type": "string", "maxLength": MAX_KEY_LENGTH},
}
HEALTH = {
    "operationId": "health",
    "summary": "Whether the server is up.",
    "security": [],
    "responses": {
        "200": {"description": "It is.", "content": {JSON: {"schema": {"type": "object"}}}}
    },
}


def document(endpoints: Iterable[Endpoint]) -> dict[str, Any]:
    plugin = MarshmallowPlugin()
    spec = APISpec(
        "Ground",
        version("ground-catalog"),
        "3.1.0",
        plugins=[plugin],
        security=[{"token": []}],
    )
    spec.components.security_scheme("token", {"type": "http", "scheme": "bearer"})

    def schema(annotation: Any) -> dict[str, Any]:
        assert plugin.converter is not None
        described: dict[str, Any] = plugin.converter.field2property(field_for(annotation))
        return described

    spec.path(wire.PREFIX + "/health", operations={"get": HEALTH})
    for endpoint in sorted(endpoints, key=lambda endpoint: endpoint.path):
        operation, route = endpoint.operation, endpoint.operation.route
        summary, _, details = (inspect.getdoc(operation.function) or "").partition("\n\n")
        reply = wire.reply_type(operation)
        content = {JSON: {"schema": schema(reply)}} if reply else {wire.LINES_TYPE: {}}
        problem = {wire.PROBLEM_TYPE: {"schema": schema(wire.Problem)}}
        described: dict[str, Any] = {
            "operationId": endpoint.name,
            "tags": [endpoint.path.split("/")[1]],
            "summary": summary,
            "description": f"{details}\n\nNeeds the {route.role} role.".strip(),
            "parameters": [
                {"in": "path", "schema": endpoint.in_path},
                {"in": "query", "schema": endpoint.in_query},
                *([] if route.method == "GET" else [dict(IDEMPOTENCY)]),
            ],
            "responses": {
                str(route.status): {"description": "Done.", "content": content},
                "default": {"description": "An error.", "content": problem},
            },
        }
        bodies: dict[str, Any] = {JSON: endpoint.in_json, FORM: endpoint.in_form}
        if route.body:
            bodies[JSON] = schema(operation.signature.parameters[route.body].annotation)
        if accepted := {
            type: {"schema": body} for type, body in bodies.items() if body is not None
        }:
            described["requestBody"] = {"required": True, "content": accepted}
        spec.path(wire.PREFIX + endpoint.path, operations={route.method.lower(): described})
    return spec.to_dict()
