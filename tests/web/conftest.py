from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient

from tocsin.app.scheduler import Scheduler
from tocsin.web.app import create_app
from tocsin.web.auth import Policy
from tocsin.web.dependencies import Site


@pytest.fixture
def workspace(open_workspace):
    return open_workspace("offline = true")


@pytest.fixture
def connect(workspace):
    """A client of the app under a policy."""
    with ExitStack() as stack:

        def client(**policy):
            app = create_app(Site(workspace, Scheduler(workspace), Policy(**policy)))
            return stack.enter_context(TestClient(app, "http://localhost:8000", follow_redirects=False))

        yield client


@pytest.fixture
def api(connect):
    client = connect()
    return lambda path, **query: client.get(f"/api/v1/{path}", params=query).raise_for_status().json()
