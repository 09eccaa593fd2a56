"""Descriptions, the glossary, certification and bulk edits."""

import pytest

from ground.model.errors import Invalid, NotFound
from ground.model.glossary import Term


@pytest.fixture(autouse=True)
def report(embedded, lake):
    (lake / "report.csv").write_text("IPRE_AUSNZ,other\n1,2\n")
    embedded.crawl(lake)


def test_a_term_that_a_list_of_terms_would_split_is_refused(embedded):
    with pytest.raises(Invalid, match="comma"):
        embedded.define("Revenue, net", "After returns.")


def test_a_term_explains_the_columns_named_after_it_or_linked_to_it(embedded, cli):
    cli("glossary", "define", "IPRE", "Income-Producing Real Estate")
    term = Term("IPRE", "Income-Producing Real Estate")

    assert [column.terms for column in embedded.dataset("report").columns] == [(term,), ()]
    assert term.definition in cli("show", "report")

    cli("describe", "report", "OTHER", "--term", "ipre")

    assert [place.column for place in embedded.term("ipre").columns] == ["IPRE_AUSNZ", "other"]
    assert embedded.search("real estate")[0].kind == "term"

    cli("glossary", "remove", "IPRE")

    assert not embedded.terms()


def test_words_on_a_column_are_searchable_and_outlast_a_crawl(embedded, lake, cli):
    cli("describe", "report", "other", "All the *remainder*")
    cli("mark", "report", "deprecated", "--note", "Use the new one.")
    (lake / "report.csv").write_text("IPRE_AUSNZ,other\n1,2\n3,4\n")
    embedded.crawl(lake)

    assert embedded.dataset("report").columns[1].description == "All the *remainder*"
    assert embedded.search("remainder", tags=["status=deprecated"])
    assert embedded.dataset("report").warnings == ("It is deprecated. Use the new one.",)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "e.csv",
            "Name;Column;Description;Owner;Tags\nreport;;;ann;gold, tier=a\nreport;other;Rest;;\n",
        ),
        (
            "e.yaml",
            "- {name: report, owner: ann, tags: {gold: true, tier: a}}\n"
            "- {name: report, column: other, description: Rest}",
        ),
    ],
)
def test_a_file_of_edits_makes_one_version_and_a_repeat_none(embedded, tmp_path, cli, name, text):
    (tmp_path / name).write_text(text)

    assert "Changed lake/report.csv" in cli("edit", tmp_path / name)
    assert "Nothing changed" in cli("edit", tmp_path / name)

    found = embedded.dataset("report")
    assert (found.owner, found.tags) == ("ann", {"gold": True, "tier": "a"})
    assert found.columns[1].description == "Rest"
    assert len(embedded.history("report")) == 2


def test_one_bad_edit_stops_them_all(remote):
    edits = [{"name": "report", "owner": "ann"}, {"name": "report", "column": "nope"}]

    with pytest.raises(NotFound, match='no column "nope"'):
        remote.edit(edits)

    assert remote.dataset("report").owner is None
