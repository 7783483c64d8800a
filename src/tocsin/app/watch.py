"""A data directory's watched sources and their changes. Any number of processes may have them open."""

import sqlite3
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import filelock
import msgspec

from tocsin import config
from tocsin._core import clock as times
from tocsin.app.watch_notices import CityNotices
from tocsin.errors import InputError, NotFoundError, StoreError
from tocsin.watch import diffs, fetcher, presets, store
from tocsin.watch.catalog import loader
from tocsin.watch.fetcher import Fetcher
from tocsin.watch.listing import Reader
from tocsin.watch.runner import CatalogUse, Runner, is_due
from tocsin.watch.scan import Scan
from tocsin.watch.source import Source, define
from tocsin.watch.store import holds, log, outbox, sources, views
from tocsin.watch.store.log import Handled, Run, Trigger
from tocsin.watch.store.sources import Watched
from tocsin.watch.store.views import Row

if TYPE_CHECKING:
    from tocsin.app.notices import Notices

# Else one bad moment would cost a daily source its day, and its operator would hear of an outage a day late.
RETRY_MINUTES = 60


class Monitor:
    def __init__(self, directory: Path, clock: times.Clock = times.now, *, offline: bool = False) -> None:
        self.clock = clock
        self._directory = directory
        offline = offline or config.load(directory).offline
        with config.using(directory):
            self.database = store.connect(directory)
        self._opened = ExitStack()
        self.fetcher = Fetcher(directory / "cache" / "git", lambda *asked: self.web(*asked), offline)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()
        self.database.close()

    @cached_property
    def web(self) -> Reader:
        """Made when first needed, so that repositories do not wait for its libraries."""
        from tocsin._core.http import Http
        from tocsin._core.retry import Pacer
        from tocsin.watch.crawler.reader import Crawler

        return Crawler(self._opened.enter_context(Http()), Pacer(), self.clock, offline=self.fetcher.offline)

    def add(self, fields: Mapping[str, Any], *, replacing: bool = True) -> list[Source]:
        """One source or, with `preset` among the fields, several. A preset's catalog replaces none."""
        given = dict(fields)
        preset = presets.load(str(given.pop("preset"))) if "preset" in given else presets.Preset("", [])
        added = [self._checked(define(each)) for each in preset.source_fields(given)]
        with self.database.writing() as db:
            taken = {watched.source.name for watched in sources.every(db)}
            for source in added:
                if source.name in taken and not replacing:
                    raise InputError(f"a source is already named {source.name!r}; choose another name")
                sources.put(db, source, self.clock())
            if preset.catalog and not sources.catalog(db):
                sources.set_catalog(db, preset.catalog, self.clock())
        return added

    def preview(self, fields: Mapping[str, Any]) -> fetcher.Preview:
        """What such a source would read. Nothing is stored."""
        with tempfile.TemporaryDirectory(prefix="tocsin-") as cache:
            return fetcher.preview(define(fields), replace(self.fetcher, cache=Path(cache)))

    def switch(self, name: str, enabled: bool) -> None:
        with self.database.writing() as db:
            sources.switch(db, name, enabled, self.clock())

    def remove(self, name: str, *, withdraw_notices: bool = False) -> int:
        """Stop watching a source, and give the number of its current notices, withdrawn or kept.

        Those of a source that was removed earlier can still be withdrawn.
        """
        with self._lock(), self._desk() as notices:
            with self.database.writing() as db:
                if not (withdraw_notices and sources.is_removed(db, name)):
                    sources.remove(db, name, self.clock())
                if withdraw_notices:
                    sources.hand_over_again(db, name)
            return notices.withdraw_source(name) if withdraw_notices else len(notices.of_source(name))

    def rename(self, name: str, new_name: str) -> str:
        """Give a source another name, and return it. Its documents, changes and notices stay its own."""
        with self._lock():
            with self.database.reading() as db:
                source = sources.named(db, name).source
                new_name = define(msgspec.to_builtins(source) | {"name": new_name.strip()}).name
                if new_name == name:
                    return name
                if new_name in (each.source.name for each in sources.every(db)):
                    raise InputError(f"a source is already named {new_name!r}; choose another name")
                if sources.is_removed(db, new_name):
                    raise InputError(f"a removed source's log has the name {new_name!r}; choose another")
            with self._desk() as notices:  # first, so that a rename that is cut short can be repeated
                notices.rename_source(name, new_name)
            with self.database.writing() as db:
                sources.rename(db, name, new_name, self.clock())
        return new_name

    def held(self, source: str | None = None) -> list[Row]:
        """List the documents whose removal or replacement waits for the operator, or was dismissed."""
        with self.database.reading() as db:
            return views.held(db, source and sources.named(db, source).source.name)

    def confirm(self, name: str, document_ids: Sequence[int] = ()) -> int:
        """Accept what a source holds as the publisher's will, and give the number of documents."""
        with self._answering(name, document_ids) as (scan, held):
            scan.confirm(held)
            with self._desk_on_demand() as open_desk:
                faults = self._hand_over(open_desk)
            if faults:
                raise InputError(faults[0])
        return len(held)

    def dismiss(self, name: str, document_ids: Sequence[int] = ()) -> int:
        """Keep the held documents as they are, ask no more about them, and give their number."""
        with self._answering(name, document_ids) as (scan, held):
            with self.database.writing() as db:
                holds.dismiss(db, (each.document_id for each in held))
            scan.conclude()
        return len(held)

    def catalog(self) -> str | None:
        with self.database.reading() as db:
            return catalog.location if (catalog := sources.catalog(db)) else None

    def set_catalog(self, location: str | None) -> int:
        """Gives the number of entries. A catalog that cannot be read is not set."""
        if location and location != loader.OPENSIST and "://" not in location:
            location = str(Path(location).expanduser().resolve())
        entries = self.fetcher.catalog(location) if location else []
        with self.database.writing() as db:
            sources.set_catalog(db, location, self.clock())
        return len(entries)

    def run(self, names: Sequence[str] = ()) -> Run:
        """The named sources, or all that are enabled. It waits for any other run to end."""
        return self._run("manual", self._chosen(names), "fresh")

    def run_due(self) -> Run | None:
        now = self.clock()
        due = [
            each
            for each in self._chosen()
            if is_due(each.scanned_at, now, each.source.interval_minutes)
            or (each.is_unsettled and is_due(each.scanned_at, now, RETRY_MINUTES))
        ]
        with self.database.reading() as db:
            catalog = sources.catalog(db)
        if catalog and is_due(catalog.tried_at, now):
            return self._run("cron", due, "fresh")
        return self._run("cron", due, "stored") if due else None

    def dry_run(
        self, names: Sequence[str] = (), refs: Mapping[str, str] = {}, *, with_catalog: bool = True
    ) -> tuple[Run, list[Row]]:
        """A real run on a copy of the database, with the changes that it raised there."""
        rebased = {each.id: _at(each, refs[each.source.name]) for each in self._chosen([*refs]) if refs}
        chosen = [rebased.get(each.id, each) for each in self._chosen(names)]
        with self._logged("dry_run") as run, tempfile.TemporaryDirectory(prefix="tocsin-") as scratch:
            with self.database.reading() as db, closing(sqlite3.connect(Path(scratch, store.FILE))) as copy:
                before = log.last_id(db)
                db.backup(copy)
            with closing(store.connect(Path(scratch))) as database, self._desk_on_demand() as open_desk:
                notices = CityNotices(open_desk)
                runner = Runner(database, self.fetcher, self._directory, self.clock, notices)
                runner.run(run, chosen, "fresh" if with_catalog else "none")
                with database.reading() as db:
                    return run, views.changes(db, None, after=before)

    def sources(self) -> list[Row]:
        with self.database.reading() as db:
            return views.sources(db)

    def runs(self, limit: int = -1) -> list[Row]:
        with self.database.reading() as db:
            return views.runs(db, limit)

    def documents(
        self,
        status: str | None = None,
        source: str | None = None,
        limit: int = -1,
        *,
        everything: bool = False,
    ) -> list[Row]:
        with self.database.reading() as db:
            return views.documents(
                db, status, source and sources.named(db, source).source.name, limit, everything
            )

    def changes(self, status: str | None = None, limit: int = -1, after: int = 0) -> list[Row]:
        with self.database.reading() as db:
            return views.changes(db, status, limit, after)

    def change(self, id: int) -> Row:
        with self.database.reading() as db:
            return views.change(db, id)

    def sides(self, id: int) -> tuple[str, str]:
        """The text before and after a change."""
        if found := diffs.sides(self.database, self.fetcher, self.change(id)):
            return found
        raise NotFoundError(f"the text of change {id} was not kept; for a repository, a run fetches it again")

    def mark(self, ids: Sequence[int], status: Handled) -> None:
        with self.database.writing() as db:
            for id in ids:
                log.mark(db, id, status, self.clock())

    def _run(self, trigger: Trigger, chosen: Sequence[Watched], catalog: CatalogUse) -> Run:
        with self._logged(trigger) as run, self._desk_on_demand() as open_desk:
            runner = Runner(self.database, self.fetcher, self._directory, self.clock, CityNotices(open_desk))
            runner.run(run, chosen, catalog)
            run.errors += self._hand_over(open_desk)
        return run

    def _hand_over(self, open_desk: Callable[[], "Notices"]) -> list[str]:
        if next(outbox.pending(self.database, self.clock()), None) is None:
            return []
        from tocsin.app import watch_notices

        return watch_notices.deliver(outbox.pending(self.database, self.clock()), self.database, open_desk())

    def _desk(self) -> "Notices":
        from tocsin.app.notices import Notices

        return Notices(self._directory, self.clock, offline=self.fetcher.offline)

    @contextmanager
    def _desk_on_demand(self) -> Iterator[Callable[[], "Notices"]]:
        """Give a function that opens the notices, once, when it is first called."""
        with ExitStack() as opened:
            yield cache(lambda: opened.enter_context(self._desk()))

    @contextmanager
    def _answering(self, name: str, document_ids: Sequence[int]) -> Iterator[tuple[Scan, list[holds.Hold]]]:
        """Without ids, the answer is for all that waits. A dismissed document must be named."""
        with self._lock(), self._desk_on_demand() as open_desk:
            with self.database.reading() as db:
                watched = sources.named(db, name)
                held = holds.of_source(db, watched.id)
            if unknown := set(document_ids) - {each.document_id for each in held}:
                raise NotFoundError(
                    f"{name} holds no document {min(unknown)}; `tocsin watch held` lists them"
                )
            held = [
                h for h in held if (h.document_id in document_ids if document_ids else not h.is_dismissed)
            ]
            if not held:
                raise NotFoundError(
                    f"nothing of {name} waits for an answer; `tocsin watch held` lists what does"
                )
            yield Scan(self.database, self.fetcher, None, CityNotices(open_desk), watched, self.clock()), held

    def _lock(self) -> filelock.BaseFileLock:
        return filelock.FileLock(self._directory / "watch.lock")

    def _chosen(self, names: Sequence[str] = ()) -> list[Watched]:
        with self.database.reading() as db:
            return [sources.named(db, name) for name in names] or [w for w in sources.every(db) if w.enabled]

    @contextmanager
    def _logged(self, trigger: Trigger) -> Iterator[Run]:
        with self._lock():
            with self.database.writing() as db:
                run = log.begin_run(db, trigger, self.clock())
            try:
                yield run
            except BaseException as error:
                run.errors.append(str(error) if isinstance(error, StoreError) else "it was interrupted")
                raise
            finally:
                with self.database.writing() as db:
                    log.end_run(db, run, self.clock())

    def _checked(self, source: Source) -> Source:
        if source.type != "git":
            from tocsin.watch.crawler import options

            options.check(source)
        if source.city:
            from tocsin.streets.city import Cities

            return msgspec.structs.replace(source, city=Cities(self._directory).get(source.city).name)
        return source


def definition_of(row: Row) -> dict[str, Any]:
    """The fields that would add a listed source again."""
    return {name: row[name] for name in Source.__struct_fields__ if name in row}


def _at(watched: Watched, ref: str) -> Watched:
    return watched._replace(source=define(msgspec.to_builtins(watched.source) | {"branch": ref}))
