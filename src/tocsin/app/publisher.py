"""The background job of `tocsin worker`, which keeps a published root up to date with the store."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from tocsin._core.retry import Backoff
from tocsin._core.storage import open_storage
from tocsin.app.scheduler import Job, Scheduler
from tocsin.app.snapshots import Destination, publish_to
from tocsin.app.workspace import Workspace
from tocsin.errors import StoreError, TocsinError
from tocsin.signals.snapshots.layout import LATEST, Manifest
from tocsin.signals.store import totals

log = logging.getLogger(__name__)

# Only a bucket that does not answer takes longer to stop. What it leaves is cleared at the next start.
_GRACE = 10


@dataclass(frozen=True)
class PublisherTiming:
    """The publisher's waits, in seconds."""

    quiet: float = 1  # it publishes when nothing has been written for this long
    patience: float = 60  # or this often, while the writes go on
    retry: Backoff = Backoff(2, 300)  # noqa: RUF009


_USUAL_TIMING = PublisherTiming()


class _StoppedError(Exception):
    """The worker is stopping, so the publish that is under way must remove what it has written."""


def check_destination(destination: Destination) -> None:
    """Refuse a destination that can never work, as when its keys are missing. One that is down may return."""
    with suppress(StoreError):
        open_storage(destination.location).read(LATEST)


def schedule(
    scheduler: Scheduler,
    destination: Destination,
    on_published: Callable[[Manifest], None],
    timing: PublisherTiming = _USUAL_TIMING,
) -> None:
    """Add the publisher to a scheduler's jobs."""
    job = partial(_keep_published, scheduler.workspace, destination, on_published, scheduler.stopping, timing)
    scheduler.add("publisher", job, grace=_GRACE)


def _keep_published(
    workspace: Workspace,
    destination: Destination,
    on_published: Callable[[Manifest], None],
    stopping: threading.Event,
    timing: PublisherTiming,
) -> Job:
    """Publish at once, and again after each change.

    It watches the store and not the feeds, so what another command ingests is published too.
    """

    def stop_if_asked() -> None:
        if stopping.is_set():
            raise _StoppedError

    published, failures = None, 0
    while True:
        revision = workspace.database.revision
        try:
            with workspace.database.reading() as db:
                current = totals.stamps(db)
            if current != published:
                on_published(publish_to(workspace, destination, stop_if_asked))
                published = current
        except Exception as error:
            if stopping.is_set():
                return
            failures += 1
            retry, is_expected = timing.retry.delay(failures), isinstance(error, TocsinError)
            log.warning("%s. Publishing again in %g s.", error, retry, exc_info=not is_expected)
            yield retry
        else:
            failures = 0
            yield from _wait_for_writes(workspace, revision, timing)


def _wait_for_writes(workspace: Workspace, revision: int, timing: PublisherTiming) -> Job:
    """Wait until the store has changed from `revision`, and then until the writes pause."""
    while workspace.database.revision == revision:
        yield timing.quiet
    deadline = time.monotonic() + timing.patience
    while workspace.database.revision != revision and time.monotonic() < deadline:
        revision = workspace.database.revision
        yield timing.quiet
