import pytest

from tests.support import town
from tocsin.errors import InputError
from tocsin.notices import corrections, listings

OAK = "Oak Street between 2nd Avenue and 4th Avenue"
ELM = "Elm Street between 2nd Avenue and 4th Avenue"
TWO_DAYS = (
    f"For paving, {OAK} is closed on March 8 from 9 am to 3 pm, and {ELM} on March 9 from 9 am to 3 pm."
)


def periods(*texts):
    return [corrections.period_of(text) for text in texts]


@pytest.mark.parametrize(
    ("place", "nearest"),
    [
        ("Wilow Crescent", "Willow Crescent"),
        ("Okk Street between 2nd Avenue and 4th Avenue", "Oak Street"),
        ("2nd Avenue between Oak Street and Pyne Street", "Pine Street"),
        ("12 Mian Street", "Main Street"),
    ],
)
def test_a_misspelt_street_is_refused_with_the_nearest_names(millbrook, place, nearest):
    notice = millbrook.one(TWO_DAYS)
    with pytest.raises(InputError, match=f"nearest names are {nearest}"):
        millbrook.correct(notice, places=[place])
    assert millbrook.notices() == [notice]


@pytest.mark.parametrize(
    ("fields", "timetable"),
    [
        ({"places": [OAK, ELM.replace("Elm", "Pine")]}, ["Oak 08 09-08 15", "Pine 09 09-09 15"]),
        (
            {"places": ["Mill Lane", "Oak St from 2nd Ave to 4th Ave"]},
            ["Mill 09 09-09 15", "Oak 08 09-08 15"],
        ),
        ({"places": [ELM]}, ["Elm 09 09-09 15"]),
        (
            {"periods": periods("2025-03-09T10:00/2025-03-09T18:00", "2025-03-08T09:00/2025-03-08T15:00")},
            ["Elm 09 10-09 18", "Oak 08 09-08 15"],
        ),
        (
            {"periods": periods("2025-03-09T09:00/2025-03-09T15:00", "2025-03-12T09:00/")},
            ["Elm 09 09-09 15", "Oak 12 09-"],
        ),
        (
            {"periods": periods("2025-03-08/2025-03-08@Elm", "2025-03-10/2025-03-10@oak street")},
            ["Elm 08 00-09 00", "Oak 10 00-11 00"],
        ),
    ],
)
def test_each_place_keeps_its_own_periods(millbrook, fields, timetable):
    notice = millbrook.one(TWO_DAYS)
    corrected = millbrook.correct(notice, **fields)
    list(millbrook.pipeline.read_again([notice.document]))
    assert millbrook.timetable() == timetable
    assert {*corrected.periods} == {when for shape in corrected.shapes for when in shape.periods}
    assert millbrook.correct(notice, **corrections.UNDO).shapes == notice.shapes


def test_no_place_is_left_without_a_time(millbrook):
    with pytest.raises(InputError, match=r"Elm Street.*no time"):
        millbrook.correct(millbrook.one(TWO_DAYS), periods=periods("2025-03-08T10:00/2025-03-08T15:00"))


@pytest.mark.parametrize("status", ["cancelled", "postponed", "reopened", "withdrawn"])
def test_the_operator_sets_the_status_and_takes_it_back(millbrook, status):
    notice = millbrook.one(TWO_DAYS)
    timetable = millbrook.timetable()
    millbrook.correct(notice, status=status)
    list(millbrook.pipeline.read_again([notice.document]))
    assert [(each.status, each.changed_by) for each in millbrook.incidents()] == [(status, "operator")]
    millbrook.correct(notice, status="active")
    assert millbrook.timetable() == timetable


@pytest.mark.parametrize(("x", "title"), [(205, "Near Oak Street & 2nd Avenue"), (300, "Near Oak Street")])
def test_a_picked_position_is_titled_by_the_streets_near_it(millbrook, x, title):
    lon, lat = town.spot(x, 2)["geometry"]["coordinates"]
    assert (
        listings.title(millbrook.correct(millbrook.one(TWO_DAYS), places=[f"{lat:.6f}, {lon:.6f}"])) == title
    )


def test_irrelevant_and_then_relevant_keeps_the_incident_and_names_the_operator(millbrook):
    notice = millbrook.one(TWO_DAYS)
    millbrook.correct(notice, relevant=False)
    gone, members = millbrook.app.incident(notice.link.incident_id)
    assert (gone.status, gone.changed_by, gone.text, members) == ("withdrawn", "operator", "", [])
    assert millbrook.incidents() == []
    back = millbrook.correct(notice, relevant=True)
    assert [(each.id, each.status) for each in millbrook.incidents()] == [(gone.id, "active")]
    assert [each.changes[0].text for each in back.revisions] == [
        "The operator has withdrawn it.",
        "The operator has restored it.",
    ]


def test_the_id_of_a_merged_incident_leads_to_the_one_that_is_kept(millbrook):
    ids = [millbrook.one(text).link.incident_id for text in (TWO_DAYS, "No water on Farm Road tomorrow.")]
    assert (
        millbrook.app.incident(ids[1])[0].id
        != millbrook.app.merge(ids)
        == millbrook.app.incident(ids[1])[0].id
    )


def test_a_source_is_renamed_and_withdrawn(millbrook):
    millbrook.one(TWO_DAYS, source="council"), millbrook.one("No water on Farm Road tomorrow.")
    millbrook.app.rename_source("council", "town hall")
    assert millbrook.app.withdraw_source("town hall") == 1
    list(millbrook.pipeline.read_again(each.document for each in millbrook.notices()))
    assert [(each.sources, each.status, each.changed_by) for each in millbrook.incidents()] == [
        (("manual",), "active", "publisher"),
        (("town hall",), "withdrawn", "operator"),
    ]


def test_a_new_period_ends_the_operators_postponement(millbrook):
    notice = millbrook.correct(millbrook.one(f"{OAK} is closed on March 8."), status="postponed")
    millbrook.correct(notice, periods=periods("2025-03-20/2025-03-20"))
    assert millbrook.timetable() == ["Oak 20 00-21 00"]
