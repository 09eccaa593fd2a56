"""File formats by extension. Every listed file is checked here, so it imports no readers."""

from enum import Enum


class FileFormat(Enum):
    DELIMITED = ".csv .tsv .tab .psv"
    JSON = ".json .jsonl .ndjson .geojson"
    PARQUET = ".parquet .parq .pq"
    ORC = ".orc"
    ARROW = ".arrow .arrows .feather .ipc"
    AVRO = ".avro"
    WORKBOOK = ".xlsx .xlsm .xlsb .xls .ods"
    ZIP = ".zip"


BY_SUFFIX = {suffix: kind for kind in FileFormat for suffix in kind.value.split()}
COMPRESSED = frozenset({".gz", ".gzip", ".bz2", ".xz", ".zst", ".lz4"})


def suffix_of(name: str) -> str:
    _, dot, suffix = name.rpartition(".")
    return dot + suffix.lower() if dot else ""


def unpacked_name(name: str) -> str:
    """`orders.csv` for `orders.csv.gz`."""
    return name.rpartition(".")[0] if suffix_of(name) in COMPRESSED else name


def is_table_file(name: str) -> bool:
    """Whether a file's name is that of a format that holds tables, compressed or not."""
    return suffix_of(name) in BY_SUFFIX or suffix_of(unpacked_name(name)) in BY_SUFFIX
