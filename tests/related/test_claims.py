"""What is said of a join is measured, or else given as a range or as unknown."""

import httpx
import numpy as np
import pandas as pd
import pytest

import ground
from ground.catalog.catalog import client_of
from ground.catalog.related.search import related_to_sketch
from ground.related.joins import cardinality, match_rate
from ground.related.sketch_view import TableView
from tests.related.lakes import run_pandas, save, sketch


def trips(seed, rows=6000):
    """Two of these share their vehicles and their hours, but hardly ever both in one row."""
    draw = np.random.default_rng(seed)
    vehicles, hours = draw.integers(0, 400, rows), draw.integers(0, 900, rows)
    return pd.DataFrame(
        {
            "vehicle_id": [f"V-{n:04}" for n in vehicles],
            "shift_code": [f"S-{n:04}" for n in hours],
            "ticket": [f"T{seed}-{n}" for n in range(rows)],
        }
    )


@pytest.mark.parametrize("seed", range(12))
def test_the_range_holds_the_true_rate_and_to_one_is_never_a_guess(seed):
    draw = np.random.default_rng(seed)
    values, rows = draw.choice([50, 30_000]), draw.choice([100, 20_000], 2)
    query, other = (
        pd.DataFrame({"a": draw.zipf(1.1, n) % values, "b": draw.integers(0, 300, n)}) for n in rows
    )
    other = other.drop_duplicates() if seed % 2 else other
    ours, theirs = (TableView("", "", sketch(frame)).columns for frame in (query, other))
    for names in (["a"], ["a", "b"]):
        on = list(zip(ours, theirs, strict=True))[: len(names)]
        true_rate = len(query.merge(other[names].drop_duplicates())) / len(query)

        assert match_rate(on).low - 1e-9 <= true_rate <= match_rate(on).high + 1e-9
        assert not (cardinality(on).endswith("one") and other.duplicated(names).any())


def test_a_join_is_verified_on_files_that_the_caller_can_read(embedded, lake):
    ids = pd.DataFrame({"order_id": [f"A-{n}" for n in range(20_000)]})
    embedded.crawl(save(lake, orders=pd.concat([ids[:15_000], ids[:3]]).assign(size=1.5)))

    [guessed] = client_of(embedded).call(related_to_sketch, sketch(ids))
    [match] = embedded.related(ids)

    assert not guessed.join.exact
    assert "between" in guessed.reasons[0]
    assert (match.join.match_rate, match.join.cardinality) == (0.75, "one-to-many")
    assert match.reasons[0].endswith("75.0% of the query's rows match, as checked on the data.")


def test_columns_that_overlap_apart_are_not_said_to_match_together(embedded, lake):
    query, other = trips(1)[:500], trips(2)
    embedded.crawl(save(lake, other=other))

    [match] = embedded.related(query, column="vehicle_id")

    joined = run_pandas(match, query=query)
    assert len(joined) == round(len(query) * match.join.growth)
    assert (joined["_merge"] == "left_only").sum() == round(500 * (1 - match.join.match_rate))


@pytest.mark.parametrize(("named", "masked"), [(False, False), (True, False), (True, True)])
def test_the_server_reads_only_unmasked_columns_of_named_sources(tmp_path, lake, named, masked):
    codes = {"code": [f"A-{n}" for n in range(5000)]}
    save(lake, a=codes, b=codes)
    (tmp_path / "ground.toml").write_text(f"[sources.lake]\nuri = '{lake}'" if named else "")
    with ground.connect(tmp_path) as catalog:
        catalog.crawl(lake)
        if masked:
            catalog.label("b.csv", "code", "personal")

        found = catalog.related_to_dataset("a.csv")

        assert any(match.join.verified for match in found) == (named and not masked)
        assert any(match.join.verified for match in catalog.related("a.csv")) == (not masked)


def test_the_code_for_an_upload_runs_beside_the_file(embedded, remote, lake, tmp_path, monkeypatch):
    codes = [f"AB-{n}" for n in range(30)]
    embedded.crawl(save(lake, sizes={"code": codes, "size": 1.5}))
    monkeypatch.chdir(save(tmp_path, mine={"code": codes * 2}))

    [match] = httpx.post(
        f"{remote.url}/api/v1/related",
        headers={"Authorization": f"Bearer {remote.token}"},
        files={"file": ("mine.csv", (tmp_path / "mine.csv").read_bytes())},
        timeout=None,
    ).json()["results"]

    exec(match["pandas"], names := {})
    assert names["result"]["size"].count() == 60
