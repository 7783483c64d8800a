"""GDACS, the alert service for large natural disasters of the UN and the European Commission."""

import html
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Annotated, Any

import msgspec

from tocsin._core.clock import DAY, MINUTE, Span, to_epoch
from tocsin.config import Options, Url
from tocsin.documents import Document, decode
from tocsin.errors import InputError
from tocsin.geo import countries
from tocsin.signals.batch import Batch
from tocsin.signals.duplicate_hazards import Extent
from tocsin.signals.source import Feed, Poll, Source, polled_span
from tocsin.signals.sources import replies

NAME = "gdacs"
SEVERITIES = {"green": 0.25, "orange": 0.65, "red": 1.0}
THEMES = {
    "DR": "drought",
    "EQ": "earthquake",
    "FL": "flood",
    "TC": "cyclone",
    "TS": "tsunami",
    "VO": "volcano",
    "WF": "wildfire",
}
EPICENTRE_CONFIDENCE = 0.95
AREA_CONFIDENCE = 0.6

# The list holds a few days. Older entries in it are lasting disasters, and say nothing of the time between.
POLL_COVERS, FILE_COVERS = DAY, 4 * DAY

_OWN_FIELDS = {"eventtype", "eventid", "alertlevel", "fromdate"}
_OUTLINES = ("Polygon", "MultiPolygon", "LineString", "MultiLineString")

# Bounded, since it is parsed again around each item.
_ROOT = re.compile(r"<rss\s[^<>]{0,2000}>")
_ITEM_START = re.compile(r"<item(?:\s[^<>]*)?>")
_NAMESPACE = re.compile(r"""xmlns:[\w.-]+\s*=\s*["']https?://www\.gdacs\.org/?["']""")
_STRAY = re.compile(r"&(?!(?:amp|lt|gt|quot|apos);)|<(?![A-Za-z/!?])")
_OVERLONG = re.compile(r"&#\d{9,};?")  # no character, and `int` refuses the longest
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class GdacsOptions(Options, frozen=True):
    url: Url = "https://www.gdacs.org/xml/rss.xml"


class Disaster(msgspec.Struct):
    """The fields of a disaster, which have the same names in the RSS and in the GeoJSON."""

    eventtype: Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z]+$")]
    eventid: Annotated[int, msgspec.Meta(ge=0)]
    fromdate: str
    todate: str | None = None
    datemodified: str | None = None
    pubDate: str | None = None
    episodeid: int | None = None
    alertlevel: str | None = None
    iso3: str | None = None
    name: str | None = None
    description: str | None = None

    def candidate(self, lat: float, lon: float, title: str | None) -> replies.Candidate:
        from tocsin.geo import areas

        kind, begins = self.eventtype.upper(), _time(self.fromdate)
        is_epicentre, ends = kind == "EQ", _optional_time(self.todate)
        edited = _optional_time(self.datemodified) or _optional_time(self.pubDate) or ends or begins
        version = edited * 1000 + (self.episodeid or 0) % 1000  # the episode orders those of one second
        # Of several countries GDACS gives the first in the alphabet, which may be far from the point.
        country = areas.country_at(lat, lon) or countries.iso3((self.iso3 or "")[:3])
        return replies.Candidate(
            source_event_id=f"{kind}{self.eventid}",
            themes=[NAME, "hazard", THEMES.get(kind, kind.lower())],
            ts_epoch_s=begins,
            lat=lat,
            lon=lon,
            location_precision="exact" if is_epicentre else "admin1",
            location_confidence=EPICENTRE_CONFIDENCE if is_epicentre else AREA_CONFIDENCE,
            country_iso=country or "",
            severity=SEVERITIES.get((self.alertlevel or "").lower()),
            headline=" ".join((title or "").split()) or None,
            outlet_domains=["gdacs.org"],
            urls=[f"https://www.gdacs.org/report.aspx?eventtype={kind}&eventid={self.eventid}"],
            revision=(version,),
            version=version,
            details=None if is_epicentre else msgspec.json.encode(Extent(ends)).decode(),
        )


class Feature(msgspec.Struct):
    properties: Disaster
    geometry: dict[str, Any]


GEOJSON = replies.ReplyFormat(
    provider="GDACS",
    list_key="features",
    hint=r'"alertlevel"\s*:',
    is_item=lambda item: replies.properties(item).keys() >= _OWN_FIELDS,
    is_envelope=lambda reply: False,  # an empty list of GDACS's looks like any other
)


