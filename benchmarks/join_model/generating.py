"""Random databases with the structures of real ones: lookups, subtypes, junctions and summaries."""

import random
import string
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from benchmarks.join_model import naming
from benchmarks.join_model.databases import Database, cached, sketch


@dataclass
class Entity:
    words: list[str]
    table: str
    key: str
    values: np.ndarray


def generated(count: int) -> list[Database]:
    return cached(f"generated-{count}", (Generator(seed).build() for seed in range(count)))


class Generator:
    """One database. Its conventions are drawn first, and most of its tables follow them."""

    def __init__(self, seed: int) -> None:
        self.draw = draw = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.database, self.entities = Database(f"generated{seed}"), []
        self.style, self.language = draw.choice(naming.STYLES), draw.choice([None] * 8 + [0, 1])
        self.key_word = draw.choice(["id"] * 7 + ["key", "no", "code", "number", "sk"])
        self.bare_keys, self.key_first = self.chance(0.3), self.chance(0.08)
        self.prefixed, self.shortened = self.chance(0.07), self.chance(0.12)
        self.audit = draw.choice([None, None, ["modified", "date"], ["created", "at"], ["updated"]])
        self.today = draw.randint(9000, 20000)
        self.text_keys = draw.choice([0, 0.1, 0.1, 0.3, 0.9])
        self.offset_keys, self.roles = draw.choice([0, 0.2, 0.7]), draw.choice([0.05, 0.2, 0.5])
        self.largest = draw.choice([8, 30, 300, 1000, 3000, 12000])

    def chance(self, probability: float) -> bool:
        return self.draw.random() < probability

    def build(self) -> Database:
        draw, count = self.draw, self.draw.randint(3, 13)
        sizes = sorted(int(3 * (self.largest / 3) ** draw.random()) for _ in range(count))
        for noun, size in zip(draw.sample(naming.NOUNS, count), sizes, strict=True):
            words = [noun]
            if self.chance(0.25):
                stem = draw.choice(self.entities).words[0] if self.entities else noun
                words = [stem, draw.choice(naming.QUALIFIERS + naming.NOUNS)]
            self.add_entity(words, self.new_key(size))
            while len(self.entities[-1].values) > 12 and self.chance(0.17):
                self.add_subtype(draw.choice(self.entities[-2:]))
        for _ in range(draw.randint(1, 2 + count // 2)):
            self.add_facts()
        if self.chance(0.5):
            self.add_time_series()
        return self.database

    def header(self, words: list[str], table: str = "") -> str:
        if self.language is not None:
            words = [naming.TRANSLATIONS.get(word, [word] * 2)[self.language] for word in words]
        if self.shortened:
            words = [naming.abbreviated(word, random.Random(word)) for word in words]
        return self.style([table[:2].lower(), *words] if self.prefixed and table else words)

    def key_header(self, words: list[str], table: str) -> str:
        ordered = [self.key_word, *words] if self.key_first else [*words, self.key_word]
        return self.header(ordered, table)

    def table_name(self, words: list[str]) -> str:
        name = self.header(words) + "s" * (self.today % 2)
        return name + "x" * sum(other.startswith(name) for other in self.database.tables)

    def new_key(self, size: int) -> np.ndarray:
        draw = self.draw
        if self.chance(self.text_keys):
            prefix, letters = "".join(draw.choices(string.ascii_uppercase, k=2)), draw.randint(2, 6)
            if self.chance(0.3):
                return np.array([f"{prefix}{number:04}" for number in range(size)])
            codes = {"".join(draw.choices(string.ascii_uppercase, k=letters)) for _ in range(size)}
            return np.array(sorted(codes))
        start, steps = draw.choice([1] * 12 + [0]), np.ones(size, int)
        if self.chance(self.offset_keys):
            start = draw.choice([10, 100, 101, 1000, 1001, 10001, draw.randint(2, 90000)])
            steps *= draw.choice([1, 1, 1, 1, 2, 10])
        if self.chance(0.2):
            jumps = self.numbers.random(size) < draw.choice([0.01, 0.05, 0.5])
            steps += jumps * self.numbers.geometric(draw.choice([0.5, 0.1, 0.01]), size)
        return start + steps.cumsum() - steps[0]

    def part_of(self, values: np.ndarray) -> np.ndarray:
        size = max(2, int(len(values) ** self.draw.uniform(0.3, 1)))
        if self.chance(0.5):
            return np.sort(self.numbers.choice(values, min(size, len(values)), replace=False))
        start = self.draw.choice([0, len(values) - size, self.draw.randint(0, len(values))])
        return values[max(0, min(start, len(values) - size)) :][:size]

    def add_subtype(self, parent: Entity) -> None:
        words = [self.draw.choice(naming.NOUNS + naming.ROLES)]
        words = [*words, parent.words[-1]] if self.chance(0.3) else words
        values = parent.values if self.chance(0.25) else self.part_of(parent.values)
        self.add_entity(words, values, parent)

    def add_entity(self, words: list[str], values: np.ndarray, of: Entity | None = None) -> None:
        table, size = self.table_name(words), len(values)
        key = self.header([self.key_word], table) if self.bare_keys else None
        key = key or self.key_header(words, table)
        if of:
            key = self.draw.choice([key, of.key, of.key, self.key_header(of.words, table)])
            self.database.references.append(((table, key), (of.table, of.key)))
        entity, columns = Entity(words, table, key, values), {}
        if self.chance(0.5 if of else 0.85):
            label = [*words[-1:] * self.chance(0.5), self.draw.choice(naming.TEXTS[:3])]
            columns[self.header(label, table)] = self.texts(size, size)
        parents = min(len(self.entities), self.draw.choice([0, 0, 1, 1, 2, 3, 4]))
        for parent in self.draw.sample(self.entities, parents) + [entity] * self.chance(0.08):
            self.add_reference(table, columns, parent, size, taken=key)
        columns |= {n: c for n, c in self.attributes(table, size).items() if n not in columns}
        names = [name for name in columns if name != key]
        if self.chance(0.4):
            self.draw.shuffle(names)
        names.insert(0 if self.chance(0.94) else self.draw.randint(0, len(names)), key)
        if not of and self.chance(0.08):  # other tables refer to a code, and not to its number
            code = self.header([*words, self.draw.choice(["code", "ref", "id", "name"])], table)
            if code not in (key, *names):
                names.insert(self.draw.randint(1, len(names)), code)
                columns[code] = self.texts(size, size)
                entity = Entity(words, table, code, columns[code])
        self.store(table, {name: (columns | {key: values})[name] for name in names})
        self.entities.append(entity)

    def add_reference(
        self, table: str, columns: dict, parent: Entity, size: int, taken: str = ""
    ) -> str:
        draw, role = self.draw, self.draw.choice(naming.ROLES)
        name = self.key_header(parent.words, table)
        if not (self.bare_keys or self.prefixed) and self.chance(0.7):
            name = parent.key
        if self.chance(self.roles) or name in columns or name == taken:
            named = [[role, *parent.words], [role], parent.words[-1:], [draw.choice(naming.NOUNS)]]
            name = draw.choice([self.key_header, self.header])(draw.choice(named), table)
        if name in columns or name == taken:
            return ""
        pool = self.part_of(parent.values) if self.chance(0.25) else parent.values
        if self.chance(0.06):  # a few of very many, as one airline's hubs are among all airports
            pool = self.numbers.choice(pool, min(len(pool), draw.randint(2, 6)), replace=False)
        weights = 1 / np.arange(1, len(pool) + 1) ** draw.choice([0, 0, 0, 0.7, 1.5])
        weights = weights if self.chance(0.5) else self.numbers.permutation(weights)
        cells = self.numbers.choice(pool, size, p=weights / weights.sum())
        if self.chance(0.45 if size >= len(pool) else 0.15):  # every value once, as far as it goes
            cells[: len(pool)] = (pool if self.chance(0.5) else pool[::-1])[:size]
        if self.chance(0.08):  # orphans
            strays = [0, -1, pool.max() + 2] if cells.dtype.kind == "i" else ["X1", "X2", "X3"]
            lost = self.numbers.random(size) < 0.04
            cells[lost] = self.numbers.choice(strays[: draw.randint(1, 3)], lost.sum())
        nulls = self.numbers.random(size) < draw.choice([0] * 7 + [0.05, 0.3, 0.8])
        columns[name] = pa.array(cells, mask=nulls)
        self.database.references.append(((table, name), (parent.table, parent.key)))
        return name

    def add_facts(self) -> None:
        """A table with no key of its own: a junction, the lines of an order, or a history."""
        parents = self.draw.sample(self.entities, self.draw.choice([1, 2, 2, 2, 3]))
        last = parents[1].words if parents[1:] else [self.draw.choice(naming.QUALIFIERS)]
        table, columns = self.table_name(parents[0].words + last), {}
        size = int(max(len(parent.values) for parent in parents) * self.draw.uniform(0.3, 4)) + 3
        names = [self.add_reference(table, columns, parent, size) for parent in parents]
        if self.chance(0.7):
            columns |= {n: c for n, c in self.attributes(table, size).items() if n not in columns}
        self.store(table, columns)
        if names[0] and self.chance(0.2):
            values, counts = columns[names[0]].drop_null().value_counts().flatten()
            summary = self.table_name([*parents[0].words, self.draw.choice(["total", "summary"])])
            mean = self.numbers.random(len(values))
            self.store(summary, {names[0]: values, self.header(["count"]): counts, "mean": mean})
            self.database.copies.append(((summary, names[0]), (table, names[0])))

    def add_time_series(self) -> None:
        """A calendar or readings by the hour, and events that happened at those times."""
        draw, entity = self.draw, self.draw.choice(self.entities)
        unit, steps = draw.choice([("D", 1), ("s", 3600)])
        first = self.today * (1 if unit == "D" else 86400)
        times = (first + steps * np.arange(int(30 * 400 ** draw.random()))).astype(
            f"datetime64[{unit}]"
        )
        words = draw.sample(["date", "time", "period", "day", "hour"], draw.randint(1, 2))
        name, repeats = self.header(words), draw.choice([1, 1, 2, 3, 5])
        tables = [self.table_name([word, "log"]) for word in ("reading", "event")]
        events = self.numbers.choice(times, int(len(times) * 0.3 * 40 ** draw.random()))
        for table, cells in zip(tables, (np.tile(times, repeats), events), strict=True):
            columns = [*self.attributes(table, len(cells)).items()]
            columns.insert(draw.randint(0, len(columns)), (name, cells))
            by_name = dict(columns)
            for parent in [entity, *draw.sample(self.entities, draw.randint(0, 2))]:
                self.add_reference(table, by_name, parent, len(cells))
            self.store(table, by_name)
        pairs = self.database.references if repeats == 1 else self.database.copies
        pairs.append(((tables[1], name), (tables[0], name)))

    def attributes(self, table: str, size: int) -> dict[str, object]:
        draw, numbers, columns = self.draw, self.numbers, {}
        for word in draw.sample(naming.QUANTITIES, draw.choice([0, 0, 1, 1, 2, 3, 5])):
            top = int(2 * 300 ** draw.random())
            makers = (
                lambda top: numbers.integers(draw.randint(0, 1), top + 1, size),
                lambda top: numbers.geometric(min(0.7, 3 / top), size),
                lambda top: numbers.normal(top, top / 4, size).astype(int),
                lambda top: numbers.integers(0, draw.randint(2, 6), size) + draw.randint(0, 1),
                lambda top: numbers.integers(2020 - top % 60, 2021, size),
                lambda top: numbers.random(size) * top,
            )
            words = [draw.choice(naming.NOUNS), word] if self.chance(0.3) else [word]
            columns[self.header(words, table)] = draw.choice(makers)(top)
        if self.chance(0.2):  # it refers to a table that the lake lacks
            absent = self.key_header(
                [draw.choice(naming.ROLES), "ext"][: draw.randint(1, 2)], table
            )
            columns[absent] = numbers.integers(1, int(3 * 300 ** draw.random()), size)
        for word in draw.sample(naming.TEXTS[3:], draw.randint(0, 3)):
            columns[self.header([word], table)] = self.texts(size, draw.choice([3, 20, size]))
        for words in filter(None, [self.audit, self.chance(0.3) and ["start", "date"]]):
            days = self.today - numbers.integers(0, draw.choice([1, 300, 3000]), size)
            columns[self.header(words, table)] = days.astype("datetime64[D]")
        return columns

    def texts(self, size: int, distinct: int) -> np.ndarray:
        word = "".join(self.draw.choices(string.ascii_lowercase, k=self.draw.randint(4, 12)))
        return np.char.add(word, (np.arange(size) % distinct).astype(str))

    def store(self, table: str, columns: dict) -> None:
        self.database.tables[table] = sketch(pa.table(columns))
