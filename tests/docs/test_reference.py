"""Every command, option, setting, route and public name can be looked up."""

import re

import pytest

import ground
from ground.catalog.catalog import client_of
from ground.model.errors import Invalid
from ground.model.settings import SECTIONS
from ground.remote import wire
from ground_api.server import create_app
from tests.docs import reference
from tests.docs.reference import FOLDER, ROOT

MANUAL = "".join(page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")])


def names(text):
    return set(re.findall(r"`([^`]+)`", text))


def test_the_reference_lacks_no_name():
    lacking = {
        name
        for path, text in reference.pages().items()
        for name in names(text) - names(path.read_text())
    }

    assert not lacking, "Run: python -m tests.docs.reference"


def test_every_command_is_in_the_reference_and_in_a_page_for_its_task():
    listed = (FOLDER / "commands.md").read_text()

    assert [w for w, _ in reference.commands() if w not in MANUAL or f"`{w}" not in listed] == []


def test_every_option_says_what_it_is_for():
    unexplained = [
        (words, spelling)
        for words, command in reference.commands()
        for spelling, help in reference.options(command).items()
        if not help[:1].isalpha()
    ]

    assert unexplained == []


def test_every_route_that_is_served_is_in_the_reference(embedded):
    kinds = "|".join(wire.COLLECTIONS.values())
    served = {
        f"{method} " + re.sub(rf"^/({kinds})\b", "/{kind}", rule.rule.removeprefix(wire.PREFIX))
        for rule in create_app(client_of(embedded).connection).url_map.iter_rules()
        for method in rule.methods - {"HEAD", "OPTIONS"}
    }
    spelled = {route.replace("<", "{").replace(">", "}") for route in served}

    assert spelled - names((FOLDER / "python.md").read_text()) == set()


@pytest.mark.parametrize("section", reference.SETTINGS)
def test_every_setting_is_explained(section):
    keys = [field.name for field in reference.keys(section)]

    assert [key for key in keys if not re.search(rf"`{key}`|\b{key}\S* = ", MANUAL)] == []


def test_every_table_of_the_settings_is_in_the_reference():
    assert {section.partition(".")[0] for section in reference.SETTINGS} == set(SECTIONS)


def test_a_misspelt_table_of_the_settings_is_refused_and_a_plugins_is_not(tmp_path):
    (tmp_path / "ground.toml").write_text('[salesforce]\nhost = "x"')
    ground.connect(tmp_path).close()
    (tmp_path / "ground.toml").write_text('[source.lake]\nuri = "lake"')

    with pytest.raises(Invalid, match=r"\[source\].*\[sources\]"):
        ground.connect(tmp_path)
