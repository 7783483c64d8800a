from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from tests.support import town
from tocsin._core.clock import to_epoch
from tocsin.notices import store
from tocsin.notices.listings import Moment, notice_row
from tocsin.notices.notice import DrawnNotice, SourceDocument
from tocsin.notices.reader import Period
from tocsin.streets.city import City

OAK = "Water will be off on Oak Street between 2nd Avenue and 4th Avenue on Tuesday from 9 am to 5 pm."
TUESDAY = "2025-03-04T09:00:00-05:00", "2025-03-04T17:00:00-05:00"


def span(notice):
    return notice.span.start.isoformat(), notice.span.end.isoformat()


def steps(notice):
    return [entry.step for entry in notice.process]


def drawn(each):
    return [town.metres(shape.geometry["coordinates"]) for shape in each.shapes]


def test_prose_becomes_a_stretch_of_street_with_its_times_and_trail(millbrook):
    notice = millbrook.one(OAK)
    assert (notice.categories[0], span(notice), notice.review_reasons) == ("water", TUESDAY, [])
    (line,) = drawn(notice)
    assert (line[0], line[-1]) == ((200, 0), (600, 0))
    assert steps(notice) == [
        *("filterAndSplit", "categorize", "extractLocations", "geocoding", "boundary"),
        *("finalize", "eventMatching"),
    ]
    assert millbrook.notices() == [notice]


def test_adding_it_again_changes_nothing(millbrook):
    assert millbrook.add(OAK) == millbrook.add(OAK) == millbrook.notices()
    assert [incident.notice_count for incident in millbrook.incidents()] == [1]


def test_a_preview_gives_the_same_reading_and_stores_nothing(millbrook):
    (draft,) = millbrook.pipeline.preview("town", SourceDocument(id="x", text=OAK))
    assert millbrook.notices() == []
    assert (drawn(draft), draft.periods) == (drawn(kept := millbrook.one(OAK)), kept.periods)


def test_an_irrelevant_text_is_kept_and_goes_no_further(millbrook):
    notice = millbrook.one("We are hiring a payroll clerk. Apply at 12 Main Street by March 20.")
    assert (notice.is_relevant, notice.shapes, notice.link) == (False, (), None)
    assert steps(notice) == ["filterAndSplit", "earlyExit", "finalize"]


def test_what_does_not_resolve_is_listed_and_the_rest_is_drawn(millbrook):
    notice = millbrook.one("Water is off tomorrow from 9 to 5 at 12 Main Street and at 7 Zanzibar Road.")
    assert drawn(notice) == [(240, 385)]
    assert ["Zanzibar" in each.place and bool(each.reason) for each in notice.unplaced] == [True]
    assert millbrook.notices(to_review=True) == [notice]


def test_an_open_end_is_null_and_stays_on_the_map(millbrook, clock):
    notice = millbrook.one("Elm Street is closed to traffic from March 5 at 8 am until further notice.")
    row = notice_row(notice)
    assert (row["timespan_end"], row["periods"][0].end, row["stale"]) == (None, None, False)
    clock.now = to_epoch("2040-01-01")
    assert len(millbrook.incidents(moment=Moment.NOW)) == len(millbrook.incidents(moment=Moment.TODAY)) == 1


def test_an_end_that_is_merely_not_stated_is_null_and_goes_stale(millbrook, clock):
    span = millbrook.one("Water will be off on Elm Street from March 5 at 8 am.").span
    assert (span.end, span.stale_at.day, notice_row(millbrook.notices()[0])["stale"]) == (None, 8, True)
    for day, shown in (("2025-03-10", 1), ("2025-03-12", 0)):
        clock.now = to_epoch(day)
        assert (len(millbrook.incidents(moment=Moment.NOW)), len(millbrook.incidents())) == (shown, 1)


def test_a_notice_with_no_time_is_of_its_publication_and_is_reviewed(millbrook):
    notice = millbrook.one("Water is shut off at 12 Main Street.", published=datetime(2025, 3, 1, tzinfo=UTC))
    assert notice.periods == ()
    assert span(notice) == ("2025-02-28T19:00:00-05:00",) * 2
    assert ["no time" in doubt for doubt in notice.review_reasons] == [True]


def test_two_right_places_far_apart_are_both_kept(millbrook):
    notice = millbrook.one("Power is off tomorrow 9-11 am at 2 Main Street, 12 Main Street and on Farm Road.")
    assert len(notice.shapes) == 3


def test_neighbouring_pins_become_one(millbrook):
    notice = millbrook.one(
        "Power is off tomorrow 9-11 am at 12 Main Street, 14 Main Street and 60 Main Street."
    )
    assert drawn(notice) == [(240, 385), (1200, 385)]
    assert "12" in notice.shapes[0].label and "14" in notice.shapes[0].label


