"""The normaliser of the weather service's alerts."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
import polars as pl

from tocsin.errors import InputError
from tocsin.geo import bundle, countries, weather_areas
from tocsin.signals import warnings
from tocsin.signals.batch import Batch
from tocsin.signals.hazards import Extent, extent_of
from tocsin.signals.ids import record_ids
from tocsin.signals.sources import items, replies
from tocsin.signals.sources.noaa.chains import Chains, coded_key
from tocsin.signals.sources.noaa.messages import Message

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry

NAME = warnings.SOURCE
CONFIDENCE = 0.65
SEVERITIES = {"extreme": 1.0, "severe": 0.75, "moderate": 0.5, "minor": 0.25}
# Zone codes start with a state, with one of these seas and lakes, or with a Pacific nation that Guam serves.
WATERS = frozenset("AM AN GM LC LE LH LM LO LS PH PK PM PS PZ SL".split())  # noqa: SIM905
PACIFIC_NATIONS = ("FM", "MH", "PW")


def _is_alert(item: Any) -> bool:
    fields = items.properties(item) or item
    return isinstance(fields, dict) and "event" in fields and len(fields.keys() & _OWN_FIELDS) >= 2


_OWN_FIELDS = {"messageType", "geocode", "areaDesc", "sent", "onset", "effective"}

LAYOUT = replies.Layout(
    provider="The weather service",
    holder="features",
    hint=r'"(messageType|UGC|areaDesc|onset)"\s*:|api\.weather\.gov',
    is_item=_is_alert,
    is_envelope=lambda reply: reply.get("features") == [] and "api.weather.gov" in str(reply.get("@context")),
)


class Polygon(msgspec.Struct, tag="Polygon"):
    coordinates: list[list[list[items.Number]]]


class MultiPolygon(msgspec.Struct, tag="MultiPolygon"):
    coordinates: list[list[list[list[items.Number]]]]


class GeometryCollection(msgspec.Struct, tag="GeometryCollection"):
    geometries: list[Polygon | MultiPolygon]


class Outlined(msgspec.Struct):
    geometry: Polygon | MultiPolygon | GeometryCollection


class Place(NamedTuple):
    lat: float
    lon: float
    admin1: str | None
    country: str = "USA"
    precision: str = "admin1"


def normalise(alerts: list[Any]) -> Batch:
    """Make a record for each chain of messages, and keep every message, since together they give its area."""
    chains, messages = Chains(), list[tuple[str, warnings.Message]]()
    sorted_out = items.sort_out(alerts, partial(_candidate, chains, messages))
    boxes = _boxes((chains.settled(key), message) for key, message in messages)
    for candidate, _ in sorted_out.accepted:
        candidate.source_event_id = key = chains.settled(candidate.source_event_id)
        candidate.details = msgspec.json.encode(
            Extent(extent_of(candidate.details).ends, boxes[key])
        ).decode()
    ids = record_ids(NAME, pl.Series([chains.settled(key) for key, _ in messages], dtype=pl.String))
    rows = [message._replace(id=id) for id, (_, message) in zip(ids, messages, strict=True)]
    batch = sorted_out.batch(NAME).withdrawing(NAME, chains.former_keys())
    return replace(
        batch, messages=pl.DataFrame(rows, warnings.MESSAGE_SCHEMA, orient="row"), notes=_notes(rows)
    )


def _boxes(messages: Iterable[tuple[str, warnings.Message]]) -> dict[str, bundle.BBox | None]:
    """Give the bounds of each chain. A large alert comes as several messages, each for some of its zones."""
    import shapely

    boxes: dict[str, list[bundle.BBox]] = defaultdict(list)
    for key, message in messages:
        own = (
            [shapely.from_wkb(message.polygon).bounds]
            if message.polygon
            else weather_areas.boxes(message.codes)
        )
        boxes[key] += [] if message.is_ending else own
    return {key: weather_areas.enclosing(each) for key, each in boxes.items()}


def _notes(messages: Iterable[warnings.Message]) -> tuple[str, ...]:
    codes = {code for each in messages if not (each.polygon or each.is_ending) for code in each.codes}
    if not (unknown := sorted(code for code in codes if not weather_areas.boxes([code]))):
        return ()
    named = ", ".join(unknown[:5]) + " and others" * (len(unknown) > 5)
    return (
        f"Tocsin has no outline of {named}, so an alert there reaches only a zone for the whole country.",
    )


def _candidate(
    chains: Chains, messages: list[tuple[str, warnings.Message]], item: Any
) -> items.Candidate | None:
    message = Message.of(item)
    if message.is_test or (message.states and WATERS.issuperset(message.states)):
        return None
    polygon = _polygon(item.get("geometry"))
    row = _row(message, polygon)
    place = None if message.is_cancellation else _place(message, polygon)
    key, begins = chains.add(message), row.begins
    messages.append((key, row))
    messages += [
        (coded_key(message, ended), row._replace(action=ended.action))
        for ended in message.vtecs[:-1]
        if ended.action in (*warnings.CANCELLING, warnings.UPGRADING)
    ]
    if place is None:
        return None
    addresses = (item.get("id"), (items.properties(item) or item).get("@id"))
    return items.Candidate(
        source_event_id=key,
        themes=[NAME, "hazard", "weather", items.slug(message.event)],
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
        urls=[url for address in addresses for url in items.links(str(address))][:1],
        # The latest message speaks for the chain; of its parts, the one that begins first.
        revision=(row.sent, -begins, message.id),
        version=row.sent * 1000,
        details=msgspec.json.encode(Extent(row.ends)).decode(),
    )


def _row(message: Message, polygon: "BaseGeometry | None") -> warnings.Message:
    return warnings.Message(
        id=0,  # known only when the whole file is read
        message=message.id,
        sent=message.link.sent,
        begins=message.begins,
        ends=message.lasts_until,
        action=message.action,
        follows=[link.id for link in message.lineage if link.id != message.id],
        codes=message.codes,
        polygon=polygon.wkb if polygon else None,
    )


def _place(message: Message, polygon: "BaseGeometry | None") -> Place:
    state = next((_states()[code] for code in message.states if code in _states()), None)
    if polygon:
        centre = polygon.centroid
        return state._replace(lat=centre.y, lon=centre.x) if state else Place(centre.y, centre.x, None)
    if state is None:
        raise InputError("no outline and no known state")
    return state


def _polygon(geometry: Any) -> "BaseGeometry | None":
    """None for an outline that cannot be read: the counties and zones still place the alert."""
    if not geometry:
        return None
    import shapely

    with suppress(shapely.errors.ShapelyError, InputError):
        outline = items.shaped({"geometry": geometry}, Outlined).geometry
        shape = shapely.from_geojson(msgspec.json.encode(outline))
        if not (shape.is_valid and shape.geom_type == "Polygon"):
            shape = shapely.union_all(shapely.make_valid(shapely.get_parts(shape), method="structure"))
        if shape.area and shapely.box(-180, -90, 180, 90).covers(shape):
            return shape
    return None


@cache
def _states() -> dict[str, Place]:
    rows = bundle.regions().filter(country="USA").select("postal", "lat", "lon").iter_rows()
    nations = {code: countries.iso3(code) or "" for code in PACIFIC_NATIONS}
    return {code: Place(lat, lon, code) for code, lat, lon in rows} | {
        code: Place(*countries.positions()[iso3], None, iso3, "country") for code, iso3 in nations.items()
    }
