"""Raising alerts from the signal store, and raising and sending alerts without a server."""

from tocsin._core.inventory import SIGNALS
from tocsin.alerts import events
from tocsin.alerts.tracker import SourceCondition
from tocsin.app import access, hotspots
from tocsin.app.rpc import operation
from tocsin.app.workspace import Workspace
from tocsin.app.zones import Zones
from tocsin.signals.store import log


def raise_alerts(zones: Zones) -> None:
    """Raise every alert that is due, as a running server does in the background."""
    zones.detector.detect()
    if (zones.directory / SIGNALS).exists():
        with access.connect(zones.directory) as backend:
            scan_signals(backend)


@operation
def scan_signals(workspace: Workspace) -> None:
    """Raise alerts for broken feeds, and for severe events and hotspots if any zone wants them."""
    detector, now = workspace.zones.detector, workspace.clock()
    zones = detector.index().zones.values()
    with workspace.database.reading() as db:
        last_polls = log.last_polls(db)
    titles = {feed.name: feed.title for _, feed in workspace.feeds}
    conditions = [
        SourceCondition(name, titles.get(name, name), last.ending, last.attempted_at, last.detail, "/sources")
        for name, last in last_polls.items()
    ]
    detector.track_conditions(conditions)

    if wanting := [zone for zone in zones if "events" in zone.topics]:
        followed = detector.followed_events()
        with workspace.database.reading() as db:
            scan = events.read_scan(db, wanting, followed, now)
        detector.track_scanned(*events.event_subjects(scan, followed))

    if any("hotspots" in zone.topics for zone in zones) and (found := hotspots.recent(workspace)):
        with workspace.database.reading() as db:
            sql = "SELECT max(ingested_at_epoch_s) FROM events WHERE ts_epoch_s >= ?"
            loaded_at = db.value(sql, [int(min(each.start for each in found).timestamp())]) or now
        detector.track_scanned([events.hotspot_subject(each, loaded_at) for each in found])
