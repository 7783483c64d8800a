"""Weather alerts from the US National Weather Service.

An alert is a chain of messages that issue, update and end it. Each chain becomes one record, and its messages
are stored too, since together they give its area.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
import polars as pl

from tocsin._core.clock import DAY, MINUTE, Span, to_datetime, to_epoch
from tocsin.config import Options, Url
from tocsin.documents import Document
from tocsin.errors import InputError
from tocsin.geo import bundle, countries, weather_areas
from tocsin.signals import warnings
from tocsin.signals.batch import Batch
from tocsin.signals.duplicate_hazards import Extent, extent_of
from tocsin.signals.record import record_ids
from tocsin.signals.source import Feed, Poll, Source, polled_span
from tocsin.signals.sources import replies
from tocsin.signals.warnings import Listing

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry

# The service reissues a live alert about daily. It also lists, among a message's expired references,
# last year's alert of the same number, and a silence this long is what tells the two apart.
MAX_MESSAGE_GAP = 4 * DAY

NAME = warnings.SOURCE
CONFIDENCE = 0.65
SEVERITIES = {"extreme": 1.0, "severe": 0.75, "moderate": 0.5, "minor": 0.25}
# Zone codes start with a state, with one of these seas and lakes, or with a Pacific nation that Guam serves.
WATERS = frozenset("AM AN GM LC LE LH LM LO LS PH PK PM PS PZ SL".split())  # noqa: SIM905
PACIFIC_NATIONS = ("FM", "MH", "PW")

EVERY = 10 * MINUTE

# As in /O.CON.KRAH.TO.W.0001.000000T0000Z-220323T2115Z/
_VTEC = re.compile(r"/([A-Z])\.([A-Z]{3})\.([A-Z]{4}\.[A-Z]{2}\.[A-Z]\.\d{4})\.")

_OWN_FIELDS = {"messageType", "geocode", "areaDesc", "sent", "onset", "effective"}


class NoaaOptions(Options, frozen=True):
    url: Url = "https://api.weather.gov/alerts/active"


class Vtec(NamedTuple):
    """A VTEC code, by which the service says what a message does to which event."""

    mode: str  # T in a test
    action: str
    event: str  # office, phenomenon, significance, and a number that starts again each year


class Link(NamedTuple):
    """A message's place in a chain. Links sort by the time they were sent."""

    sent: int
    id: str


class Reference(msgspec.Struct):
    identifier: str = ""
    sent: str | None = None


class Parameters(msgspec.Struct, rename={"vtec": "VTEC", "expired": "expiredReferences"}):
    vtec: list[str] = []
    expired: list[str] = []


class Geocode(msgspec.Struct, rename="upper"):
    ugc: list[str] | None = None
    same: list[str] | None = None


