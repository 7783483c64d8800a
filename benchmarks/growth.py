"""A store of 10 million records against one of 1 million: adding to it, and a day's map and inspector."""

import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
from fastapi.testclient import TestClient

from benchmarks import generated
from benchmarks.report import Figure, at_most, finish
from tocsin._core.clock import DAY, to_datetime, to_epoch
from tocsin.app.scheduler import Scheduler
from tocsin.app.workspace import Workspace
from tocsin.web.app import create_app
from tocsin.web.auth import Policy
from tocsin.web.dependencies import Site

SIZES = (1_000_000, 10_000_000)
A_DAY = 30_000
FRESH = 1000
ROUNDS = 15
LAST_DAY = to_epoch("2025-06-30")


def fill(directory: Path, size: int) -> None:
    with Workspace(directory) as workspace:
        for batch in generated.days_of_records(size, A_DAY, LAST_DAY):
            workspace.ingest(batch)


def compare(name: str, actions: list[Callable[[], object]]) -> Figure:
    """Medians of turns taken alternately, so that a busy machine slows both alike."""

    def seconds(action: Callable[[], object]) -> float:
        start = time.perf_counter()
        action()
        return time.perf_counter() - start

    rounds = [[seconds(action) for action in actions] for _ in range(ROUNDS)]
    small, large = (statistics.median(times) for times in zip(*rounds, strict=True))
    return at_most(name, f"{large * 1000:.0f} ms / {small * 1000:.0f} ms", large / small, 1.5)


def adder(directory: Path, size: int) -> Callable[[], object]:
    """Each call opens the store, adds the next records and closes it, which writes them into the file."""
    numbers = np.arange(ROUNDS * FRESH).reshape(ROUNDS, FRESH)
    batches = [generated.records(size + each, LAST_DAY + DAY + each * DAY // A_DAY) for each in numbers]

    def add() -> None:
        with Workspace(directory) as workspace:
            if workspace.ingest(batches.pop(0)).inserted != FRESH:
                raise SystemExit("the records were not fresh")

    return add


def get(client: TestClient, path: str) -> object:
    return client.get(f"/api/v1/{path}").raise_for_status()


def queries(clients: list[TestClient]) -> list[Figure]:
    day = f"start={to_datetime(LAST_DAY):%F}&end={to_datetime(LAST_DAY + DAY):%F}"
    busiest = clients[0].get(f"/api/v1/map/heat?{day}").json()["busiest"]
    cell, area = (next(entry[key] for entry in busiest if entry[key]) for key in ("cell", "area"))
    paths = {
        "Heat, events": f"map/heat?{day}",
        "Heat, divergence": f"map/heat?{day}&mode=divergence",
        "Markers": f"map/markers?{day}",
        "Timeline": f"map/timeline?{day}",
        "Inspector, busiest cell": f"cells/{cell}?{day}",
        "Inspector, busiest area": f"areas/{area}?{day}",
    }
    return [
        compare(name + suffix, [partial(get, client, path + filter) for client in clients])
        for name, path in paths.items()
        for suffix, filter in (("", ""), (", with a theme", f"&theme={generated.THEMES[1]}"))
    ]


def main() -> None:
    with ExitStack() as stack:
        directories = [Path(stack.enter_context(tempfile.TemporaryDirectory())) for _ in SIZES]
        for directory, size in zip(directories, SIZES, strict=True):
            fill(directory, size)
        figures = [compare("Adding 1,000 records", list(map(adder, directories, SIZES)))]
        workspaces = [stack.enter_context(Workspace(directory)) for directory in directories]
        apps = [create_app(Site(workspace, Scheduler(workspace), Policy())) for workspace in workspaces]
        figures += queries([TestClient(app, "http://localhost") for app in apps])
    finish(figures)


if __name__ == "__main__":
    main()
