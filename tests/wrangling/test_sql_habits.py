"""Queries and expressions as people who know SQL write them."""

from datetime import date

import pyarrow as pa
import pytest

import ground
from ground.model.errors import Invalid
from ground.wrangling import Recipe, run_recipe
from ground.wrangling.querying import refuse_to_compute_on_masks

FILMS = """\
title,kind,votes,released,seen
Vertigo,film,9,2024-01-01,2024-01-01 12:00:00
1917,film,100,2024-01-31,2024-01-03 00:00:00
Alien,film,unrated,2024-03-01,2024-01-02 00:00:00
24,show,20,2023-12-31,2024-01-02 00:00:00
Lost,short,3,,
"""


@pytest.fixture
def ask(tmp_path):
    (path := tmp_path / "films.csv").write_text(FILMS)
    return lambda text: [tuple(row.values()) for row in ground.query(text, data=path).to_pylist()]


def test_words_sort_as_text_although_some_are_numbers(ask):
    assert ask("SELECT MIN(title), MAX(title) FROM data") == [("1917", "Vertigo")]
    assert ask("SELECT title FROM data ORDER BY title DESC LIMIT 2") == [("Vertigo",), ("Lost",)]


def test_numbers_sort_as_numbers_although_some_are_words(ask):
    assert ask("SELECT MIN(votes), MAX(votes) FROM data") == [("3", "100")]


@pytest.mark.parametrize("constant", ["'2024'", "2024-01-01", "'01/02/2024'", "'2024-02-30'"])
def test_a_date_is_not_compared_with_what_is_no_date(ask, constant):
    with pytest.raises(Invalid, match="A date cannot be compared with"):
        ask(f"SELECT COUNT(*) FROM data WHERE released >= {constant}")


def test_dates_are_subtracted_and_shifted_in_days(ask):
    assert ask("SELECT MAX(released) - MIN(released), MAX(seen) - MIN(seen) FROM data") == [
        (61, 1.5)
    ]
    assert ask("SELECT released - 1, 31 + released, released - '2023-12-30' FROM data LIMIT 1") == [
        (date(2023, 12, 31), date(2024, 2, 1), 2)
    ]
    with pytest.raises(Invalid, match="add whole days"):
        ask("SELECT released + released FROM data")


def test_a_sum_of_conditions_counts_those_that_hold(ask):
    assert ask("SELECT SUM(kind = 'film'), AVG(kind = 'film') FROM data") == [(3, 0.6)]


@pytest.mark.parametrize("condition", ["COUNT(*) > 1", "n > 1", "MAX(votes) > 50 AND kind > 'a'"])
def test_having_filters_groups(ask, condition):
    text = f"SELECT kind, COUNT(*) AS n FROM data GROUP BY kind HAVING {condition} ORDER BY n"

    assert ask(text) == [("film", 3)]


@pytest.mark.parametrize(
    "text",
    [
        "SELECT COUNT(*) FROM t WHERE email LIKE 'a%'",
        "SELECT COUNT(DISTINCT email) FROM t",
        "SELECT DISTINCT email FROM t",
        "SELECT email, COUNT(*) FROM t GROUP BY 1",
        "SELECT LENGTH(e) FROM (SELECT email AS e FROM t)",
        "SELECT LENGTH(email_2) FROM (SELECT *, email FROM t)",
        "SELECT * FROM t ORDER BY 2",
    ],
)
def test_nothing_is_computed_from_a_mask(text):
    labels, schema = {"email": "personal"}, pa.schema({"id": pa.int64(), "email": pa.string()})
    allowed = "SELECT email, COUNT(email) FROM t WHERE id > 1 ORDER BY id"
    refuse_to_compute_on_masks(allowed, schema, labels)

    with pytest.raises(Invalid, match="is masked"):
        refuse_to_compute_on_masks(text, schema, labels)


def test_an_output_is_numbered_after_stars_are_expanded(ask):
    assert ask("SELECT * FROM data ORDER BY 3 DESC") == ask(
        "SELECT * FROM data ORDER BY votes DESC"
    )
    assert ask("SELECT *, 0 FROM data ORDER BY 2 DESC")[0][0] == "24"
    assert ask("SELECT *, COUNT(*) FROM (SELECT kind FROM data) GROUP BY 1 ORDER BY 2, 1") == [
        ("short", 1),
        ("show", 1),
        ("film", 3),
    ]


def test_a_field_of_a_record_can_be_given_by_its_number():
    rows = pa.table({"r": [{"a": 1, "b": 9}, {"a": 2, "b": 8}], "r.b": [0, 1]})

    assert ground.query("SELECT r.* FROM t ORDER BY 2", t=rows)["a"].to_pylist() == [2, 1]


@pytest.mark.parametrize("clause", ["ORDER BY 5", "ORDER BY 0", "GROUP BY 2"])
def test_a_number_that_is_no_output_is_refused(ask, clause):
    with pytest.raises(Invalid, match=f"{clause} names no column"):
        ask(f"SELECT kind FROM data {clause}")


def run(tmp_path, step, days):
    (tmp_path / "in.csv").write_text("id,day\n" + "".join(f"{n},{d}\n" for n, d in enumerate(days)))
    done = run_recipe(Recipe.parse(f"[[step]]\n{step}"), tmp_path / "in.csv", tmp_path / "out.csv")
    return ground.read(done.output, as_text=True).to_pydict()


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%Y"])
def test_a_recipe_reads_dates_in_any_spelling(tmp_path, spelling):
    dates = [date(2024, 2, 1), date(2024, 2, 13), date(2024, 3, 5)]
    days = [each.strftime(spelling) for each in dates]

    cast = run(tmp_path, 'do = "cast"\ncolumn = "day"\nto = "date"', days)
    later = run(tmp_path, """do = "select"\nwhere = "day > '2024-02-05'\"""", days)
    same = run(tmp_path, """do = "select"\nwhere = "day = '2024-03-05'\"""", days)

    assert cast["day"] == [each.isoformat() for each in dates]
    assert (later["id"], same["id"]) == (["1", "2"], ["2"])


def test_a_recipe_rejects_an_ambiguous_date_that_it_is_to_order(tmp_path):
    step = """do = "select"\nwhere = "day < '2024-02-05'\""""

    assert run(tmp_path, step, ["2024-01-01", "01/03/2024"])["id"] == ["0"]
    assert "01/03/2024" in (tmp_path / "out.csv.misfits").read_text()
