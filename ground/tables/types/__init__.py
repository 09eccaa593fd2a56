"""Inferring the type of a column of text from its distinct values."""

from ground.tables.types.formats import TextFormat
from ground.tables.types.inference import TypedValues, infer_format, infer_type, type_name

__all__ = ["TextFormat", "TypedValues", "infer_format", "infer_type", "type_name"]
