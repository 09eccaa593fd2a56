import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ground
from ground.model.errors import Invalid, Unreadable
from ground.model.layout import Layout
from ground.tables import open_table
from ground.tables.delimited import reader
from ground.tables.files import File

CLEAN = "city,people,area\nOslo,700,454.5\nBergen,290,465.25\nBodø,53,1395.0\n"
HEADER, BODY = CLEAN.split("\n", 1)


def cells(table):
    return [list(row.values()) for row in table.to_pylist()]


def in_memory(data):
    return File("table.csv", len(data), lambda: io.BytesIO(data))


SAVED_AGAIN = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "double pipes": CLEAN.replace(",", "||"),
    "double pipes, under a title": "Cities\n\n" + CLEAN.replace(",", "||"),
    "double pipes and quotes": '"' + CLEAN.replace(",", '"||"').replace("\n", '"\n"')[:-1],
    "pipes around a tilde": CLEAN.replace(",", "|~|"),
    "double colons": CLEAN.replace(",", "::"),
    "broken bars": CLEAN.replace(",", "¦").encode("utf-8-sig"),
    "tildes": CLEAN.replace(",", "~"),
    "aligned with spaces": CLEAN.replace(",", "   "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "a byte order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "a separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "single quotes": "'" + CLEAN.replace(",", "','").replace("\n", "'\n'")[:-1],
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators but for the header": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "spaces around names": " city , people ,area \n" + BODY,
    "blank rows": "\n\n" + CLEAN.replace("\nB", "\n\n,,\n  \nB") + ",,\n\n",
    "a title": "Cities, by size\nMade 2024-03-01\n\n" + CLEAN,
    "a padded title": "Cities,,\n,,\n" + CLEAN,
    "labelled facts": "Country:,Norway\nYear:,2024\n" + CLEAN,
    "group names above the header": ",Figures,\n" + CLEAN,
    "comments": "# one\n# two, three\n" + CLEAN.replace("\nBergen", "\n# west\nBergen"),
    "units": HEADER + "\n,(thousands),km2\n" + BODY,
    "units under their label": HEADER + "\nUnits,,km2\n" + BODY,
    "one unit": HEADER + "\n,,km2\n" + BODY,
    "long names": HEADER + "\nName,How many live there?,Area in km2\nx,n_people,n_area\n" + BODY,
    "a total with decimal commas": CLEAN.replace(",", ";").replace(".", ",") + "Total;;2.314,75\n",
    "tabs, and a quoted header": '"city"\t"people"\t"area"\n' + BODY.replace(",", "\t"),
    "spaces, under a title": "The three largest cities\n\n" + CLEAN.replace(",", " "),
    "spaces and single quotes": "'city' 'people' 'area'\n" + BODY.replace(",", " "),
    "a pivot table's total": CLEAN + "Grand Total,347.7,771.6\n",
    "a total and a mean": CLEAN + "\nTotal,1043,\nAverage,347.67,771.6\n",
    "an end mark": CLEAN + "EOF\n",
    "a source": CLEAN + "\nSource: a census, 2020\nFigures may change.\n",
    "a padded note": CLEAN + "* estimated,,\n",
    "a row count": CLEAN + "(3 rows)\n",
    "totals": CLEAN + "Total,1043,2314.75\n",
    "a bare sum": CLEAN + ",1043,\n",
    "a ruled line": HEADER + "\n----,---,---\n" + BODY,
    "the end mark of DOS": CLEAN + "\x1a",
    "a code fence": "```csv\n" + CLEAN + "```\n",
}


@pytest.mark.parametrize("content", SAVED_AGAIN.values(), ids=SAVED_AGAIN)
def test_a_file_saved_another_way_gives_the_same_table(saved, content):
    assert ground.read(saved(content)).equals(ground.read(saved(CLEAN, "clean.csv")))


