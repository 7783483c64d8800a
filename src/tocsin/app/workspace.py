"""An open data directory, in the one process that may have it open."""

import logging
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import msgspec
import polars as pl

from tocsin import config
from tocsin._core import clock as times
from tocsin._core import inventory
from tocsin.app import health, retention
from tocsin.app.rpc import Request
from tocsin.app.rpc import operation as Operation
from tocsin.app.settings import SettingsFile
from tocsin.errors import ConfigError, InputError, NotFoundError
from tocsin.signals.batch import Batch
from tocsin.signals.selection import Selection
from tocsin.signals.source import Feed, Source
from tocsin.signals.sources.registry import registered
from tocsin.signals.store import buckets, data_sets, ingest, totals
from tocsin.signals.store import log as polls
from tocsin.signals.store.database import Database
from tocsin.signals.store.ingest import Counts
from tocsin.signals.views import listings

if TYPE_CHECKING:
    from tocsin.app.notices import Notices
    from tocsin.app.watch import Monitor
    from tocsin.app.zones import Zones


# JOINED: Checks the tables of `tocsin.toml` that belong to sources, which the base configuration cannot know.


def source_options(directory: Path) -> dict[str, Any]:
    given, sources, path = config.load(directory), registered(), directory / config.CONFIG_FILE
    feeds = [feed.name for source in sources.values() for feed in source.feeds]
    for table, names, known in (("sources", given.sources, sources), ("feeds", given.feeds, feeds)):
        if unknown := sorted(set(names) - set(known)):
            raise ConfigError(f"{path}: [{table}] names {unknown[0]!r}; choose from {', '.join(known)}")
    options = {}
    for name, source in sources.items():
        # A source that reads the user's own data files asks where they are by having this field.
        place = {"directory": str(directory)} if "directory" in source.options.__struct_fields__ else {}
        try:
            options[name] = msgspec.convert(given.sources.get(name, {}) | place, source.options)
        except msgspec.ValidationError as error:
            raise ConfigError(f"{path}: in [sources.{name}], {error}; correct it") from None
    return options


log = logging.getLogger(__name__)

_SLOW_TO_RESCORE = 1_000_000  # records


class Workspace:
    def __init__(self, directory: Path, clock: times.Clock = times.now) -> None:
        self.directory = directory
        self.clock = clock
        self.config = config.load(directory)
        self.sources = registered()
        self.options = source_options(directory)
        self.settings = SettingsFile(directory, self.config)
        self.settings.read()  # a damaged file is reported before any work is done
        self.database = Database(directory / inventory.SIGNALS)
        # Set by the scheduler while one runs.
        self.activity: dict[str, health.Activity] | None = None
        self.offline = self.config.offline
        self._opened = ExitStack()
        self._is_holding = False
        try:
            self._finish_upgrade()
        except BaseException:
            self.database.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()
        self.database.close()

    @cached_property
    def notices(self) -> "Notices":
        """Opened when first needed, so that commands on signals do not wait for the geocoder's libraries."""
        from tocsin.app.notices import Notices

        return self._opened.enter_context(Notices(self.directory, self.clock, offline=self.offline))

    @cached_property
    def monitor(self) -> "Monitor":
        from tocsin.app.watch import Monitor

        return self._opened.enter_context(Monitor(self.directory, self.clock, offline=self.offline))

    @cached_property
    def zones(self) -> "Zones":
        from tocsin.app.zones import Zones

        return self._opened.enter_context(Zones(self.directory, self.clock))

    @property
    def feeds(self) -> list[tuple[Source, Feed]]:
        return [(source, feed) for source in self.sources.values() for feed in source.feeds]

    def lacks(self, source: Source, feed: Feed) -> str | None:
        return feed.lacks(self.options[source.name], self.directory)

    def run(self, operation: Operation[Request], request: Request) -> pl.DataFrame:
        return operation(self, request)

    def ingest(
        self, batch: Batch, *, replacing: Collection[str] = (), details: Mapping[str, str] | None = None
    ) -> Counts:
        """Stores a batch in one transaction.

        The data sets named in `replacing` keep only the records in the batch. `details` has a text to
        keep with each data set, by its name.
        """
        revising = [source.name for source in self.sources.values() if source.revises]
        days = self.settings.read().retention_days
        with self.database.writing() as db:
            counts = ingest.ingest(
                db, batch, revising=revising, retention_days=days, now=self.clock(), replacing=replacing
            )
            data_sets.save_details(db, details or {})
        if days and self.activity is not None:  # unattended, so the log must say it, once
            if (notice := retention.notice(self)) and not self._is_holding:
                log.warning("%s", notice)
            self._is_holding = bool(notice)
        return counts

    def data_sets(self) -> pl.DataFrame:
        """Lists the user's own tables by name."""
        with self.database.reading() as db:
            return data_sets.listing(db)

    def data_set_records(self, name: str) -> pl.DataFrame:
        with self.database.reading() as db:
            return data_sets.records(db, name)

    def remove_data_set(self, name: str) -> int:
        """Deletes one of the user's tables, and gives the number of its records."""
        with self.database.writing() as db:
            if not (removed := ingest.remove_data_set(db, name, self.clock())):
                raise NotFoundError(f"there is no data set named {name!r}")
        return removed

    def remove_source(self, name: str) -> int:
        with self.database.writing() as db:
            return ingest.remove_source(db, name, self.clock())

    def rescore(self) -> pl.DataFrame:
        with self.database.writing() as db:
            buckets.rescore_all(db, self.clock())
            return buckets.row_counts(db)

    def events(self, selection: Selection, newest: int | None = None) -> Iterator[pl.DataFrame]:
        self.check(selection)
        return self._listed(listings.list_events, selection, newest)

    def buckets(self, selection: Selection, newest: int | None = None) -> Iterator[pl.DataFrame]:
        self.check(selection)
        return self._listed(listings.list_buckets, selection, newest)

    def log(self, newest: int | None = None) -> pl.DataFrame:
        with self.database.reading() as db:
            return listings.list_log(db, newest)

    def health(self) -> pl.DataFrame:
        with self.database.reading() as db:
            last_polls, records = polls.last_polls(db), health.count_records(db, self.feeds)
        lacking = {feed.name: lack for source, feed in self.feeds if (lack := self.lacks(source, feed))}
        situation = health.Situation(self.settings.read(), self.offline, self.activity, lacking, self.clock())
        rows = [
            health.of_feed(source, feed, last_polls.get(feed.name), records[feed.name], situation)
            for source, feed in self.feeds
        ]
        return pl.DataFrame(rows, health.SCHEMA)

    def check(self, selection: Selection) -> None:
        """A misspelt source must not read as calm. The records of a removed plug-in still list."""
        if unknown := set(selection.sources) - set(self.sources):
            with self.database.reading() as db:
                unknown -= set(totals.by_source(db))
        if unknown:
            raise InputError(f"{min(unknown)!r} is not a source; choose from {', '.join(self.sources)}")

    def _finish_upgrade(self) -> None:
        with self.database.reading() as db:
            if not buckets.is_rescore_pending(db):
                return
            if (records := sum(totals.by_source(db).values())) > _SLOW_TO_RESCORE:
                log.warning("Scoring %s records again, once, after the upgrade.", f"{records:,}")
        self.rescore()

    def _listed(
        self, listing: Callable[..., Iterator[pl.DataFrame]], selection: Selection, newest: int | None
    ) -> Iterator[pl.DataFrame]:
        with self.database.reading() as db:
            yield from listing(db, selection, newest)
