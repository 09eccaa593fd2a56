"""The two scenarios of the Ground paper, on real files in a real git repository."""

import random
import shutil

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git: apt-get install git")

SENTIMENT = """import numpy as np
import pandas as pd

posts = pd.read_csv("posts.csv")
posts["sentiment"] = np.where(posts["tone"] > 0, "positive", "negative")
posts[["post", "sentiment"]].to_csv("sentiment.csv", index=False)
"""
UPGRADE = SENTIMENT.replace('"negative")', 'np.where(posts["tone"] < -0.4, "angry", "negative"))')
FEATURES = """import pandas as pd

rows = pd.read_csv("sentiment.csv")
rows["score"] = rows["sentiment"].map({"positive": 1, "negative": -1})
rows[["post", "score"]].to_csv("features.csv", index=False)
"""
ANGER = "COPY (SELECT post FROM 'sentiment.csv' WHERE sentiment = 'angry') TO 'escalations.csv'"


def test_an_upgrade_that_adds_a_category_is_blamed_for_the_nulls_downstream(catalog, team):
    def week(number):
        pick = random.Random(number)
        posts = (f"{number * 1000 + n},{pick.uniform(-1, 1):.3f}\n" for n in range(400))
        team.write("posts.csv", "post,tone\n" + "".join(posts))
        team.run("sentiment.py", "sentiment.csv")
        team.run("features.py", "features.csv")

    team.write("sentiment.py", SENTIMENT)
    team.write("features.py", FEATURES)
    team.commit("analyst")
    for number in range(3):
        week(number)
        catalog.crawl(team.lake)
    old = catalog.script("sentiment.py").version
    team.write("sentiment.py", UPGRADE)
    team.write("anger.sql", ANGER)
    commit = team.commit("analyst")
    week(3)
    team.run("anger.sql", "escalations.csv")
    catalog.crawl(team.lake)

    [flag] = [flag for flag in catalog.discrepancies("features.csv") if flag.cause == "nulls"]
    blame = catalog.blame(flag.id)

    assert (blame.verdict, blame.origin.name, blame.line) == ("transform", "lake/sentiment.py", 5)
    assert (blame.commit, "analyst" in blame.author) == (commit, True)
    assert '"angry"' in blame.diff
    assert catalog.script("sentiment.py", version=old).text == SENTIMENT
    depending = catalog.impact("sentiment.py", version=blame.origin.version).dependents
    assert [(one.name, one.tainted) for one in depending] == [
        ("lake/sentiment.csv", True),
        ("lake/escalations.csv", True),
        ("lake/features.csv", True),
    ]
    assert not any(one.tainted for one in catalog.impact("sentiment.py", version=old).dependents)


VIEW = """CREATE VIEW allocation AS
SELECT
    SUM(CASE WHEN country IN ('AU', 'NZ') THEN exposure END) AS IPRE_AUSNZ,
    SUM(CASE WHEN country = 'GB' THEN exposure END) AS IPRE_UK
FROM 'loans.csv';
COPY (SELECT * FROM allocation) TO 'AssetAllocation.csv';
"""
SPLIT = VIEW.replace(
    "('AU', 'NZ') THEN exposure END) AS IPRE_AUSNZ,",
    """('AU', 'NZ') AND day < 3 THEN exposure END) AS IPRE_AUSNZ,
    SUM(CASE WHEN country = 'AU' AND day >= 3 THEN exposure END) AS IPRE_AUS,
    SUM(CASE WHEN country = 'NZ' AND day >= 3 THEN exposure END) AS IPRE_NZ,""",
)


def test_a_view_that_splits_a_field_is_blamed_for_its_fall(catalog, team):
    for month, view in enumerate([VIEW, None, None, None, SPLIT]):
        if view:
            team.write("allocation.sql", view)
            commit = team.commit("warehouse")
        pick = random.Random(month)
        loans = (
            f"{pick.choice(['AU', 'NZ', 'GB'])},{pick.randint(1, 28)},{pick.randint(100, 900)}\n"
            for _ in range(600)
        )
        team.write("loans.csv", "country,day,exposure\n" + "".join(loans))
        team.run("allocation.sql", "AssetAllocation.csv")
        catalog.crawl(team.lake)

    first = catalog.why("AssetAllocation.csv", "IPRE_AUSNZ")[0]
    [flag] = [f for f in catalog.discrepancies("AssetAllocation.csv") if f.column == "IPRE_AUSNZ"]
    blame = catalog.blame(flag.id)

    assert (first.kind, first.name) == ("edit", "lake/allocation.sql")
    assert (blame.verdict, blame.origin.name) == ("transform", "lake/allocation.sql")
    assert (blame.line, blame.commit) == (3, commit)
    assert "+    SUM(CASE WHEN country = 'NZ'" in blame.diff
