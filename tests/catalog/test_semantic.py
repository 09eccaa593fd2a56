"""Search by meaning, with a real model."""

import shutil
from pathlib import Path

import pytest
from huggingface_hub import try_to_load_from_cache

import ground
from ground.model.dataset import Declared
from ground.model.errors import Invalid
from tests.governance.acting import acting

MODEL = "Xenova/all-MiniLM-L6-v2"
TABLES = {
    "clinic/physicians": "id specialty",
    "garage/automobiles": "id horsepower",
    "secret/salaries": "id wage",
}


@pytest.fixture(scope="module")
def model_folder():
    """In the hub's cache, so that no test reaches the hub."""
    weights = try_to_load_from_cache(MODEL, "onnx/model_quantized.onnx")
    if not isinstance(weights, str):
        pytest.skip(f"needs a model: hf download {MODEL} tokenizer.json onnx/model_quantized.onnx")
    return Path(weights).parents[1]


def fill(catalog):
    for name, columns in TABLES.items():
        catalog.register_dataset(name, list(map(Declared, columns.split())))


def found(catalog, text, **rest):
    return [hit.name for hit in catalog.search(text, **rest)]


def test_once_switched_on_it_finds_tables_with_no_word_in_common(
    catalog, location, model_folder, monkeypatch
):
    fill(catalog)
    catalog.restrict("source", "secret", deny=["eve"])
    assert found(catalog, "How many doctors are there?") == []

    monkeypatch.setenv("GROUND__SEARCH__MODEL", MODEL)
    with ground.connect(location) as semantic:
        best = semantic.search("How many doctors are there?")[0]
        assert (best.name, best.reasons) == ("clinic/physicians", ("close in meaning",))
        assert found(semantic, "employee pay")[0] == "secret/salaries"
        assert "secret/salaries" not in found(acting(semantic, "eve"), "employee pay")
        assert found(semantic, "cars", kind="script") == []

        assert semantic.reindex() == len(TABLES)
        assert found(semantic, "cars")[0] == "garage/automobiles"
        semantic.remove("garage/automobiles")
        assert "garage/automobiles" not in found(semantic, "cars")


def test_a_purge_reaches_the_index_of_another_setting(
    catalog, location, lake, model_folder, monkeypatch
):
    (lake / "shops.csv").write_text("id,city\n" + "".join(f"{n},Oslo\n" for n in range(30)))
    catalog.crawl(lake)
    assert found(catalog, "Oslo") == ["lake/shops.csv"]

    monkeypatch.setenv("GROUND__SEARCH__MODEL", MODEL)
    with ground.connect(location) as semantic:
        semantic.purge("shops")

    assert found(catalog, "Oslo") == []


def test_the_model_may_be_in_a_folder(model_folder, tmp_path):
    with ground.connect(tmp_path) as catalog:
        fill(catalog)
    (tmp_path / "ground.toml").write_text('[search]\nmodel = "./model"')
    with ground.connect(tmp_path) as catalog:
        with pytest.raises(Invalid, match=r"needs a tokenizer\.json"):
            catalog.search("doctors")

        shutil.copytree(model_folder, tmp_path / "model")

        assert found(catalog, "doctors")[0] == "clinic/physicians"
