"""Each stated limit, just under and just over."""

import pyarrow as pa
import pytest

import ground
from ground.model.errors import Invalid, LimitExceeded
from ground.tables import open_table
from ground.wrangling import Recipe, apply_recipe, recipe, steps
from ground.wrangling.algebra import parser
from ground.wrangling.algebra.limits import ResourceLimits
from ground.wrangling.engine import source_rows, transform
from ground.wrangling.grid import MAX_SORTED_ROWS, SERVER_LIMITS, SortOrder, Window, as_csv, grid
from ground.wrangling.splitting import splitter
from ground.wrangling.steps import reshaping

LONG = "x" * 2000
TABLE = pa.table(
    {"n": [str(n) for n in range(1000)], "word": ["0 0"] * 1000, "at": ["2024-01-31"] * 1000}
)


def run_within(room, *some, table=TABLE):
    results = transform(some, source_rows(open_table(table), "t"), ResourceLimits(room))
    return sum(len(rows.cells) for rows in results)


@pytest.mark.parametrize(
    "hungry",
    [
        [steps.Add("z", value=LONG)],
        [steps.Add("z", f"REPLACE(word, '0', '{LONG}')")],
        [steps.Add("z", "LIST(n)")],
        [steps.Add("z", "PAD(n, 600) ?? PAD(word, 600)")],
        [steps.Add("z", f"FORMAT_TIME(at, '{'%c' * 100}')")],
        [steps.Format(("word",), pattern="", replacement=LONG)],
        [steps.Format(("word",), "value || value")] * 10,
        [steps.Merge(("n", "word"), "z", LONG)],
        [steps.Add("z"), steps.Fill(("z",), LONG)],
        [
            steps.Add("z", f"IF(n = 0, REPLACE(IF(n = 0, n, ''), '0', '{LONG}'), NULL)"),
            steps.Fill(("z",), down=True),
        ],
        [steps.Replace("word", {"0 0": LONG})],
        [steps.Split("word", tuple(map(str, range(200))), at=" ")],
        [steps.Copy("word", "z"), steps.Fold(("word", "z"), "word")] * 6,
        [steps.Copy("n", "z"), steps.Unfold("z", "word")],
        [steps.Query("SELECT PAD(n, 99), INFLATE(SPLIT(PAD(n, 20), ' '))")],
    ],
    ids=lambda some: some[-1].verb,
)
def test_a_step_that_multiplies_its_input_is_refused_where_there_is_no_room(hungry):
    assert run_within(100 << 20, *hungry)
    with pytest.raises(Invalid, match=r"Step \d+ .* more than 1 MB"):
        run_within(1 << 20, *hungry)


def test_a_step_is_refused_once_its_time_is_up():
    source = source_rows(open_table(TABLE), "t")

    with pytest.raises(Invalid, match=r"Step 1 .* seconds on one batch"):
        list(transform([steps.Copy("n", "z")], source, ResourceLimits(seconds=-1)))


def test_a_grouping_needs_room_only_for_the_columns_that_it_names():
    wide = TABLE.append_column("text", pa.array([LONG] * 1000))
    grouping = steps.Query("SELECT word, COUNT(*) AS count GROUP BY word ORDER BY count")

    assert run_within(1 << 20, grouping, table=wide) == 1
    with pytest.raises(Invalid, match="more than 1 MB"):
        run_within(1 << 20, steps.Query("SELECT * ORDER BY word"), table=wide)


def test_the_grid_and_its_download_have_the_servers_room():
    def padded(size):
        return Recipe.of(steps.Add("z", f"REPLACE(word, '0', '{'x' * (size // 2000)}') = ''"))

    table = open_table(TABLE)
    assert grid(padded(SERVER_LIMITS.size - 200_000), table, "t", Window(0, 1)).rows
    with pytest.raises(Invalid, match="128 MB"):
        grid(padded(SERVER_LIMITS.size + 2000), table, "t", Window(0, 1))
    with pytest.raises(Invalid, match="128 MB"):
        list(as_csv(padded(SERVER_LIMITS.size + 2000), table, "t"))


def _unfolded(width):
    names = pa.table({"id": [1] * (width - 1), "name": range(1, width), "value": range(1, width)})
    return apply_recipe(Recipe.of(steps.Unfold("name", "value")), names)


def _sorted_row(number):
    return grid(Recipe(), open_table(TABLE), "t", Window(number - 1, 1, SortOrder("n", False), 10))


@pytest.mark.parametrize(
    ("limit", "of_size"),
    [
        (recipe.MAX_STEPS, lambda n: Recipe.of(*[steps.Copy("a", "b")] * n)),
        (recipe.MAX_LENGTH, lambda n: Recipe.parse("#" * n)),
        (parser.MAX_LENGTH, lambda n: parser.parse_expression("a" * n)),
        (parser.MAX_DEPTH, lambda n: ground.query(f"SELECT n{'+1' * n} FROM t", t=TABLE)),
        (
            parser.MAX_DEPTH,
            lambda n: ground.query(
                f"{'SELECT n FROM (' * n}t{')' * n}".replace("(t)", "t"), t=TABLE
            ),
        ),
        (splitter.MAX_EXAMPLES, lambda n: ground.learn_split([("a", ["a"])] * n)),
        (splitter.MAX_FIELDS, lambda n: ground.learn_split([("a," * n, ["a"] * n)])),
        (splitter.MAX_EXAMPLE_LENGTH, lambda n: ground.learn_split([("a" * n, ["a" * n])])),
        (reshaping.COLUMNS, _unfolded),
        (MAX_SORTED_ROWS, _sorted_row),
    ],
)
def test_a_limit_is_named_when_it_is_passed(limit, of_size):
    of_size(limit)
    with pytest.raises((LimitExceeded, Invalid), match=f"{limit:,}"):
        of_size(limit + 1)


def test_comparisons_that_repeat_their_left_side_are_counted():
    assert parser.parse_expression("a" + " BETWEEN 1 AND 2" * 14)
    for times in (15, 49):
        with pytest.raises(LimitExceeded, match="100,000 operations"):
            parser.parse_expression("a" + " BETWEEN 1 AND 2" * times)


def test_examples_whose_fields_could_lie_anywhere_are_refused():
    assert ground.learn_split([("-" * 300, ["", ""])])
    with pytest.raises(LimitExceeded, match="the limit is 500,000"):
        ground.learn_split([("-" * 707, ["", ""])])


def test_a_text_too_long_to_split_does_not_fit():
    split = ground.learn_split([("ab,1", ["ab", "1"]), ("cde,22", ["cde", "22"])])

    assert split(",1".rjust(splitter.MAX_LENGTH, "a"))
    assert split(",1".rjust(splitter.MAX_LENGTH + 1, "a")) is None
