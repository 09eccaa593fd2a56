"""Marked addresses, card numbers and passwords, in many spellings and places.

In any text here, ADDRESS, LOCAL (an address's first half), CARD and SECRET become a new mark each.
"""

import json
import re
import sqlite3
from contextlib import closing

import pyarrow as pa
from pyarrow import parquet

from tests.support.events import dataset, event
from tests.support.repository import Repository

ROWS = 120
MARKS = rb"Zq(\d{4})x", rb"zq(\d{4})x", rb"4539\W?88(\d\d\W?\d\d)77\W?000"

# Each is a rare cell of an ordinary column, and a comment in scripts, events and commits.
PROSE = """Write to ADDRESS today
<ADDRESS>
mailto:ADDRESS
Sent from ADDRESS
LOCAL+tag@mail.example.co.uk
LOCAL.o'hara@example.com
LOCAL@bücher.example
https://example.com/leave?who=LOCAL%40example.com
paid with CARD.
card no.CARD
cc_CARD
CARD-
CARD_
CARD.
password: SECRET
Password = SECRET
the password is SECRET
pwd:SECRET
{"password": "SECRET"}
{'api_key': 'SECRET'}
<password>SECRET</password>
Server=db;Uid=ann;Pwd={SECRET;SECRET};
host=db password=SECRET user=ann
postgresql://ann:SECRET@db/shop
postgresql://ann:SECRET/SECRET@db/shop
redis://:SECRET#SECRET@cache:6379
mysql://ann:SECRET@SECRET@db/shop
jdbc:oracle:thin:ann/SECRET@db:1521/shop
https://example.com/a.csv?X-Amz-Signature=SECRET&sig=SECRET
Authorization: Bearer SECRET.SECRET
Authorization: Basic SECRETSECRET==
mysql -u ann -pSECRET shop
curl -u ann:SECRET https://example.com
psql --password SECRET
export DB_PASSWORD=SECRET""".splitlines()

PYTHON = '''import os
import pandas as pd
password = "SECRET SECRET"
PASSWORD: str = 'SECRET'
db_passwd = """SECRET
SECRET"""
pw = "SECRET"
dbPass = f"SECRET"
password_prod = "SECRET"
SECRET_KEY_BASE = b"SECRET"
os.environ["PGPASSWORD"] = "SECRET"
os.environ.setdefault("PGPASSWORD", "SECRET")
key = os.getenv("API_KEY", "SECRET")
reader = spark.read.option("password", "SECRET")
spark.conf.set("fs.s3a.secret.key", "SECRET")
reply = requests.get(url, auth=("ann", "SECRET"))
server.login("ann", "SECRET")
connect(user="ann", password=("SECRET"))
connect(
    "dbname=shop "
    "password=SECRET"
)
connect("host=db, password=SECRET")
connect("host=db password=SECRET.SECRET)")
people = pd.read_sql("SELECT * FROM people WHERE c1 = 'ADDRESS'", "mysql://ann:SECRET@db/shop")
people["mine"] = (people["c1"] == "ADDRESS") | (people["c2"] == CARD)
people["theirs"] = people["c1"].isin(["a\\nADDRESS"])
people.to_csv("ftp://ann:SECRET@files/mine.csv")
'''
SQL = """CREATE USER ann IDENTIFIED BY SECRET;
CREATE USER ann IDENTIFIED WITH mysql_native_password BY 'SECRET';
CREATE USER ann IDENTIFIED BY "SECRET";
ALTER ROLE ann WITH ENCRYPTED PASSWORD 'SECRET''SECRET';
ALTER ROLE ann PASSWORD $$SECRET$$;
CREATE LOGIN ann WITH PASSWORD = N'SECRET';
SET PASSWORD FOR ann = 'SECRET';
CREATE Secret s (TYPE s3, KEY_ID 'a', Secret 'SECRET', SESSION_TOKEN 'SECRET');
COPY people FROM 's3://in/people' SECRET_ACCESS_KEY 'SECRET';
CREATE STAGE s CREDENTIALS = (AWS_SECRET_KEY = 'SECRET');
ATTACH 'postgres://ann:SECRET@db/shop' AS shop;
INSERT INTO logins (name, password) VALUES ('ann', 'SECRET'), ('bob', 'SECRET');
UPDATE logins SET password = md5('SECRET') WHERE password <> 'SECRET';
CREATE TABLE picked AS SELECT c2 = CARD AS paid, 'ADDRESS' AS sender, c1 AS "ADDRESS"
FROM people WHERE c1 IN ('ADDRESS', "ADDRESS") OR c2 = 'CARD-'""".splitlines()


class Planter:
    """Puts new marks in texts, and remembers the line that each went into."""

    def __init__(self):
        self._lines = []

    def __call__(self, text):
        slots = r"(?<![A-Z]_)(ADDRESS|LOCAL|CARD[-_.]?(?!\w)|SECRET(?!_))"
        return "\n".join(
            re.sub(slots, lambda slot, line=line: self._mark(slot[0], line), line)
            for line in text.split("\n")
        )

    def found(self, content):
        """The lines whose marks are in some bytes."""
        numbers = {number for mark in MARKS for number in re.findall(mark, content)}
        return sorted({self._lines[int(re.sub(rb"\D", b"", number))] for number in numbers})

    def _mark(self, slot, line):
        number = len(self._lines)
        self._lines.append(line)
        if slot.startswith("CARD"):
            gap = {"": "", "_": " "}.get(slot[4:], slot[4:])
            return gap.join(re.findall("....", _with_check_digit(f"453988{number:04}77000")))
        return f"Zq{number:04}x" + ("@example.com" if slot == "ADDRESS" else "")


