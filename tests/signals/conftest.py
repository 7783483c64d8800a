from contextlib import ExitStack, closing

import pytest
from fastapi.testclient import TestClient

from tests.support.media import Providers
from tocsin._core.retry import Pacer
from tocsin.app.scheduler import Scheduler
from tocsin.signals.sources.bluesky import HANDLE, PASSWORD
from tocsin.signals.sources.gdelt import articles
from tocsin.web.app import create_app
from tocsin.web.auth import Policy
from tocsin.web.dependencies import Site


@pytest.fixture
def providers(stand_in, monkeypatch):
    monkeypatch.setattr(articles, "SECONDS_BETWEEN_REQUESTS", 0)
    monkeypatch.setattr(articles, "PACER", Pacer())  # an earlier stand-in may have had the same port
    for name in (HANDLE, PASSWORD):
        monkeypatch.delenv(name, raising=False)
    with closing(Providers(stand_in)) as providers:
        yield providers


@pytest.fixture
def client_of():
    """A client of a workspace's app, whose scheduler does not run."""
    with ExitStack() as stack:

        def client(workspace, **policy):
            app = create_app(Site(workspace, Scheduler(workspace), Policy(**policy)))
            return stack.enter_context(closing(TestClient(app, "http://localhost:8000")))

        yield client
