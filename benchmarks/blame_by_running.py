"""What `blame --run` makes of "unknown" verdicts: `python -m benchmarks.blame_by_running [N]`.

Each of N pipelines for each fault has two changes at once, and only one of them is the fault.
Every new flag that blame calls "unknown" is tried, up to two in a pipeline. Flags of rewritten
rows are left out, since the other change rewrites rows too, and is then rightly blamed.
"""

import sys
from collections import Counter
from itertools import islice, product
from pathlib import Path
from tempfile import TemporaryDirectory

import ground
from benchmarks.timing import report
from tests.support.pipelines import FAULTS, Pipeline, new_flags


def trial(fault: str, seed: int) -> list[str]:
    with TemporaryDirectory() as folder, ground.connect(Path(folder, "catalog")) as catalog:
        pipeline = Pipeline(Path(folder, "lake"), fault, seed, decoy=True)
        pipeline.play(catalog)
        flags = (flag for flag in new_flags(catalog, pipeline) if flag.cause != "rewritten")
        unknown = (f for f in flags if not catalog.blame(f.id).origin)
        outcomes = []
        for flag in islice(unknown, 2):
            found = catalog.blame_by_running(flag.id)
            is_right = found.origin and found.origin.name.endswith(f"/{pipeline.culprit}")
            outcomes.append("right" if is_right else "wrong" if found.origin else "unknown")
            print(fault, seed, outcomes[-1], "" if is_right else found.reason, file=sys.stderr)
        return outcomes


if __name__ == "__main__":
    trials, first = (*map(int, sys.argv[1:]), *(8, 1000)[len(sys.argv) - 1 :])
    seeds = range(first, first + trials)
    counts = Counter(one for pair in product(FAULTS, seeds) for one in trial(*pair))
    report("made right", counts["right"] / counts.total(), at_least=0.9, detail=dict(counts))
    report("made wrong", counts["wrong"], at_most=0)
