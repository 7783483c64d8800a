"""A week of the real `tocsin serve` on a fast clock, after four weeks of history. Memory must stay flat.

The clock jumps an hour at a time, and the feeds catch up. `--minutes 15` gives GDELT a poll for each file.
"""

import argparse
import multiprocessing
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import httpx
import msgspec
import polars as pl

import tocsin._core.clock
from benchmarks import generated
from benchmarks.report import at_least, at_most, finish
from benchmarks.world import A_DAY, FEEDS, LONGEST_JUMP, START, World
from tests.support.standin import StandIn, eventually
from tocsin._core.clock import DAY, HOUR, MINUTE, to_datetime, to_epoch
from tocsin.app import access
from tocsin.app.workspace import Workspace
from tocsin.cli import main as cli
from tocsin.signals.batch import Batch, Covered
from tocsin.signals.sources.gdelt import articles
from tocsin.signals.sources.gdelt.streams import ENGLISH, SLOT

DAYS, DAYS_OF_HISTORY = 7, 28


def serve(directory: Path, clock: Any) -> None:
    """Run the server in this process. Its jobs wait on events, so those are made to follow the fast clock."""
    wait = threading.Event.wait

    def wait_fast(event: threading.Event, timeout: float | None = None) -> bool:
        if timeout is None or timeout < 1:
            return wait(event, timeout)
        until = clock.value + timeout
        while not wait(event, 0.1) and clock.value < until:
            pass
        return event.is_set()

    threading.Event.wait = wait_fast
    tocsin._core.clock.time = SimpleNamespace(time=lambda: clock.value)
    articles.SECONDS_BETWEEN_REQUESTS = 0
    sys.argv = ["tocsin", "--data", str(directory), "serve", "--port", "0"]
    cli.main()


@contextmanager
def serving(directory: Path, clock: Any) -> Iterator[tuple[int, httpx.Client]]:
    process = multiprocessing.get_context("spawn").Process(target=serve, args=(directory, clock))
    process.start()
    try:
        announcement = directory / access.SERVER_FILE
        content = eventually(lambda: announcement.exists() and announcement.read_bytes(), 120)
        url = msgspec.json.decode(content, type=access.ServerAddress).url
        with httpx.Client(base_url=url, trust_env=False, timeout=300) as client:
            yield process.pid, client
    finally:
        process.terminate()
        process.join()


def prepare(directory: Path, world: World) -> None:
    (directory / "tocsin.toml").write_text(world.config)
    slots = range(START - DAYS_OF_HISTORY * DAY, START, SLOT)
    with Workspace(directory, lambda: START) as workspace:
        for batch in generated.days_of_records(DAYS_OF_HISTORY * A_DAY, A_DAY, START - DAY):
            conflict = batch.records.with_columns(pl.col("kind").replace("news_attention", "conflict"))
            workspace.ingest(replace(batch, records=conflict))
        workspace.ingest(Batch(coverage=tuple(Covered("gdelt", ENGLISH.feed, at, at + SLOT) for at in slots)))
    watching = ["--data", directory, "watch", "add", "depot", f"{world.server.url}/page"]
    subprocess.run([sys.executable, "-m", "tocsin", *watching], check=True, capture_output=True)


def subscribe(client: httpx.Client, world: World) -> None:
    hook = {"name": "newsroom", "url": f"{world.server.url}/hook", "watch": True}
    client.post("api/v1/targets", json=hook).raise_for_status()
    for country in ("TUR", "CHN", "IND", "USA"):
        zone = {"name": country, "area": {"type": "country", "country": country}, "targets": ["newsroom"]}
        client.post("api/v1/zones", json=zone).raise_for_status()


def await_polls(client: httpx.Client, now: int) -> int:
    """Wait until every feed has been polled at `now`, and return the number of stored records."""
    while True:
        time.sleep(0.5)
        status = client.get("api/v1/status").raise_for_status().json()
        feeds = [feed for feed in status["feeds"] if feed["name"] in FEEDS]
        if broken := [feed for feed in feeds if feed["state"] in ("failing", "partial", "rate_limited")]:
            sys.exit(f"{broken[0]['name']}: {broken[0]['detail']}")
        tried = [
            to_epoch(feed["last_attempt"]) for feed in feeds if feed["last_attempt"] and not feed["progress"]
        ]
        if len(tried) == len(FEEDS) and min(tried) == now:
            return status["records"]


def browse(client: httpx.Client, now: int) -> int:
    """Make an open map's requests for the last day, or once a day the last week. Return the hotspots seen."""
    back = 7 * DAY if now % DAY < HOUR else DAY
    span = {"start": to_datetime(now - back).isoformat(), "end": to_datetime(now).isoformat()}

    def get(path: str) -> httpx.Response:
        return client.get(path, params=span).raise_for_status()

    busiest = next(entry["cell"] for entry in get("api/v1/map/heat").json()["busiest"] if entry["cell"])
    for path in ("meta", "map/markers", "map/timeline", f"cells/{busiest}", f"cells/{busiest}/ledger"):
        get(f"api/v1/{path}")
    for page in ("", "sources", "watch"):
        client.get(page).raise_for_status()
    return get("api/v1/hotspots").json()["total"]


def megabytes(pid: int) -> float:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=60, choices=(15, 60, 180, LONGEST_JUMP // MINUTE))
    jump = parser.parse_args().minutes * MINUTE
    clock = multiprocessing.get_context("spawn").RawValue("q", START + 2 * MINUTE)
    with tempfile.TemporaryDirectory() as folder, closing(StandIn()) as server:
        world, days, hotspots = World(server, clock), [[] for _ in range(DAYS)], 0
        world.advance(START)
        prepare(Path(folder), world)
        with serving(Path(folder), clock) as (pid, client):
            subscribe(client, world)
            await_polls(client, clock.value)
            for slot in range(START + SLOT, START + DAYS * DAY + 1, SLOT):
                world.advance(slot)
                if slot % jump:
                    continue
                clock.value = slot + 2 * MINUTE
                records = await_polls(client, clock.value)
                if slot % HOUR == 0:
                    hotspots += browse(client, clock.value)
                today = days[(slot - START - 1) // DAY]
                today.append(megabytes(pid))
                if slot % DAY == 0:
                    print(
                        f"Day {(slot - START) // DAY}: {statistics.median(today):.0f} MB, at most "
                        f"{max(today):.0f}; {records:,} records, {world.alerts} alerts",
                        file=sys.stderr,
                    )
    if not (hotspots and world.alerts):
        sys.exit("there were no hotspots or no alerts, so the week was too easy")
    # The first day is for caches and allocators to fill.
    second, last = statistics.median(days[1]), statistics.median(days[-1])
    added = (records - DAYS_OF_HISTORY * A_DAY) / DAYS
    finish(
        [
            at_least("Records a day, in 100,000s", f"{added:,.0f}", added / 100_000, 0.95),
            at_most("Memory on day 7 against day 2", f"{last:.0f} MB / {second:.0f} MB", last / second, 1.1),
            at_most("Most memory in the week, GB", "", max(map(max, days)) / 1000, 1.5),
        ]
    )


if __name__ == "__main__":
    main()
