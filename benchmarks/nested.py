"""Crawling nested JSON Lines, beside `pandas.json_normalize` and `describe`."""

import json
import random
from pathlib import Path

import pandas as pd

from benchmarks import inputs
from benchmarks.crawl import crawl
from benchmarks.timing import race, report

RECORDS = 200_000
CITIES = ["Leeds", "York", "Bath", "Ely", "Hull", "Derby", "Truro"]


def order(number: int, draw: random.Random) -> dict[str, object]:
    customer = draw.randint(1, 20_000)
    return {
        "id": number,
        "placed": f"2024-{draw.randint(1, 12):02}-{draw.randint(1, 28):02}T{number % 24:02}:00:00Z",
        "status": draw.choice(["paid", "sent", "returned"]),
        "customer": {
            "id": customer,
            "email": f"user{customer}@example.com",
            "address": {"city": CITIES[customer % len(CITIES)], "zip": f"{customer:05}"},
        },
        "payment": {"method": draw.choice(["card", "cash"]), "total": draw.randint(99, 9999) / 100},
        "tags": draw.sample(["gift", "bulk", "rush"], k=draw.randint(0, 2)),
        "lines": [
            {"sku": f"S-{draw.randint(1, 5000):04}", "count": draw.randint(1, 5)}
            for _ in range(draw.randint(1, 3))
        ],
    }


def orders(mixed: bool) -> Path:
    """With `mixed`, one field is a number in some records and a string in others."""

    def write(path: Path) -> None:
        draw = random.Random(0)
        with path.open("w") as file:
            for number in range(RECORDS):
                extra = {"coupon": draw.choice([5, 10, "SPRING"])} if mixed else {}
                print(json.dumps(order(number, draw) | extra), file=file)

    return inputs.made("mixed-orders.jsonl" if mixed else "orders.jsonl", write)


def in_pandas(path: Path) -> object:
    """Arrays stay unopened in their cells, so this does less than a crawl."""
    with path.open() as file:
        return pd.json_normalize([json.loads(line) for line in file]).describe()


def compare(path: Path) -> None:
    result = race(lambda: crawl(path), lambda: in_pandas(path))
    report(f"{path.name}: crawl against pandas", result.ratio, at_least=2, detail=result)


if __name__ == "__main__":
    for has_mixed_field in (False, True):
        compare(orders(has_mixed_field))
