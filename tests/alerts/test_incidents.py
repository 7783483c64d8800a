"""What a resident is told, and spared, as a city's notices come and change."""

import pytest

from tests.support import town
from tests.support.alerts import LONGER, OAK, PINE, Hook, circle
from tocsin._core.clock import DAY, HOUR, to_epoch
from tocsin.alerts import zones
from tocsin.alerts.zones import Circle, Zone
from tocsin.app.zones import Zones
from tocsin.errors import InputError
from tocsin.notices import corrections

EXTENDED = ("extended", "Now ends Friday 7 March at 17:00, not Tuesday 4 March at 17:00.")
CANCELLED = ("cancelled", "It is cancelled.")


def test_one_alert_and_then_one_for_each_change(resident):
    resident.zone()
    resident.publish(OAK, url="https://council.example/oak")
    resident.publish(PINE, "pine")
    (first,) = resident.hears()
    assert (first["title"], first["url"]) == (
        "Water \u2013 Oak Street (2nd → 4th Avenue)",
        "https://council.example/oak",
    )
    assert "When: Tue 4 Mar 09:00 to 17:00" in first["message"]

    resident.publish(f"{OAK} We apologise.")
    assert resident.hears() == []
    resident.publish(LONGER)
    assert resident.hears_briefly() == [EXTENDED]
    resident.publish(LONGER.replace("from March 4", "from March 6"))
    assert resident.hears_briefly() == [
        ("moved", "Now starts Thursday 6 March at 09:00, not Tuesday 4 March at 09:00.")
    ]
    resident.publish(f"Cancelled: {LONGER}")
    assert resident.hears_briefly() == [CANCELLED]
    assert {body["subject_id"] for body in resident.hook.bodies} == {first["subject_id"]}
    assert len({body["id"] for body in resident.hook.bodies}) == 4


def test_a_second_publisher_is_no_second_alert(resident):
    resident.zone()
    (first,) = resident.publish(OAK)
    assert len(resident.hears()) == 1
    again = "No water on Oak St from 2nd Ave to 4th Ave on March 4, 9:00 to 17:10."
    (second,) = resident.publish(again, source="utility")
    assert second.link.incident_id == first.link.incident_id
    assert resident.hears() == []


def test_overlapping_zones_tell_a_target_once_and_name_only_its_own(resident, stand_in):
    other = Hook(stand_in, "/other")
    resident.zones.targets.add({"name": "other", "url": other.url})
    resident.zone()
    resident.zone("town", {"type": "city", "city": "Town"})
    resident.zone("neighbour", targets=["other"])
    for text in (OAK, LONGER):
        resident.publish(text)
        (heard,) = resident.hears()
        assert sorted(zone["name"] for zone in heard["zones"]) == ["home", "town"]
    assert [[zone["name"] for zone in body["zones"]] for body in other.bodies] == [["neighbour"]] * 2


def test_each_zone_has_its_own_filters(resident):
    way = {"type": "LineString", "coordinates": [town.at(400, -100), town.at(400, 600), town.at(1300, 600)]}
    route = {"type": "route", "geometry": way, "width_m": 40}
    resident.zone("commute", route, categories=["road-block", "traffic"])
    resident.zone("utility", route, sources=["Utility"])
    resident.zone("world", route, topics=["events"])
    resident.publish(OAK, source="utility")
    resident.publish(PINE, "pine")
    heard = {body["places"][0][:3]: [zone["name"] for zone in body["zones"]] for body in resident.hears()}
    assert heard == {"Oak": ["utility"], "Pin": ["commute"]}


def test_a_city_wide_incident_touches_every_zone_of_the_city(resident):
    resident.zone()
    resident.zone("abroad", {"type": "circle", "lat": 48, "lon": 2})
    resident.publish("Weather warning: a storm is expected citywide on March 4 from 2 pm to 11 pm.")
    assert [[zone["name"] for zone in body["zones"]] for body in resident.hears()] == [["home"]]


