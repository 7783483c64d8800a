"""A throwaway workspace of synthetic data that ends at the present."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tocsin.app import alerts
from tocsin.app.demo import records, towns
from tocsin.app.workspace import Workspace
from tocsin.signals.sources import fixtures

FIRST_TOWN = "exampleton"


@contextmanager
def demo_workspace() -> Iterator[Workspace]:
    from tocsin.app.demo import (
        sites,
        zones,  # a server that shows no demo may never need the web's readers
    )

    with (
        tempfile.TemporaryDirectory(prefix="tocsin-demo-") as directory,
        Workspace(Path(directory)) as workspace,
    ):
        workspace.offline = True
        batch = fixtures.read(records.generate(workspace.clock()))
        assert batch is not None
        workspace.ingest(batch)
        towns.add_all(workspace.directory, workspace.notices)
        zones.add_all(workspace.zones, FIRST_TOWN)
        now = towns.now_in(FIRST_TOWN, workspace.notices)
        sites.watch_all(workspace.directory, now, after_run=workspace.zones.detector.detect)
        alerts.scan_signals(workspace)
        yield workspace
