"""The map page in Chromium with 100,000 markers on as many points, against 1,000.

It times the page's own work. Painting is left out, since without a GPU that measures the software painter.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from playwright.sync_api import Page, sync_playwright

from benchmarks import generated
from benchmarks.report import at_most, finish
from tests.browser.conftest import CHROMIUM_ARGS, CHROMIUM_NAMES
from tests.support.program import Server
from tocsin._core.clock import DAY
from tocsin.app.workspace import Workspace
from tocsin.signals.batch import Batch

MOVES = 60
NEXT_FRAME = "new Promise(requestAnimationFrame)"


def fill(directory: Path, count: int) -> None:
    chance = np.random.default_rng(count)
    rows = pl.DataFrame(
        {
            "source_event_id": np.arange(count).astype(str),
            "ts_epoch_s": generated.START + chance.integers(0, DAY, count),
            "lat": chance.uniform(35, 60, count),
            "lon": chance.uniform(-10, 40, count),
            "severity": chance.random(count),
            "kind": "protest",
            "location_precision": "exact",
            "location_confidence": 1.0,
            "country_iso": "FRA",
        }
    )
    with Workspace(directory) as workspace:
        workspace.ingest(Batch.of("acled", rows, excerpt=pl.col("source_event_id")))


def script_time_per_move(page: Page) -> float:
    """In milliseconds, while the pointer crosses the map with a frame after each move."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    for move in range(MOVES):
        page.mouse.move(500 + 3 * move, 250 + move)
        page.evaluate(NEXT_FRAME)
    metrics = {each["name"]: each["value"] for each in session.send("Performance.getMetrics")["metrics"]}
    session.detach()
    return 1000 * metrics["ScriptDuration"] / MOVES


def measure(count: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        fill(Path(directory), count)
        server = Server("--data", directory, "serve", "--offline")
        try:
            program = next(filter(None, map(shutil.which, CHROMIUM_NAMES)))
            page = playwright.chromium.launch(executable_path=program, args=CHROMIUM_ARGS).new_page()
            with page.expect_response("**/map/markers*") as markers:
                page.goto(f"{server.url}?window=all&at=48,15,3.5")
            assert len(markers.value.json()["id"]) == count
            page.wait_for_load_state("networkidle")
            script_time_per_move(page)  # warms up
            pointing = script_time_per_move(page)
            page.mouse.down()
            return {"Pointing": pointing, "Dragging": script_time_per_move(page)}
        finally:
            server.stop()


if __name__ == "__main__":
    few, many = measure(1_000), measure(100_000)
    finish(
        [
            at_most(f"{name}: scripts per frame", f"{ms:.1f} ms / {few[name]:.1f} ms", ms / few[name], 3)
            for name, ms in many.items()
        ]
    )
