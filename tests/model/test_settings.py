import pytest

from ground.model.errors import Invalid
from ground.model.settings import Settings


def test_a_variable_that_sets_a_key_inside_a_plain_value_is_refused(tmp_path, monkeypatch):
    (tmp_path / "ground.toml").write_text('[sources]\nlake = "/data/lake"\n')
    monkeypatch.setenv("GROUND__SOURCES__LAKE__SCHEDULE", "6h")

    with pytest.raises(Invalid, match='GROUND__SOURCES__LAKE__SCHEDULE needs "lake" to be a table'):
        Settings.load(tmp_path / "ground.toml")
