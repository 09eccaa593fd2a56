"""How a catalog and `why` grow, with one new file a day and three scripts that read them all."""

import argparse
import os
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time, time

import ground

SCRIPTS = ("total", "mean", "largest")
QUERY = "COPY (SELECT day, {}(amount) AS amount FROM 'raw/*.csv' GROUP BY day) TO '{}.csv'"


def measure(folder: Path, days: int) -> None:
    lake = folder / "lake"
    (lake / "raw").mkdir(parents=True)
    began = time() - 86_400 * days
    for name, function in zip(SCRIPTS, ("sum", "avg", "max"), strict=True):
        (lake / f"{name}.sql").write_text(QUERY.format(function, name))
        os.utime(lake / f"{name}.sql", (began, began))
    (folder / "catalog").mkdir()
    (folder / "catalog" / "ground.toml").write_text(f'[sources.lake]\nuri = "{lake}"\nfold = false')
    totals = "day,amount\n"
    for number in range(1, days + 1):
        day = date(2025, 1, 1) + timedelta(number)
        rows = (f"{100 * number + n},{day},{20 + (7 * n + number) % 30}\n" for n in range(30))
        totals += f"{day},{1000 + number % 30}\n"
        files = {f"raw/{day}.csv": "id,day,amount\n" + "".join(rows)}
        for name, text in (files | {f"{name}.csv": totals for name in SCRIPTS}).items():
            (lake / name).write_text(text)
            os.utime(lake / name, (began + 86_400 * number,) * 2)
        with ground.connect(folder / "catalog") as catalog:
            start = process_time()
            catalog.crawl("lake")
            crawled = process_time()
            if is_shown := number in (days // 4, days):
                catalog.why("total.csv")
            asked = process_time()
        if is_shown:
            size = sum(file.stat().st_size for file in (folder / "catalog").rglob("*"))
            print(
                f"day {number}: {size / 1e6:.1f} MB; processor time of the crawl "
                f"{crawled - start:.2f} s, of why {asked - crawled:.2f} s"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("days", type=int, nargs="?", default=200)
    with TemporaryDirectory() as scratch:
        measure(Path(scratch), parser.parse_args().days)
