import pytest

import ground
from tests.structure.orders import orders, with_cells


@pytest.fixture
def file(lake, deliver):
    rows = with_cells(orders(0), "channel", {3: "Web"})
    deliver("orders.csv", with_cells(rows, "amount", dict.fromkeys(range(1, 31), -999)))
    return lake / "orders.csv"


def test_audit_shows_structures_then_groups_worst_first(cli, file):
    output = cli("audit", file)

    assert "'AB-' Integer(5)" in output
    assert output.index("placeholder, 30 cells") < output.index('row 3  "Web"  likely "web"')
    assert output.endswith("31 discrepancies.\n")


def test_audit_gives_every_discrepancy_as_json(cli, file):
    assert len(cli("audit", file, "--json")["results"]) == 31


@pytest.mark.parametrize(
    ("gate", "status"),
    [("any", 1), ("outlier,misspelling", 1), ("outlier", 0), ("0.8", 1), ("0.9", 0), ("odd", 2)],
)
def test_audit_is_a_gate(cli, file, gate, status):
    cli("audit", file, "--fail-on", gate, status=status)


def test_python_has_the_same_gate(file):
    audit = ground.audit(file)

    assert [audit.report([gate]).failed for gate in ("any", "misspelling", 1)] == [31, 1, 0]
    with pytest.raises(ground.GroundError, match="confidence"):
        audit.report(["odd"])


@pytest.mark.parametrize("command", ["cat", "profile", "audit"])
def test_a_dataset_is_read_by_its_name_as_its_file_is(cli, file, lake, command):
    assert 'no file "orders.csv"' in cli(command, "orders.csv", status=1)
    cli("crawl", lake)

    assert cli(command, "orders.csv", "--json") == cli(command, file, "--json")


@pytest.mark.parametrize("command", ["cat", "profile", "audit"])
def test_a_name_does_not_get_round_a_label(cli, file, lake, command):
    cli("crawl", lake)
    cli("label", "orders.csv", "code", "personal")

    output = cli(command, "orders.csv")

    assert "AB-" not in output
    assert "Masked, for their labels: code." in output
    assert "other columns" in cli(command, "orders.csv", "--layout", "header=false", status=1)


def test_audit_uses_the_domains_of_a_settings_file(cli, file, tmp_path):
    (tmp_path / "ground.toml").write_text("[analysis.domains.SKU]\npattern = 'AB-\\d+'")

    report = cli("audit", file, "--settings", tmp_path / "ground.toml", "--json")

    assert report["structures"]["code"]["domain"] == "SKU"


def test_discrepancies_are_grouped_accepted_and_pinned(cli, file, lake):
    cli("crawl", lake)
    assert "lake/orders.csv amount  placeholder, 30 cells" in cli("discrepancies", "orders.csv")
    assert 'lake/orders.csv.amount "-999" and 29 more' in cli("discrepancies")

    for flag in {
        flag["value"]: flag for flag in cli("discrepancies", "--json")["results"]
    }.values():
        cli("accept", flag["id"])
    cli("pin", "orders.csv", "code")

    assert cli("discrepancies", "orders.csv").startswith("Nothing looks wrong in what was checked.")
    assert all(text in cli("rules", "orders.csv") for text in ("-999", "'AB-' Integer(5)"))
    assert "AB-" not in cli("pin", "orders.csv", "--undo")


def test_an_empty_catalog_is_not_called_clean(cli):
    assert "has no datasets" in cli("causes")


def test_audit_tells_what_was_skipped_to_find_the_table(cli, file):
    file.write_text("Orders for March\n\n" + file.read_text())

    assert cli("audit", file).startswith("note Skipped")


@pytest.mark.parametrize(("folder", "status"), [("lake", 1), ("elsewhere", 0)])
def test_audit_applies_only_the_files_own_pins(cli, lake, monkeypatch, folder, status):
    (lake.parent / "elsewhere").mkdir()
    for each in (lake, lake.parent / "elsewhere"):
        (each / "stock.csv").write_text("id,shelf\n1,a\n2,b\n")
    cli("crawl", lake)
    cli("pin", "stock.csv", "shelf", "--regex", "x+")
    monkeypatch.chdir(lake.parent / folder)

    cli("audit", "stock.csv", "--fail-on", "expectation", status=status)
