import io
import json
from collections import Counter

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ground.model.errors import LimitExceeded, NotFound, Unreadable
from ground.tables.nested import Nested, json_text, read_json
from ground.tables.table import in_memory


def parse(text, name="data.json"):
    data = text if isinstance(text, bytes) else text.encode()
    return read_json(lambda: io.BytesIO(data), name)


def lines(*records):
    return parse("".join(json.dumps(record) + "\n" for record in records), "data.jsonl")


def document(value):
    return parse(json.dumps(value, indent=2))


def rows(nested, part=None):
    return nested.table(part).to_arrow().to_pylist()


def column(nested, name, part=None):
    return [row[name] for row in rows(nested, part)]


@pytest.fixture(params=["kept", "parsed again"])
def small_blocks(request, monkeypatch):
    monkeypatch.setattr(json_text, "BATCH_BYTES", 100)
    monkeypatch.setattr(json_text, "BLOCK_BYTES", 64)
    if request.param == "parsed again":
        monkeypatch.setattr(json_text, "KEPT_BYTES", 0)


def test_each_path_is_a_column():
    nested = lines({"a": {"b": 1, "c": {"d": "x"}}}, {"a": None, "e": True})

    assert nested.parts == ("",)
    assert rows(nested) == [
        {"a.b": 1, "a.c.d": "x", "e": None},
        {"a.b": None, "a.c.d": None, "e": True},
    ]


def test_sibling_arrays_are_tables_of_their_own():
    nested = lines({"id": "a", "xs": [1, 2], "ys": [{"v": 3}, {"v": 4}]}, {"id": "b", "xs": [5]})

    assert nested.parts == ("", "xs", "ys")
    assert rows(nested) == [{"_row": 1, "id": "a"}, {"_row": 2, "id": "b"}]
    assert rows(nested, "xs")[2] == {"_parent": 2, "_parent_id": "b", "_index": 0, "xs": 5}
    assert column(nested, "v", "ys") == [3, 4]


def test_the_records_in_an_envelope_are_the_main_table():
    nested = document({"page": 1, "data": {"items": [{"n": 1, "tags": ["x"]}, {"n": 2}]}})

    assert set(nested.parts) == {"", "tags", "envelope"}
    assert column(nested, "n") == [1, 2]
    assert rows(nested, "envelope") == [{"page": 1}]


def test_several_collections_keep_their_names():
    nested = document({"users": [{"name": "x"}], "orders": [{"total": 1}, {"total": 2}]})

    assert nested.parts == ("users", "orders")
    assert column(nested, "total") == [1, 2]


def test_a_map_keyed_by_id_has_a_row_for_each_key():
    nested = document({"ann": {"age": 3, "pet": "cat"}, "bob": {"age": 4}, "cy": {"age": 5}})

    assert column(nested, "key") == ["ann", "bob", "cy"]
    assert column(nested, "age") == [3, 4, 5]


def test_an_inner_map_is_a_table_but_roles_are_columns():
    nested = lines(
        *(
            {"from": {"city": "x"}, "to": {"city": "y"}, "money": {code: {"name": code}}}
            for code in ("EUR", "USD", "JPY")
        )
    )

    assert list(rows(nested)[0]) == ["_row", "from.city", "to.city"]
    assert column(nested, "key", "money") == ["EUR", "USD", "JPY"]


def test_a_tree_is_one_table():
    leaf = {"name": "c", "children": []}
    nested = document({"name": "a", "children": [{"name": "b", "children": [leaf]}]})

    assert nested.parts == ("",)
    found = [(row["name"], row["_depth"], row["_parent_node"]) for row in rows(nested)]
    assert found == [("a", 0, None), ("b", 1, 1), ("c", 2, 2)]


def test_unlike_records_each_get_a_table():
    records = {f"kind{k}x": {"id": k} | {f"f{k}_{n}": n for n in range(30)} for k in range(9)}
    nested = document({"resources": records})

    assert rows(nested)[3] == {"key": "kind3x", "id": 3}
    assert column(nested, "f3_7", "kind3x") == [7]


def test_points_are_columns_at_whatever_depth():
    ring = [[1.5, 2.5], [3.5, 4.5]]
    nested = lines({"id": 1, "at": [ring]}, {"id": 2, "at": [[ring], [ring]]})

    points = [(row["_parent"], row["[0]"], row["[1]"]) for row in rows(nested, "at")]
    assert points == [(parent, *point) for parent in (1, 2, 2) for point in ring]


