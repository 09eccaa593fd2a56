"""The Dockerfile and the Compose file, read and not run."""

import json
import re
import subprocess
import sys

import yaml
from check_jsonschema.builtin_schemas import get_builtin_schema
from jsonschema import validate

from ground.model.settings import Settings
from ground.storage.cluster.settings import ElasticsearchServer, KafkaServer, Neo4jServer
from ground_api.cli import main
from tests.support.cluster import SCRIPT

DEPLOY = SCRIPT.parent
COMPOSE_TEXT = (DEPLOY / "compose.yaml").read_text()
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
SERVICES = yaml.safe_load(COMPOSE_TEXT)["services"]


def test_the_compose_file_follows_the_specification():
    validate(yaml.safe_load(COMPOSE_TEXT), get_builtin_schema("vendor.compose-spec"))


def test_images_are_pinned_to_the_versions_that_the_tests_run_on():
    tested = (DEPLOY / "local_cluster" / "servers.py").read_text()
    images = [service["image"] for service in SERVICES.values() if "image" in service]

    assert len(images) == 3
    assert all(re.search(r":\d+\.\d+\.\d+", image)[0] + ":" in tested for image in images)
    assert all(re.match(r"\w+:\d+\.\d+\.\d+", base) for base in re.findall("FROM (.*)", DOCKERFILE))


def test_every_service_is_checked_no_password_has_a_default_and_ports_are_on_loopback():
    assert all(service["healthcheck"]["test"] for service in SERVICES.values())
    assert set(re.findall(r"\$\{\w+(..)", COMPOSE_TEXT)) == {":?"}
    assert all(service["mem_limit"] for service in SERVICES.values())
    assert {p.split(":")[0] for s in SERVICES.values() for p in s.get("ports", ())} == {"127.0.0.1"}


def test_the_settings_name_the_services_and_their_passwords():
    settings = Settings.load(DEPLOY / "ground.toml")

    for kind in (Neo4jServer, KafkaServer, ElasticsearchServer):
        server = kind.of(settings)
        assert server.address.partition(":")[0] in SERVICES
        assert server.password.removeprefix("env:") in SERVICES["worker"]["environment"]


def test_the_image_copies_what_is_there_and_runs_commands_that_exist():
    copied = [
        p for line in re.findall("^COPY (\\w.*)", DOCKERFILE, re.M) for p in line.split()[:-1]
    ]
    commands = [
        json.loads(re.search("^CMD (.*)", DOCKERFILE, re.M)[1]),
        SERVICES["worker"]["command"],
    ]

    for name in ("api", "worker"):
        deployment = next(yaml.safe_load_all((DEPLOY / "kubernetes" / f"{name}.yaml").read_text()))
        commands.append(deployment["spec"]["template"]["spec"]["containers"][0]["args"])
    let_in = re.findall("^!(.*)", (DEPLOY.parent / ".dockerignore").read_text(), re.M)

    assert sorted(copied) == sorted(let_in)
    assert all((DEPLOY.parent / path).exists() for path in copied)
    for name, *arguments in commands:
        assert main.commands[name].make_context(name, arguments).params


def test_the_alert_rules_use_metrics_that_are_documented():
    used = set(re.findall(r"ground_\w+", (DEPLOY / "alerts.yaml").read_text()))
    documented = re.findall(r"ground_\w+", (DEPLOY.parent / "docs" / "operations.md").read_text())

    assert used and used <= set(documented)


def test_the_script_names_the_step_that_installs_java(tmp_path):
    command = [sys.executable, SCRIPT, "up", tmp_path / "cluster"]
    done = subprocess.run(command, env={"PATH": str(tmp_path)}, capture_output=True, text=True)

    assert (done.returncode, "apt-get install" in done.stderr) == (1, True)
    assert not (tmp_path / "cluster").exists()