def test_what_was_skipped_is_noted_and_a_clean_file_has_no_notes(saved):
    assert open_table(saved(CLEAN)).notes == ()
    assert open_table(saved("Cities\n\n" + CLEAN + "Total,1043,\n\nSource: us\n")).notes == (
        "Skipped 1 row of titles or comments above the table.",
        "Skipped 1 row of notes below the table.",
        "Skipped 1 row of totals below the table.",
    )


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("1.5,2\n2.5,4\n3.5,9\n", "column_1 column_2", 3),
        ("Oslo,700\nBergen,290\n", "column_1 column_2", 2),
        ("a,http://a.example/1\nb,http://b.example/2\n", "column_1 column_2", 2),
        ("x,open\ny,open\nz,open\nw,shut\n", "column_1 column_2", 4),
        ("Al\nAmy\nBo\nCy\nDi\nEd\nFlo\nGus\nHal\n", "column_1", 9),
        ("first,last\nAda,King\nAlan,Kay\n", "first last", 2),
        ("Ada,London\nBo,Paris\nCy,London\n", "column_1 column_2", 3),
        ("NO,Norway\nSE,Sweden\nFI,Finland\n", "column_1 column_2", 3),
        ("ID,Name\nNO,Norway\nSE,Sweden\n", "ID Name", 2),
        ("a|b|c\n1||3\n4||6\n", "a b c", 2),
        ("symbol\nstd::map\nstd::set\nstd::list\n", "symbol", 3),
        ("word\nwork\nword\nworm\n", "word", 3),
        ("col1,col2\nval1,val2\nval3,val4\n", "col1 col2", 2),
        ("land,1990,2000\nPeru,21.5,26\nChad,6,8.2\n", "land 1990 2000", 2),
        ("0,1,2\n5,3,8\n7,7,1\n", "0 1 2", 2),
        (",a\n0,5\n1,6\n", "column_1 a", 2),
        ("a,a,,a_2\n1,2,3,4\n", "a a_3 column_3 a_2", 1),
        ('"x","y"\n"1",5,6\n"2",7,8\n', "column_1 x y", 2),
        ("#id,size\n1,5\n2,6\n", "#id size", 2),
        ("colour,uses\n#ff0000,5\n#00ff00,6\n#0000ff,1\n", "colour uses", 3),
        ("Site,Oslo\nHeight,12\n\nday,rain\n1,0.5\n2,0\n3,1\n", "day rain", 3),
        ("name\nAda King\nAlan Kay\n", "name", 2),
        ("price\n1,5\n2,25\n", "price", 2),
        ("id,tags\n1,a|b\n2,c|d\n3,e|f\n", "id tags", 3),
        ("a,b\n", "a b", 0),
        ("'id'\t'n'\n1\t2\n3\t4\n5\t6\n7\t8\n", "id n", 4),
        ("country,no,flag\nPeru,no,a.png\nSpain,no,b.png\nChile,no,c.png\n", "country no flag", 3),
        ("INV-ab\nINV-xy\nINV-cd\n", "column_1", 3),
        ("shop,n\na,1\nb,2\nc,4\nCounty totals,7\n", "shop n", 3),
        ("shop,n\na,1\nb,2\nc,4\nTotal Gas,9\n", "shop n", 4),
        ("% Made by Bo\n% in May, at sea\n1 2.5 3\n4 5.5 6\n", "column_1 column_2 column_3", 2),
        ("%,land\n5,Peru\n7,Chad\n", "% land", 2),
        ("Points,3\nMode,fast\n[Scan]\nangle,n\n1.5,7\n2.5,4\n3.5,5\n", "angle n", 3),
        ("code,\nx1,\nx2,\n", "code", 2),
        ("1, I;\n2, L;\n3, V;\n", "column_1 column_2", 3),
        ("Label,text,\n" * 15 + "x,y,z\n" + "1,2,3\n" * 30, "x y z", 30),
        ("a,b\nc\nd,e,f,g\nh,i\nj,k,l\n", "a b column_3 column_4", 4),
        ("firm,sales\nShell,5\nEni,4\nTotal,3\n", "firm sales", 3),
        ("a\tb\ng1\t1.5\t2\ng2\t2.5\t2\n", "column_1 a b", 2),
        ("x y\n3 5 6\n10 7 8\n", "column_1 x y", 2),
        ("My list\n\nemail\na@b.com\nc@d.com\n", "email", 2),
        ("size\n1\n\n2\n\n", "size", 3),
        ("item,qty,price\nwidget,TBD,TBC\nbolt,1,2\nnut,3,4\n", "item qty price", 3),
        ("item,qty,price\n,none yet,free\nbolt,1,2\nnut,3,4\n", "item qty price", 3),
        ("Country,hello\nPeru,hola\nFiji,hello\nMalta,hello\n", "Country hello", 3),
        ("Home,Home\nTour,Tour\nHelp,Help\n", "column_1 column_2", 3),
        ("1971\n2.25,137.5\n3.5,778.5\n3.75,1.5\n", "column_1 column_2", 3),
        ("size\t\"a\"\n1\t''\n2\t''\n", "size a", 2),
        ("Who is at the door?,Al\nWhat did he want here?,Tea\n", "column_1 column_2", 2),
        ("k,a,b\nx,<5,12 kg\ny,1,2\nz,3,4\n", "k a b", 3),
        ("k,n\na,1\nb,2\nMean,9\n", "k n", 3),
        ("k,a,b,c\nx,1,2,3\ny,4,5,6\n,,,\n1,Figures may yet be revised.,,\n", "k a b c", 2),
        ("flag,a,b\nok,T,T\nslow,T,\nfailed,,\n", "flag a b", 3),
    ],
)
def test_the_header_and_the_data_are_told_apart(saved, content, names, rows):
    table = ground.read(saved(content))

    assert (table.column_names, table.num_rows) == (names.split(), rows)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("name       pay\nAnn Lee    52\nCy         48\nDi de Poe  59\n", "fixed-width"),
        ("Rain by the month\nin mm\nat noon\nof 1999\n" * 2 + "1 2.5 3\n" * 9, "where the table"),
    ],
)
def test_columns_that_cannot_be_told_apart_are_refused_rather_than_read_as_one(
    saved, content, cause
):
    with pytest.raises(Unreadable, match=cause):
        ground.read(saved(content))


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("# who,where\nAda,London\nBo,Paris\n", ["# who", "where"]),
        ("# Made today\n# id; n\na; 1; \nb; 2; \n", ["# id", "n"]),
        ("# a,b\n\n1,2\n3,4\n", ["# a", "b"]),
        ("# time;heat\n#\n1;2\n3;4\n", ["# time", "heat"]),
        ("# x y z\n1 2 3\n4 5 6\n", ["# x", "y", "z"]),
        ("#7,5,6\n8,1,2\n", ["column_1", "column_2", "column_3"]),
        ("# Made by Bo, today\nwho,where\nAda,London\nBo,Paris\n", ["who", "where"]),
        ("# a,b\nname,city\nAda,London\nBo,Paris\n", ["name", "city"]),
        ("k,A,,B,\n,x,y,x,y\na,1,2,3,4\nb,5,6,7,8\n", ["k", "A x", "A y", "B x", "B y"]),
        (",A,,B,\nk,x,y,x,y\na,1,2,3,4\nb,5,6,7,8\n", ["k", "A x", "A y", "B x", "B y"]),
        (
            "k,j,Trip,,n\n,,Air,Rail,\na,c,1,2,3\nb,d,4,5,6\n",
            ["k", "j", "Trip Air", "Trip Rail", "n"],
        ),
    ],
)
def test_a_header_may_be_a_comment_or_take_two_rows(saved, content, names):
    table = ground.read(saved(content))

    assert (table.column_names, table.num_rows) == (names, 2)


