"""Retention deletes day by day unattended, and holds what one input would delete in bulk."""

import shutil
from dataclasses import replace

import pytest

from tests.support.records import MONDAY, batch, event
from tocsin._core.clock import DAY
from tocsin.app import signals
from tocsin.app.workspace import Workspace
from tocsin.errors import InputError
from tocsin.signals.batch import Covered

YEAR = 365


def days(numbers, each=3):
    return batch(*(event(MONDAY + day * DAY) for day in numbers for _ in range(each)))


def polled(records, day):
    span = Covered("gdelt", "gdelt-events", MONDAY + day * DAY, MONDAY + day * DAY + 900, polled=True)
    return replace(records, coverage=(span,))


def stored(workspace):
    with workspace.database.reading() as db:
        return db.value("SELECT count(*) FROM events")


def two_years_later():
    return MONDAY + 2 * YEAR * DAY


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    directory = tmp_path_factory.mktemp("archive")
    (directory / "tocsin.toml").write_text("retention_days = 90")
    with Workspace(directory, two_years_later) as workspace:
        assert workspace.ingest(days(range(90))).pruned == 0
    return directory


@pytest.fixture
def archive(original, tmp_path):
    """Ninety days of records, with as many days of retention."""
    with Workspace(shutil.copytree(original, tmp_path / "data"), two_years_later) as workspace:
        yield workspace


@pytest.mark.parametrize(
    "stray",
    [days([89, 89, 89 + YEAR], each=1), days([99], each=1), polled(days([700], each=2000), 700)],
    ids=["a mistyped year", "a mistyped day", "a first poll"],
)
def test_one_input_deletes_nothing_and_the_operator_is_told(archive, stray):
    assert archive.ingest(stray).pruned == 0
    assert stored(archive) == 270 + stray.records.height
    assert "`tocsin prune`" in signals.retention_warning(archive)


def test_a_stray_date_does_not_even_take_one_day(archive):
    archive.settings.change({"retention_days": 200})
    assert archive.ingest(days([202], each=1)).pruned == 0
    assert "6 of the 271" in signals.retention_warning(archive)


def test_a_date_in_the_future_deletes_nothing_when_the_clock_reaches_it(archive):
    assert (archive.ingest(days([10 * YEAR], each=1)).pruned, signals.retention_warning(archive)) == (0, None)
    archive.clock = lambda: MONDAY + 20 * YEAR * DAY
    assert archive.ingest(days([])).pruned == 0
    assert "270 of the 271" in signals.retention_warning(archive)


@pytest.mark.parametrize("mistyped", [9, 60])
def test_a_shorter_setting_waits_and_deletes_no_more_than_was_shown(archive, mistyped):
    archive.settings.change({"retention_days": mistyped})
    assert archive.ingest(days([])).pruned == 0
    shown = signals.retention_due(archive).records
    with pytest.raises(InputError, match="look again"):
        signals.confirm_retention(archive, shown // 2)
    assert signals.confirm_retention(archive, shown) == shown
    assert (stored(archive), signals.retention_warning(archive)) == (3 * (mistyped + 1), None)


def test_days_and_weeks_go_unattended_and_a_feeds_old_records_hold_nothing_up(archive):
    arrivals = [days([90]), days([91]), days(range(92, 99)), polled(days([-500] * 9 + [99]), 99)]
    assert [archive.ingest(each).pruned for each in arrivals] == [0, 3, 21, 3]
    assert (stored(archive), signals.retention_warning(archive)) == (3 * 91, None)
