"""The server's own scheduler watches a site and tells a webhook. Only the clock is the test's."""

import pytest

from tests.support import town
from tests.support.alerts import LONGER, OAK, Hook, circle
from tests.support.council import Council
from tests.support.standin import Reply, eventually
from tocsin._core.clock import HOUR
from tocsin.app import scheduler
from tocsin.app.scheduler import Scheduler


@pytest.fixture
def workspace(open_workspace, monkeypatch):
    monkeypatch.setattr(scheduler, "_LONG_INTERVAL", 0.02)
    monkeypatch.setattr(scheduler, "_SHORT_INTERVAL", 0.02)
    feeds = [feed.name for _, feed in open_workspace().feeds]
    workspace = open_workspace("[feeds]\n" + "".join(f"{name} = false\n" for name in feeds))
    town.add(workspace.directory)
    return workspace


def test_scheduled_runs_tell_of_each_change_once_and_of_an_outage_as_an_outage(workspace, stand_in, clock):
    council, resident, operator = Council(stand_in), Hook(stand_in, "/resident"), Hook(stand_in, "/operator")
    workspace.zones.targets.add({"name": "resident", "url": resident.url})
    workspace.zones.targets.add({"name": "operator", "url": operator.url, "health": True})
    workspace.zones.add({"name": "home", "area": circle(), "targets": ["resident"]})
    council.publish("oak", "Water outage", OAK)
    source = {"name": "council", "type": "list", "url": council.list_url, "city": "town"}
    workspace.monitor.add(source | {"interval_minutes": 60, "options": {"delay": 0}})

    def runs():
        return [run for run in workspace.monitor.runs() if run["finished_at"]]

    def an_hour_passes():
        before = len(runs())
        clock.now += HOUR
        eventually(lambda: len(runs()) > before)

    def reasons(hook):
        return [body["reason"] for body in hook.bodies]

    with Scheduler(workspace).running():
        an_hour_passes()
        eventually(lambda: reasons(resident) == ["new"])
        an_hour_passes()

        working = dict(stand_in.routes)
        stand_in.routes |= {path: Reply(status=503) for path in working if path.startswith("/notices")}
        an_hour_passes()
        workspace.zones.detector.detect()  # dates the outage from this run, however busy the machine
        an_hour_passes()
        eventually(lambda: reasons(operator) == ["broken"])
        stand_in.routes |= working
        an_hour_passes()
        eventually(lambda: reasons(operator) == ["broken", "recovered"])

    council.publish("oak", "Water outage", LONGER)  # while the server is down
    with Scheduler(workspace).running():
        an_hour_passes()
        eventually(lambda: len(resident.requests) == 2)
        an_hour_passes()

    workspace.zones.detector.detect()
    workspace.zones.targets.send_all()
    assert reasons(resident) == ["new", "extended"]
    assert reasons(operator) == ["broken", "recovered"]
    assert {run["trigger_type"] for run in runs()} == {"cron"}
