"""The demo's workspace: synthetic records, invented towns, zones and web sites, ending at the present."""

import math
import tempfile
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from html import escape
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from tocsin._core.clock import HOUR, to_datetime
from tocsin._core.http import Http, Reply
from tocsin._core.retry import Pacer
from tocsin.alerts.zones import Circle, Country, Route
from tocsin.app import alerts, nearby
from tocsin.app.demo import FIRST_TOWN, records
from tocsin.app.notices import Notices
from tocsin.app.watch import Monitor
from tocsin.app.workspace import Workspace
from tocsin.app.zones import Zones
from tocsin.errors import StatusError
from tocsin.notices.notice import SourceDocument
from tocsin.signals.sources import synthetic
from tocsin.streets.geometry import Pairs, Plane, as_geojson
from tocsin.streets.importers.city import CitySpec, add_city
from tocsin.watch.crawler.reader import Crawler
from tocsin.watch.fetcher import Fetcher

_DATA = Path(__file__).with_name("data")

# An island where the Atlantic has none, so that nobody takes it for a real place.
_LON, _LAT, _ZONE = -39.0, 38.0, "Atlantic/Azores"
_PLANE = Plane((_LON, _LAT, _LON, _LAT))

_STEP = 25  # metres between vertices, which bending needs
_METRES_A_HOUSE = 12
_SETBACK = 14  # metres from a street to its houses


@contextmanager
def demo_workspace() -> Iterator[Workspace]:
    """Give a workspace that is deleted afterwards. It fetches nothing and sends nothing."""
    with (
        tempfile.TemporaryDirectory(prefix="tocsin-demo-") as directory,
        Workspace(Path(directory)) as workspace,
    ):
        workspace.offline = True
        batch = synthetic.read(records.generate(workspace.clock()))
        assert batch is not None
        workspace.ingest(batch)
        add_towns(workspace.directory, workspace.notices)
        _add_zones(workspace.zones)
        now = now_in(FIRST_TOWN, workspace.notices)
        watch_sites(workspace.directory, now, after_run=workspace.zones.detector.detect)
        alerts.scan_signals(workspace)
        yield workspace


def add_towns(directory: Path, notices: Notices) -> None:
    """Import the invented towns and read their notices, as a real city's would be."""
    for name in (FIRST_TOWN, "primerovo"):
        town = tomllib.loads((_DATA / f"{name}.toml").read_text("utf-8"))
        _import_town(directory, town)
        now = now_in(town["name"], notices)
        for notice in town["notices"]:
            list(notices.pipeline.work(notices.pipeline.accept(town["name"], [_document(notice, now)])))


def now_in(town: str, notices: Notices) -> datetime:
    """Return the present in a town's time zone."""
    return to_datetime(notices.clock()).astimezone(notices.cities.get(town).timezone)


def watch_sites(directory: Path, now: datetime, after_run: Callable[[], None] = lambda: None) -> None:
    """Let the real monitor read the invented sites' last few days. `now` is in their town's time zone."""
    plan = tomllib.loads((_DATA / "sites.toml").read_text("utf-8"))
    past, catalog = _PastSites(plan, now), directory / "catalog.csv"
    with Monitor(directory, past.clock, offline=True) as monitor:
        monitor.fetcher = Fetcher(directory, Crawler(past, Pacer(sleep=lambda _: None), past.clock))
        for fields in plan["sources"]:
            monitor.add(fields)
        for past.hours_ago in plan["runs"]:
            catalog.write_text(past.version(plan["catalog"]), "utf-8")
            if monitor.catalog():
                monitor.run_due()
            else:
                monitor.set_catalog(str(catalog))
                monitor.run()
            after_run()
            if past.hours_ago >= plan["acknowledged_until"]:
                monitor.mark([change["id"] for change in monitor.changes("pending")], "acknowledged")


def _add_zones(zones: Zones) -> None:
    """Add three zones, whose alerts are raised as any are, but sent nowhere."""
    zones.targets.is_muted = True
    city = zones.cities.get(FIRST_TOWN)
    lat, lon, _ = nearby.locate(city, "28 Chapel Street")
    road = city.geocode("Station Road between Gull Street and Tanner Street")["geometry"]
    way = Route(as_geojson(shapely.geometry.shape(road)), 60)
    zones.add({"name": "Home", "area": Circle(lat, lon, 220), "quiet_hours": "22:00-07:00"})
    zones.add(
        {"name": "Way to work", "area": way, "colour": "#9333ea", "categories": ["traffic", "road-block"]}
    )
    zones.add({"name": "Kenya", "area": Country("KEN"), "colour": "#0d9488", "topics": ["hotspots"]})


