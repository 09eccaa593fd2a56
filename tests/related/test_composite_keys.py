"""Columns whose values overlap by chance are no part of a key."""

import sqlite3
from contextlib import closing

import numpy as np

from tests.related.lakes import save

TEAMS = [f"T-{n:02}" for n in range(12)]
CODES = [letter * 3 for letter in "ABCDEFGHIJKL"]


def joined_on(catalog, name, other, **rest):
    match = next(m for m in catalog.related(name, **rest) if m.name.endswith(f"{other}.csv"))
    return {(pair.query, pair.other) for pair in match.join.on}


def test_an_id_of_each_tables_own_rows_completes_no_key(embedded, lake):
    draw = np.random.default_rng(0)
    tables = {
        name: {"key_id": range(1, rows + 1), "team_id": draw.choice(TEAMS, rows)}
        for name, rows in (("goals", 400), ("coaches", 300))
    }
    embedded.crawl(save(lake, **tables))

    assert joined_on(embedded, "goals", "coaches", column="team_id") == {("team_id", "team_id")}


def test_a_unique_column_completes_a_key_where_the_rows_agree(embedded, lake):
    goals = {"goal_id": [f"G-{n}" for n in range(120)], "team_id": TEAMS * 10}
    embedded.crawl(save(lake, goals=goals, reviews={k: v[:90] for k, v in goals.items()}))

    assert joined_on(embedded, "reviews", "goals", column="team_id") == {
        ("goal_id", "goal_id"),
        ("team_id", "team_id"),
    }


def test_the_code_of_one_team_is_not_joined_beside_the_id_of_another(embedded, lake):
    pairs = [(home, away) for home in range(12) for away in range(12)]
    matches = {
        "away_team_id": [TEAMS[away] for _, away in pairs],
        "home_team_code": [CODES[home] for home, _ in pairs],
    }
    embedded.crawl(
        save(lake, matches=matches, awards={"team_id": TEAMS * 5, "team_code": CODES * 5})
    )

    found = joined_on(embedded, "matches", "awards", column="away_team_id")

    assert found == {("away_team_id", "team_id")}


def test_of_two_references_to_one_key_its_namesake_is_joined(embedded, lake):
    goals = {"player_team_id": TEAMS * 10, "team_id": TEAMS[1:] * 10 + TEAMS[2:]}
    embedded.crawl(save(lake, goals=goals, teams={"team_id": TEAMS, "code": CODES}))

    assert joined_on(embedded, "goals", "teams") == {("team_id", "team_id")}


def test_a_path_does_not_pair_two_different_declared_keys(embedded, tmp_path):
    draw = np.random.default_rng(0)
    with closing(sqlite3.connect(tmp_path / "books.db")) as database, database:
        for name in ("author", "book", "sale"):
            database.execute(f"CREATE TABLE {name} ({name}_id INTEGER PRIMARY KEY)")
            database.executemany(f"INSERT INTO {name} VALUES (?)", zip(range(1, 9001)))
        for name, other in ("book_author", "author"), ("order_line", "sale"):
            database.execute(
                f"CREATE TABLE {name} (book_id INTEGER REFERENCES book, "
                f"{other}_id INTEGER REFERENCES {other}, PRIMARY KEY (book_id, {other}_id))"
            )
            rows = draw.integers(1, 9001, (15_000, 2)).tolist()
            database.executemany(f"INSERT OR IGNORE INTO {name} VALUES (?, ?)", rows)
    embedded.crawl(tmp_path / "books.db")

    path = embedded.join_path("author", "sale")

    assert all(pair.query == pair.other for step in path.steps for pair in step.join.on)
    assert all(step.join.match_rate > 0.5 for step in path.steps)
