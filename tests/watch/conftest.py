from functools import partial

import pytest

from tests.support.repository import RepositoryInMemory
from tests.support.watching import Watching


@pytest.fixture
def monitor(tmp_path, clock):
    with Watching(tmp_path / "data", clock) as monitor:
        yield monitor


@pytest.fixture
def in_memory(monitor, monkeypatch):
    """Keeps the monitor's repositories in memory, for a test that does not depend on git itself."""
    monitor.new_repository = partial(RepositoryInMemory, monkeypatch=monkeypatch)