def read(document: Document, _options: object = None) -> Batch | None:
    """Read a saved RSS feed or GeoJSON list, or return None for any other file."""
    head = document.data[: replies.HEAD_BYTES].replace(b"\0", b"")
    if b"gdacs" in head and is_rss(document.text.lstrip()):
        batch = normalise_rss(document.text)
    elif (features := GEOJSON.read_file(document)) is not None:
        batch = normalise_geojson(features)
    else:
        return None
    batch = batch.covering_its_records(NAME, NAME)
    recent = (span._replace(start=max(span.start, span.end - FILE_COVERS)) for span in batch.coverage)
    return replace(batch, coverage=tuple(recent))


def poll(context: Poll) -> Iterator[Batch]:
    """Fetch the current disasters. The address may be that of an RSS feed or of a GeoJSON list."""
    body = context.http.get(context.options.url)
    text = decode(body).lstrip()
    try:
        batch = normalise_rss(text) if is_rss(text) else normalise_geojson(GEOJSON.read_reply(body))
    except InputError as error:
        raise replies.bad_reply_error("GDACS", error) from None
    yield polled_span(batch, NAME, NAME, Span(context.now - POLL_COVERS, context.now))


def is_rss(text: str) -> bool:
    root = _ROOT.search(text, 0, replies.HEAD_BYTES) if text.startswith("<") else None
    return root is not None and _NAMESPACE.search(text, root.start(), replies.HEAD_BYTES) is not None


def normalise_rss(text: str) -> Batch:
    """Make records of an RSS feed. It is not always well-formed, so each item is parsed separately.

    Nothing above the root element reaches the parser, so no entity is ever defined, expanded or fetched.
    """
    root = _ROOT.search(text)
    if root is None or text.find("</rss", root.end()) < 0:
        raise InputError("the feed is cut off; download it again")
    _, *pieces = _ITEM_START.split(text[root.end() :])
    # An item that lacks its end tag ends where the next one starts.
    contents = [re.split("</(?:item|channel)", piece, maxsplit=1)[0].strip() for piece in pieces]
    return replies.convert_items(contents, partial(_from_rss_item, root[0])).batch(NAME)


def normalise_geojson(features: list[Any]) -> Batch:
    return replies.convert_items(features, _from_feature).batch(NAME)


def _time(text: str) -> int:
    """Read a date of the RSS, which is written as in mail, or of the GeoJSON, which is ISO 8601."""
    try:
        return to_epoch(parsedate_to_datetime(text))
    except (ValueError, OverflowError):
        return to_epoch(text)


def _from_feature(item: Any) -> replies.Candidate | None:
    feature = replies.validate(item, Feature)
    # The lists made for maps repeat an event for its track and for each area affected.
    if feature.geometry.get("type") in _OUTLINES:
        return None
    disaster, point = feature.properties, replies.validate(feature.geometry, replies.Point)
    return disaster.candidate(*point.position, disaster.name or disaster.description)


def _from_rss_item(root: str, content: str) -> replies.Candidate:
    fields = _rss_fields(root, content)
    # Older feeds name the event only in the guid.
    if guid := re.fullmatch(r"([A-Z]{2})(\d+)", fields.get("guid", "")):
        fields = {"eventtype": guid[1], "eventid": guid[2]} | fields
    disaster = replies.validate(fields, Disaster)
    latitude_first = fields.get("point", "").split() or [fields.get("lat", ""), fields.get("long", "")]
    if not all(latitude_first):
        raise InputError("missing coordinates")
    point = replies.validate({"coordinates": latitude_first[::-1]}, replies.Point)
    return disaster.candidate(*point.position, fields.get("title"))


def _optional_time(text: str | None) -> int | None:
    with suppress(InputError):
        return _time(text or "")
    return None


def _rss_fields(root: str, content: str) -> dict[str, str]:
    """Return the text of an item's elements and of its `geo:Point`, by name without the namespace."""
    from xml.etree import ElementTree

    escaped = _STRAY.sub(lambda stray: html.escape(stray[0]), _CONTROL.sub("", content))
    try:
        item = ElementTree.fromstring(f"{root}{escaped}</rss>")
    except ElementTree.ParseError:
        raise InputError("the item is not well-formed XML") from None
    return {
        element.tag.rpartition("}")[2]: html.unescape(_OVERLONG.sub("\ufffd", text))
        for element in (*item.iterfind("{*}Point/*"), *item)
        if (text := (element.text or "").strip())
    }


SOURCE = Source(
    name=NAME,
    title="GDACS",
    read=read,
    feeds=(Feed(name=NAME, title="GDACS disasters", poll=poll, every=15 * MINUTE),),
    options=GdacsOptions,
    revises=True,
)
