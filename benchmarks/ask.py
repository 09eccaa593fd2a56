"""A question against a one-word search among 100,000 datasets, in Python and over REST.

`python -m benchmarks.ask [SIZE] [--cluster]`. With `--cluster`, it also counts the questions for
which both set-ups give the same first hit. The first run builds the catalogs, and keeps them.
"""

import random
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from uuid import uuid4

import ground
from benchmarks import inputs, scale, warehouse
from benchmarks.cluster import up
from benchmarks.timing import report, seconds
from tests.support.servers import serving

QUESTIONS = 200
TARGET, AGREEMENT = 5, 95
FORMS = (
    "What is the {field} of each {one} in the {grain} {entity}?",
    "How many {entity} per {one} {field} did {coined} have last year?",
    "Show the {entity} with the highest {field}",
    "Which {one} has the most {entity} in {source}, and what is its {field}?",
)


def asked(size: int) -> Iterator[tuple[str, str]]:
    """A question about a table, and one of its words."""
    draw = random.Random(0)
    for _ in range(QUESTIONS):
        table = warehouse.table(draw.randrange(size))
        source, _, own = table.name.split("/")
        entity, coined, grain, _ = own.split("_")
        one, field = table.columns[-1].split("_")
        words = {"entity": entity, "coined": coined, "grain": grain, "one": one, "field": field}
        yield draw.choice(FORMS).format(source=source, **words), draw.choice([*words.values()])


def measure(name: str, location: Path, size: int) -> list[str]:
    """Report the times, and return each question's first hit."""
    with ground.connect(location) as local:
        first = [local.search(question, 1)[0].name for question, _ in asked(size)]
        token = local.create_token(f"asker-{uuid4()}").token
        with serving(location) as url, ground.connect(url, token) as remote:
            for interface, catalog in ("Python", local), ("REST", remote):
                times = [[seconds(partial(catalog.search, t)) for t in two] for two in asked(size)]
                question, word = (1000 * median(each) for each in zip(*times, strict=True))
                detail = f"{question:.3g} ms, {word:.3g} ms"
                label = f"{name}, {interface}: a question against one word"
                report(label, question / word, at_most=TARGET, detail=detail)
    return first


def main(size: int, *, cluster: bool) -> None:
    def build(path: Path) -> None:
        with ground.connect(path) as catalog:
            warehouse.grow(catalog, range(size), lineage=False)

    kept = inputs.made(f"questions-{size}", build)
    embedded = measure("embedded", kept, size)
    if cluster:
        with up(folder := scale.kept_cluster(kept)):
            clustered = measure("cluster", folder / "ground.toml", size)
        same = sum(one == other for one, other in zip(embedded, clustered, strict=True))
        report("the same first hit, %", 100 * same / QUESTIONS, at_least=AGREEMENT)


if __name__ == "__main__":
    sizes = [int(word) for word in sys.argv[1:] if word.isdigit()]
    main(sizes[0] if sizes else scale.MANY, cluster="--cluster" in sys.argv)
