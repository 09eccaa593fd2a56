"""Whatever happens to the files and the rules, a barred user never sees a planted value."""

import os
import random
import re
import shutil

import pytest

from tests.governance.acting import acting
from tests.governance.test_masking import write

STEPS = 14
PLANTED = re.compile(r"zq(?:wage|note)\d+")


class Lake:
    """Files that descend from one table, in which `wage` is labelled. `bob` is barred from it."""

    def __init__(self, catalog, folder, seed):
        self.catalog, self.folder, self.random = catalog, folder, random.Random(seed)
        self.made, self.files, self.has_unseen_copy = 0, [folder / "pay.csv"], False
        self.deliver()
        write(folder / "towns.csv", town=["Oslo", "Lima"])
        self.crawl()
        self.id, self.is_restricted = catalog.dataset("pay.csv").id, True
        catalog.label(self.id, "wage")
        self.scope = self.random.choice([("dataset", self.id), ("tag", "private")])
        catalog.restrict(*self.scope, deny=["bob"])
        catalog.annotate(self.id, tags=["private"])

    def number(self):
        self.made += 1
        return self.made

    def row(self):
        n = self.number()
        return f"{n},zqwage{n},zqnote{n}\n"

    def new_path(self):
        letters = "".join(self.random.choices("abcdefgh", k=6))
        path = self.folder / self.random.choice(["", "x", "y/z"]) / f"{letters}.csv"
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def pick(self):
        return self.random.choice(self.files)

    def deliver(self, file=None):
        """With all its rows replaced, a copy that no crawl has seen would be an unrelated table."""
        file = file or self.pick()
        if self.has_unseen_copy:
            self.crawl()
        file.write_text("id,wage,note\n" + "".join(self.row() for _ in range(20)))

    def append(self):
        file = self.pick()
        file.write_text(file.read_text() + self.row())

    def change_header(self):
        header = self.random.choice(["ID,Wage,Note", "id,gross,note", "id,WAGE,note"])
        file = self.pick()
        file.write_text(header + "\n" + file.read_text().partition("\n")[2])

    def lose_header(self):
        file = self.pick()
        file.write_text(file.read_text().partition("\n")[2])

    def date(self):
        """The next day's file replaces one."""
        self.files.remove(file := self.pick())
        self.files.append(file.rename(file.with_stem(f"{file.stem}_{20260100 + self.number()}")))
        self.deliver(self.files[-1])

    def copy(self):
        self.files.append(shutil.copy(self.pick(), self.new_path()))
        self.has_unseen_copy = True

    def rename(self):
        self.files.remove(file := self.pick())
        self.files.append(file.rename(self.new_path()))

    def rotate(self):
        file = self.pick()
        self.files.append(file.rename(self.new_path()))
        self.deliver(file)

    def move_source(self):
        old, new = self.folder, self.folder.with_name(f"disk{self.number()}")
        self.folder, self.files = old.rename(new), [new / f.relative_to(old) for f in self.files]
        self.catalog.move_source("lake", new)

    def deny_another(self):
        self.catalog.restrict(*self.scope, deny=[f"user{self.number()}"])

    def lift_or_restore_rule(self):
        """A copy that arrives while there is no rule is compared again once there is one."""
        if self.is_restricted:
            self.catalog.unrestrict(*self.scope)
        else:
            self.catalog.restrict(*self.scope, deny=["BOB"])
        self.is_restricted = not self.is_restricted

    def crawl(self):
        assert not self.catalog.crawl(self.folder).failed
        self.has_unseen_copy = False

    def seen_by_bob(self):
        bob = acting(self.catalog, "bob")
        ids = [one.id for one in bob.datasets()]
        versions = [(id, version.id) for id in ids for version in bob.history(id)]
        replies = [bob.dataset(id, version=version) for id, version in versions]
        return str([*replies, *bob.discrepancies(), *bob.search("zqwage"), *bob.search("zqnote")])


EVENTS = [
    *(Lake.deliver, Lake.append, Lake.change_header, Lake.copy, Lake.rename, Lake.rotate),
    *(Lake.move_source, Lake.deny_another, Lake.lift_or_restore_rule, Lake.lose_header, Lake.date),
]


def run(catalog, folder, seed):
    lake, done = Lake(catalog, folder, seed), []
    for step in range(STEPS):
        event = lake.random.choice(EVENTS)
        event(lake)
        done.append(event.__name__)
        if lake.random.random() < 0.5 or step == STEPS - 1:
            lake.crawl()
            done.append("crawl")
            seen = lake.seen_by_bob()
            leaked = [v for v in PLANTED.findall(seen) if lake.is_restricted or "wage" in v]
            assert (leaked, "Oslo" in seen) == ([], True), " ".join(done)
    assert b"zqwage" not in b"".join(catalog.export_lines()), " ".join(done)


def test_on_each_set_up(catalog, lake):
    run(catalog, lake, 0)


@pytest.mark.parametrize("seed", range(1, 1 + int(os.environ.get("GROUND_TEST_SEEDS", 8))))
def test_with_other_seeds(embedded, lake, seed):
    run(embedded, lake, seed)