def _with_check_digit(digits):
    doubled = sum(sum(divmod(2 * int(d), 10)) for d in digits[::-2])
    return digits + str(-(doubled + sum(map(int, digits[-2::-2]))) % 10)


def write_table(path, plant, **columns):
    """Each column has the cells that are given, and then its last one again."""
    rows = {
        plant(name): [plant(cells[min(n, len(cells) - 1)]) for n in range(ROWS)]
        for name, cells in columns.items()
    }
    parquet.write_table(pa.table(rows), path)


def plant_tables(lake, plant):
    people = "".join(f"{n},ADDRESS,CARD,SECRET,CARD_\n" for n in range(ROWS))
    (lake / "people.csv").write_text(plant(f"id,c1,c2,Pass Word,c3\n{people}"))
    (lake / "bare.csv").write_text(plant("ann,ADDRESS,SECRET@example.com\n" * 3))
    (lake / "titled.csv").write_text(plant("Sent by ADDRESS\n\na,b\n1,2\n3,4\n\nCard CARD\n"))
    (lake / "ragged.csv").write_text(plant("a,b\n" + "1,2\n" * 50 + "1,2,ADDRESS,CARD\n1,2\n"))
    (lake / "broken.jsonl").write_text(plant('{"a": 1}\n{"to": "ADDRESS", "password": "SECRET\n'))
    (lake / "pivot.csv").write_text(plant("day,ADDRESS,ADDRESS\n1,2,3\n4,5,6\n"))
    rare = {f"n{n}": [line, "Oslo"] for n, line in enumerate(PROSE)}
    write_table(lake / "rare.parquet", plant, **rare)
    write_table(lake / "common.parquet", plant, **{f"n{n}": [t] for n, t in enumerate(PROSE[::9])})
    long = ["a" + "long words " * n + "ADDRESS CARD" for n in range(0, 60, 3)]
    write_table(lake / "long.parquet", plant, text=[*long, "plain"])
    cards = [int(plant("CARD")) for _ in range(9)]
    numbers = {"whole": cards, "real": [*map(float, cards)], "stray": [*range(8), cards[0]]}
    parquet.write_table(pa.table(numbers), lake / "numbers.parquet")
    nested = {
        "user": {"contact": "ADDRESS", "login": {"password": "SECRET"}},
        "cards": [{"n": "CARD"}],
        "logins": [{"name": "ann", "pwd": "SECRET"}],
        "votes": {"ADDRESS": 1},
    }
    (lake / "nested.jsonl").write_text(plant(f"{json.dumps(nested)}\n" * 5))
    for _ in range(2):
        (folder := lake / plant("sent/to=ADDRESS")).mkdir(parents=True)
        (folder / "part-0.csv").write_text("a\n1\n")
    with closing(sqlite3.connect(lake / "shop.sqlite")) as db, db:
        db.execute("CREATE TABLE users (who TEXT PRIMARY KEY, age TEXT)")
        ages = [*map(str, range(ROWS)), "old"]
        db.executemany("INSERT INTO users VALUES (?, ?)", [(plant("ADDRESS"), a) for a in ages])
        db.execute(plant("CREATE VIEW mine AS SELECT * FROM users WHERE who = 'ADDRESS'"))


def plant_scripts(lake, plant):
    (lake / "load.py").write_text(plant(PYTHON + "".join(f"# {line}\n" for line in PROSE)))
    (lake / "pick.sql").write_text(plant("\n".join(SQL)))
    printed = {"output_type": "stream", "name": "stdout", "text": [plant("ann  SECRET  ADDRESS")]}
    code = {"cell_type": "code", "source": plant(PYTHON).splitlines(True), "outputs": [printed]}
    words = {"cell_type": "markdown", "source": [plant(f"{line}\n") for line in PROSE]}
    notebook = {"nbformat": 4, "nbformat_minor": 5, "metadata": {}, "cells": [code, words]}
    (lake / "look.ipynb").write_text(json.dumps(notebook))


def plant_history(folder, plant):
    repository = Repository(folder)
    repository.commit({"old.py": plant('password = "SECRET"  # ADDRESS')})
    repository.write({"old.py": "password = input()"})
    words = "--author=Ann <ADDRESS>", "--message=Drop password=SECRET, as ADDRESS asks"
    repository.git("commit", "--all", *map(plant, words))


def planted_event(plant):
    said = "Ask ADDRESS, password=SECRET"
    steps = [{"type": "DIRECT", "description": "a = 'ADDRESS'"}]
    fields = [{"namespace": "dw", "name": "a", "field": "a", "transformations": steps}]
    output = dataset(
        "out",
        "postgres://ann:SECRET@db:5432",
        documentation={"description": said},
        dataSource={"name": "db", "uri": "postgres://ann:SECRET@db"},
        schema={"fields": [{"name": "a", "description": said}, {"name": "ADDRESS"}]},
        columnLineage={"fields": {"a": {"inputFields": fields}}},
        dataQualityAssertions={"assertions": [{"assertion": "is CARD", "success": False}]},
    )
    inputs = [dataset("t", "jdbc:sqlserver://db;user=ann;password=SECRET")]
    failure = {"message": said, "stackTrace": said}
    sent = event("FAIL", inputs, [output], sql=SQL[-2] + " FROM a", errorMessage=failure)
    sent["job"]["facets"]["documentation"] = {"description": said}
    return json.loads(plant(json.dumps(sent, indent=0)))


def planted_uses(plant):
    queries = [
        "SELECT * FROM people WHERE c1 = 'ADDRESS' AND c2 = CARD -- SECRET",
        'SELECT * FROM people WHERE c1 = "ADDRESS" /* SECRET */',
        'UPDATE people SET password = "SECRET"',
    ]
    script = "load.py --password SECRET"
    return [{"user": "ann", "query": plant(query), "script": plant(script)} for query in queries]
