import pytest

STATUSES = ("shipped", "cancelled", "open")


@pytest.fixture
def shop(lake):
    """200 orders of 40 customers, with three lines each."""
    tables = {
        "customers": ["customer_id,city,email"]
        + [f"{n},{('Oslo', 'Rome')[n % 2]},user{n}@example.com" for n in range(1, 41)],
        "orders": ["order_id,customer_id,status,total"]
        + [f"{1000 + n},{n % 40 + 1},{STATUSES[n % 3]},{10 + n % 17}" for n in range(200)],
        "order_lines": ["order_id,line,qty"]
        + [f"{1000 + n // 3},{n % 3},{1 + n % 4}" for n in range(600)],
    }
    for name, lines in tables.items():
        (lake / f"{name}.csv").write_text("\n".join(lines) + "\n")
    return lake
