"""The command line rounds nothing that must be exact, and refuses mistaken input."""


def test_extremes_and_tags_are_shown_with_every_digit(cli, tmp_path):
    (tmp_path / "prices.csv").write_text("price\n12345.678\n12400.25\n")
    cli("register", tmp_path / "prices.csv", "--tag", "accuracy=0.9999991")

    shown = cli("show", "prices.csv")

    assert "accuracy=0.9999991" in shown
    assert "12345.678  12400.25" in shown
    assert "12345.678" in cli("series", "prices.csv", "min", "--column", "price")


def test_a_mistyped_catalog_is_not_good_news(cli, tmp_path):
    cli("purge", "prices.csv", status=1)

    assert not (tmp_path / "catalog").exists()
    assert "This catalog has no datasets" in cli("unresolved")


def test_registering_a_folder_with_no_table_is_refused(cli, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/readme.txt").write_text("Nothing to see.")

    assert "holds no table or script" in cli("register", tmp_path / "notes", status=1)
