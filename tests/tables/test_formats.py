import bz2
import gzip
import io
import lzma
import zipfile
from datetime import date
from decimal import Decimal
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import fastavro
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from pyarrow import feather, orc, parquet

import ground
from ground.model.errors import Invalid, Unreadable
from ground.tables import is_table_file, open_table, tables_in
from ground.tables.decoding import DecodedText
from ground.tables.files import locate

ROWS = pa.table({"id": [1, 2], "name": ["Ada", None], "day": [date(2024, 1, 31), None]})
CSV = b"id,name,day\n1,Ada,2024-01-31\n2,,\n"
JSON_LINES = b'{"id": 1, "name": "Ada", "day": "2024-01-31"}\n{"id": 2}\n'


def written(write, rows=ROWS):
    out = io.BytesIO()
    write(rows, out)
    return out.getvalue()


def zipped(files):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return out.getvalue()


def workbook(**sheets):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in rows.items() if isinstance(rows, dict) else enumerate(rows):
                sheet.write_row(number, 0, row)
    return out.getvalue()


def avro(fields, records, **options):
    out = io.BytesIO()
    named = [{"name": name, "type": kind} for name, kind in fields.items()]
    fastavro.writer(out, {"type": "record", "name": "row", "fields": named}, records, **options)
    return out.getvalue()


def write_stream(rows, out):
    with pa.ipc.new_stream(out, rows.schema) as writer:
        writer.write_table(rows)


SHEET = [ROWS.column_names, [1, "Ada", date(2024, 1, 31)], [2]]
AVRO_DATE = {"type": "int", "logicalType": "date"}
FILES = {
    "t.CSV": CSV,
    "t.jsonl": JSON_LINES,
    "utf16.jsonl": JSON_LINES.decode().encode("utf-16"),
    "t.parquet": written(parquet.write_table),
    "t.orc": written(orc.write_table),
    "t.feather": written(feather.write_feather),
    "t.arrows": written(write_stream),
    "t.avro": avro(
        {"id": "long", "name": ["null", "string"], "day": ["null", AVRO_DATE]}, ROWS.to_pylist()
    ),
    "t.xlsx": workbook(notes=[["Read me"]], data=[["A title"], [], *SHEET]),
    "really_text.xls": CSV.replace(b",", b"\t"),
    "really_parquet.csv": written(parquet.write_table),
    "t.csv.gz": gzip.compress(CSV),
    "t.csv.bz2": bz2.compress(CSV),
    "t.csv.xz": lzma.compress(CSV),
    "t.csv.zst": pa.compress(CSV, "zstd", asbytes=True),
    "t.jsonl.lz4": pa.compress(JSON_LINES, "lz4", asbytes=True),
    "t.parquet.gz": gzip.compress(written(parquet.write_table)),
    "t.zip": zipped({"in/t.csv": CSV, "README.md": "hello", "__MACOSX/in/._t.csv": "junk"}),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_table(saved, name):
    path = saved(FILES[name], name)

    assert is_table_file(name)
    assert ground.read(path).equals(ROWS)
    assert next(open_table(path).batches(["name", "id"])).column_names == ["name", "id"]


@pytest.mark.parametrize("name", [name for name in FILES if FILES[name][:2] != b"id"])
def test_a_file_that_was_cut_short_is_refused_by_name(saved, name):
    with pytest.raises(Unreadable, match=name.split(".")[0]):
        ground.read(saved(FILES[name][:-21], name))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (b"\n ,\n", "it is empty"),
        (bytes(range(256)) * 8, "binary data"),
        (b"<!DOCTYPE html><html>Not found</html>", "HTML"),
        (gzip.compress(CSV, mtime=0), "compressed"),
        (b"SQLite format 3\0" + bytes(99), "database. Crawl it"),
    ],
)
def test_a_file_that_holds_no_table_is_refused_with_the_cause(saved, content, cause):
    with pytest.raises(Unreadable, match=f"table.csv.*{cause}"):
        ground.read(saved(content))


def test_a_missing_file_a_folder_and_a_number_are_refused(tmp_path):
    with pytest.raises(Unreadable, match="no such file"):
        ground.read(tmp_path / "gone.csv")
    with pytest.raises(Unreadable, match="not a file"):
        ground.read(tmp_path)
    with pytest.raises(Invalid, match="not a table"):
        ground.read(5)


@pytest.mark.parametrize(
    "frame", [ROWS, ROWS.to_batches()[0], ROWS.to_pandas(), pl.from_arrow(ROWS)]
)
def test_dataframes_are_read_as_they_are(frame):
    assert ground.read(frame).equals(ROWS)


def test_a_pandas_frame_keeps_its_named_index_mixed_objects_and_repeated_names():
    frame = pd.DataFrame([[1, "a"], ["x", "b"]], pd.Index([7, 8], name="id"), ["v", "v"])

    assert ground.read(frame).to_pydict() == {"id": [7, 8], "v": ["1", "x"], "v_2": ["a", "b"]}


@pytest.mark.parametrize("nested", [False, True])
def test_typed_text_that_is_not_utf8_is_refused_with_its_column(saved, nested):
    latin = pa.array([b"K\xf6ln", b"Oslo"]).view(pa.string())
    rows = pa.table({"city": pa.ListArray.from_arrays([0, 2], latin) if nested else latin})

    for source in (rows, saved(written(parquet.write_table, rows), "t.parquet")):
        with pytest.raises(Unreadable, match="city holds text that is not UTF-8"):
            ground.profile(source)


