"""Earthquakes, from the US Geological Survey."""

from collections.abc import Iterable, Iterator
from functools import cache, partial
from typing import Annotated, Any

import msgspec
import polars as pl

from tocsin._core.clock import DAY, HOUR, MINUTE, Span, to_datetime
from tocsin.config import Days, Options, Url
from tocsin.documents import Document
from tocsin.errors import FeedError, InputError, PartialError, RateLimitError
from tocsin.formats.tables import dates, detection, values
from tocsin.formats.tables.delimited import header_key
from tocsin.formats.tables.table import Table
from tocsin.geo import bundle, countries
from tocsin.signals import hazards
from tocsin.signals.batch import Batch, Outcome
from tocsin.signals.source import Feed, Poll, Source
from tocsin.signals.sources import replies, spans

# JOINED: Recognises USGS's earthquakes by their columns: its own CSV, or its GeoJSON made into any kind of table.


UNNAMED = "at:"  # starts the key of an earthquake whose id is not known; its time and position follow

_PAGE = "/earthquakes/eventpage/"
_TEXTS = ("id", "ids", "net", "code", "place", "type", "status", "url")
_SPELLINGS = {
    "lat": "latitude",
    "lon": "longitude",
    "lng": "longitude",
    "long": "longitude",
    "magnitude": "mag",
}
# A user's own table of earthquakes has a `mag` too, but none of USGS's bookkeeping.
_MARKS = {"ids", "net", "nst", "dmin", "magtype", "magsource", "magnst", "locationsource", "horizontalerror"}
_POSITIONS = ("geometry", "coordinates", "geometrycoordinates")
# Longitude first, as in "POINT Z (142.4 38.3 29)" or "[142.4, 38.3, 29]".
_PAIR = r"(?<longitude>-?\d+(?:\.\d+)?)[,\s]+(?<latitude>-?\d+(?:\.\d+)?)"


def _table_features(document: Document) -> list[dict[str, Any]] | None:
    """Give the rows as GeoJSON features, or None if the file is something else."""
    keys = detection.json_keys(document)
    if keys is not None and not _is_header(keys):
        return None
    tables = detection.find_tables(document, lambda table: _is_header(table.header))
    return [feature for table in tables for feature in _features(table)] if tables else None


def _columns(header: Iterable[str]) -> dict[str, int]:
    """A feature's `properties.type` wins over its own `type`."""
    names = sorted(enumerate(map(header_key, header)), key=lambda pair: pair[1].startswith("properties"))
    bare = ((place, name.removeprefix("properties")) for place, name in names)
    return {_SPELLINGS.get(name, name): place for place, name in bare}


def _is_header(header: Iterable[str]) -> bool:
    names = _columns(header).keys()
    is_placed = names >= {"latitude", "longitude"} or not names.isdisjoint(_POSITIONS)
    is_marked = not names.isdisjoint(_MARKS) or names >= {"id", "place", "updated"}
    return is_placed and is_marked and names >= {"time", "mag"}


def _features(table: Table) -> Iterator[dict[str, Any]]:
    wanted = (*_TEXTS, *_POSITIONS, "time", "updated", "mag", "latitude", "longitude")
    rows = table.read({name: place for name, place in _columns(table.header).items() if name in wanted})
    if not {"latitude", "longitude"} <= {*rows.columns}:
        position = _as_text(rows[next(name for name in _POSITIONS if name in rows.columns)])
        rows = rows.with_columns(position.str.extract_groups(_PAIR).struct.unnest())
    read = rows.select(
        *(values.text(pl.col(name)).replace("Feature", None) for name in _TEXTS if name in rows.columns),
        *(_milliseconds(rows[name]) for name in ("time", "updated") if name in rows.columns),
        # What is no number stays as it is, so that its row fails and is not skipped.
        mag=pl.coalesce(values.number(pl.col("mag")).cast(pl.String), values.text(pl.col("mag"))),
        lat=values.degrees(rows["latitude"], "NS"),
        lon=values.degrees(rows["longitude"], "EW"),
    )
    for row in read.iter_rows(named=True):
        id, geometry = _id(row), {"coordinates": [row["lon"], row["lat"]]}
        url = row.get("url") or (id and f"https://earthquake.usgs.gov{_PAGE}{id}")
        if "id" not in row and not id:
            id = f"{UNNAMED}{row['time']},{row['lat']},{row['lon']}"
        yield {"id": id, "geometry": geometry, "properties": row | {"url": url}}


def _id(row: dict[str, Any]) -> str | None:
    """Give a row's id. Where that column was dropped, several others hold it."""
    in_parts = row.get("net") and row.get("code") and row["net"] + row["code"]
    in_url = (row.get("url") or "").partition(_PAGE)[2].partition("/")[0]
    return row.get("id") or in_url or in_parts or (row.get("ids") or "").strip(",").partition(",")[0] or None


def _as_text(positions: pl.Series) -> pl.Series:
    """GeoParquet has them as WKB, which arrives here in hexadecimal."""
    if not positions.str.contains(r"^[0-9a-fA-F]+$").all():
        return positions
    import shapely

    points = shapely.from_wkb(positions.to_list(), on_invalid="ignore")
    return pl.Series(shapely.to_wkt(points).tolist(), dtype=pl.String)


