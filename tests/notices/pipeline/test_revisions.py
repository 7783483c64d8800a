import pytest

from tests.support import town
from tocsin.errors import InputError
from tocsin.notices import corrections

OAK = "Oak Street between 2nd Avenue and 4th Avenue"
FIRST = f"Water will be off on {OAK} from March 4 at 9:00 until March 4 at 17:00."


def edit(millbrook, notice, **fields):
    return millbrook.app.correct(notice.id, corrections.parse(fields))


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        (FIRST.replace("until March 4", "until March 7"), ["extended"]),
        (FIRST.replace("until March 4 at 17:00", "until further notice"), ["extended"]),
        (FIRST.replace("17:00", "12:00"), ["shortened"]),
        (FIRST.replace("March 4", "March 11"), ["moved"]),
        (FIRST.replace(OAK, f"{OAK} and on Mill Lane"), ["streets_added"]),
        (FIRST.replace("Oak", "Elm"), ["streets_added", "streets_removed"]),
        (f"Cancelled: {FIRST}", ["cancelled"]),
        ("This page is no longer available.", []),
        (f"{FIRST} This work has been postponed to March 17.", ["moved"]),
        (f"{FIRST} This work is postponed until further notice.", ["postponed"]),
        ("This work has been cancelled.", ["cancelled"]),
        (FIRST.replace("Street", "St").replace("Avenue", "Ave") + " We apologise.", []),
    ],
)
def test_an_edit_is_stated_once_in_fields(millbrook, text, kinds):
    first = millbrook.one(FIRST, "page")
    millbrook.one(text, "page")
    list(millbrook.pipeline.read_again([first.document]))
    second = millbrook.one(text, "page")
    assert (second.id, second.link.incident_id) == (first.id, first.link.incident_id)
    assert [change.kind for revision in second.revisions for change in revision.changes] == kinds
    assert [revision.earlier_text for revision in second.revisions] == [FIRST] * bool(kinds)
    (incident,) = millbrook.incidents()
    assert (incident.span, incident.status, incident.shapes) == (second.span, second.status, second.shapes)


def test_an_extension_says_the_new_end_and_the_old(millbrook):
    millbrook.one(FIRST, "page")
    revised = millbrook.one(FIRST.replace("until March 4", "until March 7"), "page")
    assert (
        revised.revisions[0].changes[0].text
        == "Now ends Friday 7 March at 17:00, not Tuesday 4 March at 17:00."
    )


def test_a_withdrawn_notice_can_come_back(millbrook):
    for text in (FIRST, "", FIRST):
        notice = millbrook.one(text, "page")
    assert [revision.changes[0].kind for revision in notice.revisions] == ["withdrawn", "reinstated"]


def test_a_part_that_leaves_a_document_is_withdrawn_and_the_other_goes_on(millbrook):
    power = "Electricity will be cut on Farm Road on March 6 from 10:00 to 12:00."
    water, gone = millbrook.add(f"{FIRST}\n\n{power}", "page")
    after = {notice.id: notice.status for notice in millbrook.add(FIRST, "page")}
    assert after == {water.id: "active", gone.id: "withdrawn"}


@pytest.mark.parametrize(
    "more", ["", "\n\nElectricity will be cut on Farm Road on March 6 from 10:00 to 12:00."]
)
def test_a_document_that_is_taken_down_is_withdrawn_once(millbrook, more):
    made = millbrook.add(FIRST + more, "page")
    millbrook.pipeline.withdraw("town", "manual", "page")
    list(millbrook.pipeline.read_again([made[0].document]))
    after = millbrook.pipeline.withdraw("town", "manual", "page")
    assert [(each.id, each.part, each.status, len(each.revisions)) for each in after] == [
        (each.id, each.part, "withdrawn", 1) for each in made
    ]
    assert {incident.status for incident in millbrook.incidents()} == {"withdrawn"}
    assert millbrook.pipeline.withdraw("town", "manual", "unknown") == []


