"""Replay the git histories of public tables: `python -m benchmarks.histories CLONES [--tuned]`.

CLONES holds a clone, bare or not, of each GitHub repository in `TABLES`, under the name that
`git clone` gives it. Ground was not tuned on these tables. If you tune it on one, move that one to
`TUNED` and replace it. `--tuned` replays those instead.

Each table's last 24 versions are crawled in turn, as they were published. From the eighth on, each
counts as an alarm if it raises a new discrepancy, even where the publisher did make a mistake.
The faults of `drift` are planted one at a time in three versions, in columns drawn at random.
"""

import argparse
import csv
import io
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import fmean, stdev

import ground
from benchmarks.drift import FAULTS, WARM_UP, Alarms, Crawls, Score, Version, is_number, replay

VERSIONS, PLANTED_ON = 24, (11, 16, 21)
Metrics = dict[tuple[str | None, str], float]


@dataclass(frozen=True)
class Repository:
    """A repository on GitHub, up to a commit."""

    name: str
    commit: str

    def git(self, clones: Path, *arguments: str) -> bytes:
        clone = clones / Path(self.name).name
        for folder in (clone, Path(f"{clone}.git")):
            if folder.is_dir():
                return subprocess.check_output(["git", "-C", folder, *arguments])
        sys.exit(f"Clone https://github.com/{self.name} into {clones}.")

    def read(self, clones: Path, path: str, commit: str | None = None) -> str:
        return self.git(clones, "cat-file", "blob", f"{commit or self.commit}:{path}").decode()


GAS = Repository("datasets/natural-gas", "f7771269b6241e01e6b88408da03723029e2e82d")
CO2 = Repository("datasets/co2-ppm", "146bdc608e1078d3e28e7a5d4755fdc316ffed2d")
VIX = Repository("datasets/finance-vix", "6f56e2760520824b787cf6b85945c62186d38bc6")
NEW_YORK = Repository("nychealth/coronavirus-data", "573389380ad527357ac5e25c223c6a38c978da7d")
PORTUGAL = Repository("dssg-pt/covid19pt-data", "40601542ea82ebc8273d0ac1978484a80ffc8193")
TENNIS = Repository("JeffSackmann/tennis_wta", "225f6afd12d906cbe9bfab507551cdc5f346a540")
MPOX = Repository("globaldothealth/monkeypox", "52987ba521f60fffac269288f9d85ae1f4594e74")
FLU = Repository(
    "robert-koch-institut/GrippeWeb_Daten_des_Wochenberichts",
    "e498aef08029620a57b414f8801eb310d69962a9",
)
TUNED = [
    (GAS, "data/daily.csv"),
    (CO2, "data/co2-mm-mlo.csv"),
    (VIX, "data/vix-daily.csv"),
    (NEW_YORK, "trends/cases-by-day.csv"),
    (NEW_YORK, "totals/data-by-modzcta.csv"),
    (PORTUGAL, "amostras.csv"),
    (TENNIS, "wta_matches_2023.csv"),
    (MPOX, "timeseries-country-confirmed.csv"),
    (FLU, "GrippeWeb_Daten_des_Wochenberichts.tsv"),
]

EXPLOITS = Repository("cisagov/kev-data", "eacf03ec6637cc7be6d3d4ed50785493da5126a2")
WEBSITES = Repository("citizenlab/test-lists", "7f01e430040e571f1315734ee36151a6897f71b5")
FOOTBALL = Repository("vaastav/Fantasy-Premier-League", "81980c1d597a1eab8764e3f5189b3a6f20939da8")
FIGHTS = Repository("Greco1899/scrape_ufc_stats", "9f4b05462f980db3ab5c8ac62dafe2bc2085f460")
JOBS = Repository("hiring-lab/job_postings_tracker", "8049a926080d19b7332edfd1eafd9d0dd4e5179b")
TRIALS = Repository("ebmdatalab/euctr-tracker-data", "36279a5cc280c09ab66155919d7bc739a186395a")
SLOVENIA = Repository("sledilnik/data", "20e42c4ff473df095ae23625f5f9411f75851326")
SLOVAKIA = Repository(
    "Institut-Zdravotnych-Analyz/covid19-data", "925b7637170aa7547db7c6c95a2bd4398956d8d3"
)
TABLES = [
    (EXPLOITS, "known_exploited_vulnerabilities.csv"),
    (WEBSITES, "lists/global.csv"),
    (FOOTBALL, "data/2021-22/cleaned_players.csv"),
    (FIGHTS, "ufc_event_details.csv"),
    (JOBS, "US/aggregate_job_postings_US.csv"),
    (TRIALS, "new_trials.csv"),
    (SLOVENIA, "csv/sewage-cases.csv"),
    (SLOVAKIA, "DailyStats/OpenData_Slovakia_Covid_DailyStats.csv"),
]


