"""How a trial of an outside system reports."""

import sys


def check(what: str, got: object, expected: object) -> None:
    """Print a result, and stop if it is not the expected one."""
    print(f"{'ok' if got == expected else 'FAILED':6} {what}: {got}", flush=True)
    if got != expected:
        sys.exit(f"Expected {expected}.")
