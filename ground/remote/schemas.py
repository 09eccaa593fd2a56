"""Marshmallow schemas, derived from the model's dataclasses and the operations' signatures."""

import inspect
from collections.abc import Mapping
from datetime import UTC
from typing import Any, get_args, get_origin

from marshmallow import Schema, fields, validate
from msgspec import inspect as types

from ground.catalog.core.operation import Upload
from ground.model.tags import Tags

_SCALARS = [
    {"type": ["string", "number", "boolean"]},
    {
        "type": "object",
        "properties": {"timestamp": {"type": "string", "format": "date-time"}},
        "required": ["timestamp"],
        "additionalProperties": False,
    },
]
_TAG = {"anyOf": [*_SCALARS, {"type": "array", "items": {"anyOf": _SCALARS}}]}
_TAGS = {
    "anyOf": [
        {"type": "object", "additionalProperties": _TAG},
        {"type": "array", "items": {"type": "string"}},
    ]
}

_schemas: dict[Any, type[Schema]] = {}


class Json(fields.Raw):
    """Any JSON, which the operation's own types then check."""


def arguments_schema(
    name: str,
    parameters: Mapping[str, inspect.Parameter],
    wire_names: Mapping[str, str],
    *,
    text: bool,
) -> type[Schema]:
    """The schema of some arguments: as JSON, or as the `text` of a query string or a form."""
    declared = {}
    for key, parameter in parameters.items():
        field = field_for(parameter.annotation, text=text)
        field.required = parameter.default is parameter.empty
        field.data_key = wire_names.get(key)
        if isinstance(parameter.default, str | int):
            field.metadata = {**field.metadata, "default": parameter.default}
        declared[key] = field
    return Schema.from_dict(declared, name=name)


def field_for(annotation: Any, *, text: bool = False) -> fields.Field[Any]:
    """The marshmallow field for a type."""
    return _field(types.type_info(annotation), text)


def _field(info: types.Type, text: bool = False) -> fields.Field[Any]:
    match info:
        case types.Metadata(type=inner):
            return _field(inner, text)
        case types.UnionType(types=members):
            some = [member for member in members if not isinstance(member, types.NoneType)]
            field = _field(some[0], text) if len(some) == 1 else Json()
            field.allow_none = info.includes_none and not text
            return field
        case types.StrType() | types.BytesType():
            return fields.String()
        case types.BoolType():
            return fields.Boolean()
        case types.IntType(ge=low, le=high):
            bounds = None if low is None and high is None else validate.Range(low, high)
            return fields.Integer(strict=not text, validate=bounds)
        case types.FloatType():
            return fields.Float()
        case types.DateTimeType():
            return fields.AwareDateTime(default_timezone=UTC)
        case types.LiteralType(values=values):
            return fields.String(validate=validate.OneOf(values))
        case types.CollectionType(item_type=element):
            return fields.List(_field(element, text))
        case types.DictType(value_type=value):
            return fields.Dict(keys=fields.String(), values=_field(value))
        case types.DataclassType(cls=cls) if cls is Upload:
            return fields.Raw(metadata={"type": "string", "format": "binary"})
        case types.DataclassType() | types.StructType():
            return fields.Nested(lambda: _schema(info)())
        case types.CustomType(cls=cls) if cls is Tags:
            return Json(metadata=_TAGS)
        case types.TupleType():
            return fields.List(Json(allow_none=True))
    return Json(allow_none=True)


def _schema(info: types.DataclassType | types.StructType) -> type[Schema]:
    if info.cls not in _schemas:
        declared = {field.encode_name: _field(field.type) for field in info.fields}
        for field in info.fields:
            declared[field.encode_name].required = field.required
        schema = Schema.from_dict(dict(declared), name=_name(info.cls))
        schema.__doc__ = inspect.getdoc(get_origin(info.cls) or info.cls)
        _schemas[info.cls] = schema
    return _schemas[info.cls]


def _name(cls: Any) -> str:
    """Results[Hit] is "HitResults". A name that is taken gets its module's name as a prefix."""
    name = "".join(part.__name__ for part in (*get_args(cls), cls))
    if any(schema.__name__ == name for schema in _schemas.values()):
        return str(cls.__module__).rpartition(".")[2].title().replace("_", "") + name
    return name