class ThreeDeviations:
    """The baseline: a metric moves by over three standard deviations of its earlier moves."""

    def __init__(self) -> None:
        self._history: list[Metrics] = []

    def trial(self, version: Version) -> Alarms:
        alarms = set()
        for key, value in metrics(version).items():
            past = [each[key] for each in self._history if key in each]
            moves = [after - before for before, after in pairwise(past)]
            if len(moves) > 1 and abs(value - past[-1] - fmean(moves)) > 3 * stdev(moves):
                alarms.add(key)
        return alarms

    def receive(self, version: Version) -> Alarms:
        alarms = self.trial(version)
        self._history.append(metrics(version))
        return alarms


def metrics(version: Version) -> Metrics:
    found: Metrics = {(None, "rows"): len(version.rows)}
    for at, name in enumerate(version.columns):
        cells = version.filled(at)
        found[name, "nulls"] = len(version.rows) - len(cells)
        found[name, "distinct"] = len(set(cells))
        if cells:
            found[name, "mean"] = fmean(map(float if is_number(cells) else len, cells))
    return found


def history(clones: Path, repository: Repository, path: str) -> list[Version]:
    log = ["log", "--first-parent", "--format=%H", f"-{VERSIONS}", repository.commit, "--", path]
    commits = repository.git(clones, *log).decode().split()
    if len(commits) < VERSIONS:
        sys.exit(f"{repository.name} has too few versions of {path}. Is the clone shallow?")
    versions = []
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, Path(path).name)
        for commit in reversed(commits):
            text = repository.read(clones, path, commit)
            file.write_bytes(text.encode())
            delimiter = max(",;\t", key=text.partition("\n")[0].count)
            _, *rows = map(tuple, csv.reader(io.StringIO(text), delimiter=delimiter))
            versions.append(Version(text, ground.read(file).column_names, rows, delimiter))
    return versions


def share(outcomes: list[bool]) -> str:
    return f"{sum(outcomes):4}/{len(outcomes):<4}{fmean(outcomes):7.1%}"


def show(title: str, ours: Score, plain: Score) -> None:
    shares = ours.caught(), plain.caught(), ours.alarmed(), plain.alarmed()
    print(f"{title:40}", *map(share, shares), flush=True)


def main(clones: Path, tables: list[tuple[Repository, str]]) -> None:
    totals = Score(), Score()
    print(f"{'':40}", *(f"{each:>16}" for each in ("caught", "baseline", "alarms", "baseline")))
    for repository, path in tables:
        versions = history(clones, repository, path)
        with tempfile.TemporaryDirectory() as scratch:
            monitors = Crawls(Path(scratch), Path(path).name), ThreeDeviations()
            scores = [replay(versions, monitor, PLANTED_ON, {}) for monitor in monitors]
        show(path, *scores)
        for number, alarms in enumerate(scores[0].untouched, WARM_UP + 1):
            if alarms:
                print(f"  version {number}:", ", ".join(sorted({what for _, what in alarms})))
        for total, score in zip(totals, scores, strict=True):
            total.faults += score.faults
            total.untouched += score.untouched
    for fault in FAULTS:
        print(f"{fault:40}", *(share(total.caught(fault)) for total in totals))
    show("all", *totals)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("clones", type=Path)
    parser.add_argument("--tuned", action="store_true")
    given = parser.parse_args()
    main(given.clones, TUNED if given.tuned else TABLES)
