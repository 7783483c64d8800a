from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient

from tests.support.records import batch
from tocsin._core.storage import open_storage
from tocsin.app.snapshots import Destination, publish_to
from tocsin.signals.snapshots.reader import SnapshotReader
from tocsin.web.snapshot_api import Limits, create_app


@pytest.fixture
def workspace(open_workspace):
    return open_workspace("offline = true")


@pytest.fixture
def root(tmp_path):
    return tmp_path / "published [*]"


@pytest.fixture
def publish(workspace, root, clock):
    """Adds these records, and gives the manifest of a new version that is then the only one."""

    def add(*records, to=root):
        if records:
            workspace.ingest(batch(*records))
        clock.now += 1
        return publish_to(workspace, Destination(str(to), keep_last=1))

    return add


@pytest.fixture
def connect(root, clock):
    with ExitStack() as stack:

        def client(storage=None, rate=0, timeout=30, **options):
            app = create_app(SnapshotReader(storage or open_storage(root)), Limits(rate, timeout), clock)
            return stack.enter_context(TestClient(app, **options))

        yield client


@pytest.fixture
def client(connect):
    return connect()


@pytest.fixture
def api(client):
    return lambda path, **query: client.get(path, params=query).raise_for_status().json()
