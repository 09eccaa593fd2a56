import signal
import subprocess

import pytest

import ground
from ground.model.errors import Forbidden, Invalid, NotFound
from tests.support.servers import GROUND, serving

SETTINGS = "[sources.sea]\nuri = '../lake'\n[sources.dry]\nuri = '../missing'\n"


@pytest.fixture
def owner(configured, write):
    write({"a.csv": "id,city\n1,Oslo\n"})
    with configured(SETTINGS) as catalog:
        yield catalog


def test_crawl_with_no_argument_crawls_each_source_although_one_is_down(owner, cli):
    dry, sea = cli("crawl", "--json", status=1)

    assert "no file or folder" in dry["failed"][0]["cause"]
    assert sea["added"] == ["sea/a.csv"]


def test_crawl_with_no_argument_and_no_sources_says_what_to_do(embedded):
    with pytest.raises(Invalid, match=r"\[sources\]"):
        embedded.crawl_all()


def test_every_repeats_a_crawl_until_it_is_stopped(owner, tmp_path):
    command = [*GROUND, "--catalog", tmp_path / "catalog", "crawl", "--every", "0.1s"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as crawler:
        try:
            summaries = (line for line in crawler.stdout if line.startswith("sea:"))
            assert [next(summaries), next(summaries)] == ["sea: 1 added.\n", "sea: 1 unchanged.\n"]
        finally:
            crawler.send_signal(signal.SIGTERM)


def test_a_server_crawls_its_named_sources_for_a_writer_and_nothing_else(owner, tmp_path, lake):
    tokens = {role: owner.create_token(role, role).token for role in ("reader", "writer")}
    with (
        serving(tmp_path / "catalog") as url,
        ground.connect(url, tokens["writer"]) as writer,
        ground.connect(url, tokens["reader"]) as reader,
    ):
        assert writer.crawl("sea").added == ["sea/a.csv"]
        assert reader.history("a.csv")[0].author == "writer"
        assert [len(report.failed) for report in writer.crawl_all()] == [1, 0]
        with pytest.raises(NotFound):
            writer.start_crawl(str(lake))
        with pytest.raises(Forbidden):
            reader.start_crawl("sea")