class _PastSites(Http):
    """An HTTP client that serves the invented sites as they were some hours ago, with no connection."""

    def __init__(self, plan: dict[str, Any], now: datetime) -> None:
        self._plan, self._now = plan, now
        self.hours_ago: int = plan["runs"][0]

    def clock(self) -> int:
        return int(self._now.timestamp()) - self.hours_ago * HOUR

    def version(self, versions: Mapping[str, Any]) -> Any:
        """Pick the version that was current then, from those keyed by their age in hours."""
        return versions[min((ago for ago in versions if int(ago) >= self.hours_ago), key=int)]

    def exchange(self, url: str, *_: object, **__: object) -> Reply:
        pages = self._plan["pages"]
        if url in pages:
            page = self.version(pages[url])
            if isinstance(page, int):
                raise StatusError(f"the site answered with status {page}", page, b"")
            title, *lines = map(escape, _fill_in_dates(page, self._now).splitlines())
            body = f"<h1>{title}</h1>" + "".join(f"<p>{line}</p>" for line in lines if line)
        else:
            body = "".join(f'<p><a href="{each}">Read</a></p>' for each in pages if each.startswith(url))
        return Reply(200, url, {}, f"<html><body><main>{body}</main></body></html>".encode())


def _import_town(directory: Path, town: dict[str, Any]) -> None:
    shore = shapely.Polygon(town["shore"]).buffer(-120).buffer(120)
    with tempfile.TemporaryDirectory() as folder:
        streets, boundary = Path(folder, "streets.geojson"), Path(folder, "boundary.geojson")
        streets.write_bytes(msgspec.json.encode(list(_features(town))))
        boundary.write_bytes(msgspec.json.encode([_feature(shore, {})]))
        add_city(directory, town["name"], CitySpec(_ZONE, town["language"], streets, boundary=boundary))


def _features(town: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for kind, streets in town["streets"].items():
        for name, path in streets.items():
            line = shapely.LineString(path)
            yield _feature(line, {"name": name, "highway": kind})
            yield from _houses(name, line) if name in town["numbered"] else ()
    for site in town["sites"]:
        shape = shapely.box(*site["at"]) if len(site["at"]) == 4 else shapely.Point(site["at"])
        yield _feature(shape, {key: value for key, value in site.items() if key != "at"})


def _houses(street: str, line: shapely.LineString) -> Iterator[dict[str, Any]]:
    sides = line.offset_curve(-_SETBACK), line.offset_curve(_SETBACK)
    for number in range(1, int(line.length / _METRES_A_HOUSE)):
        house = sides[number % 2].interpolate(number * _METRES_A_HOUSE)
        yield _feature(house, {"addr:street": street, "addr:housenumber": str(number)})


def _feature(shape: BaseGeometry, tags: dict[str, str]) -> dict[str, Any]:
    geometry = _PLANE.geojson(shapely.transform(shapely.segmentize(shape, _STEP), _bent))
    return {"type": "Feature", "properties": tags, "geometry": geometry}


def _bent(metres: Pairs) -> Pairs:
    """Bend the straight grids of the files, so that they follow a winding river."""
    x, y = metres.T
    bent = x + 130 * np.sin(y / 420) * np.exp(-np.abs(x) / 900) + 1j * (y + 55 * np.sin(x / 520 + 1))
    turned = bent * np.exp(1j * math.radians(9))
    return np.column_stack([turned.real, turned.imag])


@dataclass(frozen=True)
class _Later:
    """Indexed with a number, it gives the time that many units from now."""

    now: datetime
    unit: timedelta

    def __getitem__(self, count: int | str) -> datetime:
        return self.now + int(count) * self.unit


def _fill_in_dates(text: str, now: datetime) -> str:
    """Fill in a text's dates: `{day[2]:%A}` is the weekday in two days, and `{hour[1]:%H}` the next hour."""
    return text.strip().format(day=_Later(now, timedelta(days=1)), hour=_hours(now))


def _hours(now: datetime) -> _Later:
    return _Later(now.replace(minute=0, second=0), timedelta(hours=1))


def _document(notice: dict[str, Any], now: datetime) -> SourceDocument:
    text, published = _fill_in_dates(notice["text"], now), _hours(now)[-notice.get("hours_ago", 0)]
    return SourceDocument(id=notice["id"], text=text, source=notice["source"], published=published)
