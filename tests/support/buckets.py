"""A fixture for tests that need the daily totals but never read a bucket or a baseline."""

import pytest

from tocsin.signals.store import buckets


@pytest.fixture(autouse=True)
def skip_buckets(monkeypatch):
    """Leave the two tables of scores empty, which halves the cost of an ingest."""
    monkeypatch.setattr(buckets, "_remeasure", lambda *_: 0)
    monkeypatch.setattr(buckets, "_refresh_baselines", lambda *_, **__: None)
