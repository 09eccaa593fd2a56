"""Just under each stated limit a fault is found. Just over it, the audit passes the fault by."""

from itertools import islice, product
from string import ascii_uppercase

import pyarrow as pa
import pytest

from ground.quality import audit
from ground.quality.detectors.typos import MAX_BYTES
from ground.structure.column_scan import MANY_BYTES, MANY_VALUES
from ground.structure.columns import MANY_CODES

OFFSET = 4  # the bytes that Arrow adds to each value


def kinds(cells):
    return {one.kind for one in audit(pa.table({"value": cells})) if one.column}


def words(count, length=4):
    return list(map("".join, islice(product(ascii_uppercase, repeat=length), count)))


def notes(size):
    """Distinct lines of 100 bytes, which make about `size` in all."""
    return [f"{word} BOULEVARD".ljust(100 - OFFSET, "!") for word in words(size // 100)]


@pytest.mark.parametrize("more", [0, 1, 20_000])
def test_garbled_text_and_formula_errors_are_found_among_any_number_of_values(more):
    phrases = map(" ".join, product(["a", "to", "the", "from", "under", "beside"], repeat=7))
    cells = list(islice(phrases, MANY_VALUES - 2 + more))

    assert kinds([*cells, "MONTRÃ©AL", "#REF!"]) >= {"characters", "invalid"}


@pytest.mark.parametrize("share", [0.99, 1.01])
def test_garbled_text_is_found_among_any_number_of_bytes(share):
    assert kinds([*notes(int(share * MANY_BYTES)), "MONTRÃ©AL"]) >= {"characters"}


def test_codes_are_matched_in_full_past_that_many_values():
    assert kinds([*(f"AB-{row:07}" for row in range(MANY_VALUES + 1)), "AB-12"]) == {"structure"}


@pytest.mark.parametrize(("share", "found"), [(0.99, {"misspelling"}), (1.01, set())])
def test_misspelt_words_are_sought_up_to_so_many_bytes(share, found):
    assert kinds([*notes(int(share * MAX_BYTES)), "ELM BOULEVRAD"]) == found


@pytest.mark.parametrize(("more", "found"), [(0, {"misspelling"}), (1, {"structure"})])
def test_codes_are_compared_with_each_other_up_to_so_many(more, found):
    codes = [f"AB-{number:05}" for number in range(MANY_CODES - 1 + more)]

    assert kinds([*codes * 3, "ab-00007"]) == found
