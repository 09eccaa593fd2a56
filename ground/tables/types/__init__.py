"""The type of a column of text, found from its distinct spellings."""

from ground.tables.types.formats import Spelling
from ground.tables.types.inference import Typed, infer_spelling, infer_type, type_name

__all__ = ["Spelling", "Typed", "infer_spelling", "infer_type", "type_name"]
