"""Fixtures for tests that store records and never read a score. Scoring is most of a small ingest's cost."""

import pytest

from tocsin.signals.store import ingest


@pytest.fixture(autouse=True)
def skip_scoring(request, monkeypatch):
    """Store batches without updating scores and daily totals, unless the test uses `scoring`."""
    if "scoring" not in request.fixturenames:
        monkeypatch.setattr(ingest, "rescore", lambda *_: None)


@pytest.fixture
def scoring():
    """Keep scoring on. Buckets, retention and counts of records by source depend on it."""
