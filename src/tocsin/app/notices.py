"""A data directory's cities, notices and incidents. Any number of processes may have them open."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self

from msgspec.structs import asdict, replace

from tocsin import config
from tocsin._core import clock as times
from tocsin._core.clock import DAY, Span
from tocsin._core.llm import Model
from tocsin.errors import InputError, TocsinError
from tocsin.notices import corrections, store, upgrade
from tocsin.notices.document import SourceDocument
from tocsin.notices.incidents import Incident
from tocsin.notices.listings import NoticeFilter
from tocsin.notices.notice import Notice
from tocsin.notices.pipeline import follow_ups, links, steps, versions
from tocsin.notices.pipeline.runner import Added, Pipeline
from tocsin.streets.city import Cities
from tocsin.streets.places import Box
from tocsin.streets.providers.fallbacks import Fallbacks


class Notices:
    def __init__(self, directory: Path, clock: times.Clock = times.now, *, offline: bool = False) -> None:
        self.clock = clock
        self.cities = Cities(directory)
        self._directory, self._config = directory, config.load(directory)
        self._is_offline = offline or self._config.offline
        with config.using(directory):
            self._database = store.connect(directory)
        upgrade.settle_open_ends(self._database, self.cities)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    @cached_property
    def pipeline(self) -> Pipeline:
        """Offline, a model that was set is still asked, since it may well run on this machine."""
        model = Model.configured(self._config.model)
        return Pipeline(self._database, self.cities, self._config.notices, model, self._fallbacks, self.clock)

    @cached_property
    def _fallbacks(self) -> Fallbacks:
        return Fallbacks(self._directory, {} if self._is_offline else self._config.geocoders)

    def profiles(self) -> list[dict[str, Any]]:
        """One city that cannot be opened must not hide the others; asking for it by name says why."""
        profiles = []
        for name in self.cities.names():
            with suppress(TocsinError):
                profiles.append(asdict(self.cities.get(name).profile))
        return profiles

    def notice(self, id: str) -> Notice:
        with self._database.reading() as db:
            return store.get_notice(db, id)

    def of_document(self, city: str, source: str, id: str) -> list[Notice]:
        with self._database.reading() as db:
            key = store.find_document(db, city, source, id)
            return [] if key is None else store.notices_of_document(db, key)

    def incident(self, id: str) -> tuple[Incident, list[Notice]]:
        """The id of an incident that was merged into another gives that one."""
        with self._database.reading() as db:
            id = store.current_incident_id(db, id)
            return store.get_incident(db, id), store.notices_of_incident(db, id)

    def notices(self, chosen: NoticeFilter, *, doubtful: bool = False) -> Iterator[Notice]:
        """Newest first."""
        city, span, window_in = self._scope(chosen)
        with self._database.reading() as db:
            for notice in store.list_notices(db, city, span, doubtful=doubtful):
                if chosen.admits(notice, window_in(notice.city)):
                    yield notice

    def incidents(self, chosen: NoticeFilter, box: Box = store.GLOBE) -> Iterator[Incident]:
        """Newest first, each with only the shapes that are affected at the chosen time."""
        city, span, window_in = self._scope(chosen)
        with self._database.reading() as db:
            for incident in store.list_incidents(db, city, box, span):
                if chosen.admits(incident, window := window_in(incident.city)):
                    shapes = [
                        s for s in incident.shapes if not s.periods or chosen.touches(s.periods, window)
                    ]
                    yield replace(incident, shapes=tuple(shapes))

    def doubtful_by_city(self) -> dict[str, int]:
        with self._database.reading() as db:
            return store.count_to_review(db)

    def add(
        self,
        city: str,
        given: Sequence[SourceDocument],
        *,
        revises: str | None = None,
        pasted: bool = False,
        dry_run: bool = False,
        defer_model: bool = False,
    ) -> Iterator[list[Added]]:
        """Adds documents or, with `revises`, revises that notice. Gives what became of each document."""
        if dry_run:
            return self.pipeline.dry_run(city, given, revises=revises, pasted=pasted)
        if revises:
            return iter([self.pipeline.revise(city, revises, given, defer_model=defer_model)])
        return self.pipeline.add(city, given, pasted=pasted, defer_model=defer_model)

    def correct(self, id: str, edit: corrections.Edit) -> Notice:
        notice = self.notice(id)
        city = self.cities.get(notice.city)
        edit, updated = corrections.located(edit, notice, city, self._fallbacks), set()
        with self._database.writing() as db:
            notice = store.get_notice(db, id)
            if corrections.apply(notice, edit, city, times.to_datetime(self.clock())):
                steps.requeue(notice)
            if edit.revises:
                updated = follow_ups.release(db, notice)
                updated |= follow_ups.attach(db, notice, [store.get_notice(db, edit.revises)])
            store.save_notice(db, notice)
        list(self.pipeline.work([notice.document, *updated], defer_model=True))
        return self.notice(id)

    def of_source(self, source: str) -> list[Notice]:
        """The notices of a source that are not withdrawn, irrelevant or over."""
        now = times.to_datetime(self.clock())
        with self._database.reading() as db:
            found = [
                each
                for key in store.documents_of_source(db, source)
                for each in store.notices_of_document(db, key)
            ]
        current = (each for each in found if not each.periods or each.span.until > now)
        return [each for each in current if each.is_relevant and each.status != "withdrawn"]

    def withdraw_source(self, source: str) -> int:
        """Withdraws a source's current notices in the operator's name, and returns their number."""
        found = self.of_source(source)
        with self._database.writing() as db:
            for notice in (store.get_notice(db, each.id) for each in found):
                store.save_notice(db, versions.withdrawn(notice, "operator"))
        cities = self.cities.names()
        list(self.pipeline.work({each.document for each in found if each.city in cities}, defer_model=True))
        return len(found)

    def rename_source(self, old: str, new: str) -> None:
        """Moves a source's documents and notices to its new name, so that later versions still find them."""
        with self._database.writing() as db:
            for key in store.documents_of_source(db, old):
                stored = store.get_document(db, key)
                if store.find_document(db, stored.city, new, stored.content.id) not in (None, key):
                    raise InputError(f"other notices have the source {new!r} already; choose another name")
                store.rename_source(db, key, new)
                for notice in store.notices_of_document(db, key):
                    store.save_notice(db, replace(notice, source=new))
                    if notice.link:
                        links.refresh(db, notice.link.incident_id)

    def merge(self, ids: Sequence[str]) -> str:
        with self._database.writing() as db:
            return links.merge(db, ids, times.to_datetime(self.clock()))

    def split(self, notice_id: str) -> str:
        """Gives a notice an incident of its own. If it is a follow-up, what it changed is undone."""
        with self._database.writing() as db:
            notice = store.get_notice(db, notice_id)
            updated = follow_ups.release(db, notice)
            if not notice.is_relevant:
                raise InputError("this text has no place of its own; mark it irrelevant instead")
            notice.is_follow_up = False
            id = links.split(db, notice, times.to_datetime(self.clock()))
        list(self.pipeline.work(updated, defer_model=True))
        return id

    def choices(self, notice: Notice) -> list[Notice]:
        """The notices that a follow-up revises, or among which a person must choose."""
        with self._database.reading() as db:
            return store.existing_notices(db, notice.revises or notice.may_revise)

    def _scope(self, chosen: NoticeFilter) -> tuple[str | None, Span, Callable[[str], Span]]:
        """The chosen city, a span that holds the chosen time anywhere, and that time in a given city."""
        now, known = self.clock(), self.cities.names()

        @cache
        def window_in(city: str) -> Span:
            return chosen.window(now, self.cities.get(city).timezone if city.lower() in known else UTC)

        start, end = chosen.window(now, UTC)
        return chosen.city and self.cities.get(chosen.city).name, Span(start - DAY, end + DAY), window_in
