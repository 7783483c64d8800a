"""What a zone's calendar holds, and what its subscribers hear, as an incident's status and days change."""

from datetime import timedelta

import icalendar
import pytest

from tests.support.alerts import OAK, PINE, circle
from tocsin._core.clock import DAY, to_datetime
from tocsin.notices import corrections

OAK_ST, PINE_ST = "Oak Street between 2nd and 4th Avenue", "Pine Street between 7th and 8th Avenue"
TWO_DAYS = f"{OAK_ST} is closed on March 5. {PINE_ST} is closed on March 6."


class Subscriber:
    """Fetches the zone's calendar, and checks each time that no entry has vanished or changed unannounced."""

    def __init__(self, resident):
        self.zones, self.key = resident.zones, resident.zone(area=circle(radius=2000)).feed_key
        self.known = {}

    def fetch(self):
        book = icalendar.Calendar.from_ical(self.zones.feed(self.key, "ics", ""))
        assert book.subcomponents
        events = {event.uid: event for event in book.walk("VEVENT")}
        for uid, old in self.known.items():
            assert events[uid] == old or events[uid].sequence > old.sequence
        self.known = events
        return sorted(
            (each.start.day, each["location"].split()[0], each["status"]) for each in events.values()
        )


@pytest.fixture
def calendar(resident):
    subscriber = Subscriber(resident)
    assert subscriber.fetch() == []
    return subscriber


def test_each_day_has_its_own_street_and_may_be_cancelled_alone(resident, calendar):
    resident.publish(TWO_DAYS)
    assert calendar.fetch() == [(5, "Oak", "CONFIRMED"), (6, "Pine", "CONFIRMED")]
    assert not any(";" in each["location"] for each in calendar.known.values())
    resident.hears()
    resident.publish(f"{TWO_DAYS} The closure on March 5 is cancelled.")
    assert calendar.fetch() == [(5, "Oak", "CANCELLED"), (6, "Pine", "CONFIRMED")]
    (heard,) = resident.hears()
    assert "cancelled" in heard["reason"] and "Oak Street" in heard["message"]


def test_a_cancelled_entry_outlives_later_corrections(resident, calendar):
    both = f"{OAK_ST} is closed on March 5 and March 12."
    resident.publish(both)
    calendar.fetch()
    (notice,) = resident.publish(f"Cancelled: {both}")
    calendar.fetch()
    for edit in (
        {"periods": [{"start": "2025-03-20T09:00:00", "end": "2025-03-20T12:00:00"}]},
        {"places": [PINE_ST]},
    ):
        resident.workspace.notices.correct(notice.id, corrections.parse(edit))
        assert calendar.fetch() == [(5, "Oak", "CANCELLED"), (12, "Oak", "CANCELLED")]


def test_the_entries_of_a_split_incident_stay_when_it_is_merged_again(resident, calendar):
    (oak,), (again,) = resident.publish(OAK), resident.publish(OAK, source="utility")
    calendar.fetch()
    resident.hears()
    apart = resident.workspace.notices.split(again.id)
    assert calendar.fetch() == [(4, "Oak", "CONFIRMED")] * 2
    resident.workspace.notices.merge([oak.link.incident_id, apart])
    assert calendar.fetch() == [(4, "Oak", "CANCELLED"), (4, "Oak", "CONFIRMED")]
    assert resident.hears() == []


def test_what_is_postponed_is_off_until_it_has_a_new_day(resident, calendar):
    resident.publish(OAK)
    calendar.fetch()
    resident.hears()
    resident.publish(f"{OAK} This work is postponed until further notice.")
    assert calendar.fetch() == [(4, "Oak", "CANCELLED")]
    assert [body["reason"] for body in resident.hears()] == ["postponed"]
    for day in (17, 24):
        resident.publish(f"{OAK} This work has been rescheduled to March {day}.")
        assert calendar.fetch() == [(4, "Oak", "CANCELLED"), (day, "Oak", "CONFIRMED")]
        ((reason, sentence),) = resident.hears_briefly()
        assert reason == "moved" and sentence.startswith(f"Moved to Mon {day} Mar")


def test_an_open_end_stays_until_the_street_reopens(resident, calendar, clock):
    closed = f"{OAK_ST} is closed from March 2 until further notice."
    resident.publish(closed)
    (heard,) = resident.hears()
    assert heard["end"] is None and "When: from Sun 2 Mar 00:00, until further notice" in heard["message"]
    for _ in range(3):
        assert calendar.fetch() == [(2, "Oak", "CONFIRMED")]
        (event,) = calendar.known.values()
        assert event.end >= to_datetime(clock.now).date() + timedelta(days=7)
        clock.now += 40 * DAY
    assert resident.hears() == []
    resident.publish(f"{closed} Update: the street has reopened.")
    assert [body["reason"] for body in resident.hears()] == ["reopened"]


def test_subscribers_hear_who_withdrew_a_notice_and_keep_their_link(resident):
    resident.zone(area=circle(radius=2000))
    (oak,), _ = resident.publish(OAK), resident.publish(PINE, "pine")
    path = resident.hears()[0]["path"]
    resident.workspace.notices.pipeline.withdraw("town", "council", "pine")
    assert resident.hears_briefly() == [("withdrawn", "The publisher has withdrawn it.")]
    resident.workspace.notices.correct(oak.id, corrections.parse({"relevant": False}))
    assert resident.hears_briefly() == [("withdrawn", "The operator has withdrawn it.")]
    resident.workspace.notices.correct(oak.id, corrections.parse({"relevant": True}))
    assert [(body["reason"], body["path"]) for body in resident.hears()] == [("reinstated", path)]


@pytest.mark.parametrize("time", [" from March 3 until March 20", ""])
def test_a_notice_that_is_placed_days_later_is_told_then(resident, clock, time):
    resident.zone()
    (notice,) = resident.publish(f"Water is off on Nowhere Road{time}.")
    assert resident.hears() == []
    clock.now += 3 * DAY
    resident.workspace.notices.correct(notice.id, corrections.parse({"places": [OAK_ST]}))
    assert (resident.hears_briefly(), resident.hears()) == ([("new",)], [])


def test_a_zone_whose_street_is_cancelled_is_not_told_of_the_other_one(resident):
    resident.zone()
    resident.publish(TWO_DAYS)
    resident.hears()
    resident.publish(f"{TWO_DAYS} The closure on March 5 is cancelled.")
    (heard,) = resident.hears()
    assert (heard["reason"], heard["places"]) == ("cancelled", ["Oak Street (2nd → 4th Avenue)"])


def test_streets_that_exchange_their_days_are_news(resident, calendar):
    resident.publish(TWO_DAYS)
    calendar.fetch()
    assert "\nPine Street (7th → 8th Avenue): Thu 6 Mar 00:00 to 24:00" in resident.hears()[0]["message"]
    resident.publish(f"{OAK_ST} is closed on March 6. {PINE_ST} is closed on March 5.")
    assert [body["reason"] for body in resident.hears()] == ["moved"]
    assert calendar.fetch() == [(5, "Pine", "CONFIRMED"), (6, "Oak", "CONFIRMED")]
