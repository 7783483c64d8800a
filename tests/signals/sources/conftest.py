import threading
from contextlib import contextmanager

import pytest

from tests.support.bluesky import Jetstream
from tests.support.scoring import scoring, skip_scoring  # noqa: F401
from tests.support.telegram import Telegram
from tocsin.signals.sources import bluesky


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr(bluesky, "SECONDS_PER_CHUNK", 0.03)
    monkeypatch.setattr("tocsin.signals.sources.telegram.feed.SECONDS_BETWEEN_REQUESTS", 0)


@pytest.fixture(autouse=True)
def _no_confinement(monkeypatch):
    """Read workbooks and Parquet in this process. The tests of `formats` start the confined ones."""
    for reader in ("workbook", "parquet"):
        monkeypatch.setattr(f"tocsin.formats.tables.{reader}.run_confined", lambda job, *_: job())


@pytest.fixture
def open_host():
    hosts = []

    def open_one(protocol=1):
        hosts.append(Jetstream(protocol))
        return hosts[-1]

    yield open_one
    for host in hosts:
        host.close()


@pytest.fixture
def connection():
    """One poll of a Bluesky feed, which the host ends by dropping it. Then holds the seconds to the next."""

    @contextmanager
    def connected(feed, host):
        waits = []
        turn = threading.Thread(target=lambda: waits.append(feed.turn()), daemon=True)
        turn.start()
        host.wait_for_listener()
        yield waits
        host.drop()
        turn.join(30)
        assert waits

    return connected


@pytest.fixture
def telegram():
    server = Telegram()
    yield server
    server.close()
