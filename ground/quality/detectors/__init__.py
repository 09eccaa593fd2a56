"""The detectors. If two flag the same cell, the one listed first reports it."""

from ground.quality.detector import RowDetector, ValueDetector
from ground.quality.detectors import (
    bad_characters,
    case_variants,
    dependencies,
    doubtful_rows,
    duplicate_keys,
    duplicate_rows,
    invalid_components,
    letter_case,
    misspellings,
    mixed_formats,
    out_of_range_dates,
    outliers,
    pattern_violations,
    placeholders,
    spreadsheet_errors,
    typos,
)

VALUE_DETECTORS: tuple[ValueDetector, ...] = (
    out_of_range_dates.detect,
    placeholders.detect,
    bad_characters.detect,
    spreadsheet_errors.detect,
    case_variants.detect,
    mixed_formats.detect,
    misspellings.detect,
    pattern_violations.detect,
    invalid_components.detect,
    outliers.detect,
    typos.detect,
    letter_case.detect,
    duplicate_keys.detect,
)
# Free text with very many distinct values gets only these, which need no pattern and are quick.
FREE_TEXT_DETECTORS: tuple[ValueDetector, ...] = (
    bad_characters.detect_garbled,
    spreadsheet_errors.detect_formula_errors,
)
ROW_DETECTORS: tuple[RowDetector, ...] = (
    duplicate_rows.detect,
    dependencies.detect,
    doubtful_rows.detect,
)
