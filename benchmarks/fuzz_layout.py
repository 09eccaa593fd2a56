"""Fuzz the layout code: `python -m benchmarks.fuzz_layout [MINUTES [SEED]]`."""

import io
import sys

import ground
from benchmarks.fuzzing import Target, fuzz
from ground.model.layout import Layout
from ground.tables.files import File

SAMPLES = [
    b'id,name,price,day\n1,"Lee, A",1.50,2024-01-31\n2,"say ""hi""",2,2024-02-01\n3,c,,\n',
    b"Report\nMade 2024\n\nk;n;d\na;1.234,5;31.01.2024\nb;2,5;01.02.2024\nTotal;1.237;\n\n* note\n",
    b"# made by x\n# t, y\n0.1, 5%\n0.2, (6%)\n0.3, 7%\n",
    b"sep=|\r\n'a b'|1990|1991|1992\r\n'it''s'|$1,200|TRUE|3:04 PM\r\n(1 row)\r\n",
    b'x\ty\n\tkg\n"two\nlines"\t1e3\n"a \\" b"\t4\nc\t5\t6\n',
    "größe,ort\n1 200,Köln\n3,東京\n".encode("utf-16"),
    b"T\nk,n\na,1\nb,2\nPage 1\nT\nk,n\nc,3\n\nRain\nx,y,z\n1,2,3\n4,5,6\n",
    b'k||t||n\n1||a\\||b||\\N\n2||"c||d"||4\n3||e\\\nf||5\n',
    b"a b c\n1 1  2 3\n2 4  5 6\n",
]
PIECES = [
    *(bytes([byte]) for byte in b",;\t|\"'\\\n\r #:-.0\0\x1f\xff\xe9"),
    *(b"\r\n", b"\n\n", b'""', b",,,", b"\xef\xbb\xbf", b"NA", b"Total", b"sep=", b"1e999"),
    *(b"Source: x", b"31/02/24", b"9" * 30, "²\N{NO-BREAK SPACE}٣".encode(), b"12:00 AM"),
]


def read(data: bytes, layout: Layout | None = None) -> None:
    try:
        file = File("fuzz.csv", len(data), lambda: io.BytesIO(data))
        ground.read(file, layout=layout).validate(full=True)
    except ground.GroundError as error:
        # The reader names the file in any error, even one that is a slip of our own.
        cause = error.__context__
        raise (cause or error) from None


LAYOUT = Target(read, SAMPLES, PIECES)

if __name__ == "__main__":
    fuzz({"layout": LAYOUT}, *map(float, sys.argv[1:]))