def _milliseconds(cells: pl.Series) -> pl.Series:
    """USGS's times are in UTC, also where a program has dropped their zone."""
    return (dates.to_epochs(cells) * 1000).alias(cells.name)


# JOINED: The normaliser of USGS's GeoJSON, which its summary feeds and its catalogue share.


NAME = "usgs"
SITE = "earthquake.usgs.gov"
CONFIDENCE = 0.95
# Severity rises evenly from 0 to 1 between these magnitudes.
SLIGHT_MAGNITUDE, GRAVE_MAGNITUDE = 4, 8
MILLISECONDS_FROM = 1e11


class UsgsOptions(Options, frozen=True):
    min_magnitude: Annotated[float, msgspec.Meta(ge=-5, le=10)] = 4.5
    history_days: Days = 28
    summary_url: Url = f"https://{SITE}/earthquakes/feed/v1.0/summary"
    query_url: Url = f"https://{SITE}/fdsnws/event/1/query"


class Properties(msgspec.Struct):
    time: replies.Number | None = (
        None  # in milliseconds, unless another program has made seconds of both times
    )
    updated: replies.Number | None = None
    mag: replies.Number | None = None
    type: str | None = None
    status: str | None = None
    place: str | None = None
    ids: str | None = None
    url: str | None = None


