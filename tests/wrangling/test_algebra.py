import json
from datetime import UTC, date, datetime

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ground
from ground.model.errors import Invalid, LimitExceeded
from ground.wrangling import register_function

NUMS = [{"nums": [1, 2]}, {"nums": [3, 4, 5]}, {"nums": [6]}]
PEOPLE = [
    {"first": "Daniel", "emails": ["d@example.com", "d@example.org"]},
    {"first": "Jeff", "emails": ["j@example.com"]},
    {"first": "Becky", "emails": []},
]
LOGS = [
    {"type": "ERROR", "severity": 3, "value": "down", "time": 1549580383184},
    {"type": "INFO", "value": "email", "time": "2019-02-07T23:00:13+0000"},
]
ORDERS = [
    {"id": 1, "city": "Ely", "tags": ["a", "b"], "lines": [{"n": 2, "at": [1, 2]}, {"n": 3}]},
    {"id": 2, "city": "York", "tags": ["b"], "lines": [{"n": 5, "at": [10]}]},
    {"id": 3, "city": "Ely", "lines": []},
]


@pytest.fixture
def ask(tmp_path):
    def ask(text, records):
        path = tmp_path / "data.jsonl"
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
        return [tuple(row.values()) for row in ground.query(text, data=path).to_pylist()]

    return ask


def test_a_reduction_strips_the_inflated_dimension(ask):
    assert ask("SELECT AVERAGE(INFLATE(nums)) FROM data", NUMS) == [(1.5,), (4,), (6,)]


def test_a_reduction_of_rows_gives_one_value(ask):
    assert ask("SELECT COUNT(*), SUM(SUM(INFLATE(nums))) FROM data", NUMS) == [(3, 21)]


def test_inflated_values_keep_their_surroundings(ask):
    states = [
        {"country": "USA", "state": "Colorado", "postcodes": [80301, 80302, 80303, 80304]},
        {"country": "USA", "state": "Wisconsin", "postcodes": [53090, 53091, 53092]},
    ]

    rows = ask("SELECT country, state, INFLATE(postcodes) AS postcode FROM data", states)

    assert rows == [("USA", s["state"], code) for s in states for code in s["postcodes"]]


def test_the_auto_join_pairs_values_of_one_row(ask):
    records = [{"a": n, "b": 10 * n} for n in (1, 2, 3)]

    assert ask("SELECT a + b FROM data", records) == [(11,), (22,), (33,)]


def test_a_row_with_an_empty_array_is_not_lost(ask):
    assert ask("SELECT first, INFLATE(emails) FROM data", PEOPLE)[-1] == ("Becky", None)
    assert len(ask("SELECT INFLATE(emails) FROM data", PEOPLE)) == 3
    assert ask("SELECT COUNT(INFLATE(emails)) FROM data", PEOPLE) == [(2,), (1,), (0,)]


def test_undefined_values_go_away(ask):
    assert ask("SELECT severity FROM data", LOGS) == [(3,)]
    assert ask("SELECT time + 0 FROM data", LOGS) == [(1549580383184,)]


def test_defaults_mend_heterogeneous_rows(ask):
    time = "FROM_EPOCH_MILLIS(time) ?? FROM_ISO_STRING(time)"

    assert ask(f"SELECT type, value, {time}, severity ?? 0 FROM data", LOGS) == [
        ("ERROR", "down", datetime(2019, 2, 7, 22, 59, 43, 184000, UTC), 3),
        ("INFO", "email", datetime(2019, 2, 7, 23, 0, 13, 0, UTC), 0),
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("SUM(SUM(INFLATE(INFLATE(lines).at))) FROM data", [(3,), (10,)]),
        ("INFLATE(lines).n * INFLATE(INFLATE(lines).at) FROM data", [(2,), (4,), (50,)]),
        ("INFLATE(lines).n / SUM(INFLATE(lines).n) FROM data", [(0.4,), (0.6,), (1,)]),
        ("KEY(INFLATE(tags)), INFLATE(tags) FROM data", [(0, "a"), (1, "b"), (0, "b")]),
        ("INFLATE(lines).* FROM data WHERE id = 2", [(5, [10])]),
        ("tags[1], lines[0].n FROM data", [("b", 2), (None, 5)]),
        ("LIST(INFLATE(tags)), MAX(INFLATE(lines).n) FROM data", [("a, b", 3), ("b", 5)]),
        ("id FROM data WHERE INFLATE(tags) = 'b' AND INFLATE(lines).n > 4", [(2,)]),
        ("SUM(INFLATE(lines).n) FROM data WHERE INFLATE(lines).n > 2", [(3,), (5,)]),
        ("id FROM data WHERE ALL(INFLATE(tags) = 'b')", [(2,)]),
        ("id - AVERAGE(id) FROM data", [(-1,), (0,), (1,)]),
        ("COUNT(*), SUM(id) FROM data WHERE id > 9", [(0, None)]),
        ("city, COUNT(*), SUM(id) FROM data GROUP BY city", [("Ely", 2, 4), ("York", 1, 2)]),
        ("city, COUNT(city) FROM data WHERE id != 2 GROUP BY 1", [("Ely", 2)]),
        ("COUNT(DISTINCT city), FIRST(city), LAST(id) FROM data", [(2, "Ely", 3)]),
        ("DISTINCT INFLATE(tags) FROM data", [("a",), ("b",)]),
        ("id AS n FROM data ORDER BY city DESC, n DESC LIMIT 2", [(2,), (3,)]),
        (
            "COUNT(*) FROM (SELECT INFLATE(lines) FROM (SELECT INFLATE(tags), lines FROM data))",
            [(5,)],
        ),
    ],
)
def test_queries(ask, text, expected):
    assert ask(f"SELECT {text}", ORDERS) == expected