def test_ragged_rows_lose_no_cell(saved):
    table = open_table(saved("a,b,c\n1,2,3\n4,5\n6,7,8,9\n1,1,1\n"))

    assert cells(table.to_arrow())[1:3] == [["4", "5", "", ""], ["6", "7", "8", "9"]]
    assert len(table.notes) == 2


@pytest.mark.parametrize(
    ("line", "cell"),
    [
        ('"two\nlines",1', "two\nlines"),
        ("'Tis',1", "'Tis'"),
        ('5" disk,1', '5" disk'),
        ('"say \\"a,b\\" now",1', 'say "a,b" now'),
        ('"unclosed,1', '"unclosed'),
    ],
)
def test_quotes_are_read_as_their_writer_meant(saved, line, cell):
    table = ground.read(saved(f"text,n\nplain,0\n{line}\nlast,2\n"))

    assert cells(table) == [["plain", 0], [cell, 1], ["last", 2]]


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("id,name\n1,Lee\\, A\n2,\\N\n3,a\\\\\n", [[1, "Lee, A"], [2, None], [3, "a\\"]]),
        ("1,Lee\\, A\n2,Kay\\, B\n", [[1, "Lee, A"], [2, "Kay, B"]]),
        ("id\ttext\tn\n1\ta\\\tb\t5\n2\tc\\\nd\t6\n", [[1, "a\tb", 5], [2, "c\nd", 6]]),
        ("folder,n\nC:\\a\\,1\nC:\\b\\,2\n", [["C:\\a\\", 1], ["C:\\b\\", 2]]),
        ("n,folder\n1,C:\\a\\\n2,C:\\b\\\n", [[1, "C:\\a\\"], [2, "C:\\b\\"]]),
        ('a||b||c\n1||x|y||\n2||"p||q"||z\n', [[1, "x|y", None], [2, "p||q", "z"]]),
        (
            "1::Up::Comedy|Drama\n2::It::Horror|Drama\n",
            [[1, "Up", "Comedy|Drama"], [2, "It", "Horror|Drama"]],
        ),
    ],
)
def test_a_delimiter_within_a_cell_stays_in_it(saved, content, rows):
    assert cells(ground.read(saved(content))) == rows


