"""The part of the migration from store format 1 that needs the reader, and so cannot be SQL."""

from contextlib import suppress

from msgspec.structs import replace

from tocsin._core.sqlite import Connection, Database
from tocsin.errors import TocsinError
from tocsin.notices import store
from tocsin.notices.notice import Notice
from tocsin.notices.periods import Timespan
from tocsin.notices.pipeline import links
from tocsin.notices.reader import Context, Period
from tocsin.streets.city import Cities, City


def settle_open_ends(database: Database, cities: Cities) -> None:
    """Let the stored notices that merely omit their end go stale. Those of a missing city stay open."""
    with database.reading() as db:
        waiting = db.execute("SELECT id, city FROM notices_to_upgrade").fetchall()
    for id, name in waiting:
        with suppress(TocsinError):
            city = cities.get(name)
            with database.writing() as db:
                if db.execute("DELETE FROM notices_to_upgrade WHERE id = ?", [id]).rowcount:
                    _settle(db, store.get_notice(db, id), city)


def _settle(db: Connection, notice: Notice, city: City) -> None:
    from tocsin.notices.rules.builtin import BuiltinReader

    def timed(periods: tuple[Timespan, ...]) -> tuple[Timespan, ...]:
        return notice.timed((Period(each.start, each.end) for each in periods), city.timezone)

    read = BuiltinReader().extract(notice.part, Context(city, notice.published, notice.source))
    notice.extraction = replace(notice.extraction, until_further_notice=read.until_further_notice)
    notice.periods = timed(notice.periods)
    notice.shapes = tuple(replace(shape, periods=timed(shape.periods)) for shape in notice.shapes)
    store.save_notice(db, notice)
    if notice.link and any(period.stale_at for period in notice.periods):
        links.refresh(db, notice.link.incident_id)
        store.save_incident(db, replace(store.get_incident(db, notice.link.incident_id), changed_at=None))