def test_objects_inflate_by_key(ask):
    records = [{"price": {"eur": 1, "usd": 2.5}}, {"price": {"usd": 3}}]

    rows = ask("SELECT KEY(INFLATE(price)), INFLATE(price) FROM data", records)

    assert rows == [("eur", 1), ("usd", 2.5), ("usd", 3)]


def test_mixed_values_come_out_as_text(ask):
    assert ask("SELECT v FROM data", [{"v": 1}, {"v": "x"}, {"v": [2, "y"]}]) == [
        ("1",),
        ("x",),
        ('[2,"y"]',),
    ]


def test_the_records_in_an_envelope_can_be_named_directly(tmp_path):
    path = tmp_path / "page.json"
    path.write_text('{"page": 1, "items": [{"a": {"b": 1}}, {"a": {"b": 2}}]}')

    for text in ("SELECT a.b AS b FROM d", "SELECT INFLATE(items).a.b FROM d"):
        assert ground.query(text, d=path).to_pydict() == {"b": [1, 2]}
    assert ground.query("SELECT COUNT(*) AS n FROM d", d=path).to_pydict() == {"n": [2]}


def test_the_values_of_a_map_keyed_by_id_are_rows_with_a_key(tmp_path):
    path = tmp_path / "types.json"
    path.write_text('{"text": {"suffixes": ["txt", "md"]}, "sound": {"suffixes": ["wav"]}}')

    answer = ground.query("SELECT key, COUNT(INFLATE(suffixes)) AS n FROM d", d=path)

    assert answer.to_pydict() == {"key": ["text", "sound"], "n": [2, 1]}


