"""Each feed's state in one word, with what to do about it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import polars as pl

from tocsin._core.clock import to_datetime
from tocsin.app.settings import Settings
from tocsin.signals.record import ATTENTION
from tocsin.signals.selection import Selection
from tocsin.signals.source import Feed, Source
from tocsin.signals.sources import gdelt, user
from tocsin.signals.store import totals
from tocsin.signals.store.database import Database, Transaction
from tocsin.signals.store.log import LastPoll

STALE_AFTER_TURNS = 3

_TIME = pl.Datetime("us", "UTC")
SCHEMA = pl.Schema(
    {
        "name": pl.String(),
        "source": pl.String(),
        "title": pl.String(),
        "enabled": pl.Boolean(),
        "state": pl.String(),
        "detail": pl.String(),
        "records": pl.Int64(),
        "last_success": _TIME,
        "last_attempt": _TIME,
        "next_fetch": _TIME,
        "progress": pl.Struct({"done": pl.Int64(), "total": pl.Int64}),
    }
)


@dataclass
class Activity:
    """What the scheduler is doing for a feed at this moment."""

    next_fetch: int | None = None
    progress: tuple[int, int] | None = None


@dataclass(frozen=True)
class Situation:
    settings: Settings
    offline: bool
    activity: dict[str, Activity] | None  # None when no server is collecting
    lacking: dict[str, str]  # by feed, what the user must still set up
    now: int


def is_enabled(feed: Feed, settings: Settings) -> bool:
    return settings.feeds.get(feed.name, feed.on_by_default)


def count_records(db: Transaction, feeds: Iterable[tuple[Source, Feed]]) -> dict[str, int]:
    """By feed, the records of its source. GDELT's articles are counted apart from its events."""
    records = totals.by_source(db)
    of_articles = totals.by_source(db, Selection(kinds=(ATTENTION,))).get(gdelt.SOURCE.name, 0)
    records[gdelt.SOURCE.name] = records.get(gdelt.SOURCE.name, 0) - of_articles
    return {
        feed.name: of_articles if feed.name == gdelt.articles.FEED else records.get(source.name, 0)
        for source, feed in feeds
    }


def without_feeds(database: Database, sources: Iterable[Source]) -> dict[str, int]:
    """By title, the records of the sources that only files fill, such as UCDP."""
    with database.reading() as db:
        records = totals.by_source(db)
    return {
        source.title: records[source.name]
        for source in sources
        if source.name in records and not source.feeds and source.name != user.SOURCE.name
    }


def of_feed(
    source: Source, feed: Feed, last: LastPoll | None, records: int, situation: Situation
) -> dict[str, Any]:
    activity = (situation.activity or {}).get(feed.name, Activity())
    state, detail = _state(feed, last, situation)
    is_scheduled = state not in ("off", "not_configured", "offline", "paused")
    return {
        "name": feed.name,
        "source": source.name,
        "title": feed.title,
        "enabled": is_enabled(feed, situation.settings),
        "state": state,
        "detail": detail,
        "records": records,
        "last_success": to_datetime(last.succeeded_at) if last else None,
        "last_attempt": to_datetime(last.attempted_at) if last else None,
        "next_fetch": to_datetime(activity.next_fetch) if is_scheduled else None,
        "progress": activity.progress and dict(zip(("done", "total"), activity.progress, strict=True)),
    }


def _state(feed: Feed, last: LastPoll | None, situation: Situation) -> tuple[str, str]:
    is_serving = situation.activity is not None
    if not is_enabled(feed, situation.settings):
        return "off", "Its switch on the Sources page is off."
    if feed.name in situation.lacking:
        return "not_configured", situation.lacking[feed.name]
    if situation.offline:
        return "offline", "Nothing is fetched in offline mode. Files still load."
    if situation.settings.paused:
        return "paused", "Collecting is paused on the Sources page."
    if last is None:
        return (
            "waiting",
            "The first fetch is under way." if is_serving else "Run `tocsin serve` to collect it.",
        )
    # The wait after a failure may be longer than several turns.
    is_backing_off = is_serving and last.ending in ("failing", "rate_limited")
    if not is_backing_off and situation.now - last.attempted_at > STALE_AFTER_TURNS * feed.every:
        return "stale", "Catching up." if is_serving else "Run `tocsin serve` to catch up."
    return last.ending, last.detail
