"""Fuzz other readers, pinned layouts and URLs: `python -m benchmarks.fuzz_readers [MINUTES]`."""

import io
import json
import random
import sys
import tomllib
import zipfile
from contextlib import suppress
from datetime import date
from functools import partial
from pathlib import Path
from traceback import extract_tb

import fastavro
import xlsxwriter

import ground
from benchmarks import fuzz_layout
from benchmarks.fuzzing import Target, fuzz
from ground.model.settings import Settings
from ground.model.sources import named_sources, source_uri
from ground.tables import tables_in
from ground.tables.files import File
from ground_crawlers.files.partitions import group_partitions

RECORDS = [
    {"id": 1, "to": {"city": "Ely", "at": [1.5, 2.5]}, "tags": ["a"], "by": {"17": 1, "18": 2}},
    {"id": "b", "to": None, "tags": [[1], {"tags": []}], "big": 2**70, "day": "2024-01-31"},
]
JSON = [
    "\n".join(map(json.dumps, RECORDS)).encode(),
    json.dumps({"count": 2, "rows": RECORDS}).encode(),
    b'{"n": "a", "kids": [{"n": "b", "kids": [{"n": "c", "kids": []}]}]}',
    b'{"a": {"0": 1, "1": 2}, "b": {"0": [[1.5, 2.5]], "1": [[[1.5, 2.5]]]}}',
]
JSON_PIECES = [
    *(b"[", b"]", b"{}", b"[]", b"null", b"true", b"1e999", b"NaN", b"-0.0", b"\n", b"\\ud800"),
    *(b'"":1,', b'"id":[],', b'"_row":{},', b'"key":[{"key":1}],', b'"to.city":0,', b"9" * 20),
]
SHEET = "xl/worksheets/sheet1.xml"
SHEET_PIECES = [b' t="e"', b' t="b"', b' t="d"', b' s="1"', b"9", b"Z", b"-", b"1e300", b"NaN"]
PINS = [
    'delimiter = ";"\nskip = 3\nfooter = 1\ndecimal = ","',
    'quote = ""\nheader = false\nday_first = true\nencoding = "cp1252"',
    'delimiter = " "\nquote = "\'"\nheader = true\nfooter = 0',
]
PIN_PIECES = ["9", "-", "\\\\", "]", "^", "\\t", "a", '"', "hex", "utf-16", "\\u0000", "1.5"]
URLS = [
    "postgres://ann:p/w@db:5432/shop?sslmode=require",
    "s3://key:secret@lake/sales/day=2026-01-31/part-0.csv",
    "https://[::1]:8080/2026/01/31/web_20260131T1200.jsonl.gz",
    "sqlite:///~/shop.db",
]
URL_PIECES = [*":/@[]#?%=~ \0\n", "://", "%ff", "2026-13", "\N{FULLWIDTH NUMBER SIGN}"]


def read_parts(name: str, data: bytes) -> None:
    try:
        for _, opener in tables_in(File(name, len(data), lambda: io.BytesIO(data), seeks=True)):
            ground.read(opener()).validate(full=True)
    except ground.GroundError as error:
        # A library may refuse damaged bytes with any error, but our own code may not slip.
        cause = error.__context__
        if isinstance(cause, LookupError | TypeError | AttributeError) and _is_ours(cause):
            raise cause from None
        raise


def _is_ours(error: Exception) -> bool:
    return (
        Path(ground.__file__).parent in Path(extract_tb(error.__traceback__)[-1].filename).parents
    )


def avro_sample() -> bytes:
    day = {"type": "int", "logicalType": "date"}
    types = {
        "any": ["long", "string"],
        "day": day,
        "by": {"type": "map", "values": ["null", "row"]},
    }
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    leaf = {"any": "x", "day": date(2024, 1, 31), "by": {}}
    out = io.BytesIO()
    schema = {"type": "record", "name": "row", "fields": fields}
    fastavro.writer(out, schema, [leaf, leaf | {"by": {"k": leaf}}], sync_marker=bytes(16))
    return out.getvalue()


def workbook_files() -> dict[str, bytes]:
    rows = [
        ["Report"],
        [],
        ["k", "n", "day"],
        ["a", 1.5, date(2024, 1, 31)],
        [True, 2],
        ["Total", 3.5],
    ]
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    with zipfile.ZipFile(out) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


WORKBOOK = workbook_files()


def read_sheet(xml: bytes) -> None:
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, content in (WORKBOOK | {SHEET: xml}).items():
            archive.writestr(name, content)
    read_parts("fuzz.xlsx", out.getvalue())


def read_pinned(pins: str) -> None:
    with suppress(tomllib.TOMLDecodeError):
        values = tomllib.loads(f"[sources.s]\nuri = 's'\n[sources.s.layouts.all]\n{pins}")
        layout = named_sources(Settings(values=values))["s"].layouts["all"]
        fuzz_layout.read(random.Random(pins).choice(fuzz_layout.SAMPLES), layout)


def read_url(url: str) -> None:
    group_partitions([source_uri(url), url])


TARGETS: dict[str, Target[str] | Target[bytes]] = {
    "JSON": Target(partial(read_parts, "fuzz.json"), JSON, JSON_PIECES),
    "Avro": Target(
        partial(read_parts, "fuzz.avro"), [avro_sample()], [b"\0", b"\1", b"\xff", b"\x7f"]
    ),
    "workbooks": Target(read_sheet, [WORKBOOK[SHEET]], SHEET_PIECES),
    "pinned layouts": Target(read_pinned, PINS, PIN_PIECES),
    "URLs": Target(read_url, URLS, URL_PIECES),
}

if __name__ == "__main__":
    fuzz(TARGETS, *map(float, sys.argv[1:]))