def test_a_csv_file_is_typed_first(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("unit price;day\n1,5;2024-01-31\n10,25;2024-02-01\n")

    answer = ground.query('SELECT MAX("unit price") AS p, MIN(day) AS d FROM t', t=path)

    assert answer.to_pylist() == [{"p": 10.25, "d": date(2024, 1, 31)}]


@given(st.lists(st.none() | st.lists(st.none() | st.lists(st.none() | st.integers(0, 9)))))
def test_reduce_undoes_inflate(arrays):
    rows = pa.table(
        {"n": range(len(arrays)), "x": pa.array(arrays, pa.list_(pa.list_(pa.int64())))}
    )

    for undone in ("ARRAY(INFLATE(x))", "ARRAY(ARRAY(INFLATE(INFLATE(x))))"):
        assert ground.query(f"SELECT n, {undone} AS x FROM t", t=rows)["x"].to_pylist() == arrays


def value(expression):
    return ground.query(f"SELECT n, {expression} AS v FROM t", t=pa.table({"n": [7]}))["v"][
        0
    ].as_py()


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("1 + 2 * -n", -13),
        ("n / 2", 3.5),
        ("n / 0", None),
        ("n % 4", 3),
        ("'12' * 2", 24),
        ("'$1,200.50' + 0", 1200.5),
        ("'twelve' * 2", None),
        ("'9' < '10'", True),
        ("'9007199254740993' = 9007199254740992", False),
        ("n IN (1, 7) AND NOT n BETWEEN 1 AND 3", True),
        ("n NOT IN (7)", False),
        ("NULL IS NULL AND n IS NOT NULL", True),
        ("NULL ?? NULL ?? n", 7),
        ("CASE WHEN n < 5 THEN 'low' WHEN n < 9 THEN 'mid' ELSE 'high' END", "mid"),
        ("'it''s ' || n", "it's 7"),
        ("'a,b' LIKE '%,%'", True),
        ("ROUND(2.5) + ROUND(1.234, 2)", 4.23),
        ("TITLE(TRIM(' ann lee '))", "Ann Lee"),
        ("SUBSTRING('abcdef', 2, 3) || SUBSTRING('abc', -1)", "bcdc"),
        ("PAD(n, 3, '0')", "007"),
        ("COUNT(INFLATE(SPLIT('a|b', '|')))", 2),
        (r"EXTRACT('id 42.', '(\d)\d')", "4"),
        (r"REPLACE_PATTERN('Lee, Ann', '(.*), (.*)', '\2 \1')", "Ann Lee"),
        ("TO_INTEGER('007')", 7),
        ("TO_INTEGER('7.5')", None),
        ("TO_BOOLEAN('Yes')", True),
        ("TO_DATE('3 Feb 2024')", date(2024, 2, 3)),
        ("TO_DATE('03/02/2024')", None),
        ("TO_DATE(PARSE_TIME('03/02/2024', '%d/%m/%Y'))", date(2024, 2, 3)),
        ("PARSE_TIME('30/02/2024', '%d/%m/%Y')", None),
        ("FORMAT_TIME('2024-02-03 04:05:06.7', '%d.%m.%y %H:%M:%S')", "03.02.24 04:05:06"),
        ("YEAR(FROM_EPOCH_SECONDS(0))", 1970),
        ("TO_DATE('2024-02-03') > '2024-01-31'", True),
    ],
)
def test_expressions(expression, expected):
    assert value(expression) == expected


def test_a_registered_function_can_be_called():
    def halve(number: int) -> int:
        if number % 2:
            raise ValueError("odd")
        return number // 2

    register_function("halve", halve)

    assert value("HALVE(n) ?? HALVE(n + 1)") == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("SELECT INFLATE(tags), INFLATE(lines) FROM data", "do not pair up"),
        ("SELECT cty FROM data", 'Did you mean "city"'),
        ("SELECT INFLATE(lines).m FROM data", 'no field "m"'),
        ("SELECT id FROM other", 'no source "other"'),
        ("SELECT id + FROM data", "a value at character 13"),
        ("SELECT 'open FROM data", "character 8"),
        ("SELECT UPER(city) FROM data", 'Did you mean "UPPER"'),
        ("SELECT PARSE_TIME(city, '') FROM data", "not a format"),
        ("SELECT ROUND() FROM data", "1 or 2 argument"),
        ("SELECT MATCHES(city, '(?=a)') FROM data", "RE2"),
        ("SELECT id * 9223372036854775807 FROM data", "overflow"),
        ("SELECT __import__('os') FROM data", "no function"),
    ],
)
def test_a_fault_is_named(ask, text, message):
    with pytest.raises(Invalid, match=message):
        ask(text, ORDERS)


@pytest.mark.parametrize("expression", ["(" * 5000 + "1" + ")" * 5000, "1" + "+1" * 5000])
def test_a_very_deep_expression_is_refused(expression):
    with pytest.raises(LimitExceeded):
        value(expression)


WORDS = """id city tags lines .n .at [0] ( ) ( ) , 1 2.5 'a' '' NULL + / % ?? || = < AND NOT IN
INFLATE( INFLATE( SUM( MAX( ARRAY( COUNT( KEY( UPPER( IF( ROUND( YEAR( TO_INTEGER( SPLIT("""


@given(st.lists(st.sampled_from(WORDS.split()), max_size=8))
def test_any_text_gives_an_answer_or_a_plain_error(words):
    text = " ".join(words)
    closed = text + ")" * (text.count("(") - text.count(")"))
    try:
        answer = ground.query(f"SELECT {closed} FROM t", t=pa.Table.from_pylist(ORDERS))
    except Invalid as error:
        assert str(error).endswith((".", "?"))
    else:
        answer.validate(full=True)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("SELECT COUNT(*) n FROM t", "AS before a new name"),
        ("SELECT a FROM raw/orders.csv", "in double quotes"),
        ("SELECT a FROM 'orders.csv'", "in double quotes"),
    ],
)
def test_a_habit_of_other_dialects_is_told_what_to_write(text, advice):
    with pytest.raises(ground.GroundError, match=advice):
        ground.query(text)