def test_late_keys_and_late_types_are_kept(small_blocks):
    nested = lines(*[{"n": 1, "m": 1, "xs": [1]}] * 40, {"n": 1.5, "m": "x", "late": 7, "xs": [2]})

    assert rows(nested)[-1] == {"_row": 41, "n": 1.5, "m": "x", "late": 7}
    assert rows(nested)[0] == {"_row": 1, "n": 1, "m": "1", "late": None}
    assert column(nested, "_parent", "xs") == list(range(1, 42))


@pytest.mark.parametrize(
    "number", ["9007199254740993", "123456789012345678901234567890", "0.12345678901234567890123"]
)
def test_no_number_is_rounded(small_blocks, number):
    nested = parse('{"n": 0.5}\n' * 40 + f'{{"n": {number}}}\n')

    assert column(nested, "n")[-1] == number


def test_strings_stay_strings_but_for_dates():
    table = lines({"version": "1.10", "word": "none", "day": "2024-01-31"}, {}).table()

    assert table.untyped == {"day"}
    assert table.notes == ("version: Kept as text: the file writes these numbers as strings.",)


@pytest.mark.parametrize(
    "text",
    [
        '{"a":1}\n{"a":2}',
        '{"a":1}\r\n\r\n{"a":2}\r\n',
        '[{"a":1},{"a":2}]',
        '[\n {\n "a":1},\n {"a":2}\n]\n',
        '{\n "a":1\n}\n{\n "a":2\n}\n',
        '{"a":1}{"a":2}',
        '{"a":1}\r{"a":2}\r',
        '{"a":{"0":1,"1":2}}',
    ],
)
def test_every_layout_gives_the_same_rows(small_blocks, text):
    assert rows(parse(text)) == [{"a": 1}, {"a": 2}]


def test_nan_is_null():
    assert column(parse('{"n": NaN}\n{"n": 1.5}'), "n") == [None, 1.5]


def test_a_document_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(json_text, "MAX_DOCUMENT_BYTES", 1000)

    with pytest.raises(LimitExceeded, match="JSON Lines"):
        parse('{"a": "' + "x" * 1000)


def test_rows_that_are_not_objects_fill_one_column():
    assert rows(parse("[1, 2]")) == [{"value": 1}, {"value": 2}]


@pytest.mark.parametrize("text", ["", "[]", "\n"])
def test_an_empty_file_is_an_empty_table(text):
    assert rows(parse(text)) == []


def test_keys_that_spell_one_name_stay_apart():
    assert rows(lines({"a.b": 1, "a": {"b": 2}})) == [{"a.b": 1, "a.b_2": 2}]


def test_a_broken_line_is_named(small_blocks):
    with pytest.raises(Unreadable, match="line 31"):
        parse('{"a": 1}\n' * 30 + '{"a": }\n')


@pytest.mark.parametrize("depth", [150, 100_000])
def test_very_deep_json_is_refused(depth):
    with pytest.raises(LimitExceeded, match="100 levels"):
        parse("[" * depth + "]" * depth)


def test_an_unknown_part_lists_the_known_ones():
    with pytest.raises(NotFound, match="xs"):
        lines({"a": 1, "xs": [1]}).table("ys")


def test_nested_arrow_columns_flatten_in_the_same_way():
    table = pa.table({"s": [{"x": 1}], "l": pa.array([["a", "b"]], pa.large_list(pa.string()))})
    nested = Nested(in_memory(table))

    assert rows(nested) == [{"_row": 1, "s.x": 1}]
    assert column(nested, "l", "l") == ["a", "b"]


documents = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | st.sampled_from([0.5, 2**60 + 1, "x", "y"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.lists(st.sampled_from([0.5, 1.5]), min_size=2, max_size=2)
        | st.dictionaries(st.sampled_from(["a", "b", "id", "1", "2"]), inner, max_size=3)
    ),
    max_leaves=14,
)


def leaves(value):
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from leaves(inner)
    elif value is not None:
        yield json.dumps(value).strip('"').removesuffix(".0")


@settings(max_examples=300)
@given(st.lists(documents, min_size=1, max_size=5), st.booleans())
def test_every_value_lands_in_exactly_one_cell(records, as_lines):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_text, "BLOCK_BYTES", 16)
        patch.setattr(json_text, "BATCH_BYTES", 100)
        nested = lines(*records) if as_lines else document({"records": records})
        cells = [
            value
            for part in nested.parts
            for row in rows(nested, part)
            for name, value in row.items()
            if not name.startswith(("_", "key"))
        ]

    assert Counter(leaves(cells)) == Counter(leaves(records))
