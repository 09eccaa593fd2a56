"""The type of a column of text, found from its distinct spellings."""

from ground.tables.types.formats import TextFormat
from ground.tables.types.inference import TypedValues, infer_format, infer_type, type_name

__all__ = ["TextFormat", "TypedValues", "infer_format", "infer_type", "type_name"]
