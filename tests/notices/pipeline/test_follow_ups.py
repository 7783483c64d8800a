"""Later news of a notice, whether it comes as a text of its own or is pasted as a revision."""

import json
from datetime import timedelta

import pytest

from tests.notices.conftest import PUBLISHED
from tests.support import town
from tocsin.notices.listings import incident_row, notice_row

OAK = "Oak Street between 2nd Avenue and 4th Avenue"
ELM = "Elm Street between 7th Avenue and 9th Avenue"
CLOSURE = f"{OAK} will be closed for paving on March 10 from 9 am to 3 pm."
LATER = PUBLISHED + timedelta(days=1)


def kinds(added):
    return [change.kind for change in added.changes]


@pytest.mark.parametrize("is_first", [False, True])
@pytest.mark.parametrize(
    ("text", "status", "timetable"),
    [
        (f"The closure of {OAK} on March 10 is cancelled.", "cancelled", []),
        ("The paving on Oak St from 2nd Ave to 4th Ave has been called off.", "cancelled", []),
        (f"The closure of {OAK} is postponed until further notice.", "postponed", []),
        (f"The closure of {OAK} has been postponed to March 17.", "rescheduled", ["Oak 17 09-17 15"]),
        (f"Paving on {OAK} is rescheduled from March 10 to March 17.", "rescheduled", ["Oak 17 09-17 15"]),
        (f"The closure of {OAK} is extended until March 12 at 5 pm.", "active", ["Oak 10 09-12 17"]),
    ],
)
def test_a_follow_up_revises_the_incident_in_either_order(millbrook, text, status, timetable, is_first):
    texts = [(CLOSURE, PUBLISHED), (text, LATER)]
    first, _ = (millbrook.paste(said, published=at)[0] for said, at in texts[:: -1 if is_first else 1])
    for _ in range(2):
        (incident,) = millbrook.incidents()
        assert (incident.id, incident.status_detail) == (first.notice.link.incident_id, status)
        assert (millbrook.timetable(), millbrook.notices(to_review=True)) == (timetable, [])
        assert [len(each.revisions) for each in millbrook.notices() if each.updates] == [not is_first]
        list(millbrook.pipeline.read_again(each.document for each in millbrook.notices()))


def test_a_reopening_ends_an_open_closure_and_spares_a_later_one(millbrook):
    millbrook.paste(f"{OAK} is closed from March 1 until further notice.")
    millbrook.paste(f"{OAK} will be closed for a parade on March 20 from 9 am to 3 pm.")
    (added,) = millbrook.paste(f"{OAK} has reopened.", published=LATER)
    assert (kinds(added), added.revised[0].span.end) == (["reopened"], LATER)
    assert millbrook.timetable() == ["Oak 20 09-20 15"]


@pytest.mark.parametrize(
    "text",
    [
        f"The closure of {OAK} on March 24 is cancelled.",
        f"The closure of {ELM} on March 10 is cancelled.",
        "The closure of 3rd Avenue between Oak Street and Elm Street on March 10 is cancelled.",
    ],
)
def test_news_of_another_day_or_street_changes_nothing(millbrook, text):
    millbrook.paste(CLOSURE)
    millbrook.paste(text, published=LATER)
    assert millbrook.timetable() == ["Oak 10 09-10 15"]


def test_a_cancellation_does_not_reach_what_is_announced_after_it(millbrook):
    millbrook.paste(f"The closure of {OAK} on March 10 is cancelled.")
    millbrook.paste(CLOSURE, published=LATER)
    assert millbrook.timetable() == ["Oak 10 09-10 15"]


@pytest.mark.parametrize("text", [f"The closure of {OAK} is cancelled.", "The closure is cancelled."])
def test_an_unclear_follow_up_asks_and_can_be_taken_back(millbrook, text):
    (first,), (second,) = millbrook.paste(CLOSURE), millbrook.paste(CLOSURE.replace("10", "20"))
    both = millbrook.timetable()
    (asking,) = millbrook.paste(text, published=LATER)
    assert (millbrook.timetable(), len(millbrook.incidents())) == (both, 2)
    assert (
        first.notice.id in asking.notice.review_reasons[0]
        and second.notice.id in asking.notice.review_reasons[0]
    )

    millbrook.correct(asking.notice, revises=second.notice.id)
    assert (millbrook.timetable(), millbrook.notices(to_review=True)) == (["Oak 10 09-10 15"], [])
    millbrook.correct(asking.notice, revises=first.notice.id)
    assert millbrook.timetable() == ["Oak 20 09-20 15"]
    millbrook.correct(asking.notice, relevant=False)
    assert millbrook.timetable() == both


