"""IODA, at Georgia Tech, which reports drops in a whole country's internet connectivity."""

import math
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec

from tocsin._core.clock import DAY, HOUR, MINUTE, Span
from tocsin.config import Options, Url
from tocsin.documents import Document
from tocsin.errors import InputError
from tocsin.geo import countries
from tocsin.signals.batch import Batch, Outcome
from tocsin.signals.source import Feed, Poll, Source, polled_span
from tocsin.signals.sources import replies

NAME = "ioda"
SITE = "ioda.inetintel.cc.gatech.edu"
CONFIDENCE = 0.55
# A score is the drop in percent times its minutes. Severity is its logarithm between these.
MIN_SCORE, MAX_SCORE = 100, 100_000

# The method of IODA's experimental alerts from a forecast, which its own dashboard leaves out.
FORECAST = "sarima"

WINDOW = 6 * HOUR
MAX_CATCH_UP = 7 * DAY
PAGE_SIZE = 500
MAX_PAGES = 20
# IODA looks 14 days back for the start of an outage, and gives that moving edge for an older one.
MAX_DURATION = 14 * DAY - HOUR

REPLY = replies.ReplyFormat(
    provider="IODA",
    list_key="data",
    hint=r'"datasource"\s*:|"outages\.events"',
    is_item=lambda item: isinstance(item, dict) and {"location", "start", "datasource"} <= item.keys(),
    is_envelope=lambda reply: reply.get("type") == "outages.events",
)


class IodaOptions(Options, frozen=True):
    url: Url = f"https://api.{SITE}/v2/outages/events"


class Outage(msgspec.Struct):
    location: str
    start: replies.Number
    datasource: replies.Text
    method: replies.Text
    score: replies.Number
    duration: Annotated[float, msgspec.Meta(ge=0, le=1e15)] | None = None
    overlaps_window: bool | None = None


def read(document: Document, _options: object = None) -> Batch | None:
    """Read a saved reply, or return None for any other file."""
    outages = REPLY.read_file(document)
    return None if outages is None else normalise(outages).covering_its_records(NAME, NAME)


def normalise(outages: list[Any]) -> Batch:
    return replies.convert_items(outages, _candidate).batch(NAME)


def poll(context: Poll) -> Iterator[Batch]:
    """Fetch the outages from the oldest gap until now.

    The span always ends now, because IODA closes an unfinished outage at the end that was asked for.
    """
    recent = context.now - WINDOW
    gaps = context.gaps(before=recent, max_age=MAX_CATCH_UP)
    span = Span(gaps[-1].start if gaps else recent, context.now)
    query = {
        "entityType": "country",
        "from": span.start,
        "until": span.end,
        "format": "codf",
        "ignoreMethods": f"*.{FORECAST}",
        "limit": PAGE_SIZE,
    }
    previous = None
    for page in range(MAX_PAGES):
        params = {name: str(value) for name, value in (query | {"page": page}).items()}
        outages = REPLY.read_reply(context.http.get(context.options.url, params=params))
        if len(outages) < PAGE_SIZE:
            yield polled_span(normalise(outages), NAME, NAME, span)
            return
        if outages == previous:
            break
        previous = outages
        yield normalise(outages)
    context.remark("IODA's list did not come to an end, so outages may be left out.")
    yield polled_span(Batch(), NAME, NAME, span, Outcome.TRUNCATED)


def severity(score: float) -> float:
    return min(1, math.log(max(score, MIN_SCORE) / MIN_SCORE, MAX_SCORE / MIN_SCORE))


def _candidate(item: Any) -> replies.Candidate | None:
    outage = replies.validate(item, Outage)
    entity, _, code = outage.location.partition("/")
    if entity != "country":
        raise InputError("the location is not a country")
    if len(code) != 2 or not (country := countries.iso3(code)):
        raise InputError("unknown country")
    code, start, duration = code.upper(), int(outage.start), int(outage.duration or 0)
    if outage.method == FORECAST or (outage.overlaps_window and duration >= MAX_DURATION):
        return None
    lat, lon = countries.positions()[country]
    return replies.Candidate(
        source_event_id=f"{code}-{start}-{outage.datasource}-{outage.method}",
        themes=[NAME, "internet_outage", outage.datasource, outage.method],
        ts_epoch_s=start,
        lat=lat,
        lon=lon,
        location_precision="country",
        location_confidence=CONFIDENCE,
        country_iso=country,
        severity=severity(outage.score),
        headline=f"Internet outage ({outage.datasource}, {outage.method}) — {countries.names()[country]}",
        outlet_domains=[SITE],
        urls=[f"https://{SITE}/country/{code}?from={start}&until={start + duration}"],
        version=(start + duration) * 1000,
    )


SOURCE = Source(
    name=NAME,
    title="IODA",
    read=read,
    feeds=(Feed(name=NAME, title="IODA internet outages", poll=poll, every=15 * MINUTE),),
    options=IodaOptions,
    revises=True,
)