class Message(msgspec.Struct, rename="camel", dict=True):
    """One message, as the properties of a GeoJSON feature give it."""

    id: replies.Text
    event: replies.Text
    status: str = "Actual"
    message_type: str = "Alert"
    severity: str | None = None
    sent: str | None = None
    effective: str | None = None
    onset: str | None = None
    expires: str | None = None
    ends: str | None = None
    geocode: Geocode | None = None
    affected_zones: list[str] | None = None
    references: list[Reference] | None = None
    parameters: Parameters | None = None

    @property
    def begins(self) -> int:
        if not (moment := self.onset or self.effective or self.sent):
            raise InputError("no onset, effective or sent time")
        return to_epoch(moment)

    @property
    def link(self) -> Link:
        return Link(to_epoch(self.sent) if self.sent else self.begins, self.id)

    @property
    def lasts_until(self) -> int:
        """The hazard's end. Without one it is `expires`, which is only when the message goes stale."""
        sent, stated = self.link.sent, replies.time_or_none(self.ends) or replies.time_or_none(self.expires)
        if self.action == "EXP":
            return stated or sent
        return stated if stated and stated >= sent else max(sent, self.begins) + warnings.DEFAULT_DURATION

    @property
    def states(self) -> list[str]:
        """The first two letters of each zone or county code."""
        return [code[:2] for code in self._ugc or self._counties]

    @cached_property
    def codes(self) -> list[str]:
        """The codes of the message's counties and zones on land.

        The service redraws zones, so for one that has no bundled outline the message's counties stand in. If
        it names none, the code is kept and covers no ground.
        """
        on_land = (ugc for ugc in self._ugc or self._counties if ugc[:2] in weather_areas.region_ids())
        return sorted({code for ugc in on_land for code in self._codes_for(ugc)})

    def _codes_for(self, ugc: str) -> list[str]:
        state, number = ugc[:2], ugc[3:]
        if number in ("000", "ALL"):
            return [state]
        spellings = [f"{state}F{number}", ugc] if ugc[2:3] == "Z" and self._names_fire_zones else [ugc]
        counties = [each for each in self._counties if each[:2] == state]
        known = [*filter(weather_areas.is_known, spellings)][:1]
        return known or [*filter(weather_areas.is_known, counties)] or [ugc]

    @cached_property
    def _names_fire_zones(self) -> bool:
        if self.affected_zones:
            return any("/fire/" in url for url in self.affected_zones)
        return warnings.kind_of(self.event) == "fire weather"

    @property
    def _ugc(self) -> list[str]:
        return [code.strip().upper() for code in (self.geocode and self.geocode.ugc) or []]

    @cached_property
    def _counties(self) -> list[str]:
        return [*filter(None, map(weather_areas.county_of, (self.geocode and self.geocode.same) or []))]

    @cached_property
    def vtecs(self) -> list[Vtec]:
        """The message's VTEC codes. An upgrade lists the event that it ends before the one it starts."""
        return [
            Vtec(*each) for each in _VTEC.findall(" ".join(self.parameters.vtec if self.parameters else []))
        ]

    @property
    def vtec(self) -> Vtec | None:
        return self.vtecs[-1] if self.vtecs else None

    @property
    def action(self) -> str:
        """The VTEC action, or else the CAP message type. Some cancellations have the type Alert."""
        kind = self.message_type.strip().title()
        if not self.vtec:
            return kind if kind in ("Update", "Cancel") else "Alert"
        return "CAN" if kind == "Cancel" and self.vtec.action != warnings.UPGRADING else self.vtec.action

    @property
    def is_test(self) -> bool:
        return self.status.lower() != "actual" or bool(self.vtec and self.vtec.mode == "T")

    @property
    def is_cancellation(self) -> bool:
        """Whether it cancels or upgrades the alert. The stronger alert has a message of its own."""
        return self.action in (*warnings.CANCELLING, warnings.UPGRADING)

    @cached_property
    def history(self) -> list[Link]:
        """This message and those that it follows, oldest first."""
        own = self.link
        if self.vtec and self.vtec.action == "NEW":
            return [own]
        live = [
            Link(replies.time_or_none(each.sent) or own.sent - 1, each.identifier)
            for each in self.references or []
            if each.identifier
        ]
        links = [own, *live]
        earliest = min(links).sent
        for link in sorted(self._expired(), reverse=True):
            if link.sent >= earliest - MAX_MESSAGE_GAP:
                links.append(link)
                earliest = min(earliest, link.sent)
        return sorted(links)

    def _expired(self) -> list[Link]:
        """Read the expired references, which are `sender,id,time` with spaces between them."""
        entries = " ".join(self.parameters.expired).split() if self.parameters else []
        fields = (entry.split(",") for entry in entries)
        return [
            Link(sent, each[1])
            for each in fields
            if len(each) == 3 and (sent := replies.time_or_none(each[2]))
        ]


class Chains:
    """Keys that tie the messages of one alert together, whichever of them have been seen.

    An alert with a VTEC code is keyed by it, and any other by the id of its first message. References alone
    would not do: an alert is often issued in parts, and spreads to further zones, through messages that do
    not refer to each other.
    """

    def __init__(self) -> None:
        self._earlier: dict[str, Link] = {}  # by id; the first message of a chain gives itself

    def add(self, message: Message) -> str:
        """Add a message and return its key so far. A later message may reveal an earlier one."""
        if message.vtec:
            return _vtec_key(message, message.vtec)
        firsts = [self._first(self._earlier.setdefault(link.id, link)) for link in message.history]
        self._earlier |= dict.fromkeys((link.id for link in firsts), min(firsts))
        return min(firsts).id

    def final_key(self, key: str) -> str:
        """Return what a key from `add` has become, once all messages are added."""
        return self._first(self._earlier[key]).id if key in self._earlier else key

    def former_keys(self) -> list[str]:
        """Return the keys under which chains may have been stored before their start was known."""
        return [id for id, earlier in self._earlier.items() if earlier.id != id]

    def _first(self, link: Link) -> Link:
        passed = []
        while (earlier := self._earlier[link.id]).id != link.id:
            passed.append(link.id)
            link = earlier
        self._earlier |= dict.fromkeys(passed, earlier)
        return earlier