class Quake(msgspec.Struct):
    id: replies.Text
    properties: Properties
    geometry: Any = None

    @property
    def per_second(self) -> int:
        """A small `time` may be a real earthquake of 1970, but nothing was last updated then."""
        updated = self.properties.updated
        return 1 if updated and updated < MILLISECONDS_FROM else 1000

    @property
    def version(self) -> int | None:
        """In whole seconds, so that one version is the same in a table and in GeoJSON."""
        updated = self.properties.updated
        return int(updated // self.per_second) * 1000 if updated else None

    @property
    def names(self) -> list[str]:
        """Each network that records an earthquake gives it an id, and any of them may become the main one."""
        return [self.id, *filter(None, (self.properties.ids or "").split(","))]


def _is_quake(item: Any) -> bool:
    """A user's own table of earthquakes has a `mag` too, but none of USGS's bookkeeping."""
    fields = replies.properties(item)
    is_marked = "ids" in fields or SITE in str(fields.get("url"))
    return is_marked and "mag" in fields and "id" in item and isinstance(fields.get("time"), int | float)


LAYOUT = replies.Layout(
    provider="USGS",
    holder="features",
    hint=r'"mag"\s*:|earthquake\.usgs\.gov',
    is_item=_is_quake,
    is_envelope=lambda reply: "features" in reply and SITE in str(reply.get("metadata")),
)


def read(document: Document, options: UsgsOptions) -> Batch | None:
    features = LAYOUT.saved(document)
    if features is None and (features := _table_features(document)) is None:
        return None
    return normalise(features, options.min_magnitude).covering_its_records(NAME, NAME)


def normalise(features: list[Any], min_magnitude: float) -> Batch:
    """Also withdraws what is deleted, revised to below the threshold, or now known by another id."""
    outdated: list[tuple[str, int | None]] = []
    outcomes = replies.convert_items(features, partial(_candidate, min_magnitude, outdated))
    # A file of several replies may hold one earthquake under its old id and under its new one.
    by_revision = sorted(outcomes.accepted, key=lambda pair: pair[0].revision)
    main_ids = {
        name: each.source_event_id
        for each, item in by_revision
        for name in replies.validate(item, Quake).names
    }
    for candidate, _ in by_revision:
        candidate.source_event_id = main_ids[candidate.source_event_id]
    return outcomes.batch(NAME).withdrawing(NAME, dict(sorted(outdated, key=lambda pair: pair[1] or 0)))


def _candidate(
    min_magnitude: float, outdated: list[tuple[str, int | None]], item: Any
) -> replies.Candidate | None:
    quake = replies.validate(item, Quake)
    facts = quake.properties
    if (facts.status or "").lower() == "deleted":
        # A duplicate is deleted too, and its other ids may be those of the event that stays.
        outdated.append((quake.id, quake.version))
        return None
    if facts.mag is None:
        return None
    if facts.mag < min_magnitude or (facts.type or "earthquake").lower() != "earthquake":
        outdated += [(name, quake.version) for name in quake.names]
        return None
    if facts.time is None:
        raise InputError("no time")
    lat, lon = replies.validate(quake.geometry, replies.Point).position
    outdated += [(name, quake.version) for name in quake.names if name != quake.id]
    return replies.Candidate(
        source_event_id=quake.id,
        themes=[NAME, "hazard", *[hazards.NO_ID] * quake.id.startswith(UNNAMED), "earthquake"],
        ts_epoch_s=int(facts.time // quake.per_second),
        lat=lat,
        lon=lon,
        location_precision="exact",
        location_confidence=CONFIDENCE,
        country_iso=_country(lat, lon, facts.place or ""),
        severity=min(1, max(0, (facts.mag - SLIGHT_MAGNITUDE) / (GRAVE_MAGNITUDE - SLIGHT_MAGNITUDE))),
        headline=" — ".join(filter(None, [f"M {facts.mag:.1f} earthquake", facts.place])),
        outlet_domains=[SITE],
        urls=replies.links(facts.url),
        revision=(facts.updated or 0,),
        version=quake.version,
    )


def _country(lat: float, lon: float, place: str) -> str:
    """Most earthquakes are at sea, and there the end of "22 km NE of Hualien, Taiwan" tells."""
    from tocsin.geo import outlines

    if ashore := outlines.country_at(lat, lon):
        return ashore
    name = place.rpartition(",")[2].strip().removesuffix(" region")
    # Before countries, since CA is California here.
    if name in _states():
        return "USA"
    return (countries.iso3(name) if len(name) > 3 else None) or ""


@cache
def _states() -> frozenset[str]:
    rows = bundle.regions().filter(country="USA").select("name", "postal", "territory").iter_rows()
    return frozenset(label for *labels, territory in rows if not territory for label in labels)


# JOINED: Reads USGS's cached summary of the last day, and asks its catalogue only for gaps and late revisions.


SUMMARIES = {"4.5": 4.5, "2.5": 2.5, "1.0": 1.0}
# Asking for a little less than the threshold shows an earthquake that is revised to below it.
MAGNITUDE_MARGIN = 0.5
# The summary is up to a few minutes old, and so is the catalogue's answer.
LAG = 5 * MINUTE
REVISED_FOR = 30 * DAY
REVISIONS_EVERY = HOUR
DAYS_PER_QUERY = 30
PAGE_SIZE = 5_000
MAX_PAGES = 10


def poll(turn: Poll) -> Iterator[Batch]:
    wanted = turn.options.min_magnitude - MAGNITUDE_MARGIN
    level = next((name for name, least in SUMMARIES.items() if least <= wanted), "all")
    body = turn.http.get(f"{turn.options.summary_url.rstrip('/')}/{level}_day.geojson")
    day = Span(turn.now - DAY + LAG, turn.now)
    yield spans.covering(normalise(LAYOUT.received(body), turn.options.min_magnitude), NAME, NAME, day)
    try:
        yield from _revisions(turn)
        yield from _gaps(turn, day.start)
    except RateLimitError:
        raise
    except FeedError as error:
        raise PartialError(f"The last day is loaded, but not the time before: {error}") from None


def _revisions(turn: Poll) -> Iterator[Batch]:
    """Only the catalogue tells of deletions, and of changes to earthquakes over a day old."""
    first, last = turn.coverage.filter("polled").select(pl.min("start_epoch_s"), pl.max("end_epoch_s")).row(0)
    # After a restart, the last look lies up to one interval before the last poll.
    since = turn.memory.setdefault("revised_until", last - REVISIONS_EVERY if last else turn.now)
    if first is None or turn.now - since < REVISIONS_EVERY:
        return
    span = Span(max(first, since - REVISED_FOR, turn.keep_since or first), turn.now)
    for features in _pages(turn, span, updatedafter=_iso(since - LAG), includedeleted="true"):
        yield normalise(features, turn.options.min_magnitude)
    turn.memory["revised_until"] = turn.now


def _gaps(turn: Poll, before: int) -> Iterator[Batch]:
    step = DAYS_PER_QUERY * DAY
    gaps = spans.missed(turn, before=before, history=turn.options.history_days * DAY, reach=turn.now)
    wanted = [
        Span(max(gap.start, end - step), end) for gap in gaps for end in range(gap.end, gap.start, -step)
    ]
    for done, span in enumerate(wanted):
        turn.report_progress(done, len(wanted))
        outcome = Outcome.FETCHED
        for features in _pages(turn, span):
            outcome = Outcome.FETCHED if len(features) < PAGE_SIZE else Outcome.TRUNCATED
            yield normalise(features, turn.options.min_magnitude)
        yield spans.covering(Batch(), NAME, NAME, span, outcome)


def _pages(turn: Poll, span: Span, **filters: str) -> Iterator[list[Any]]:
    query = filters | {
        "format": "geojson",
        "starttime": _iso(span.start),
        "endtime": _iso(span.end),
        "minmagnitude": f"{turn.options.min_magnitude - MAGNITUDE_MARGIN:g}",
        "orderby": "time",
        "limit": str(PAGE_SIZE),
    }
    for page in range(MAX_PAGES):
        body = turn.http.get(turn.options.query_url, params=query | {"offset": str(1 + page * PAGE_SIZE)})
        # No result may come as status 204.
        features = LAYOUT.received(body) if body else []
        yield features
        if len(features) < PAGE_SIZE:
            return


def _iso(epoch: int) -> str:
    return f"{to_datetime(epoch):%Y-%m-%dT%H:%M:%S}"


SOURCE = Source(
    name=NAME,
    title="USGS",
    read=read,
    feeds=(Feed(name=NAME, title="USGS earthquakes", poll=poll, every=5 * MINUTE),),
    options=UsgsOptions,
    revises=True,
)
