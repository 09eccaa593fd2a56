"""Feed a parser damaged input, and tell its slips from its deliberate refusals."""

import random
import resource
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import AnyStr, Generic

import ground

INPUTS_A_SEED = 200
HANG_SECONDS = 10  # of CPU time, for one seed's inputs


class Hang(BaseException):
    """Not an Exception, which the parser might catch."""


@dataclass(frozen=True)
class Target(Generic[AnyStr]):
    """`read` takes the `samples`, and the `pieces` are what is likely to trouble it."""

    read: Callable[[AnyStr], object]
    samples: Sequence[AnyStr]
    pieces: Sequence[AnyStr]

    def damaged(self, rng: random.Random) -> AnyStr:
        data = rng.choice(self.samples)
        for _ in range(rng.choice((1, 1, 2, 4, 12))):
            start = rng.randrange(len(data) + 1)
            end = start + rng.choice((0, 0, 1, 3, 20, 200))
            other, piece, cut = rng.choice(self.samples), rng.choice(self.pieces), data[start:end]
            changes = (data[:0], piece, cut * 3, other[rng.randrange(len(other)) :])
            data = data[:start] + rng.choice(changes) + data[end:]
        return data

    def faults(self, seed: int, inputs: int) -> Iterator[tuple[AnyStr, str]]:
        """Each input that raises anything but a GroundError, with the traceback."""
        rng = random.Random(seed)
        for data in (self.damaged(rng) for _ in range(inputs)):
            try:
                self.read(data)
            except ground.GroundError:
                pass
            except (Exception, Hang):
                yield data, traceback.format_exc(-8)


def fuzz(
    targets: Mapping[str, Target[str] | Target[bytes]], minutes: float = 1, first_seed: float = 0
) -> None:
    """Share so many minutes of CPU time among the targets, print each distinct fault, and exit."""
    signal.signal(signal.SIGPROF, _hang)
    places = set()
    for name, target in targets.items():
        deadline, inputs = time.process_time() + minutes * 60 / len(targets), 0
        for seed in count(int(first_seed)):
            signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS, HANG_SECONDS)
            for data, fault in target.faults(seed, INPUTS_A_SEED):
                if (place := fault.rpartition('  File "')[2].partition("\n")[0]) not in places:
                    places.add(place)
                    print(f"{name}, seed {seed}: {data!r}\n{fault}", flush=True)
            inputs += INPUTS_A_SEED
            if time.process_time() > deadline:
                break
        print(f"{name}: {inputs:,} damaged inputs", flush=True)
    signal.setitimer(signal.ITIMER_PROF, 0)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(f"{len(places)} distinct faults (target 0), in at most {peak:,} MB")
    sys.exit(bool(places))


def _hang(*_: object) -> None:
    raise Hang
