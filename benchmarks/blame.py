"""How often blame names the right origin, in generated pipelines with one planted fault each."""

import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import ground
from benchmarks.timing import report
from tests.support.pipelines import FAULTS, Pipeline, diagnose

FIRST_SEED = 1000  # the rules were worked out on smaller ones


def trial(fault: str, seed: int) -> tuple[str, bool]:
    with TemporaryDirectory() as folder, ground.connect(Path(folder, "catalog")) as catalog:
        pipeline = Pipeline(Path(folder, "lake"), fault, seed)
        pipeline.play(catalog)
        accused, flagged = diagnose(catalog, pipeline)
    if accused - {None, pipeline.culprit}:
        return "wrong", flagged
    return "unknown" if None in accused else "right", flagged


if __name__ == "__main__":
    trials = int(sys.argv[1]) if len(sys.argv) > 1 else 40
    with ProcessPoolExecutor() as pool:
        for fault in FAULTS:
            results = list(pool.map(partial(trial, fault), range(FIRST_SEED, FIRST_SEED + trials)))
            counts = Counter(outcome for outcome, _ in results)
            by_blame = sum(flagged for _, flagged in results)
            detail = f"{counts['wrong']} wrong; {by_blame} of {trials} flagged, the rest by `why`"
            report(f"{fault}, right", counts["right"] / trials, at_least=0.95, detail=detail)