def test_only_what_changes_in_the_zone_is_news(resident):
    resident.zone()
    resident.publish(OAK)
    resident.hears()
    resident.publish(OAK.replace(" from M", " and on Pine Street between 7th and 8th Avenue from M"))
    assert resident.hears() == []
    resident.publish(OAK.replace("Oak", "Pine"))
    assert resident.hears_briefly() == [("moved", "It no longer concerns this place.")]
    resident.publish(LONGER.replace("Oak", "Pine"))
    assert resident.hears() == []
    resident.publish(OAK)
    assert resident.hears_briefly() == [("new",)]


def test_spreading_to_a_targets_other_zone_is_a_follow_up(resident):
    resident.zone()
    resident.zone("work", circle(1300, 600))
    resident.publish(OAK)
    resident.hears()
    resident.publish(OAK.replace(" from M", " and on Pine Street between 7th and 8th Avenue from M"))
    assert resident.hears_briefly() == [("grown", "Now also: Pine Street (7th → 8th Avenue).")]


def test_merging_and_splitting_are_not_news(resident):
    resident.zone(area=circle(radius=900))
    (oak,) = resident.publish(OAK)
    (elm,) = resident.publish(
        "Elm Street is closed between 5th and 6th Avenue on March 6 from 8:00 to 12:00.", "elm"
    )
    assert len(resident.hears()) == 2
    notices = resident.workspace.notices
    notices.merge([elm.link.incident_id, oak.link.incident_id])
    assert resident.hears() == []
    notices.split(oak.id)
    assert resident.hears() == []
    resident.publish(LONGER)
    assert resident.hears_briefly() == [EXTENDED]


def test_the_zone_of_an_absorbed_incident_goes_on_hearing(resident):
    resident.zone()
    (oak,), (pine,) = resident.publish(OAK), resident.publish(PINE, "pine")
    resident.hears()
    resident.workspace.notices.merge([pine.link.incident_id, oak.link.incident_id])
    assert resident.hears() == []
    resident.publish(LONGER)
    assert resident.hears_briefly() == [EXTENDED]


def test_a_notice_that_leaves_its_incident_for_another_street_is_news(resident):
    resident.zone(area=circle(radius=2000))
    resident.publish(OAK)
    resident.publish(OAK, source="utility")
    resident.hears()
    resident.publish(OAK.replace("Oak Street between 2nd and 4th", "Pine Street between 7th and 8th"))
    assert resident.hears_briefly() == [("grown", "Now also: Pine Street (7th → 8th Avenue).")]


def test_what_is_taken_down_or_corrected_away_is_withdrawn(resident):
    resident.zone(area=circle(radius=2000))
    resident.publish(OAK)
    (pine,) = resident.publish(PINE, "pine")
    resident.hears()
    resident.workspace.notices.pipeline.withdraw("town", "council", "oak")
    resident.workspace.notices.correct(pine.id, corrections.parse({"relevant": False}))
    assert [body["reason"] for body in resident.hears()] == ["withdrawn"] * 2
    assert resident.hears() == []


def test_the_past_is_no_news_but_a_late_extension_is(resident, clock):
    resident.zone()
    resident.publish(OAK.replace("March 4", "February 20"), "old")
    resident.publish(OAK)
    assert len(resident.hears()) == 1
    clock.now += 3 * DAY
    assert resident.hears() == []
    resident.publish(LONGER)
    assert resident.hears_briefly() == [EXTENDED]


def test_what_is_under_way_is_told_once_to_a_new_zone_and_to_a_new_target(resident, stand_in):
    resident.publish(OAK.replace("March 4", "February 20"), "over")
    resident.publish(OAK)
    resident.zone()
    assert resident.hears_briefly() == [("new",)]
    resident.zones.edit("home", {"area": circle(radius=150)})
    resident.zone("next door", circle(450))
    assert resident.hears() == []

    other = Hook(stand_in, "/other")
    resident.zones.targets.add({"name": "other", "url": other.url})
    resident.zones.edit("home", {"targets": ["phone", "other"]})
    assert resident.hears() == []
    resident.publish(LONGER)
    assert resident.hears_briefly() == [EXTENDED]
    assert [body["reason"] for body in other.bodies] == ["new", "extended"]