def test_a_follow_up_reaches_every_publisher_of_the_incident(millbrook):
    millbrook.paste(CLOSURE, source="council")
    millbrook.paste(f"The closure of {OAK} has been postponed to March 17.", published=LATER)
    millbrook.paste(f"Reminder: {CLOSURE}", source="radio")
    assert (millbrook.timetable(), len(millbrook.incidents())) == (["Oak 17 09-17 15"], 1)


def test_follow_ups_apply_in_the_order_of_their_dates(millbrook):
    millbrook.paste(CLOSURE)
    millbrook.paste(f"The closure of {OAK} on March 17 is cancelled.", published=LATER + timedelta(days=1))
    millbrook.paste(f"The closure of {OAK} has been postponed to March 17.", published=LATER)
    assert [(each.status, each.span.start.day) for each in millbrook.incidents()] == [("cancelled", 17)]


@pytest.mark.parametrize(
    ("text", "kind", "timetable"),
    [
        ("Extended until 6pm", "extended", ["Oak 10 09-10 18"]),
        ("Postponed to March 17", "moved", ["Oak 17 09-17 15"]),
        ("Update: bottled water is available at the library.", "updated", ["Oak 10 09-10 15"]),
        ("Thank you for your patience.", "updated", ["Oak 10 09-10 15"]),
        ("Cancelled", "cancelled", []),
    ],
)
def test_a_fragment_changes_only_what_it_says_as_its_preview_shows(millbrook, text, kind, timetable):
    (first,) = millbrook.paste(CLOSURE)
    (preview,) = millbrook.paste(text, revises=first.notice.id, published=LATER, dry_run=True)
    assert millbrook.notices() == [first.notice]
    (added,) = millbrook.paste(text, revises=first.notice.id, published=LATER)
    assert (kinds(added), added.changes) == ([kind], preview.changes)
    again = [*millbrook.paste(text, revises=first.notice.id, published=LATER), *millbrook.paste(CLOSURE)]
    assert [each.outcome for each in again] == ["already_there"] * 2
    list(millbrook.pipeline.read_again([first.notice.document]))
    assert (millbrook.timetable(), millbrook.incidents()[0].text) == (timetable, f"{CLOSURE}\n\n{text}")


def test_a_partial_cancellation_is_stated_and_leaves_the_rest(millbrook):
    (first,) = millbrook.paste(CLOSURE.replace("March 10", "March 10 and March 12"))
    (added,) = millbrook.paste(
        "The closure on March 12 is cancelled.", revises=first.notice.id, published=LATER
    )
    assert (kinds(added), millbrook.timetable()) == (["partly_cancelled"], ["Oak 10 09-10 15"])
    assert [(each.status, each.status_detail) for each in millbrook.incidents()] == [
        ("active", "partly_cancelled")
    ]


def test_an_update_builds_on_a_correction_and_a_correction_overrules_an_update(millbrook):
    (first,) = millbrook.paste(CLOSURE)
    millbrook.correct(first.notice, periods=[{"start": "2025-03-11T09:00:00", "end": "2025-03-11T15:00:00"}])
    millbrook.paste("Extended until 6pm", revises=first.notice.id, published=LATER)
    millbrook.correct(first.notice, places=[ELM])
    assert millbrook.timetable() == ["Elm 11 09-11 18"]
    millbrook.paste("Cancelled", revises=first.notice.id, published=LATER)
    millbrook.correct(first.notice, status="active")
    assert millbrook.timetable() == ["Elm 11 09-11 18"]


