"""What is scanned again, and how much of that visitors can cause."""

import pytest

from tests.support.buckets import skip_buckets  # noqa: F401
from tests.support.hotspots import LAST, add, burst, found, steady
from tocsin._core.clock import to_datetime
from tocsin.app import hotspots
from tocsin.signals.hotspots import significance
from tocsin.signals.hotspots.hotspot import Scan
from tocsin.signals.selection import Selection


def test_only_a_stream_that_changed_is_modelled_again(open_workspace, monkeypatch):
    workspace = open_workspace()
    add(workspace, steady() + burst())
    add(workspace, steady(), source="usgs")
    before = found(workspace)
    modelled, forecast = [], significance.forecast
    monkeypatch.setattr(significance, "forecast", lambda tally: modelled.append(tally) or forecast(tally))
    add(workspace, burst(1, start=LAST), source="usgs")
    assert [each.id for each in found(workspace)] == [each.id for each in before] != []
    assert {tally.stream.source for tally in modelled} == {"usgs"}


def test_visitors_get_a_share_of_the_time_and_then_what_was_found_before(clock):
    rationed, began = hotspots.RationedScanCache(clock), clock.now

    def work(_):
        clock.now += 10
        return Scan(to_datetime(clock.now), to_datetime(clock.now), 0.05, [], [])

    def ask(theme, state=0):
        return rationed.get((Selection(themes=(theme,)), 0.05), state, work)

    first = ask("first")
    for number in range(3):
        ask(str(number))
    with pytest.raises(hotspots.BusyError):
        ask("one too many")
    assert (ask("first", state=1), clock.now) == (first, began + 40)
    clock.now += 60
    assert ask("first", state=1) != first