def test_an_escape_is_understood_however_late_it_first_comes(saved):
    table = ground.read(saved("id,name\n" + "1,Al\n" * 3000 + "2,Lee\\, A\n"))

    assert cells(table)[-1] == [2, "Lee, A"]


def test_a_first_row_that_may_be_data_is_noted_with_the_pin_that_settles_it(saved):
    path = saved("Ada,London\nBo,Paris\nCy,Rome\n")

    assert "pin header=false" in open_table(path).notes[0]
    assert ground.read(path, layout=Layout(header=False)).num_rows == 3
    for header in ("Name,Home", "who,where"):
        assert open_table(saved(f"{header}\nBo,Paris\nCy,Rome\n")).notes == ()


def test_a_stray_quote_among_quoted_cells_is_refused_rather_than_swallowing_rows(saved):
    content = "n,text\n" + '1,"a, b"\n' * 20 + '2,"stray\n3,plain\n4,"c, d"\n'

    with pytest.raises(Unreadable, match="no closing quote"):
        ground.read(saved(content))


def test_a_pinned_layout_overrules_what_would_be_found(saved):
    path = saved("junk;junk\n1;2\n3,5;4\n9;9\n")
    layout = Layout(delimiter=";", skip=1, header=True, footer=1)

    assert ground.read(path, layout=layout).to_pylist() == [{"1": 3.5, "2": 4}]


@pytest.mark.parametrize("pins", [{"delimiter": "a\n"}, {"skip": -1}, {"encoding": "morse"}])
def test_a_senseless_layout_is_refused(pins):
    with pytest.raises(Invalid):
        Layout(**pins)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(reader, "BLOCK_BYTES", 256)


def test_a_streamed_file_reports_late_oddities_and_drops_its_footer(saved, small_blocks):
    rows = "".join(f"{n},x\n" for n in range(300))
    german = "Köln ist größer als Düsseldorf und schöner als München"
    content = f"Report\n\nn,text\n{rows}7,a,b\n8,{german}\n{rows}\nSource: us\n"
    table = open_table(saved(content.encode("cp1252")))

    found = cells(table.to_arrow())

    assert len(found) == 602
    assert found[300:302] == [
        ["7", "a,b"],
        ["8", german],
    ]
    assert [note.split()[0] for note in table.notes] == ["Skipped", "Rows", "Skipped", "The"]


@pytest.mark.parametrize("length", range(200, 245, 4))
def test_a_second_table_anywhere_in_a_streamed_file_is_refused(saved, small_blocks, length):
    first = "".join(f"{n},x\n" for n in range(length))
    second = "".join(f"town {n},{n}.5\n" for n in range(200))

    with pytest.raises(Unreadable, match="a second table"):
        ground.read(saved(f"n,text\n{first}\nname,area\n{second}"))


@given(
    texts=st.lists(st.text('ab ,;"\né', max_size=8), min_size=1, max_size=150),
    delimiter=st.sampled_from(",;\t|"),
    line_end=st.sampled_from(["\n", "\r\n"]),
    block_bytes=st.sampled_from([200, 333, 1 << 20]),
)
def test_any_cells_survive_a_round_trip_in_blocks_of_any_size(
    texts, delimiter, line_end, block_bytes
):
    rows = [[str(n), text, str(n * 7)] for n, text in enumerate(texts)]
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, lineterminator=line_end).writerows(
        [["id", "text", "size"], *rows]
    )

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "BLOCK_BYTES", block_bytes)
        layout = Layout(delimiter=delimiter, quote='"', skip=0, header=True, footer=0)
        table = ground.read(in_memory(out.getvalue().encode()), as_text=True, layout=layout)

    assert cells(table) == rows


@given(
    texts=st.lists(st.text('ab ,|\t"\\\n', max_size=6), min_size=1, max_size=100),
    delimiter=st.sampled_from([",", "\t", "||"]),
    block_bytes=st.sampled_from([200, 333, 1 << 20]),
)
def test_any_cells_survive_being_escaped_with_backslashes(texts, delimiter, block_bytes):
    rows = [[str(n), text, str(n * 7)] for n, text in enumerate(texts)]
    escapes = {ord(mark): "\\" + mark for mark in delimiter + "\\\n"}
    content = "".join(delimiter.join(c.translate(escapes) for c in row) + "\n" for row in rows)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "BLOCK_BYTES", block_bytes)
        layout = Layout(None, delimiter, "", skip=0, header=False, footer=0, backslash=True)
        table = ground.read(in_memory(content.encode()), as_text=True, layout=layout)

    assert cells(table) == rows