def test_a_follow_up_that_is_split_off_no_longer_applies(millbrook):
    millbrook.paste(CLOSURE)
    (added,) = millbrook.paste(f"The closure of {OAK} on March 10 is cancelled.", published=LATER)
    millbrook.app.split(added.notice.id)
    list(millbrook.pipeline.read_again(each.document for each in millbrook.notices()))
    assert (millbrook.timetable(), len(millbrook.incidents())) == (["Oak 10 09-10 15"], 2)


def test_taking_a_follow_up_down_does_not_undo_it_but_editing_it_does(millbrook):
    millbrook.one(CLOSURE)
    for day in (17, 18):
        millbrook.one(f"The closure of {OAK} has been postponed to March {day}.", "news", published=LATER)
    millbrook.pipeline.withdraw("town", "manual", "news")
    assert millbrook.timetable() == ["Oak 18 09-18 15"]


@pytest.mark.parametrize(("word", "status"), [("Postponed", "postponed"), ("RESOLVED", "reopened")])
def test_a_drawn_notice_takes_its_status_from_its_publisher(millbrook, word, status):
    for said in ("active", word):
        fields = {"id": 1, "text": "No water", "start": "2025-03-10", "status": said}
        (added,) = millbrook.paste(json.dumps(town.spot(200, 0) | {"properties": fields}))
    assert (kinds(added), [each.status for each in millbrook.incidents()]) == ([status], [status])


@pytest.mark.parametrize(
    ("text", "status", "day"),
    [
        ("CANCELLED: paving", "cancelled", 10),
        ("Paving. This work has been cancelled.", "cancelled", 10),
        ("Paving postponed until further notice", "postponed", 10),
        ("Paving. Rescheduled to March 17.", "rescheduled", 17),
        ("Paving, rescheduled to March 10.", "active", 10),
        ("Paving. Bus 15 is cancelled.", "active", 10),
        ("Shoulder work. All lanes are open.", "active", 10),
    ],
)
def test_a_drawn_notice_takes_its_status_from_its_description(millbrook, text, status, day):
    fields = {"description": text, "start": "2025-03-10T09:00", "end": "2025-03-10T15:00"}
    (added,) = millbrook.paste(json.dumps(town.spot(200, 0) | {"properties": fields}))
    for row in (notice_row(added.notice), *map(incident_row, millbrook.incidents())):
        start, end = row["timespan_start"], row["timespan_end"]
        assert (row["status_detail"], start.day, start.hour, end.hour) == (status, day, 9, 15)


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("first", "later"),
    [
        (f"{OAK} is closed from March 1 until further notice.", f"{OAK} is closed until March 7 at 5 pm."),
        (
            f"{OAK} is closed from March 1 until further notice.",
            f"{OAK} will remain closed until Friday 5 pm",
        ),
        (f"No water on {OAK} from March 1 until further notice.", f"No water on {OAK} until Friday at 5 pm."),
    ],
)
def test_a_stated_end_closes_an_open_notice(millbrook, first, later, step):
    for text, published in [(first, PUBLISHED), (later, LATER)][::step]:
        millbrook.paste(text, published=published)
    for _ in range(2):
        assert (millbrook.timetable(), millbrook.notices(to_review=True)) == (["Oak 01 00-07 17"], [])
        list(millbrook.pipeline.read_again(each.document for each in millbrook.notices()))


@pytest.mark.parametrize("cause", ["filming", "a parade"])
def test_a_stated_end_with_a_cause_of_its_own_only_asks(millbrook, cause):
    (first,) = millbrook.paste(f"{OAK} is closed from March 1 until further notice.")
    (later,) = millbrook.paste(f"{OAK} is closed until 5 pm for {cause}.", published=LATER)
    list(millbrook.pipeline.read_again([later.notice.document]))
    assert "Oak 01 00-" in millbrook.timetable()
    assert [each.may_revise for each in millbrook.notices(to_review=True)] == [(first.notice.id,)]
    millbrook.correct(later.notice, revises=first.notice.id)
    assert millbrook.timetable() == ["Oak 01 00-04 17"]


def test_a_notice_that_is_marked_relevant_again_has_not_moved(millbrook):
    (added,) = millbrook.paste(CLOSURE)
    millbrook.correct(added.notice, relevant=False)
    restored = millbrook.correct(added.notice, relevant=True)
    assert [change.kind for change in restored.revisions[-1].changes] == ["reinstated"]