def ready(x, y, **fields):
    start = datetime.fromisoformat(TUESDAY[0])
    periods = (Period(start, start + timedelta(hours=8)),)
    return DrawnNotice(
        **{"features": (town.spot(x, y),), "categories": ("heating",), "periods": periods} | fields
    )


@pytest.mark.parametrize(("source", "quality"), [("utility", 3), ("blog", 2)])
def test_ready_geometry_skips_reading_and_is_graded_by_trust(open_millbrook, source, quality):
    millbrook = open_millbrook("[notices.trust]\nutility = 1.0")
    notice = millbrook.one("Repairs on Oak Street next Friday.", source=source, ready=ready(900, 700))
    assert (drawn(notice), span(notice), notice.categories) == ([(900, 700)], TUESDAY, ("heating",))
    assert notice_row(notice)["quality"] == quality


def test_ready_geometry_without_times_takes_them_from_its_text(millbrook):
    notice = millbrook.one(OAK, ready=ready(900, 700, periods=()))
    assert (drawn(notice), span(notice)) == ([(900, 700)], TUESDAY)


def test_a_notice_outside_the_boundary_is_kept_with_that_error(millbrook):
    notice = millbrook.one("Repairs.", ready=ready(900, 9000))
    assert (notice.shapes, notice.link) == ((), None)
    assert "All of it lies outside the city's boundary." in notice.review_reasons


def test_only_crawled_documents_can_be_too_old(millbrook):
    old = [SourceDocument(id="old", text=OAK, published=datetime(2024, 11, 1, tzinfo=UTC))]
    assert millbrook.pipeline.accept("town", old, crawled=True) == []
    assert len(millbrook.pipeline.accept("town", old)) == 1


def test_a_fault_in_a_step_costs_that_notice_its_shape_and_nothing_else(millbrook, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(City, "resolve", lambda *_: 1 / 0)
        notice = millbrook.one(OAK)
    assert (notice.shapes, span(notice), notice.errors[0].type) == ((), TUESDAY, "exception")
    ((mended,),) = millbrook.pipeline.read_again([notice.document])
    assert (mended.id, len(mended.shapes), mended.errors) == (notice.id, 1, [])


class Crash(BaseException):
    pass


@pytest.mark.parametrize("saves", range(7))
def test_a_crash_after_any_step_resumes_there(open_millbrook, monkeypatch, saves):
    left, save = iter(range(saves)), store.save_notice

    def save_or_crash(db, notice):
        save(db, notice)
        if next(left, None) is None:
            raise Crash

    with monkeypatch.context() as patched, pytest.raises(Crash):
        patched.setattr(store, "save_notice", save_or_crash)
        open_millbrook().one(OAK)
        raise Crash
    millbrook = open_millbrook()
    list(millbrook.pipeline.run())
    (notice,), (incident,) = millbrook.notices(), millbrook.incidents()
    assert (notice.link.incident_id, span(notice), len(notice.shapes)) == (incident.id, TUESDAY, 1)
    assert len(steps(notice)) == len(set(steps(notice))) == 7


def test_workers_that_race_leave_one_link_each_and_no_orphan(open_millbrook):
    offices = [open_millbrook() for _ in range(4)]
    documents = [SourceDocument(id=str(n), text=OAK) for n in range(12)]
    offices[0].pipeline.accept("town", documents)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda millbrook: list(millbrook.pipeline.run()), offices))
    (incident,) = offices[0].incidents()
    assert incident.notice_count == len(offices[0].notices()) == 12
    assert {len(steps(notice)) for notice in offices[0].notices()} == {7}


def test_too_many_places_and_times_are_spanned_and_sent_to_review(millbrook):
    houses = ", ".join(f"{number} Main Street" for number in range(1, 81))
    notice = millbrook.one(f"Water will be off at {houses} daily from March 4 to December 9, 9am-5pm.")
    assert {len(each.periods) for each in (notice, *notice.shapes)} == {1}
    assert (f"{notice.span.start:%m-%d %H}", f"{notice.span.end:%m-%d %H}") == ("03-04 09", "12-09 17")
    assert any("too many places and times" in doubt for doubt in notice.review_reasons)


def test_a_document_is_split_only_so_far(millbrook, monkeypatch):
    jobs = "\n\n".join(
        f"Separately, water is off on Oak Street on March {day}, 9-11am." for day in range(4, 20)
    )
    monkeypatch.setattr("tocsin.notices.rules.parts.MAX_PART", 500)
    unbounded = millbrook.add(jobs, "one")
    monkeypatch.setattr("tocsin.notices.rules.builtin.MAX_PARTS", 2)
    bounded = millbrook.add(jobs, "other")
    assert len(bounded) < len(unbounded)
    assert {when.start.day for each in bounded for when in each.periods} == set(range(4, 20))
