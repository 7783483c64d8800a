from types import SimpleNamespace

import pytest

from tests.support import town
from tests.support.alerts import Hook, Resident
from tocsin.app.notices import Notices
from tocsin.app.zones import Zones


@pytest.fixture
def hook(stand_in):
    return Hook(stand_in)


@pytest.fixture
def resident(tmp_path, clock, hook):
    """A resident of the town, in a data directory without the signal store, which is slow to create."""
    (tmp_path / "tocsin.toml").write_text("offline = true")
    town.add(tmp_path)
    with Notices(tmp_path, clock, offline=True) as notices, Zones(tmp_path, clock) as zones:
        yield Resident(SimpleNamespace(directory=tmp_path, notices=notices, zones=zones), hook)
