import dbm.dumb
import json
import os
import re
import subprocess
import tomllib
from dataclasses import fields
from pathlib import Path

from ground.model.layout import Layout
from ground.model.settings import Settings
from ground.model.sources import SourceSettings, named_sources
from tests.support.servers import GROUND

DOCS = Path(__file__).parents[2] / "docs"


def example(page, language):
    return re.search(f"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.S)[1]


def test_the_example_crawler_works_once_it_is_installed(embedded, tmp_path):
    page, package = "writing-a-crawler.md", tmp_path / "store_crawler-1.dist-info"
    points = tomllib.loads(example(page, "toml"))["project"]["entry-points"]["ground.crawlers"]
    package.mkdir()
    (package / "METADATA").write_text("Name: store-crawler\nVersion: 1\n")
    (package / "entry_points.txt").write_text(f"[ground.crawlers]\nstore = {points['store']}\n")
    (tmp_path / "store_crawler.py").write_text(example(page, "python"))
    with dbm.dumb.open(tmp_path / "shop") as store:
        store["people"] = json.dumps([{"id": 1}, {"id": 2}])
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])

    subprocess.run(
        [*GROUND, "--catalog", tmp_path / "catalog", "crawl", f"store://{tmp_path}/shop"],
        env=os.environ | {"PYTHONPATH": path},
        check=True,
    )

    assert embedded.dataset("shop/people").rows == 2


def test_the_example_settings_are_valid_and_every_setting_is_documented():
    sources = named_sources(Settings(values=tomllib.loads(example("sources.md", "toml"))))
    manual = "".join(page.read_text("utf-8") for page in DOCS.glob("*.md"))

    assert sources["lake"].layouts == {"exports/*.csv": Layout(delimiter=";", day_first=True)}
    names = [field.name for field in (*fields(SourceSettings), *fields(Layout))]
    assert [name for name in names if name not in manual] == []
