"""One path of one operation, and how a request becomes its arguments."""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from flask import Request
from marshmallow import Schema, ValidationError, fields
from werkzeug.datastructures import MultiDict

from ground.catalog.catalog import operations
from ground.catalog.core.operation import Operation, Upload
from ground.model.errors import Invalid
from ground.model.graph import Kind
from ground.remote import wire
from ground.remote.schemas import Json, arguments_schema
from ground_api.rest.bodies import FORM, parse_json, read_form, read_json

MAX_KEY_LENGTH = 200

_PLACEHOLDER = re.compile(r"\{(\w+)\}")


@dataclass(frozen=True)
class Endpoint:
    """A path with `{kind}` in it becomes one endpoint for each `kind` of item."""

    operation: Operation[..., Any]
    name: str
    path: str
    kind: Kind | None = None

    @cached_property
    def in_path(self) -> Schema:
        return self._schema("Path", _PLACEHOLDER.findall(self.path), text=True)

    @cached_property
    def in_query(self) -> Schema:
        return self._schema(
            "Query", [] if self._has_fields_in_body else self._other_parameters, text=True
        )

    @cached_property
    def in_json(self) -> Schema | None:
        parameters = self.operation.signature.parameters
        needs_upload = any(parameters[name].annotation is Upload for name in self.uploads)
        if needs_upload or not self._has_fields_in_body:
            return None
        return self._schema(
            "Body", [n for n in self._other_parameters if n not in self.uploads], text=False
        )

    @cached_property
    def in_form(self) -> Schema | None:
        return self._schema("Form", self._other_parameters, text=True) if self.uploads else None

    @cached_property
    def uploads(self) -> list[str]:
        parameters = self.operation.signature.parameters
        return [
            name for name in self._other_parameters if wire.is_upload(parameters[name].annotation)
        ]

    def arguments(self, request: Request, cleanup: ExitStack) -> dict[str, Any]:
        """Raises Invalid, naming the field. Uploads last until `cleanup` closes."""
        operation = self.operation
        path = {name: unquote(value) for name, value in (request.view_args or {}).items()}
        given = _load(self.in_path, path)
        given |= _load(self.in_query, _parse_params(self.in_query, request.args))
        if self.in_form and (request.mimetype == FORM or not self.in_json):
            texts, files = read_form(request, cleanup)
            given |= _load(self.in_form, _parse_params(self.in_form, texts) | files)
            if not all(isinstance(given.get(name), Upload | None) for name in self.uploads):
                raise Invalid(f"{', '.join(self.uploads)}: Send a file, with its name.")
        elif self.in_json:
            given |= _load(self.in_json, read_json(request, Any))
        if self.kind:
            given["kind"] = self.kind
        if wire.pages_to_the_end(operation):
            given.setdefault("limit", wire.PAGE_SIZE)
        checked = operation.checked(given)
        if name := operation.route.body:  # large or frequent, so it is checked as it is decoded
            wanted = operation.signature.parameters[name].annotation
            checked[name] = read_json(request, wanted)
        return checked

    @property
    def _has_fields_in_body(self) -> bool:
        return self.operation.route.method == "POST" and not self.operation.route.body

    @property
    def _other_parameters(self) -> list[str]:
        placed = {*_PLACEHOLDER.findall(self.path), self.operation.route.body, self.kind and "kind"}
        return [name for name in self.operation.signature.parameters if name not in placed]

    def _schema(self, place: str, names: list[str], *, text: bool) -> Schema:
        parameters = {name: self.operation.signature.parameters[name] for name in names}
        title = self.name.title().replace("_", "") + place
        return arguments_schema(title, parameters, self.operation.route.wire_names, text=text)()


def endpoints() -> Iterator[Endpoint]:
    for operation in operations():
        for place, path in enumerate(operation.route.paths):
            name = operation.name + "_of" * place
            if "{kind}" not in path:
                yield Endpoint(operation, name, path)
                continue
            for kind, collection in wire.COLLECTIONS.items():
                of_kind = path.replace("{kind}", collection)
                yield Endpoint(operation, f"{name}_{kind}", of_kind, kind)


def idempotency_key(request: Request) -> str | None:
    """Raises Invalid if it is too long."""
    key = unquote(request.headers.get(wire.IDEMPOTENCY_KEY, ""))
    if len(key) > MAX_KEY_LENGTH:
        raise Invalid(f"{wire.IDEMPOTENCY_KEY} may have at most {MAX_KEY_LENGTH} characters.")
    return key or None


def _load(schema: Schema, given: Any) -> dict[str, Any]:
    if not given and not schema.fields:
        return {}
    try:
        loaded: dict[str, Any] = schema.load(given)
    except ValidationError as error:
        raise Invalid(" ".join(_error_messages(error.messages, ""))[:2000]) from None
    return loaded


def _error_messages(messages: object, place: str) -> Iterator[str]:
    if isinstance(messages, dict):
        for key, inner in messages.items():
            yield from _error_messages(inner, place if key == "_schema" else f"{place}.{key}")
    elif isinstance(messages, list):
        yield from (f"{place.lstrip('.') or 'The body'}: {message}" for message in messages)


def _parse_params(schema: Schema, given: MultiDict[str, str]) -> dict[str, Any]:
    """A query string or a form, where a list repeats its key and an object is JSON."""
    declared = {field.data_key or name: field for name, field in schema.fields.items()}

    def value(key: str, field: fields.Field[Any] | None, text: str) -> Any:
        structured = isinstance(field, Json | fields.Dict | fields.Nested)
        return parse_json(text.encode(), Any, what=key) if structured else text

    return {
        key: [value(key, field.inner, text) for text in texts]
        if isinstance(field := declared.get(key), fields.List)
        else value(key, field, texts[-1])
        for key, texts in given.lists()
    }