def test_a_restart_repeats_nothing_and_misses_nothing(resident, clock):
    resident.zone()
    resident.publish(OAK)
    resident.hears()
    resident.publish(LONGER)
    for _ in range(2):
        with Zones(resident.workspace.directory, clock) as resident.zones:
            resident.hears()
    assert [body["reason"] for body in resident.hook.bodies] == ["new", "extended"]


def test_quiet_hours_hold_alerts_and_leave_only_the_last_word(resident, clock):
    resident.zone(quiet_hours="22-8")
    for text in (OAK, LONGER):
        resident.publish(text)
        assert resident.hears() == []
    assert resident.states() == ["superseded", "held"]
    clock.now = to_epoch("2025-03-03T08:00-05:00")
    (heard,) = resident.hears()
    assert (heard["reason"], heard["end"]) == ("new", "2025-03-07T17:00:00-05:00")

    clock.now += 15 * HOUR
    for day in (8, 9):
        resident.publish(OAK.replace("until March 4", f"until March {day}"))
        assert resident.hears() == []
    clock.now += 9 * HOUR
    assert resident.hears_briefly() == [
        ("extended", "Now ends Sunday 9 March at 17:00, not Friday 7 March at 17:00.")
    ]


def test_what_comes_and_goes_in_one_night_wakes_nobody(resident, clock):
    resident.zone(quiet_hours="22:00-08:00")
    for text in (OAK, f"Cancelled: {OAK}"):
        resident.publish(text)
        resident.hears()
    clock.now += 2 * HOUR
    assert (resident.hears(), len(resident.zones.alerts())) == ([], 2)


def test_lifting_quiet_hours_releases_what_is_held(resident):
    resident.zone(quiet_hours="22:00-08:00")
    resident.publish(OAK)
    resident.zones.edit("home", {"colour": "#000000"})
    assert resident.hears() == []
    resident.zones.edit("home", {"quiet_hours": ""})
    assert len(resident.hears()) == 1


@pytest.mark.parametrize(
    ("hours", "now", "release"),
    [
        ("22:00-07:00", "2025-06-01T21:59+02:00", "2025-06-01T21:59+02:00"),
        ("22:00-07:00", "2025-06-01T22:00+02:00", "2025-06-02T07:00+02:00"),
        ("13:00-15:30", "2025-06-01T14:00+02:00", "2025-06-01T15:30+02:00"),
        ("22:00-07:00", "2025-03-29T23:00+01:00", "2025-03-30T07:00+02:00"),
        ("22:00-02:30", "2025-10-26T02:10+01:00", "2025-10-26T02:30+01:00"),
        ("20:00-24:00", "2025-06-01T23:00+02:00", "2025-06-02T00:00+02:00"),
    ],
)
def test_quiet_hours_follow_the_zones_clock(hours, now, release):
    zone = Zone(name="a", area=Circle(0, 0), quiet_hours=hours, timezone="Europe/Paris")
    assert zones.end_of_quiet_hours([zone], to_epoch(now)) == to_epoch(release)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"name": "HOME"}, "already named"),
        ({"name": " "}, "needs a name"),
        ({"categories": ["dragons"]}, "not a category"),
        ({"kinds": ["dragons"]}, "not a kind"),
        ({"quiet_hours": "late"}, "22:00-07:00"),
        ({"timezone": "../etc"}, "not a time zone"),
        ({"area": {"type": "country", "country": "Atlantis"}}, "not a country"),
        ({"area": {"type": "country", "country": "FR"}, "quiet_hours": "22-7"}, "need a time zone"),
        ({"area": circle(radius=float("nan"))}, "radius_m"),
        ({"feed_key": "guessable"}, "leave it out"),
        ({"treshold": 1}, "unknown field"),
    ],
)
def test_a_wrong_zone_is_refused_with_the_cause(resident, fields, message):
    resident.zone()
    with pytest.raises(InputError, match=message):
        resident.zone(**{"name": "other"} | fields)
    assert len(resident.zones.features("")) == 1
