import shutil
from functools import partial
from types import SimpleNamespace

import pytest

from tests.support import town
from tests.support.alerts import Hook, Resident
from tocsin.app.notices import Notices
from tocsin.app.zones import Zones


@pytest.fixture
def hook(stand_in):
    return Hook(stand_in)


@pytest.fixture(scope="session")
def empty_town(tmp_path_factory):
    """A data directory with the town and empty tables, but no signal store. Tests copy it."""
    directory = tmp_path_factory.mktemp("town")
    (directory / "tocsin.toml").write_text("offline = true")
    town.add(directory)
    with Zones(directory):
        return directory


@pytest.fixture
def resident(empty_town, tmp_path, clock, hook):
    shutil.copytree(empty_town, tmp_path, dirs_exist_ok=True)
    with Notices(tmp_path, clock, offline=True) as notices, Zones(tmp_path, clock) as zones:
        yield Resident(SimpleNamespace(directory=tmp_path, notices=notices, zones=zones), hook)


@pytest.fixture
def event_subscriber(empty_town, open_workspace, hook):
    """A resident whose zones want only events, which need neither a town nor a scan for hotspots."""
    workspace = open_workspace("offline = true")
    shutil.copy(empty_town / "state.sqlite", workspace.directory)
    resident = Resident(workspace, hook)
    resident.zone = partial(resident.zone, topics=["events"])
    return resident
