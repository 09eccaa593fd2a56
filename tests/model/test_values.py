from datetime import UTC

from hypothesis import given
from hypothesis import strategies as st

from ground.model.codec import decode, encode
from ground.model.names import (
    NamedItem,
    best_name_matches,
    canonical_uri,
    segments,
    within,
    without_credentials,
)
from ground.model.search_terms import single_term, words
from ground.model.tags import Tags, conforms, type_of

scalars = [
    st.text(),
    st.integers(-(2**63), 2**63 - 1),
    st.floats(allow_nan=False, allow_infinity=False),
    st.booleans(),
    st.datetimes(timezones=st.just(UTC)),
]
tag_values = st.one_of(*scalars, *(st.lists(scalar, min_size=1) for scalar in scalars))
plain_words = st.lists(st.text("abcxyz", min_size=3, max_size=6), min_size=1, max_size=4)


@given(tag_values)
def test_a_tag_keeps_its_value_and_type_through_json(value):
    back = decode(encode(Tags.parse({"key": value})), Tags)["key"]

    assert back == value
    assert conforms(back, type_of(value))
    assert type_of(back) == type_of(value)


@given(plain_words)
def test_every_way_to_join_words_gives_the_same_terms(parts):
    spellings = ["_".join(parts), " ".join(parts).upper(), "".join(map(str.title, parts))]

    assert {words(text) for text in spellings} == {tuple(parts)}
    assert {single_term(text) for text in spellings} == {"".join(parts)}


@given(plain_words, st.integers(0, 3))
def test_every_ending_of_a_name_finds_it(parts, start):
    named = NamedItem("id", "/".join(parts) + ".csv", "dataset")
    ending = "/".join(named.name.split("/")[min(start, len(parts) - 1) :])

    assert segments(named.name)[: len(segments(ending))] == segments(ending)
    assert best_name_matches(ending.upper(), [named]) == [named]


def test_a_uri_has_one_spelling_and_no_credentials():
    assert canonical_uri("s3://key:secret@Bucket/raw/?x=1") == "s3://bucket/raw"
    assert canonical_uri("https://ann:p#w/ d@host/x.csv") == "https://host/x.csv"
    assert canonical_uri("https://host:8080?by=ann@example.com") == "https://host:8080"
    assert canonical_uri("abfss://raw@acme.example/a") == "abfss://raw@acme.example/a"
    assert without_credentials("abfss://raw@acme/a s3://k@b") == "abfss://raw@acme/a s3://b"
    assert within("s3://bucket/raw/a.csv", "s3://bucket/raw")
    assert not within("s3://bucket/rawer/a.csv", "s3://bucket/raw")
