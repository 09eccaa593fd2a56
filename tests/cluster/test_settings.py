"""A cluster's settings, which are checked before any server is asked."""

import pytest

import ground
from ground.catalog.ingest.workers.messages import WorkerSettings
from ground.model.errors import Invalid
from ground.model.settings import Settings
from ground.model.sources import named_sources
from ground.storage.cluster.settings import KafkaServer

SERVERS = "".join(f'[{name}]\naddress = "127.0.0.1:1"\n' for name in ("neo4j", "elasticsearch"))


def test_the_environment_overrides_the_file_and_tls_is_the_default(tmp_path, monkeypatch):
    (tmp_path / "ground.toml").write_text('[kafka]\naddress = "a:1"\nca = "ca.pem"')
    monkeypatch.setenv("GROUND__KAFKA__ADDRESS", "b:2, c:3")
    monkeypatch.setenv("GROUND__KAFKA__PARTITIONS", "32")

    server = KafkaServer.of(Settings.load(tmp_path / "ground.toml"))

    assert (server.addresses, server.partitions) == (["b:2", "c:3"], 32)
    assert (server.tls, server.ca) == (True, str(tmp_path / "ca.pem"))


@pytest.mark.parametrize("text", ["s3://a/, s3://b/", '["s3://a/", "s3://b/"]'])
def test_a_list_can_come_from_the_environment(tmp_path, monkeypatch, text):
    monkeypatch.setenv("GROUND__WORKER__REACH", text)
    monkeypatch.setenv("GROUND__SOURCES__LAKE__URI", "s3://a/")
    monkeypatch.setenv("GROUND__SOURCES__LAKE__EXCLUDE", "tmp/*")

    settings = Settings.load(tmp_path / "ground.toml")

    assert WorkerSettings.of(settings).reach == ("s3://a/", "s3://b/")
    assert named_sources(settings)["lake"].exclude == ("tmp/*",)


@pytest.mark.parametrize(
    ("kafka", "message"),
    [
        ("", r"\[kafka\].*address"),
        ('address = "kafka://ann:hunter2@host"', r"\[kafka\].*address"),
        ('address = "a:1"\nuser = "ann"\npassword = "hunter2"', "must be a reference"),
        ('address = "a:1"\nca = "absent.pem"', r"TLS files of \[kafka\]"),
        ('address = "a:1"\npasword = "env:X"', 'no setting "pasword"'),
    ],
)
def test_a_fault_in_the_settings_is_named(tmp_path, kafka, message):
    (tmp_path / "ground.toml").write_text(f"{SERVERS}[kafka]\n{kafka}")

    with pytest.raises(Invalid, match=message) as raised:
        ground.connect(tmp_path / "ground.toml").queue_status()  # a read never opens Kafka

    assert "hunter2" not in str(raised.value)