def test_a_workbook_that_sharepoint_patched_in_place_is_read(saved):
    out = io.BytesIO(workbook(s={0: ["n"], 1: [5]}))
    with zipfile.ZipFile(out, "a") as book:
        book.writestr("[trash]/0000.dat", b"\xff")
        book.getinfo("xl/workbook.xml").date_time = (2020, 3, 4, 5, 6, 8)  # in the listing alone

    assert ground.read(saved(out.getvalue(), "t.xlsx")).to_pylist() == [{"n": 5}]


def test_a_sheets_table_is_found_beside_a_title_and_among_errors(saved):
    rows = [
        ["Takings"],
        [],
        [None, "shop", "open", "sum"],
        [None, "a", True, 1],
        [],
        [None, "b", 1, 2.5],
    ]
    out = io.BytesIO()
    with xlsxwriter.Workbook(out) as book:
        sheet = book.add_worksheet("takings")
        for number, row in enumerate(rows, 3):
            sheet.write_row(number, 0, row)
        sheet.write_row(9, 1, ["c", False])
        sheet.write_formula(9, 3, "=1/0", None, "#DIV/0!")
        book.add_worksheet("spaces").write(0, 0, " ")

    ((part, opener),) = tables_in(locate(saved(out.getvalue(), "t.xlsx")))

    assert (part, opener().notes[-1]) == (
        "takings",
        "Skipped rows of empty cells: 1.",
    )
    assert opener().to_arrow().to_pydict() == {
        "shop": ["a", "b", "c"],
        "open": ["TRUE", "1", "FALSE"],
        "sum": ["1", "2.5", "#DIV/0!"],
    }
    assert "#DIV/0!" in [found.value for found in ground.audit(opener())]


@pytest.mark.parametrize("codec", ["uncompressed", "zlib", "snappy", "zstd"])
def test_an_orc_file_needs_no_suffix(saved, codec):
    content = written(lambda rows, out: orc.write_table(rows, out, compression=codec))

    assert ground.read(saved(content, "000000_0")).equals(ROWS)
    assert ground.read(saved(b"ORCID\x01n\na\x011\nb\x012\n", "000001_0")).num_rows == 2


@pytest.mark.parametrize(
    ("moment", "unit"), [("9999-12-31 00:00:00", "us"), ("2024-01-31 10:00:00.123456789", "ns")]
)
def test_int96_timestamps_keep_their_year_and_their_nanoseconds(tmp_path, moment, unit):
    rows = pa.table({"at": pa.array([moment]).cast(pa.timestamp(unit))})
    path = tmp_path / "t.parquet"
    parquet.write_table(rows, path, use_deprecated_int96_timestamps=True, store_schema=False)

    assert ground.read(path).equals(rows)


def test_western_text_is_not_taken_for_turkish(saved):
    text = "name,city\nEiður,Köln\nJürgen,Zürich\n"

    assert ground.read(saved(text.encode("cp1252")))["name"][0].as_py() == "Eiður"


def test_avro_unions_and_decimals_lose_nothing(saved):
    price = {"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 2}
    records = [{"any": 1, "price": Decimal("1.10")}, {"any": "x", "price": Decimal("2.00")}]
    path = saved(avro({"any": ["long", "string"], "price": price}, records), "t.avro")

    assert ground.read(path, as_text=True).to_pydict() == {
        "any": ["1", "x"],
        "price": ["1.10", "2.00"],
    }


def test_each_sheet_and_each_member_is_a_part(saved):
    book = workbook(first=SHEET, blank=[], second=[["code", "n"], ["007", 0.1 + 0.7]])
    path = saved(zipped({"a.csv": CSV, "bad.parquet": "junk", "in/b.xlsx": book}), "all.zip")

    parts = [part for part, _ in tables_in(locate(path))]
    assert parts == ["a.csv", "bad.parquet", "in/b.xlsx/first", "in/b.xlsx/second"]
    assert ground.read(path, part="in/b.xlsx/second").to_pylist() == [
        {"code": "007", "n": 0.1 + 0.7}
    ]
    with pytest.raises(Unreadable, match="name one of its tables"):
        ground.read(path)


@pytest.fixture
def web_server(tmp_path):
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("name", ["t.CSV", "t.parquet", "t.csv.gz", "t.xlsx"])
def test_a_url_is_read_like_a_path(saved, web_server, name):
    saved(FILES[name], name)

    assert ground.read(f"http://{web_server}/{name}?v=1").equals(ROWS)


def test_an_error_leaves_out_the_secrets_in_a_url(web_server):
    with pytest.raises(Unreadable, match=r"gone\.csv") as refusal:
        ground.read(f"http://ada:hunter2@{web_server}/gone.csv?token=hunter2")

    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("before", range(60, 65))
def test_the_first_accent_of_a_utf8_file_may_lie_across_two_chunks(tmp_path, before):
    text = ("x" * before + "é€" + "y" * 10).encode()
    (tmp_path / "a.txt").write_bytes(text)

    assert b"".join(DecodedText(locate(tmp_path / "a.txt")).chunks(64)) == text


@pytest.mark.parametrize(
    ("name", "encoding"), [("José", "cp1252"), ("São Paulo", "cp1252"), ("Москва", "cp1251")]
)
def test_one_accented_name_among_many_ascii_rows_is_decoded(tmp_path, name, encoding):
    rows = "".join(f"{n},x\n" for n in range(300))
    (tmp_path / "a.csv").write_bytes(f"n,name\n{rows}8,{name}\n{rows}".encode(encoding))

    assert open_table(tmp_path / "a.csv").to_arrow()["name"][300].as_py() == name


def test_a_pound_sign_in_english_text_is_decoded(tmp_path):
    rows = "Finance and corporate services,Head of the office,41000\n" * 50
    (tmp_path / "a.csv").write_bytes(f"Unit,Job title,Pay (£)\n{rows}".encode("cp1252"))

    assert open_table(tmp_path / "a.csv").schema.names[-1] == "Pay (£)"