def _is_alert(item: Any) -> bool:
    fields = replies.properties(item) or item
    return isinstance(fields, dict) and "event" in fields and len(fields.keys() & _OWN_FIELDS) >= 2


REPLY = replies.ReplyFormat(
    provider="The weather service",
    list_key="features",
    hint=r'"(messageType|UGC|areaDesc|onset)"\s*:|api\.weather\.gov',
    is_item=_is_alert,
    is_envelope=lambda reply: reply.get("features") == [] and "api.weather.gov" in str(reply.get("@context")),
)


def read(document: Document, _options: object = None) -> Batch | None:
    """Read a saved reply, or return None for any other file."""
    alerts = REPLY.read_file(document)
    return None if alerts is None else normalise(alerts).covering_its_records(NAME, NAME)


def poll(context: Poll) -> Iterator[Batch]:
    """Fetch the alerts in force. They cover the present interval and no earlier time."""
    body = context.http.get(
        context.options.url, params={"status": "actual"}, headers={"Accept": "application/geo+json"}
    )
    batch = normalise(REPLY.read_reply(body))
    if batch.records.height or not batch.failures.height:  # an unreadable reply is evidence of nothing
        listing = Listing(context.options.url, context.now, context.memory.get("polled_at", 0))
        batch = replace(batch, listing=listing)
        context.memory["polled_at"] = context.now
    context.remark(" ".join(batch.notes))
    yield polled_span(batch, NAME, NAME, Span(context.now, context.now + 1).widened(EVERY))


def normalise(alerts: list[Any]) -> Batch:
    """Make a record for each chain of messages, and keep every message beside the records."""
    chains, messages = Chains(), list[tuple[str, warnings.Message]]()
    converted = replies.convert_items(alerts, partial(_candidate, chains, messages))
    boxes = _chain_bounds((chains.final_key(key), message) for key, message in messages)
    for candidate, _ in converted.accepted:
        candidate.source_event_id = key = chains.final_key(candidate.source_event_id)
        extent = Extent(extent_of(candidate.details).ends, boxes[key])
        candidate.details = msgspec.json.encode(extent).decode()
    ids = record_ids(NAME, pl.Series([chains.final_key(key) for key, _ in messages], dtype=pl.String))
    rows = [message._replace(id=id) for id, (_, message) in zip(ids, messages, strict=True)]
    batch = converted.batch(NAME).withdrawing(NAME, chains.former_keys())
    return replace(
        batch,
        messages=pl.DataFrame(rows, warnings.MESSAGE_SCHEMA, orient="row"),
        notes=_unknown_area_notes(rows),
    )


def _candidate(
    chains: Chains, messages: list[tuple[str, warnings.Message]], item: Any
) -> replies.Candidate | None:
    fields = replies.properties(item) or item  # a file may hold the properties alone
    message = replies.validate(fields, Message)
    if message.is_test or (message.states and WATERS.issuperset(message.states)):
        return None
    polygon = _polygon(item.get("geometry"))
    row = _stored_message(message, polygon)
    place = None if message.is_cancellation else _locate(message, polygon)
    key, begins = chains.add(message), row.begins
    messages.append((key, row))
    messages += [
        (_vtec_key(message, ended), row._replace(action=ended.action))
        for ended in message.vtecs[:-1]
        if ended.action in (*warnings.CANCELLING, warnings.UPGRADING)
    ]
    if place is None:
        return None
    addresses = (item.get("id"), fields.get("@id"))
    return replies.Candidate(
        source_event_id=key,
        themes=[NAME, "hazard", "weather", "_".join(re.findall("[a-z0-9]+", message.event.lower()))],
        ts_epoch_s=begins,
        lat=place.lat,
        lon=place.lon,
        location_precision=place.precision,
        location_confidence=CONFIDENCE,
        country_iso=place.country,
        admin1=place.admin1,
        severity=SEVERITIES.get((message.severity or "").lower()),
        headline=message.event,
        outlet_domains=["weather.gov"],
        urls=[url for address in addresses for url in replies.links(str(address))][:1],
        # The record comes from the latest message or, of several, from the one that begins first.
        revision=(row.sent, -begins, message.id),
        version=row.sent * 1000,
        details=msgspec.json.encode(Extent(row.ends)).decode(),
    )


