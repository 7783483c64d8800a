"""Helpers to poll one feed of a workspace under a clock that the test sets, and to read what it stored."""

import json

import polars as pl

from tocsin._core.clock import to_epoch
from tocsin._core.http import Http
from tocsin.app import health, signals
from tocsin.app.ingest import Report, choose_readers
from tocsin.app.poller import Poller
from tocsin.signals import loading
from tocsin.signals.loading import File
from tocsin.signals.selection import Selection
from tocsin.signals.store import coverage
from tocsin.signals.store.ingest import Counts


class Clock:
    def __init__(self, moment="2025-03-03T12:02:00Z"):
        self.now = to_epoch(moment)

    def __call__(self):
        return self.now


class Polled:
    def __init__(self, workspace, name):
        self.workspace, self.name = workspace, name
        self.poller = next(Poller(workspace, *pair) for pair in workspace.feeds if pair[1].name == name)

    def turn(self):
        """Poll once, and return the seconds until the next poll."""
        with Http() as http:
            return self.poller.poll_once(http) - self.workspace.clock()

    @property
    def health(self):
        return health.table(self.workspace).row(by_predicate=pl.col("name") == self.name, named=True)


def stored(workspace, **filters):
    return pl.concat(signals.events(workspace, Selection.parse(**filters)))


def import_files(files, readers, store):
    """Pass each batch of the files to `store` just as it was read, and return the counts and the errors."""
    errors = []
    batches = loading.load(files, readers, lambda name, error: errors.append(f"{name}: {error}"))
    return Report(sum(map(store, batches), Counts()), errors, None)


def ingested(workspace, content):
    """Load a file as `tocsin ingest` does, and return the report. A list or a dict is saved as JSON."""
    text = content if isinstance(content, bytes | str) else json.dumps(content)
    path = workspace.directory / "saved"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return import_files([File(path, path.name)], choose_readers(workspace.directory), workspace.ingest)


def covered(workspace, feed):
    """Return the start and end of each span, in seconds from now, and its outcome."""
    with workspace.database.reading() as db:
        rows = coverage.of_feed(db, feed).select("start_epoch_s", "end_epoch_s", "outcome").rows()
    return [(start - workspace.clock(), end - workspace.clock(), outcome) for start, end, outcome in rows]
