"""Size limits, set above any real table. docs/files.md states each of them."""

from ground.model.errors import LimitExceeded

MEGABYTE = 1 << 20

COLUMNS = 20_000  # a spreadsheet holds 16,384
RECORD_BYTES = 32 * MEGABYTE
ROW_TOO_LONG = f"a row is longer than the limit of {RECORD_BYTES // MEGABYTE} MB"
STACKED_TABLES = 200  # in one file or sheet
SYMBOL_LENGTH = 1000  # of an Avro enum, whose every use takes one byte
# Rows times columns of a grid that is held whole: a sheet, or a block of ragged rows once padded.
GRID_CELLS = 20_000_000
# Real tables compress 3 to 50 times, and a decompression bomb about 1,000. Any file may decompress
# to the allowance, whatever its ratio.
PACKING_RATIO = 200
UNPACKED_ALLOWANCE = 64 * MEGABYTE
# A row group or stripe is in memory at once, and its encodings pack better than a codec.
PIECE_ALLOWANCE = 512 * MEGABYTE


def check_grid(rows: int, columns: int) -> None:
    """Raise LimitExceeded unless a grid of this size can be held."""
    if columns > COLUMNS:
        raise LimitExceeded(f"it has {columns:,} columns, and the limit is {COLUMNS:,}")
    if rows * columns > GRID_CELLS:
        raise LimitExceeded(
            f"{rows:,} rows spread over {columns:,} columns, past the limit of {GRID_CELLS:,} cells"
        )


def max_unpacked_bytes(packed: int) -> int:
    return UNPACKED_ALLOWANCE + PACKING_RATIO * packed


def check_unpacking(packed: int, unpacked: int) -> None:
    """Raise LimitExceeded if so few bytes giving so many is the mark of a decompression bomb."""
    if unpacked > max_unpacked_bytes(packed):
        raise LimitExceeded(
            f"it unpacks to more than {PACKING_RATIO} times its size, which is the limit. "
            "If it is a real table, unpack it first"
        )


def check_piece(name: str, packed: int, unpacked: int) -> None:
    """Raise LimitExceeded if so small a piece of a Parquet, ORC or Arrow file holds so much."""
    if unpacked > PIECE_ALLOWANCE + PACKING_RATIO * packed:
        raise LimitExceeded(
            f"one {name} in it unpacks to more than {PIECE_ALLOWANCE // MEGABYTE} MB plus "
            f"{PACKING_RATIO} times its size, which is the limit. If it is a real table, write "
            "it again with fewer rows to each"
        )
