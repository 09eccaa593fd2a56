"""After a default crawl, nothing that was planted is in any reply, log or stored byte."""

import logging
import os
from contextlib import suppress
from pathlib import Path

import ground
from tests.governance import planted
from tests.governance.asking import Asker

SAMPLES = ".observations-"  # the one topic that may hold rows
ORDINARY = b"plainword"  # a column's name, which shows that a scan can see


def fill(catalog, lake, repository, plant):
    planted.plant_tables(lake, plant)
    planted.plant_scripts(lake, plant)
    planted.plant_history(repository, plant)
    (lake / "plain.csv").write_bytes(ORDINARY + b"\n1\n2\n")
    return [
        *map(catalog.crawl, (lake, f"sqlite:///{lake}/shop.sqlite", repository)),
        catalog.record_event(planted.planted_event(plant)),
        catalog.record_usage(planted.planted_uses(plant)),
        catalog.search(ORDINARY.decode()),
    ]


def written_since(time, folder):
    """The files that have changed, less their zeros. No server compresses its log of writes."""
    paths = (Path(root, name) for root, _, names in os.walk(folder.resolve()) for name in names)
    for path in paths:
        if SAMPLES not in path.parent.name:
            with suppress(FileNotFoundError):  # a server tidies up as it runs
                if path.stat().st_mtime >= time:
                    yield path.read_bytes().translate(None, b"\0")


def test_nothing_planted_is_stored_or_logged(request, catalog, location, lake, tmp_path, caplog):
    began, plant = lake.stat().st_mtime, planted.Planter()
    caplog.set_level(logging.INFO, "ground")
    (tmp_path / "repository").mkdir()

    replies = fill(catalog, lake, tmp_path / "repository", plant)
    folders = [location]
    if location.suffix:
        servers = request.getfixturevalue("servers").folder
        folders = [servers / name for name in ("neo4j", "elasticsearch", "kafka")]

    assert plant.found(f"{replies} {caplog.text}".encode()) == []
    assert plant.found(b"".join(catalog.export_lines())) == []
    for folder in folders:
        stored = b"\0".join(written_since(began, folder))
        assert (plant.found(stored), ORDINARY in stored) == ([], folder.name != "kafka"), folder
    assert catalog.script("load.py").inputs
    assert catalog.lineage("picked").edges


def test_nothing_planted_is_in_a_reply_or_a_page(lake, tmp_path):
    plant, home = planted.Planter(), tmp_path / "catalog"
    for folder in (home, tmp_path / "repository"):
        folder.mkdir()
    (home / "ground.toml").write_text('[sources.lake]\nuri = "../lake"\n')
    with ground.connect(home) as catalog:
        fill(catalog, lake, tmp_path / "repository", plant)
        reader = Asker(catalog, catalog.create_token("ann").token)
        names = [hit.name for hit in catalog.search(limit=100)]

        replies = [*reader.routes(reader.document(), names), *reader.pages(names)]

    assert [route for route, _, reply in replies if reply.status_code >= 500] == []
    assert {route: found for route, _, r in replies if (found := plant.found(r.data))} == {}
    assert any(route.endswith("/rows") and ORDINARY in r.data for route, _, r in replies)
