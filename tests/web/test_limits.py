"""Each stated limit of the pages, just under and just over."""

import io
import random
import string
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from ground.catalog.recipes import rows
from ground.model.errors import LimitExceeded, Unavailable
from ground.wrangling import Recipe, register_function, steps
from ground_api.web import app
from ground_api.web.pages import lineage, related
from ground_api.web.recipe_draft import RecipeDraft


def test_a_form(visitor):
    writer = visitor("writer")

    def send(size):
        return writer.post("/item/stock.csv", owner="ann", padding="x" * size)

    assert send(app.MAX_FORM_BYTES - 200).status_code == 303
    assert "up to 4 MiB" in send(app.MAX_FORM_BYTES).text


def test_a_dropped_file(visitor, monkeypatch):
    monkeypatch.setattr(related, "MAX_UPLOAD_BYTES", 1 << 20)
    reader = visitor("reader")

    def drop(size):
        return reader.post(
            "/related", file=(io.BytesIO(b"a,b\n" + b"1,2\n" * (size // 4)), "t.csv")
        )

    assert drop((1 << 20) - 1000).status_code == 200
    assert "up to 1 MiB" in drop(1 << 20).text


def test_the_openings_of_a_graph(visitor):
    reader = visitor("reader")

    def opened(count):
        return reader.get("/lineage/stock.csv", query_string={"upstream": ["stock.csv"] * count})

    assert opened(lineage.MAX_OPENED).status_code == 200
    assert "up to 40 places" in opened(lineage.MAX_OPENED + 1).text


def test_downloads_take_turns_and_keep_no_grid_waiting(visitor, monkeypatch):
    monkeypatch.setattr(rows, "SLOT_TIMEOUT_SECONDS", 0)
    reader = visitor("reader")

    under_way = [reader.get("/result/stock.csv") for _ in range(rows.MAX_CONCURRENT_READS)]
    one_more = reader.get("/result/stock.csv")

    assert [reply.status_code for reply in (*under_way, one_more)] == [200, 200, 503]
    assert "1.5kg" in reader.get("/rows/stock.csv").text
    for reply in under_way:
        reply.close()
    assert "1.5kg" in reader.get("/result/stock.csv").text


def test_grids_take_turns(shop, monkeypatch):
    monkeypatch.setattr(rows, "SLOT_TIMEOUT_SECONDS", 0)
    working, done = threading.Semaphore(0), threading.Event()

    def held(text: str) -> str:
        working.release()
        done.wait()
        return text

    register_function("held", held)
    recipe = str(Recipe.of(steps.Add("z", "HELD(id)")))
    with ThreadPoolExecutor() as pool:
        try:
            for _ in range(rows.MAX_CONCURRENT_READS):
                pool.submit(shop.rows, "stock.csv", recipe)
                assert working.acquire(timeout=60)
            with pytest.raises(Unavailable, match="2 tables at a time"):
                shop.rows("stock.csv")
        finally:
            done.set()

    assert shop.rows("stock.csv").rows


def test_a_recipe_in_the_url():
    noise = "".join(random.Random(0).choices(string.ascii_letters, k=7000))

    def packed(length):
        return RecipeDraft.of(Recipe.of(steps.Drop((noise[:length],)))).parameters()["steps"]

    assert len(packed(6000)) > 5700
    with pytest.raises(LimitExceeded, match="6,000"):
        packed(6400)
