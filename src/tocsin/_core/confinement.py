"""Runs a parser in a process of its own, under a cap on memory and time.

A few kilobytes of PDF, spreadsheet or markup can ask for gigabytes or for hours in more ways than a check
beforehand could foresee, and native code can be neither interrupted nor caught when it aborts.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TypeVar

from tocsin.errors import InputError, TocsinError

T = TypeVar("T")

# The cap is on processor time, so that a busy machine refuses nothing. This is for systems without one.
_PATIENCE = 10


class ResourceLimits(NamedTuple):
    mebibytes: int = 1024
    seconds: int = 15

    @classmethod
    def for_table(cls, size: int) -> "ResourceLimits":
        """A sound table of this many packed bytes may well need a hundred times as many."""
        return cls(1024 + 100 * (size // 2**20), 15 + 2 * (size // 2**20))


def run_confined(job: Callable[[], T], cap: ResourceLimits, subject: str, cure: str) -> T:
    """`job` and its result must pickle. Past the cap, InputError names `subject` and `cure`."""
    with suppress(subprocess.TimeoutExpired):
        done = subprocess.run(
            [sys.executable, "-P", "-m", __name__, *map(str, cap)],
            input=pickle.dumps(job),
            capture_output=True,
            # Each thread's stack counts against the cap.
            env=os.environ | {"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            timeout=cap.seconds * _PATIENCE,
        )
        if done.returncode == 0:
            outcome: T | TocsinError = pickle.loads(done.stdout)
            if isinstance(outcome, TocsinError):
                raise outcome
            return outcome
    limits = f"{cap.mebibytes:,} MiB and {cap.seconds} seconds"
    raise InputError(f"{subject} cannot be read within the limit of {limits}; {cure}")


def _impose(cap: ResourceLimits) -> None:
    if sys.platform == "win32":
        return
    import resource

    limits = {
        resource.RLIMIT_DATA: cap.mebibytes * 2**20,
        resource.RLIMIT_CPU: cap.seconds,
        resource.RLIMIT_CORE: 0,
    }
    for kind, most in limits.items():
        with suppress(ValueError, OSError):  # a lower one is in force
            resource.setrlimit(kind, (most, most))


def _work() -> None:
    _impose(ResourceLimits(*map(int, sys.argv[1:])))
    try:
        outcome = pickle.load(sys.stdin.buffer)()
    except TocsinError as error:
        outcome = error
    pickle.dump(outcome, sys.stdout.buffer)


if __name__ == "__main__":
    _work()