def test_a_correction_is_drawn_and_outlasts_reprocessing(millbrook):
    notice = millbrook.one("Water will be off on Zanzibar Road tomorrow.")
    assert (notice.shapes, notice.link) == ((), None)
    times = [{"start": "2025-03-10T09:00:00", "end": "2025-03-10T11:00:00"}]
    edit(millbrook, notice, places=["12 Main Street"], periods=times, categories=["heating"])
    ((again,),) = millbrook.pipeline.read_again([notice.document])
    assert [town.metres(shape.geometry["coordinates"]) for shape in again.shapes] == [(240, 385)]
    assert (again.span.start.isoformat(), again.categories) == ("2025-03-10T09:00:00-04:00", ("heating",))
    assert (again.review_reasons, len(millbrook.incidents())) == ([], 1)
    undone = edit(millbrook, notice, **corrections.UNDO)
    assert (undone.unplaced, undone.periods, millbrook.incidents()) == (notice.unplaced, notice.periods, [])


def test_a_notice_wrongly_set_aside_can_be_taken_up(millbrook):
    notice = millbrook.one("We are hiring! Come to 12 Main Street on March 5, 9 am to 5 pm.")
    assert not notice.is_relevant
    taken = edit(millbrook, notice, relevant=True, categories=["culture"], places=["12 Main Street"])
    assert (len(taken.shapes), taken.span.start.day) == (1, 5)


def test_a_correction_gives_way_only_when_the_publisher_changes_that_field(millbrook):
    notice = millbrook.one(FIRST, "page")
    edit(millbrook, notice, places=["Mill Lane"], periods=[corrections.period_of("2025-03-04/2025-03-04")])
    revised = millbrook.one(FIRST.replace("March 4", "March 11"), "page")
    assert ([shape.label for shape in revised.shapes], revised.span.start.day) == (["Mill Lane"], 11)
    assert "correction" in revised.review_reasons[0]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"places": ["somewhere nice"]}, "names no place"),
        ({"categories": ["gossip"]}, "gossip"),
        ({"periods": [{"start": "2025-03-04T09:00:00", "end": "2025-03-04T08:00:00"}]}, "end after"),
        ({"periods": [{"start": "0025-03-04T09:00:00"}]}, "four digits"),
        ({"colour": "red"}, "colour"),
    ],
)
def test_a_bad_correction_changes_nothing(millbrook, fields, message):
    notice = millbrook.one(FIRST)
    with pytest.raises(InputError, match=message):
        edit(millbrook, notice, reviewed=True, **fields)
    assert millbrook.notices() == [notice]


@pytest.mark.parametrize(
    ("text", "start", "end", "kind"),
    [
        ("Postponed to March 11", "11 09:00", "11 17:00", "moved"),
        ("The water shut-off has been postponed from March 4 to March 11.", "11 09:00", "11 17:00", "moved"),
        ("Rescheduled for March 11, 10 am to 2 pm.", "11 10:00", "11 14:00", "moved"),
        ("Extended until March 6 at 12:00.", "04 09:00", "06 12:00", "extended"),
        ("Отлага се за 11 март.", "11 09:00", "11 17:00", "moved"),
    ],
)
def test_an_edit_that_gives_only_a_new_time_keeps_the_rest(millbrook, text, start, end, kind):
    first = millbrook.one(FIRST, "page")
    millbrook.one(text, "page")
    ((moved,),) = millbrook.pipeline.read_again([first.document])
    assert (moved.id, moved.status, moved.categories) == (first.id, "active", first.categories)
    assert (f"{moved.span.start:%d %H:%M}", f"{moved.span.end:%d %H:%M}") == (start, end)
    assert [shape.geometry for shape in moved.shapes] == [shape.geometry for shape in first.shapes]
    assert [change.kind for revision in moved.revisions for change in revision.changes] == [kind]
    assert (moved.text, moved.review_reasons) == (f"{FIRST}\n\n{text}", [])
    assert [incident.span for incident in millbrook.incidents()] == [moved.span]
    assert millbrook.one(FIRST.replace("17:00", "16:00"), "page").span.end.strftime("%d %H") == "04 16"


def test_a_postponement_moves_every_part_and_makes_no_notice_of_its_own(millbrook):
    millbrook.add(f"{FIRST}\n\nElectricity will be cut on Farm Road on March 4 from 10:00 to 12:00.", "page")
    moved = millbrook.add("Postponed to March 11", "page")
    assert sorted(f"{notice.span.start:%d %H}" for notice in moved) == ["11 09", "11 10"]
    assert not millbrook.one("Postponed to March 11", "another").is_relevant
