"""The snapshot API on a year of history against a tenth of it. With SeaweedFS at hand, on S3 as well."""

import os
import shutil
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import httpx
from fastapi.testclient import TestClient

from benchmarks import generated
from benchmarks.growth import LAST_DAY, compare
from benchmarks.report import Figure, at_most, finish
from tests.support import s3
from tests.support.program import Server
from tocsin._core.clock import DAY
from tocsin._core.storage import open_storage
from tocsin.app.snapshots import Destination, publish_to
from tocsin.app.workspace import Workspace
from tocsin.signals.snapshots.reader import SnapshotReader
from tocsin.web.snapshot_api import Limits, create_app

DAYS = (36, 360)
A_DAY = 10_000

ONE_DAY = f"start={LAST_DAY}&end={LAST_DAY + DAY}"
ALWAYS = f"start=0&end={LAST_DAY + DAY}"
QUERIES = {
    "events": f"/events?{ONE_DAY}",
    "events, filtered": f"/events?{ONE_DAY}&kinds=protest&themes={generated.THEMES[1]}",
    "buckets": f"/buckets?{ONE_DAY}",
}


def publish(directory: Path, days: int, roots: list[str]) -> None:
    directory.mkdir(parents=True)
    with Workspace(directory) as workspace:
        for batch in generated.days_of_records(days * A_DAY, A_DAY, LAST_DAY):
            workspace.ingest(batch)
        for root in roots:
            publish_to(workspace, Destination(root))


def get(client: httpx.Client, path: str) -> None:
    with client.stream("GET", path) as reply:
        for _ in reply.raise_for_status().iter_raw():
            pass


def timings(place: str, roots: list[str]) -> list[Figure]:
    def client(root: str) -> TestClient:
        return TestClient(
            create_app(SnapshotReader(open_storage(root)), Limits(requests_a_minute=0, timeout=600))
        )

    def from_cold(root: str) -> None:
        get(client(root), QUERIES["events"])

    clients = list(map(client, roots))
    return [
        *(
            compare(f"{place}: a day's {name}", [partial(get, each, path) for each in clients])
            for name, path in QUERIES.items()
        ),
        compare(f"{place}: a day's events, in a new copy", [partial(from_cold, root) for root in roots]),
    ]


def peak_megabytes(root: str) -> float:
    """Of a real process that is asked for all buckets, and for a full page deep in all events."""
    server = Server("api", root, "--timeout", 600, forked=False)
    try:
        with httpx.Client(base_url=server.url, timeout=600, trust_env=False) as client:
            get(client, f"/buckets?{ALWAYS}")
            total = client.get(f"/events?{ALWAYS}").json()["total"]
            get(client, f"/events?{ALWAYS}&limit=100000&offset={total - 100_000}")
        return (
            int(Path(f"/proc/{server.process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
        )
    finally:
        server.stop()


def main() -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        roots = {"Folder": [str(folder / f"root-{days}") for days in DAYS]}
        if weed := shutil.which(os.environ.get("TOCSIN_WEED", "weed")):
            for name in [name for name in os.environ if name.startswith("AWS_")]:
                del os.environ[name]
            os.environ |= stack.enter_context(s3.seaweed(weed)) | {"NO_PROXY": "127.0.0.1"}
            roots["S3"] = [f"s3://{s3.BUCKET}/{days}" for days in DAYS]
        for days, *of_size in zip(DAYS, *roots.values(), strict=True):
            publish(folder / str(days), days, of_size)
        figures = [figure for place, pair in roots.items() for figure in timings(place, pair)]
        if Path("/proc").is_dir():
            small, large = map(peak_megabytes, roots["Folder"])
            figures.append(
                at_most("Memory for all of history", f"{large:.0f} MB / {small:.0f} MB", large / small, 1.5)
            )
    finish(figures)


if __name__ == "__main__":
    main()
