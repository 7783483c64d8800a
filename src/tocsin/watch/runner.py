"""A run: the catalog, then each source in turn. The trouble of one stops none of the others."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from tocsin._core.clock import DAY, HOUR, MINUTE, Clock
from tocsin._core.sqlite import Database
from tocsin.errors import TocsinError
from tocsin.watch import cataloguing
from tocsin.watch.catalog.matcher import Matcher
from tocsin.watch.catalog.records import Program
from tocsin.watch.fetcher import Fetcher
from tocsin.watch.listing import NoticeReader
from tocsin.watch.scan import Scan
from tocsin.watch.store import log, sources
from tocsin.watch.store.log import Run

logger = logging.getLogger(__name__)

DAILY_AT = 22 * HOUR  # UTC

CatalogUse = Literal["fresh", "stored", "none"]


def is_due(last: int, now: int, interval_minutes: int = 0) -> bool:
    """A daily run that was missed is made up for."""
    if interval_minutes:
        return now >= last + interval_minutes * MINUTE
    return (last - DAILY_AT) // DAY < (now - DAILY_AT) // DAY


@dataclass(frozen=True)
class Runner:
    database: Database
    fetcher: Fetcher
    directory: Path
    clock: Clock
    notices: NoticeReader

    def run(self, run: Run, chosen: Sequence[sources.Watched], catalog: CatalogUse) -> None:
        with self.database.reading() as db:
            before = log.last_id(db)
        matcher = None
        with _noted(run, "the catalog"):
            matcher = self._matcher(catalog)
        for watched in chosen:
            scan = Scan(self.database, self.fetcher, matcher, self.notices, watched, self.clock())
            with _noted(run, watched.source.name) as faults:
                scan.run()
                run.sources_scanned += 1
            run.documents_seen += scan.seen
            if scan.fault and not faults:
                faults.append(scan.fault)
                run.errors.append(f"{watched.source.name}: {scan.fault}")
            elif scan.warning:
                logger.warning("%s: %s", watched.source.name, scan.warning)
            with self.database.writing() as db:
                sources.end_scan(db, watched.id, faults[0] if faults else scan.warning, self.clock())
        if matcher:
            cataloguing.match_the_rest(self.database, matcher, self.clock)
        with self.database.reading() as db:
            run.events_created = log.last_id(db) - before

    def _matcher(self, use: CatalogUse) -> Matcher | None:
        with self.database.reading() as db:
            catalog = sources.catalog(db)
        if not catalog or use == "none":
            return None
        if use == "stored":
            programs = msgspec.json.decode(catalog.programs or b"[]", type=list[Program])
        else:
            with self.database.writing() as db:
                sources.note_catalog(db, None, self.clock())
            programs = self.fetcher.catalog(catalog.location)
            with self.database.writing() as db:
                cataloguing.store_catalog(db, programs, self.clock())
        return Matcher(programs, self.directory) if programs else None


@contextmanager
def _noted(run: Run, part: str) -> Iterator[list[str]]:
    faults: list[str] = []
    try:
        yield faults
    except Exception as error:
        if not isinstance(error, TocsinError):
            logger.exception("%s could not be read", part)
        faults.append(str(error) if isinstance(error, TocsinError) else f"unexpected {type(error).__name__}")
        run.errors.append(f"{part}: {faults[0]}")
