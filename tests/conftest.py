import gc
import os
import shutil
import tempfile
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import httpx._transports.default as transports
import pytest
import typer.testing
from hypothesis import HealthCheck, settings

from tests.support.feeds import Clock
from tests.support.program import Server
from tests.support.standin import StandIn
from tocsin.app.workspace import Workspace
from tocsin.signals.store import database

# As the program does for itself: the default spends much of a run on collections.
gc.set_threshold(100_000)
# CliRunner builds the whole tree of commands again for each call, which takes longer than most commands.
typer.testing._get_command = cache(typer.testing._get_command)
# Each client would read all of the system's certificates again.
transports.create_ssl_context = cache(transports.create_ssl_context)
# On stores this small, DuckDB's threads only pass work to each other. A forked program keeps them.
database._CONFIG["threads"] = 1

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


# These browser tests share a server with the demo's data. The others share one that starts empty.
ON_THE_DEMO = {"every_page", "map", "reports", "export", "city_map", "city_notices", "watch"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Send tests that share costly fixtures to one worker: those of a file, or of a browser's server."""
    for item in items:
        group = item.module.__name__
        if item.path.parent.name == "browser":
            group = "browser-demo" if item.path.stem.removeprefix("test_") in ON_THE_DEMO else "browser-jobs"
        item.add_marker(pytest.mark.xdist_group(group))
    gc.freeze()  # the libraries and the tests themselves need never be scanned again


@pytest.fixture(scope="session")
def launch():
    """Starts `tocsin WORDS` on a free port."""
    servers = []

    def start(*words, env=None):
        servers.append(Server(*words, env=env))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


@pytest.fixture
def stand_in():
    server = StandIn()
    yield server
    server.close()


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture(scope="session")
def empty_stores(tmp_path_factory):
    """A data directory with nothing in its stores. Copying it is much quicker than making them."""
    with Workspace(tmp_path_factory.mktemp("empty")) as workspace:
        return workspace.directory


@pytest.fixture
def open_workspace(tmp_path, clock, empty_stores):
    """Opens a new data directory with this `tocsin.toml`."""
    with ExitStack() as opened:

        def open_one(config=""):
            directory = Path(tempfile.mkdtemp(dir=tmp_path))
            shutil.copytree(empty_stores, directory, dirs_exist_ok=True)
            (directory / "tocsin.toml").write_text(config)
            return opened.enter_context(Workspace(directory, clock))

        yield open_one


@pytest.fixture
def recordings():
    """Real recordings, which may not be redistributed with the project."""
    folder = Path(os.environ.get("TOCSIN_RECORDINGS", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("no recordings; TOCSIN_RECORDINGS names their folder")
    return folder
