"""Files joined from pages or exports, and tables stacked in one file or sheet."""

import pytest

import ground
from ground.model.errors import NotFound, Unreadable
from ground.model.layout import Layout
from ground.tables import open_table
from ground.tables.delimited import reader
from tests.tables.test_formats import workbook

HEADER = "city,people,area\n"
SOUTH = "Oslo,700,454.5\nBergen,290,465.25\nMoss,50,138.0\n"
NORTH = "Bodø,53,1395.0\nAlta,21,3849.5\nVadsø,6,1258.0\n"
UNITS = ",(thousands),km2\n"

JOINED = {
    "exports": HEADER + SOUTH + HEADER + NORTH,
    "an empty export": HEADER + SOUTH + HEADER + HEADER + NORTH + HEADER,
    "byte order marks": f"\ufeff{HEADER}{SOUTH}\ufeff{HEADER}{NORTH}",
    "form feeds": f"{HEADER}{SOUTH}\f{HEADER}{NORTH}",
    "units": HEADER + UNITS + SOUTH + HEADER + UNITS + NORTH,
    "titles": f"South\n{HEADER}{SOUTH}\nNorth\n{HEADER}{NORTH}",
    "pages": f"Cities\nPage:,1\n\n{HEADER}{SOUTH}Page 1 of 2\nCities\nPage:,2\n\n{HEADER}{NORTH}",
    "totals": f"{HEADER}{SOUTH}Total,1040,\n\n{HEADER}{NORTH}Total,80,\n",
}
STACKED = {
    "narrower": "year,rain\n2023,5.5\n2024,6\n",
    "wider": "year,rain,snow,sun\n2023,5.5,1,2\n2024,6,3,4\n",
    "as wide": "firm,staff,sales\nAker,5,1.5\nHydro,6,2.5\n",
    "under a title": "Weather\n\nyear,rain\n2023,5.5\n2024,6\n",
    "a name used twice": "year,rain,days,snow,days\n2023,5.5,1,2,7\n2024,6,3,4,8\n",
    "all text": "code,meaning\na,rough\nb,final\n",
}


def as_sheet(content):
    return workbook(s={n: line.split(",") for n, line in enumerate(content.split("\n"))})


@pytest.fixture(params=["csv", "xlsx"])
def written(request, saved):
    if request.param == "csv":
        return saved
    return lambda content: saved(as_sheet(content.strip("\ufeff").replace("\f", "")), "book.xlsx")


@pytest.mark.parametrize("content", JOINED.values(), ids=JOINED)
def test_pages_under_a_repeated_header_are_one_table(saved, written, content):
    table = ground.read(written(content))

    assert table.equals(ground.read(saved(HEADER + SOUTH + NORTH, "clean.csv")))
    assert b"Skipped repeats of the header" in table.schema.metadata[b"notes"]


@pytest.mark.parametrize("other", STACKED.values(), ids=STACKED)
def test_each_stacked_table_is_read_as_it_would_be_alone(saved, written, other):
    path = written(f"{HEADER}{SOUTH}\n{other}")
    part = "table 2" if path.suffix == ".csv" else "s/table 2"

    assert ground.read(path).equals(ground.read(saved(HEADER + SOUTH, "first.csv")))
    assert f'name its part: "{part}"' in open_table(path).notes[-1]
    assert ground.read(path, part=part).equals(ground.read(saved(other, "second.csv")))
    with pytest.raises(NotFound, match=part):
        ground.read(path, part=part.replace("2", "3"))


@pytest.mark.parametrize("header", ["city,area,people\n", "city,people,area,height\n"])
def test_an_export_with_other_columns_is_another_table_even_with_no_gap(saved, header):
    rows = NORTH.replace("\n", ",9\n") if "height" in header else NORTH
    path = saved(HEADER + SOUTH + header + rows)

    assert ground.read(path).num_rows == 3
    assert ground.read(path, part="table 2").column_names == header.strip().split(",")


def test_a_header_is_told_by_how_it_is_written_where_the_columns_are_of_the_same_kinds(saved):
    path = saved(
        "code,land,zone\nIT,Italy,1\nJP,Japan,3\n\nfrom,to,trips\nABE,ATL,85\nABI,DFW,26\n"
    )

    assert ground.read(path, part="table 2").column_names == ["from", "to", "trips"]


def test_a_short_summary_above_is_not_the_main_table(saved):
    path = saved(STACKED["narrower"] + "\n" + HEADER + SOUTH * 10)

    assert ground.read(path).num_rows == 30
    assert ground.read(path, part="table 1").column_names == ["year", "rain"]


@pytest.mark.parametrize(
    "more", [NORTH, "North,,\n" + NORTH, "Kirkenes,closed,\n" + NORTH, "Hell,few,1.5\n" + NORTH]
)
def test_a_blank_row_alone_does_not_end_a_table(written, more):
    table = ground.read(written(f"{HEADER}{SOUTH}\n{more}"))

    assert table.num_rows == 3 + more.count("\n")


def test_a_footer_pinned_to_nothing_keeps_every_row(saved):
    path = saved(JOINED["exports"] + "\n" + STACKED["as wide"])

    assert ground.read(path, layout=Layout(footer=0)).num_rows == 10


def test_a_crawl_makes_a_dataset_of_each_stacked_table(catalog, saved):
    catalog.crawl(saved(f"{HEADER}{SOUTH}\n{STACKED['wider']}").parent, name="lake")

    assert catalog.dataset("table.csv").rows == 3
    assert catalog.dataset("table 2").rows == 2


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(reader, "BLOCK_BYTES", 256)


@pytest.mark.parametrize("title", ["", "Cities\n\n"])
def test_a_streamed_file_loses_its_repeated_headers(saved, small_blocks, title):
    table = ground.read(saved((title + HEADER + SOUTH * 3) * 40))

    assert table["people"].to_pylist() == [700, 290, 50] * 120


def test_a_streamed_file_with_a_second_table_is_refused_until_it_is_pinned(saved, small_blocks):
    path = saved(HEADER + SOUTH * 40 + "\n" + STACKED["as wide"])

    with pytest.raises(Unreadable, match="a second table"):
        ground.read(path)
    assert ground.read(path, layout=Layout(footer=3)).num_rows == 120
    with pytest.raises(Unreadable, match="footer is pinned to 100 rows"):
        ground.read(path, layout=Layout(footer=100))
