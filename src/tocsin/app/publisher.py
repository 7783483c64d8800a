"""Keeps a published root up with the store."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass

from tocsin.app.routine import Routine
from tocsin.app.snapshots import Destination, publish_to
from tocsin.app.workspace import Workspace
from tocsin.errors import TocsinError
from tocsin.signals.snapshots.layout import Manifest
from tocsin.signals.store import totals

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PublisherTiming:
    """In seconds."""

    quiet: float = 1  # a cycle has ended when nothing has been written for this long
    patience: float = 60  # a long catch-up is published this often
    first_retry: float = 2
    longest_retry: float = 300


class _StoppedError(Exception):
    """The worker is stopping, so the publish under way clears itself away."""


class Publisher(Routine):
    """It watches the store and not the feeds, so what another command ingests is published too."""

    def __init__(
        self,
        workspace: Workspace,
        to: Destination,
        on_published: Callable[[Manifest], None],
        pace: PublisherTiming | None = None,
    ) -> None:
        super().__init__("publisher")
        self._workspace, self._to, self._on_published = workspace, to, on_published
        self._pace = pace or PublisherTiming()
        self._published: dict[int, str] | None = None

    def run(self) -> None:
        retry = self._pace.first_retry
        while not self._stopping.is_set():
            revision = self._workspace.database.revision
            try:
                self._publish_changes()
            except Exception as error:
                if self._stopping.is_set():
                    return
                is_expected = isinstance(error, TocsinError)
                log.warning("%s. Publishing again in %g s.", error, retry, exc_info=not is_expected)
                self._stopping.wait(retry)
                retry = min(2 * retry, self._pace.longest_retry)
            else:
                retry = self._pace.first_retry
                self._wait_for_a_cycle(revision)

    def _publish_changes(self) -> None:
        with self._workspace.database.reading() as db:
            current = totals.stamps(db)
        if current != self._published:
            self._on_published(publish_to(self._workspace, self._to, self._proceed))
            self._published = current

    def _wait_for_a_cycle(self, published: int) -> None:
        database, seen, deadline = self._workspace.database, published, None
        while not self._stopping.wait(self._pace.quiet):
            if database.revision != published:
                deadline = deadline or time.monotonic() + self._pace.patience
                if database.revision == seen or time.monotonic() >= deadline:
                    return
                seen = database.revision

    def _proceed(self) -> None:
        if self._stopping.is_set():
            raise _StoppedError
