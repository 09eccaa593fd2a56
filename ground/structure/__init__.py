"""Infer each column's structure, and find the values that look wrong."""

from ground.model.discrepancy import value_key
from ground.model.shapes import shape_of
from ground.structure.auditing import Audit, audit, examine

__all__ = ["Audit", "audit", "examine", "shape_of", "value_key"]
