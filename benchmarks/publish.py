"""Publishing one new tick on a store of 10 million records, against a full export of it."""

import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import generated
from benchmarks.growth import A_DAY, LAST_DAY, fill
from benchmarks.report import Figure, at_most, finish
from tocsin._core.clock import DAY, MINUTE
from tocsin.app import snapshots
from tocsin.app.snapshots import Destination
from tocsin.app.workspace import Workspace
from tocsin.signals.batch import Batch

SIZE = 10_000_000
TICK = 1000
ROUNDS = 5


def seconds(action: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def measure(name: str, workspace: Workspace, scratch: Path, first_number: int) -> Figure:
    """Each tick lands on a day that is already full, and its publish also prunes a version."""
    root, exports = Destination(str(scratch / "root")), Destination(str(scratch / "exports"))
    for _ in range(root.keep_last):
        snapshots.publish_to(workspace, root)
    rounds = []
    for numbers in first_number + np.arange(ROUNDS * TICK).reshape(ROUNDS, TICK):
        times = LAST_DAY + DAY - 1 - (numbers - first_number)[::-1] % (15 * MINUTE)
        if workspace.ingest(generated.records(numbers, times)).inserted != TICK:
            raise SystemExit("the records were not fresh")
        rounds.append(
            (seconds(snapshots.publish_to, workspace, root), seconds(snapshots.export, workspace, exports))
        )
        shutil.rmtree(exports.location)
    tick, full = (statistics.median(times) for times in zip(*rounds, strict=True))
    return at_most(name, f"{tick:.2f} s / {full:.2f} s", tick / full, 0.1)


def restricted(size: int) -> Batch:
    """One record in a hundred, all through history, so that every score must be computed without them."""
    numbers = np.arange(0, size, 100)
    batch = generated.records(2 * size + numbers, LAST_DAY + DAY - 1 - numbers[::-1] * DAY // A_DAY)
    return replace(batch, records=batch.records.with_columns(source=pl.lit("acled")))


def main(size: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        fill(scratch, size)
        with Workspace(scratch) as workspace:
            figures = [measure("Publishing a tick, of a full export", workspace, scratch, size)]
            workspace.ingest(restricted(size))
            figures.append(
                measure("The same, with ACLED to leave out", workspace, scratch, size + ROUNDS * TICK)
            )
    finish(figures)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else SIZE)
