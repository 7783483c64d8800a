"""The demo's workspace, filled with synthetic data that ends at the present."""

import tempfile
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from html import escape
from pathlib import Path
from typing import Any

import shapely

from tocsin._core.clock import HOUR
from tocsin._core.http import Http, Reply
from tocsin._core.retry import Pacer
from tocsin.alerts.zones import Circle, Country, Route
from tocsin.app import alerts, nearby
from tocsin.app.demo import DATA, FIRST_TOWN, records, towns
from tocsin.app.watch import Monitor
from tocsin.app.workspace import Workspace
from tocsin.app.zones import Zones
from tocsin.errors import StatusError
from tocsin.signals.sources import fixtures
from tocsin.streets.geometry import as_geojson
from tocsin.watch.crawler.reader import Crawler
from tocsin.watch.fetcher import Fetcher


@contextmanager
def demo_workspace() -> Iterator[Workspace]:
    """Give a workspace that is deleted afterwards. It fetches nothing and sends nothing."""
    with (
        tempfile.TemporaryDirectory(prefix="tocsin-demo-") as directory,
        Workspace(Path(directory)) as workspace,
    ):
        workspace.offline = True
        batch = fixtures.read(records.generate(workspace.clock()))
        assert batch is not None
        workspace.ingest(batch)
        towns.add_all(workspace.directory, workspace.notices)
        _add_zones(workspace.zones)
        now = towns.now_in(FIRST_TOWN, workspace.notices)
        watch_sites(workspace.directory, now, after_run=workspace.zones.detector.detect)
        alerts.scan_signals(workspace)
        yield workspace


def watch_sites(directory: Path, now: datetime, after_run: Callable[[], None] = lambda: None) -> None:
    """Let the real monitor read the invented sites' last few days. `now` is in their town's time zone."""
    plan = tomllib.loads((DATA / "sites.toml").read_text("utf-8"))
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
            title, *lines = map(escape, towns.fill_in_dates(page, self._now).splitlines())
            body = f"<h1>{title}</h1>" + "".join(f"<p>{line}</p>" for line in lines if line)
        else:
            body = "".join(f'<p><a href="{each}">Read</a></p>' for each in pages if each.startswith(url))
        return Reply(200, url, {}, f"<html><body><main>{body}</main></body></html>".encode())
