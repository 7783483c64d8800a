"""Carries the new, changed and removed documents of watched sources to their cities' notices.

A document is marked as handed over only once its notices are stored. After a kill it comes again,
and the pipeline takes the same content for no news.
"""

import logging
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING

from msgspec.structs import replace

from tocsin._core.clock import to_datetime
from tocsin._core.sqlite import Database
from tocsin.app.notices import Notices
from tocsin.errors import InputError, TocsinError
from tocsin.notices.document import SourceDocument
from tocsin.notices.intake import json_rows, ready
from tocsin.notices.intake.files import assemble
from tocsin.notices.intake.rows import Dates, Row
from tocsin.notices.notice import Notice
from tocsin.streets.city import City
from tocsin.watch.crawler import fingerprints
from tocsin.watch.crawler.options import WebOptions, web_options
from tocsin.watch.listing import NoticeSummary
from tocsin.watch.source import Source
from tocsin.watch.store import outbox
from tocsin.watch.store.outbox import PendingDocument

if TYPE_CHECKING:
    from tocsin.app.notices import Notices


# JOINED: Tells the monitor what a page's text says as a notice, and whether a document's notices are over.


_REMEMBERED = 512  # texts
_LONGEST = 100_000  # characters that are read


class CityNotices:
    """Opens the notices only when asked, so that a source with no city does not wait for their libraries."""

    def __init__(self, open_desk: Callable[[], "Notices"]) -> None:
        self._open_desk = open_desk
        self._gist = lru_cache(_REMEMBERED)(self._read)

    def gist(self, city: str, text: str, published: int) -> NoticeSummary:
        return self._gist(city, text[:_LONGEST], published)

    def is_over(self, source: Source, document_id: int) -> bool:
        notices = self._open_desk()
        now, found = (
            to_datetime(notices.clock()),
            notices.of_document(source.city, source.name, str(document_id)),
        )
        relevant = [notice for notice in found if notice.is_relevant]
        return bool(relevant) and all(
            notice.status in ("withdrawn", "reopened") or (notice.periods and notice.span.until <= now)
            for notice in relevant
        )

    def _read(self, city: str, text: str, published: int) -> NoticeSummary:
        from tocsin.notices.reader import Context
        from tocsin.notices.rules.builtin import BuiltinReader

        try:
            context = Context(self._open_desk().cities.get(city), to_datetime(published))
        except TocsinError:  # the handover reports a city that is missing
            return NoticeSummary()
        reader = BuiltinReader()
        parts = reader.split(text, context) if text.strip() else []
        read = [(part, reader.extract(part, context)) for part in parts]
        places = {site.place.label for part, each in read if part.relevant for site in each.sites}
        places |= {city for part, each in read if part.relevant and each.city_wide}
        return NoticeSummary(
            frozenset(places),
            frozenset((period.start, period.end) for _, each in read for period in each.periods),
            frozenset(each.status for _, each in read) - {"active"},
            any(part.follow_up for part in parts),
        )


log = logging.getLogger(__name__)

_TITLE_SEPARATOR = re.compile(r" [-|\u2013] ")  # between a site's name and a page's heading


def deliver(due: Iterable[PendingDocument], database: Database, notices: Notices) -> list[str]:
    """Gives a line for each source with a fault, such as a missing city. Its documents wait."""
    faults = {}
    for handed in due:
        try:
            _deliver(handed, notices)
            outbox.mark_forwarded(database, handed)
        except TocsinError as error:
            faults[handed.source.name] = f"{handed.source.name}: {error}"
    return list(faults.values())


def _deliver(handed: PendingDocument, notices: Notices) -> None:
    city, pipeline = notices.cities.get(handed.source.city), notices.pipeline
    names = city.name, handed.source.name, str(handed.document_id)
    if handed.is_removed or _is_confirmed_as_gone(handed, notices):
        pipeline.withdraw(*names, unless_over=True)
        return
    documents = _documents(handed, city, notices)
    if any(map(_went_with_its_source, notices.of_document(*names))):
        pipeline.withdraw(*names)  # so that the same text is news again
    list(pipeline.work(pipeline.accept(city.name, documents, crawled=True)))


def _went_with_its_source(notice: Notice) -> bool:
    return notice.is_withdrawn and notice.changed_by == "operator"


def _is_confirmed_as_gone(handed: PendingDocument, notices: Notices) -> bool:
    """Tell whether the operator has accepted a text that holds no notice in the place of one."""
    mark = fingerprints.parse(handed.version)
    if not mark.confirmed or mark.confirmed != mark.words:
        return False
    gist = CityNotices(lambda: notices).gist(handed.source.city, handed.text, notices.clock())
    return not (gist.places or gist.is_update)


def _documents(handed: PendingDocument, city: City, notices: Notices) -> list[SourceDocument]:
    """An item whose shape or times cannot be used is still worth reading as a text."""
    source = handed.source
    page = Row("", {"text": handed.text, "published": handed.published}, is_page=True)
    rows = [_of_item(handed, city), page] if handed.extra else [page]
    is_titled = all(part in handed.text for part in _TITLE_SEPARATOR.split(handed.title))
    if not is_titled and not handed.extra and source.type != "git":
        page.fields["title"] = handed.title
    trust = (WebOptions() if source.type == "git" else web_options(source)).trust
    published = (
        to_datetime(notices.clock())
        if source.type == "page" and _is_announced_anew(handed, notices)
        else None
    )
    for row in rows:
        taken = assemble([row], city, source.name, None if row.is_page else to_datetime(handed.first_seen_at))
        for error in taken.errors:
            log.warning("%s: %s: %s", source.name, handed.path, error)
        for found in taken.documents:
            names = {"id": str(handed.document_id), "source": source.name, "url": handed.url}
            return [replace(found, **names, published=found.published or published, trust=trust)]
    return []


def _is_announced_anew(handed: PendingDocument, notices: Notices) -> bool:
    """A page by itself is rewritten for each announcement, whose "tomorrow" then counts from the change.

    An edit that leaves the places and times of a current notice as they were is no new announcement.
    """
    source, reader = handed.source, CityNotices(lambda: notices)
    found = notices.of_document(source.city, source.name, str(handed.document_id))
    standing = (notice for notice in found if not notice.is_withdrawn or _went_with_its_source(notice))
    earlier = "\n\n".join(notice.part.text for notice in standing)
    old, new = (reader.gist(source.city, text, notices.clock()) for text in (earlier, handed.text))
    is_same = bool(old.places & new.places) and old.periods == new.periods
    return not is_same or (not new.is_update and reader.is_over(source, handed.document_id))


def _of_item(handed: PendingDocument, city: City) -> Row:
    row = next(json_rows.rows(handed.extra))
    if not {"text", "title", "location"} & row.fields.keys():
        row.fields["text"] = handed.text
    elif not row.features and "city_wide" not in row.fields:  # the reader then finds the times in the text
        with suppress(InputError):
            spans = [" - ".join(_local(each, city) for each in span if each) for span in ready.spans(row)]
            row.fields["text"] = "\n".join([row.text("text"), *spans])
    return row


def _local(written: str, city: City) -> str:
    moment = Dates([written], city.timezone).get(written)
    return moment.at.astimezone(city.timezone).strftime("%Y-%m-%d" if moment.is_day else "%Y-%m-%d %H:%M")
