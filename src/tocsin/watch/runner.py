"""Runs the monitor once: it reads the catalog and then each source, and one failure stops nothing else."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from tocsin._core.clock import DAY, HOUR, MINUTE, Clock
from tocsin._core.sqlite import Database
from tocsin.errors import TocsinError
from tocsin.watch.catalog.matcher import Matcher
from tocsin.watch.catalog.records import Program
from tocsin.watch.fetcher import Fetcher
from tocsin.watch.listing import NoticeReader
from tocsin.watch.scan import Scan
from tocsin.watch.store import documents, log, matches, sources
from tocsin.watch.store.log import Run

logger = logging.getLogger(__name__)

DAILY_AT = 22 * HOUR  # UTC
_MATCHES_AT_ONCE = 500

CatalogUse = Literal["fresh", "stored", "none"]  # fetch it again, use it as last read, or do without


def is_due(last: int, now: int, interval_minutes: int = 0) -> bool:
    """Tell whether the interval has passed or, without one, whether a daily run has come or was missed."""
    if interval_minutes:
        return now >= last + interval_minutes * MINUTE
    return (last - DAILY_AT) // DAY < (now - DAILY_AT) // DAY


@dataclass(frozen=True)
class Runner:
    """Carries out runs on one database. The caller holds the lock on runs."""

    database: Database
    fetcher: Fetcher
    directory: Path  # the data directory, which may have the user's matching files
    clock: Clock
    open_notices: Callable[[], NoticeReader]

    def run(self, run: Run, chosen: Sequence[sources.StoredSource], catalog: CatalogUse) -> None:
        """Scan the chosen sources, and add the counts and errors to `run`."""
        with self.database.reading() as db:
            before = log.last_id(db)
        try:
            matcher = self._matcher(catalog)
        except Exception as error:
            matcher = None
            run.errors.append(f"the catalog: {_message(error, 'the catalog')}")
        for watched in chosen:
            self._scan(run, watched, matcher)
        if matcher:
            self._match_outdated(matcher)
        with self.database.reading() as db:
            run.events_created = log.last_id(db) - before

    def _scan(self, run: Run, watched: sources.StoredSource, matcher: Matcher | None) -> None:
        name = watched.source.name
        scan = Scan(self.database, self.fetcher, matcher, self.open_notices, watched, self.clock())
        try:
            scan.run()
            run.sources_scanned += 1
            fault = scan.fault
        except Exception as error:
            fault = _message(error, name)
        run.documents_seen += scan.seen
        if fault:
            run.errors.append(f"{name}: {fault}")
        elif scan.warning:
            logger.warning("%s: %s", name, scan.warning)
        with self.database.writing() as db:
            sources.update(db, watched.id, scanned_at=self.clock(), error=fault or scan.warning)

    def _matcher(self, use: CatalogUse) -> Matcher | None:
        with self.database.reading() as db:
            catalog = sources.catalog(db)
        if not catalog or use == "none":
            return None
        if use == "stored":
            programs = msgspec.json.decode(catalog.programs or b"[]", type=list[Program])
        else:
            with self.database.writing() as db:
                sources.save_catalog_attempt(db, None, self.clock())
            programs = self.fetcher.catalog(catalog.location)
            with self.database.writing() as db:
                matches.save_catalog(db, programs, self.clock())
        return Matcher(programs, self.directory) if programs else None

    def _match_outdated(self, matcher: Matcher) -> None:
        """Match the documents that were last matched to another catalog, under other settings, or never."""
        with self.database.reading() as db:
            due = documents.with_outdated_match(db, matcher.fingerprint)
        for start in range(0, len(due), _MATCHES_AT_ONCE):
            matched = [(each, each.match(matcher)) for each in due[start : start + _MATCHES_AT_ONCE]]
            with self.database.writing() as db:
                for document, match in matched:
                    id, now = document.id, self.clock()
                    if id and (change := matches.save(db, id, match, matcher.fingerprint, now)):
                        log.add(db, change, document.source_key, id, now)


def _message(error: Exception, part: str) -> str:
    """Return an error as the operator may see it. An unexpected one is logged with its traceback."""
    if isinstance(error, TocsinError):
        return str(error)
    logger.exception("%s could not be read", part)
    return f"unexpected {type(error).__name__}"
