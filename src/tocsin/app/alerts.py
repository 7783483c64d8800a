"""The part of raising alerts that needs the signals' store: hotspots, severe events and the feeds' health."""

import polars as pl

from tocsin.alerts import events, topics
from tocsin.alerts.tracker import SourceCondition
from tocsin.app import hotspots
from tocsin.app.rpc import operation
from tocsin.app.workspace import Workspace
from tocsin.signals.store import log

_WORKING = ("live", "quiet", "partial")


def scan_signals(workspace: Workspace) -> None:
    """Scans only for what some zone wants."""
    detector, now = workspace.zones.detector, workspace.clock()
    zones = detector.index().zones.values()
    with workspace.database.reading() as db:
        last_polls = log.last_polls(db)
    titles = {feed.name: feed.title for _, feed in workspace.feeds}
    detector.note_conditions(
        [_condition(name, titles.get(name, name), last) for name, last in last_polls.items()]
    )

    if wanting := [zone for zone in zones if "events" in zone.topics]:
        followed = detector.events()
        with workspace.database.reading() as db:
            scan = events.read(db, wanting, followed, now)
        detector.note_scanned(*events.subjects_of(scan, followed))

    if any("hotspots" in zone.topics for zone in zones) and (found := hotspots.recent(workspace)):
        with workspace.database.reading() as db:
            sql = "SELECT max(ingested_at_epoch_s) FROM events WHERE ts_epoch_s >= ?"
            loaded_at = db.value(sql, [int(min(each.start for each in found).timestamp())]) or now
        detector.note_scanned([topics.hotspot_subject(each, loaded_at) for each in found])


@operation
def look(workspace: Workspace, request: bool) -> pl.DataFrame:
    """For commands. The request says nothing."""
    scan_signals(workspace)
    return pl.DataFrame()


def _condition(name: str, title: str, last: log.LastPoll) -> SourceCondition:
    return SourceCondition(
        name,
        title,
        "working" if last.ending in _WORKING else "broken",
        last.attempted_at,
        last.detail,
        "/sources",
    )