def _stored_message(message: Message, polygon: "BaseGeometry | None") -> warnings.Message:
    return warnings.Message(
        id=0,  # known only when the whole file is read
        message=message.id,
        sent=message.link.sent,
        begins=message.begins,
        ends=message.lasts_until,
        action=message.action,
        follows=[link.id for link in message.history if link.id != message.id],
        codes=message.codes,
        polygon=polygon.wkb if polygon else None,
    )


def _vtec_key(message: Message, vtec: Vtec) -> str:
    return f"{vtec.event}.{to_datetime(message.history[0].sent).year}"


def _chain_bounds(messages: Iterable[tuple[str, warnings.Message]]) -> dict[str, bundle.BBox | None]:
    """Return each chain's bounds. A large alert comes as several messages, each for some of its zones."""
    import shapely

    boxes: dict[str, list[bundle.BBox]] = defaultdict(list)
    for key, message in messages:
        if message.is_ending:
            boxes.setdefault(key, [])
        elif message.polygon:
            boxes[key].append(shapely.from_wkb(message.polygon).bounds)
        else:
            boxes[key] += weather_areas.boxes(message.codes)
    return {key: weather_areas.enclosing(each) for key, each in boxes.items()}


def _unknown_area_notes(messages: Iterable[warnings.Message]) -> tuple[str, ...]:
    codes = {code for each in messages if not (each.polygon or each.is_ending) for code in each.codes}
    if not (unknown := sorted(code for code in codes if not weather_areas.boxes([code]))):
        return ()
    named = ", ".join(unknown[:5]) + " and others" * (len(unknown) > 5)
    return (
        f"Tocsin has no outline of {named}, so an alert there reaches only a zone for the whole country.",
    )


class _Location(NamedTuple):
    lat: float
    lon: float
    admin1: str | None
    country: str = "USA"
    precision: str = "admin1"


def _locate(message: Message, polygon: "BaseGeometry | None") -> _Location:
    state = next((_states()[code] for code in message.states if code in _states()), None)
    if polygon:
        centre = polygon.centroid
        return state._replace(lat=centre.y, lon=centre.x) if state else _Location(centre.y, centre.x, None)
    if state is None:
        raise InputError("no outline and no known state")
    return state


@cache
def _states() -> dict[str, _Location]:
    rows = bundle.regions().filter(country="USA").select("postal", "lat", "lon").iter_rows()
    nations = {code: countries.iso3(code) or "" for code in PACIFIC_NATIONS}
    return {code: _Location(lat, lon, code) for code, lat, lon in rows} | {
        code: _Location(*countries.positions()[iso3], None, iso3, "country") for code, iso3 in nations.items()
    }


class Polygon(msgspec.Struct, tag="Polygon"):
    coordinates: list[list[list[replies.Number]]]


class MultiPolygon(msgspec.Struct, tag="MultiPolygon"):
    coordinates: list[list[list[list[replies.Number]]]]


class GeometryCollection(msgspec.Struct, tag="GeometryCollection"):
    geometries: list[Polygon | MultiPolygon]


def _polygon(geometry: Any) -> "BaseGeometry | None":
    """Return the alert's outline, or None if it is unreadable: its counties and zones still place it."""
    if not geometry:
        return None
    import shapely

    with suppress(shapely.errors.ShapelyError, msgspec.ValidationError):
        outline = msgspec.convert(geometry, Polygon | MultiPolygon | GeometryCollection, strict=False)
        shape = shapely.from_geojson(msgspec.json.encode(outline))
        if not (shape.is_valid and shape.geom_type == "Polygon"):
            shape = shapely.union_all(shapely.make_valid(shapely.get_parts(shape), method="structure"))
        if shape.area and shapely.box(-180, -90, 180, 90).covers(shape):
            return shape
    return None


SOURCE = Source(
    name=NAME,
    title="NOAA/NWS",
    read=read,
    feeds=(Feed(name=NAME, title="NOAA/NWS alerts", poll=poll, every=EVERY),),
    options=NoaaOptions,
    revises=True,
)
