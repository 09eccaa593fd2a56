import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ground.model.errors import Invalid
from ground.wrangling.splitting import learn_split
from ground.wrangling.splitting.marking import marked, marked_examples


def tasks():
    text = Path(__file__).with_name("split_tasks.txt").read_text(encoding="utf-8")
    for task in text.split("\n= ")[1:]:
        name, *lines = task.strip("\n").split("\n")
        rows = [(re.sub("[«»]", "", row), re.findall("«(.*?)»", row) or None) for row in lines]
        yield pytest.param(rows, id=name)


@pytest.mark.parametrize("rows", list(tasks()))
def test_three_examples_teach_the_rest(rows):
    split = learn_split(rows[:3])

    assert [(text, split(text)) for text, _ in rows] == rows


def test_separators_can_be_kept_as_fields():
    split = learn_split([("$1;a;x", list("$1;a;x")), ("$2;b;y", list("$2;b;y"))])

    assert split("$3;;z z") == ["$", "3", ";", "", ";", "z z"]
    assert split("€3;c;z") == ["€", "3", ";", "c", ";", "z"]


def test_one_example_is_enough_for_a_plain_separator():
    assert learn_split([("Ann: 3", ["Ann", "3"])])("Bob Lee: 41") == ["Bob Lee", "41"]


words = st.text("abcXYZ", min_size=1, max_size=6)
numbers = st.integers(0, 10**6).map(str)


@given(st.lists(st.tuples(words, numbers, words), min_size=4), st.sampled_from([",", " | ", ""]))
def test_splitting_undoes_joining(rows, separator):
    split = learn_split((separator.join(row), row) for row in rows[:3])

    assert [split(separator.join(row)) for row in rows] == [list(row) for row in rows]


@given(st.text("ab1, -", max_size=20))
def test_fields_are_always_parts_of_the_text_in_order(text):
    fields = learn_split([("a, 1-b", ["a", "1", "b"]), ("bb, 11-a", ["bb", "11", "a"])])(text)

    assert fields is None or re.search(".*".join(map(re.escape, fields)), text)


def test_a_text_of_nothing_but_separators_is_given_up_on():
    fields = list("abcdefgh")

    assert learn_split([(",".join(fields), fields)])("a," * 5000) is None


@pytest.mark.parametrize(
    ("examples", "error", "message"),
    [
        ([], Invalid, "at least one"),
        ([("a,b", ["b", "a"])], Invalid, 'field "a" is not in'),
        ([("a,b", ["a", "b"]), ("c", ["c"])], Invalid, "same number"),
    ],
)
def test_bad_examples_are_refused(examples, error, message):
    with pytest.raises(error, match=message):
        learn_split(examples)


def test_the_value_that_the_examples_leave_open_is_asked_for_until_it_is_given():
    examples = [("Li Ito", ["Li", "Ito"]), ("Eve Patel", ["Eve", "Patel"])]
    names = ["Bo Kim", None, "Tom van Dyke", "Al de Witt"]

    doubt = learn_split(examples).ambiguity(names)
    settled = learn_split([*examples, (doubt.text, ["Tom", "van Dyke"])])

    assert sorted([doubt.chosen, doubt.other]) == [["Tom", "van Dyke"], ["Tom van", "Dyke"]]
    assert (settled("Al de Witt"), settled.ambiguity(names)) == (["Al", "de Witt"], None)


def test_a_field_that_is_empty_in_every_example_takes_only_what_is_in_its_place():
    split = learn_split([("Bo (1949-)", ["Bo", "1949", ""]), ("Eve (1951-)", ["Eve", "1951", ""])])

    assert split("Ann (1939-1984)") == ["Ann", "1939", "1984"]


@given(st.lists(st.text('ab{}" ', min_size=1, max_size=5), min_size=1, max_size=3))
def test_a_value_with_braces_can_be_an_example(fields):
    text = "{|}".join(fields)

    assert marked_examples([marked(text, fields)]) == {text: tuple(fields)}


@pytest.mark.parametrize("example", [r"{C:\logs}\{a.txt}", r"{C:\logs\}{a.txt}"])
def test_a_backslash_of_a_path_escapes_no_brace(example):
    assert [fields[1] for fields in marked_examples([example]).values()] == ["a.txt"]
