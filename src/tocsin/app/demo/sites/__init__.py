"""The demo's invented web sites. The real monitor reads their last few days, with no network."""

import tomllib
from collections.abc import Callable, Mapping
from datetime import datetime
from html import escape
from pathlib import Path
from typing import Any

from tocsin._core.clock import HOUR
from tocsin._core.http import Http, Reply
from tocsin._core.retry import Pacer
from tocsin.app.demo.towns import dated
from tocsin.app.watch import Monitor
from tocsin.errors import StatusError
from tocsin.watch.crawler.reader import Crawler
from tocsin.watch.fetcher import Fetcher

_PLAN = Path(__file__).with_name("sites.toml")


class _Past(Http):
    """The sites as they were some hours ago. It opens no connection."""

    def __init__(self, plan: dict[str, Any], now: datetime) -> None:
        self._plan, self._now = plan, now
        self.hours_ago: int = plan["runs"][0]

    def clock(self) -> int:
        return int(self._now.timestamp()) - self.hours_ago * HOUR

    def version(self, versions: Mapping[str, Any]) -> Any:
        return versions[min((ago for ago in versions if int(ago) >= self.hours_ago), key=int)]

    def exchange(self, url: str, *_: object, **__: object) -> Reply:
        pages = self._plan["pages"]
        if url in pages:
            page = self.version(pages[url])
            if isinstance(page, int):
                raise StatusError(f"the site answered with status {page}", page, b"")
            title, *lines = map(escape, dated(page, self._now).splitlines())
            body = f"<h1>{title}</h1>" + "".join(f"<p>{line}</p>" for line in lines if line)
        else:
            body = "".join(f'<p><a href="{each}">Read</a></p>' for each in pages if each.startswith(url))
        return Reply(200, url, {}, f"<html><body><main>{body}</main></body></html>".encode())


def watch_all(directory: Path, now: datetime, after_run: Callable[[], None] = lambda: None) -> None:
    """`now` is in the zone of the sites' town."""
    plan = tomllib.loads(_PLAN.read_text("utf-8"))
    past, catalog = _Past(plan, now), directory / "catalog.csv"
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
