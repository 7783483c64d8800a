"""Runs a parser in a process of its own, with limits on memory and time.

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

# The limit is on processor time, so that a busy machine refuses nothing. Where the system cannot enforce it,
# the process is ended after this many times as long.
_WALL_CLOCK_FACTOR = 10


class ResourceLimits(NamedTuple):
    """The memory and the processor time that a confined job may use."""

    mebibytes: int = 1024
    seconds: int = 15

    @classmethod
    def for_table(cls, size: int) -> "ResourceLimits":
        """Return limits for a compressed table of `size` bytes, which may unpack a hundredfold."""
        return cls(1024 + 100 * (size // 2**20), 15 + 2 * (size // 2**20))


def run_confined(job: Callable[[], T], limits: ResourceLimits, subject: str, cure: str) -> T:
    """Run `job` in a child process and return its result. Both must be picklable.

    Past the limits, raise an InputError that names `subject` (such as "the PDF") and `cure`.
    """
    with suppress(subprocess.TimeoutExpired):
        done = subprocess.run(
            [sys.executable, "-P", "-m", __name__, *map(str, limits)],
            input=pickle.dumps(job),
            capture_output=True,
            # Each thread's stack counts against the limits.
            env=os.environ | {"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            timeout=limits.seconds * _WALL_CLOCK_FACTOR,
        )
        if done.returncode == 0:
            outcome: T | TocsinError = pickle.loads(done.stdout)
            if isinstance(outcome, TocsinError):
                raise outcome
            return outcome
    allowed = f"{limits.mebibytes:,} MiB and {limits.seconds} seconds"
    raise InputError(f"{subject} cannot be read within the limit of {allowed}; {cure}")


def _apply(limits: ResourceLimits) -> None:
    if sys.platform == "win32":
        return
    import resource

    size = limits.mebibytes * 2**20
    values = {resource.RLIMIT_DATA: size, resource.RLIMIT_CPU: limits.seconds, resource.RLIMIT_CORE: 0}
    for kind, most in values.items():
        with suppress(ValueError, OSError):  # a lower limit is already in force
            resource.setrlimit(kind, (most, most))


if __name__ == "__main__":
    _apply(ResourceLimits(*map(int, sys.argv[1:])))
    try:
        result = pickle.load(sys.stdin.buffer)()
    except TocsinError as error:
        result = error
    pickle.dump(result, sys.stdout.buffer)
