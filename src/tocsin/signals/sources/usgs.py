"""Earthquakes from the US Geological Survey: its GeoJSON, tables made from it, and its feed."""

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
from tocsin.signals import duplicate_hazards
from tocsin.signals.batch import Batch, Outcome
from tocsin.signals.source import Feed, Poll, Source, polled_span
from tocsin.signals.sources import replies

NO_ID_PREFIX = "at:"  # starts the key of an earthquake whose id is not known; its time and position follow

NAME = "usgs"
SITE = "earthquake.usgs.gov"
CONFIDENCE = 0.95
# Severity rises evenly from 0 to 1 between these magnitudes.
MIN_SEVERITY_MAGNITUDE, MAX_SEVERITY_MAGNITUDE = 4, 8
MILLISECONDS_FROM = 1e11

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

_EVENT_PAGE = "/earthquakes/eventpage/"
_TEXT_COLUMNS = ("id", "ids", "net", "code", "place", "type", "status", "url")
_SPELLINGS = {
    "lat": "latitude",
    "lon": "longitude",
    "lng": "longitude",
    "long": "longitude",
    "magnitude": "mag",
}
# A user's own table of earthquakes has a `mag` too, but none of USGS's bookkeeping.
_OWN_COLUMNS = {
    "ids",
    "net",
    "nst",
    "dmin",
    "magtype",
    "magsource",
    "magnst",
    "locationsource",
    "horizontalerror",
}
_POSITION_COLUMNS = ("geometry", "coordinates", "geometrycoordinates")
# Longitude first, as in "POINT Z (142.4 38.3 29)" or "[142.4, 38.3, 29]".
_PAIR = r"(?<longitude>-?\d+(?:\.\d+)?)[,\s]+(?<latitude>-?\d+(?:\.\d+)?)"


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
    """A GeoJSON feature, as the summary feeds and the catalogue both send it."""

    id: replies.Text
    properties: Properties
    geometry: Any = None

    @property
    def ticks_per_second(self) -> int:
        """The unit of the times. It goes by `updated`, since a small `time` may really be of 1970."""
        updated = self.properties.updated
        return 1 if updated and updated < MILLISECONDS_FROM else 1000

    @property
    def version(self) -> int | None:
        """The last update in milliseconds, cut to the second so that a table and GeoJSON agree."""
        updated = self.properties.updated
        return int(updated // self.ticks_per_second) * 1000 if updated else None

    @property
    def ids(self) -> list[str]:
        """The id from each network that recorded it. Any of them may become the main one."""
        return [self.id, *filter(None, (self.properties.ids or "").split(","))]


def _is_quake(item: Any) -> bool:
    """Tell USGS's features from a user's own earthquakes, which have `mag` but no USGS ids or links."""
    fields = replies.properties(item)
    is_marked = "ids" in fields or SITE in str(fields.get("url"))
    return is_marked and "mag" in fields and "id" in item and isinstance(fields.get("time"), int | float)


REPLY = replies.ReplyFormat(
    provider="USGS",
    list_key="features",
    hint=r'"mag"\s*:|earthquake\.usgs\.gov',
    is_item=_is_quake,
    is_envelope=lambda reply: "features" in reply and SITE in str(reply.get("metadata")),
)


def read(document: Document, options: UsgsOptions) -> Batch | None:
    """Read saved GeoJSON or a table of earthquakes, or return None for any other file."""
    features = REPLY.read_file(document)
    if features is None and (features := _table_features(document)) is None:
        return None
    return normalise(features, options.min_magnitude).covering_its_records(NAME, NAME)


def normalise(features: list[Any], min_magnitude: float) -> Batch:
    """Make records of features, and withdraw those that were deleted, revised down or given a new id."""
    outdated: list[tuple[str, int | None]] = []
    converted = replies.convert_items(features, partial(_candidate, min_magnitude, outdated))
    # A file of several replies may hold one earthquake under its old id and under its new one.
    by_revision = sorted(converted.accepted, key=lambda pair: pair[0].revision)
    main_ids = {
        name: each.source_event_id for each, item in by_revision for name in replies.validate(item, Quake).ids
    }
    for candidate, _ in by_revision:
        candidate.source_event_id = main_ids[candidate.source_event_id]
    return converted.batch(NAME).withdrawing(NAME, dict(sorted(outdated, key=lambda pair: pair[1] or 0)))


def poll(context: Poll) -> Iterator[Batch]:
    """Fetch the cached summary of the last day, then ask the catalogue for revisions and gaps."""
    wanted = context.options.min_magnitude - MAGNITUDE_MARGIN
    level = next((name for name, least in SUMMARIES.items() if least <= wanted), "all")
    body = context.http.get(f"{context.options.summary_url.rstrip('/')}/{level}_day.geojson")
    day = Span(context.now - DAY + LAG, context.now)
    yield polled_span(normalise(REPLY.read_reply(body), context.options.min_magnitude), NAME, NAME, day)
    try:
        yield from _fetch_revisions(context)
        yield from _fetch_gaps(context, day.start)
    except RateLimitError:
        raise
    except FeedError as error:
        raise PartialError(f"The last day is loaded, but not the time before: {error}") from None


def _fetch_revisions(context: Poll) -> Iterator[Batch]:
    """Fetch deletions and changes to earthquakes over a day old, which only the catalogue has."""
    first, last = (
        context.coverage.filter("polled").select(pl.min("start_epoch_s"), pl.max("end_epoch_s")).row(0)
    )
    # After a restart, the last check for revisions lies up to one interval before the last poll.
    since = context.memory.setdefault("revised_until", last - REVISIONS_EVERY if last else context.now)
    if first is None or context.now - since < REVISIONS_EVERY:
        return
    span = Span(max(first, since - REVISED_FOR, context.keep_since or first), context.now)
    for features in _query_catalogue(context, span, updatedafter=_iso(since - LAG), includedeleted="true"):
        yield normalise(features, context.options.min_magnitude)
    context.memory["revised_until"] = context.now


def _fetch_gaps(context: Poll, before: int) -> Iterator[Batch]:
    step = DAYS_PER_QUERY * DAY
    gaps = context.gaps(before=before, history=context.options.history_days * DAY, max_age=context.now)
    wanted = [
        Span(max(gap.start, end - step), end) for gap in gaps for end in range(gap.end, gap.start, -step)
    ]
    for done, span in enumerate(wanted):
        context.report_progress(done, len(wanted))
        outcome = Outcome.FETCHED
        for features in _query_catalogue(context, span):
            outcome = Outcome.FETCHED if len(features) < PAGE_SIZE else Outcome.TRUNCATED
            yield normalise(features, context.options.min_magnitude)
        yield polled_span(Batch(), NAME, NAME, span, outcome)


def _query_catalogue(context: Poll, span: Span, **filters: str) -> Iterator[list[Any]]:
    query = filters | {
        "format": "geojson",
        "starttime": _iso(span.start),
        "endtime": _iso(span.end),
        "minmagnitude": f"{context.options.min_magnitude - MAGNITUDE_MARGIN:g}",
        "orderby": "time",
        "limit": str(PAGE_SIZE),
    }
    for page in range(MAX_PAGES):
        body = context.http.get(
            context.options.query_url, params=query | {"offset": str(1 + page * PAGE_SIZE)}
        )
        # No result may come as status 204.
        features = REPLY.read_reply(body) if body else []
        yield features
        if len(features) < PAGE_SIZE:
            return


def _iso(epoch: int) -> str:
    return f"{to_datetime(epoch):%Y-%m-%dT%H:%M:%S}"


def _candidate(
    min_magnitude: float, outdated: list[tuple[str, int | None]], item: Any
) -> replies.Candidate | None:
    quake = replies.validate(item, Quake)
    fields = quake.properties
    if (fields.status or "").lower() == "deleted":
        # A duplicate is deleted too, and its other ids may be those of the event that stays.
        outdated.append((quake.id, quake.version))
        return None
    if fields.mag is None:
        return None
    if fields.mag < min_magnitude or (fields.type or "earthquake").lower() != "earthquake":
        outdated += [(name, quake.version) for name in quake.ids]
        return None
    if fields.time is None:
        raise InputError("no time")
    lat, lon = replies.validate(quake.geometry, replies.Point).position
    outdated += [(name, quake.version) for name in quake.ids if name != quake.id]
    return replies.Candidate(
        source_event_id=quake.id,
        themes=[NAME, "hazard", *[duplicate_hazards.NO_ID] * quake.id.startswith(NO_ID_PREFIX), "earthquake"],
        ts_epoch_s=int(fields.time // quake.ticks_per_second),
        lat=lat,
        lon=lon,
        location_precision="exact",
        location_confidence=CONFIDENCE,
        country_iso=_country(lat, lon, fields.place or ""),
        severity=min(
            1,
            max(0, (fields.mag - MIN_SEVERITY_MAGNITUDE) / (MAX_SEVERITY_MAGNITUDE - MIN_SEVERITY_MAGNITUDE)),
        ),
        headline=" — ".join(filter(None, [f"M {fields.mag:.1f} earthquake", fields.place])),
        outlet_domains=[SITE],
        urls=replies.links(fields.url),
        revision=(fields.updated or 0,),
        version=quake.version,
    )


def _country(lat: float, lon: float, place: str) -> str:
    """Return the country at the epicentre or, at sea, the one that ends "22 km NE of Hualien, Taiwan"."""
    from tocsin.geo import areas

    if ashore := areas.country_at(lat, lon):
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


def _table_features(document: Document) -> list[dict[str, Any]] | None:
    """Return a table's rows as GeoJSON features, or None if the file is something else."""
    keys = detection.json_keys(document)
    if keys is not None and not _is_header(keys):
        return None
    tables = detection.find_tables(document, lambda table: _is_header(table.header))
    return [feature for table in tables for feature in _rows_as_features(table)] if tables else None


def _columns(header: Iterable[str]) -> dict[str, int]:
    """Return the index of each column by name. `properties.type` wins over a feature's own `type`."""
    names = sorted(enumerate(map(header_key, header)), key=lambda pair: pair[1].startswith("properties"))
    bare = ((index, name.removeprefix("properties")) for index, name in names)
    return {_SPELLINGS.get(name, name): index for index, name in bare}


def _is_header(header: Iterable[str]) -> bool:
    names = _columns(header).keys()
    is_placed = names >= {"latitude", "longitude"} or not names.isdisjoint(_POSITION_COLUMNS)
    is_marked = not names.isdisjoint(_OWN_COLUMNS) or names >= {"id", "place", "updated"}
    return is_placed and is_marked and names >= {"time", "mag"}


def _rows_as_features(table: Table) -> Iterator[dict[str, Any]]:
    wanted = (*_TEXT_COLUMNS, *_POSITION_COLUMNS, "time", "updated", "mag", "latitude", "longitude")
    rows = table.read({name: index for name, index in _columns(table.header).items() if name in wanted})
    if not {"latitude", "longitude"} <= {*rows.columns}:
        position = _as_text(rows[next(name for name in _POSITION_COLUMNS if name in rows.columns)])
        rows = rows.with_columns(position.str.extract_groups(_PAIR).struct.unnest())
    read = rows.select(
        *(
            values.text(pl.col(name)).replace("Feature", None)
            for name in _TEXT_COLUMNS
            if name in rows.columns
        ),
        *(_milliseconds(rows[name]) for name in ("time", "updated") if name in rows.columns),
        # What is no number stays as it is, so that its row fails and is not skipped.
        mag=pl.coalesce(values.number(pl.col("mag")).cast(pl.String), values.text(pl.col("mag"))),
        lat=values.degrees(rows["latitude"], "NS"),
        lon=values.degrees(rows["longitude"], "EW"),
    )
    for row in read.iter_rows(named=True):
        id, geometry = _row_id(row), {"coordinates": [row["lon"], row["lat"]]}
        url = row.get("url") or (id and f"https://earthquake.usgs.gov{_EVENT_PAGE}{id}")
        if "id" not in row and not id:
            id = f"{NO_ID_PREFIX}{row['time']},{row['lat']},{row['lon']}"
        yield {"id": id, "geometry": geometry, "properties": row | {"url": url}}


def _row_id(row: dict[str, Any]) -> str | None:
    """Return a row's id. Where that column was dropped, several others hold it."""
    in_parts = row.get("net") and row.get("code") and row["net"] + row["code"]
    in_url = (row.get("url") or "").partition(_EVENT_PAGE)[2].partition("/")[0]
    return row.get("id") or in_url or in_parts or (row.get("ids") or "").strip(",").partition(",")[0] or None


def _as_text(positions: pl.Series) -> pl.Series:
    """Turn GeoParquet's positions, which arrive as hexadecimal WKB, into WKT."""
    if not positions.str.contains(r"^[0-9a-fA-F]+$").all():
        return positions
    import shapely

    points = shapely.from_wkb(positions.to_list(), on_invalid="ignore")
    return pl.Series(shapely.to_wkt(points).tolist(), dtype=pl.String)


def _milliseconds(cells: pl.Series) -> pl.Series:
    """Read times as UTC, which USGS's are even where a program has dropped their zone."""
    return (dates.to_epochs(cells) * 1000).alias(cells.name)


SOURCE = Source(
    name=NAME,
    title="USGS",
    read=read,
    feeds=(Feed(name=NAME, title="USGS earthquakes", poll=poll, every=5 * MINUTE),),
    options=UsgsOptions,
    revises=True,
)
