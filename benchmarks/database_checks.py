"""Checks that the benchmark and the trials of databases share. A failed one raises."""

import math
from collections.abc import Callable, Iterable

import ground
from ground.catalog.catalog import Catalog, client_of
from ground.catalog.recipes.masked_table import open_dataset
from ground.model.observation import CrawlReport

EXACT = "total null_count min max avg variance std_dev min_col_len max_col_len".split()  # noqa: SIM905


def crawl(catalog: Catalog, source: str) -> CrawlReport:
    report = catalog.crawl(source)
    assert not report.failed, report.failed
    return report


def show_change(catalog: Catalog, name: str) -> set[str | None]:
    """Print the newest version's change. Returns the columns in which something new is flagged."""
    new = {found.column: found.reason for found in catalog.discrepancies(name) if found.new}
    dataset, change = catalog.dataset(name), catalog.history(name)[0].tags.get("ground.row_change")
    print(f"Read {dataset.rows_seen:,} of {dataset.rows:,} rows; {change}: {new}", flush=True)
    return set(new)


def check_deliveries(
    catalog: Catalog, source: str, append: Callable[[], object], update: Callable[[], object]
) -> None:
    """`append` adds orders with huge amounts and no code, and `update` negates five amounts."""
    for change, columns in ((append, {"amount", "code"}), (update, {"amount"})):
        change()
        changed = crawl(catalog, source).changed
        assert catalog.dataset("orders").name in changed
        assert show_change(catalog, "orders") >= columns


def check_pushed_down(catalog: Catalog, names: Iterable[str]) -> None:
    """Compare each statistic that push-down calls exact with that of a whole read."""
    tables = compared = differing = 0
    for name in names:
        tables += 1
        read = ground.profile(open_dataset(client_of(catalog), name)).columns
        for ours, theirs in zip(catalog.dataset(name).columns, read, strict=True):
            assert ours.estimated, f"{name} was not pushed down"
            for metric in set() if ours.label else set(EXACT) - set(ours.estimated):
                a, b = getattr(ours, metric), getattr(theirs, metric)
                compared += b is not None
                is_float = float in (type(a), type(b)) and None not in (a, b)
                if a != b and not (is_float and math.isclose(a, b, abs_tol=1e-12)):
                    differing += 1
                    print(f"  {name}.{ours.name}: {metric} is {a!r}, and {b!r} in a whole read")
    print(f"{differing} of {compared:,} pushed-down statistics differ, in {tables} tables")
    assert not differing


def show_types(catalog: Catalog, name: str) -> None:
    for column in catalog.dataset(name).columns:
        print(f"  {column.name}: {column.data_type}, from {column.min!r} to {column.max!r}")
