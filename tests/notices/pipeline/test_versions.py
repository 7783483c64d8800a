"""Which texts are one notice, and which are two."""

import json
import os
from datetime import timedelta

import pytest

from tests.notices.conftest import PUBLISHED
from tocsin._core.clock import DAY
from tocsin.app.notices import Notices
from tocsin.errors import InputError
from tocsin.notices.notice import SourceDocument

OAK = "Oak Street between 2nd Avenue and 4th Avenue"
TOMORROW = f"No water tomorrow from 9 am to 3 pm on {OAK}."
WATER = f"Water will be off on {OAK} on March 10 from 9 am to 3 pm."
POWER = "Electricity will be cut on Farm Road on March 6 from 10:00 to 12:00."
NEXT_WEEK = PUBLISHED + timedelta(days=7)


def outcomes(added):
    return [each.outcome for each in added]


@pytest.mark.parametrize(
    "row", [{}, {"id": "7"}, {"id": "7", "source": "utility"}, {"url": "https://a.example/"}]
)
def test_the_same_words_a_week_later_are_a_second_notice(millbrook, row):
    millbrook.paste(TOMORROW, **row)
    assert outcomes(millbrook.paste(TOMORROW, published=NEXT_WEEK, **row)) == ["added"]
    for published in (PUBLISHED, NEXT_WEEK):
        assert set(outcomes(millbrook.paste(TOMORROW, published=published, **row))) == {"already_there"}
    list(millbrook.pipeline.read_again(each.document for each in millbrook.notices()))
    assert millbrook.timetable() == ["Oak 04 09-04 15", "Oak 11 09-11 15"]
    assert not any(each.revisions for each in millbrook.notices())


@pytest.mark.parametrize(
    ("text", "pasted", "outcome"),
    [(TOMORROW, True, "added"), (TOMORROW, False, "already_there"), (WATER, True, "already_there")],
)
def test_an_undated_text_is_new_only_if_it_is_pasted_and_means_another_day(
    millbrook, clock, text, pasted, outcome
):
    millbrook.paste(text, published=None, pasted=pasted)
    clock.now += 2 * DAY
    assert outcomes(millbrook.paste(text, published=None, pasted=pasted)) == [outcome]


def test_the_same_words_on_the_next_day_are_a_second_notice(millbrook):
    for published in (PUBLISHED, PUBLISHED + timedelta(days=1, hours=3)):
        millbrook.paste(TOMORROW, id="7", source="utility", published=published)
    assert millbrook.timetable() == ["Oak 04 09-04 15", "Oak 05 09-05 15"]


def test_a_reopened_closure_is_not_brought_back_by_its_own_text(millbrook):
    closure = f"{OAK} is closed from March 3 until further notice."
    millbrook.paste(closure)
    millbrook.paste(f"{OAK} has reopened.", published=PUBLISHED + timedelta(days=1))
    assert outcomes(millbrook.paste(closure, published=NEXT_WEEK)) == ["already_there"]


def test_a_cut_that_is_announced_again_after_its_end_is_new(millbrook):
    texts = [f"No water on {OAK}.", f"Water has been restored on {OAK}.", f"No water on {OAK}."]
    made = [
        millbrook.paste(text, published=PUBLISHED + timedelta(hours=n))[0] for n, text in enumerate(texts)
    ]
    assert outcomes(made) == ["added", "revised", "added"]
    assert outcomes(millbrook.paste(texts[1], published=PUBLISHED + timedelta(minutes=70))) == [
        "already_there"
    ]


def add_file(data, path):
    """Add a file as the command does, by the real clock, and return what became of its notice."""
    with Notices(data) as notices:
        (added,) = notices.add_files("town", [path]).added
    return added.outcome


def test_an_undated_file_is_new_once_it_has_been_written_again(millbrook, tmp_path, clock):
    millbrook.paste(TOMORROW, published=None)
    (file := tmp_path / "notice.txt").write_text(TOMORROW)
    os.utime(file, (clock.now - DAY, clock.now - DAY))
    assert add_file(tmp_path, file) == "already_there"
    os.utime(file, (clock.now + 7 * DAY, clock.now + 7 * DAY))
    assert add_file(tmp_path, file) == "added"


@pytest.mark.parametrize(
    ("text", "name", "outcome"),
    [
        (WATER.replace("Oak", "Elm"), "other.jsonl", "added"),
        (WATER.replace("Oak", "Elm"), "first.jsonl", "revised"),
        (f"Hydrant tests: no water supply, {OAK}, March 20, 7 am to noon.", "other.jsonl", "added"),
        (f"Hydrant tests: no water supply, {OAK}, March 20, 7 am to noon.", "first.jsonl", "revised"),
        (WATER.replace("March 10", "March 20"), "other.jsonl", "revised"),
        (f"The water shutoff on {OAK} has been postponed to March 20.", "other.jsonl", "revised"),
    ],
)
def test_an_equal_id_with_no_source_needs_a_sign_of_one_publisher(millbrook, tmp_path, text, name, outcome):
    for said, file in ((WATER, tmp_path / "first.jsonl"), (text, tmp_path / name)):
        file.write_text(json.dumps({"id": 1, "text": said, "published": PUBLISHED.isoformat()}))
        last = add_file(tmp_path, file)
    assert (last, len(millbrook.notices())) == (outcome, 2 if outcome == "added" else 1)


def test_a_revision_with_the_text_of_the_other_notice_of_its_paste_is_refused(millbrook):
    water, power = millbrook.paste(f"{WATER}\n\n{POWER}")
    with pytest.raises(InputError, match=power.notice.id):
        millbrook.paste(POWER.replace("12:00", "14:00"), revises=water.notice.id)
    assert millbrook.timetable() == ["Farm 06 10-06 12", "Oak 10 09-10 15"]


def test_neither_text_of_a_revised_notice_is_added_again(millbrook):
    longer = WATER.replace("3 pm", "6 pm")
    millbrook.paste(longer, revises=millbrook.paste(WATER)[0].notice.id)
    assert outcomes(millbrook.paste(WATER) + millbrook.paste(longer)) == ["already_there"] * 2
    assert millbrook.timetable() == ["Oak 10 09-10 18"]


def test_an_older_version_never_replaces_a_newer(millbrook):
    millbrook.paste(WATER, id="7")
    millbrook.paste(WATER.replace("3 pm", "6 pm"), id="7", published=PUBLISHED + timedelta(days=2))
    between = millbrook.paste(WATER.replace("3 pm", "4 pm"), id="7", published=PUBLISHED + timedelta(days=1))
    assert outcomes(between + millbrook.paste(WATER, id="7", published=None)) == ["outdated", "already_there"]
    assert millbrook.timetable() == ["Oak 10 09-10 18"]


@pytest.mark.parametrize("step", [1, -1])
def test_a_notice_and_its_update_in_one_file_are_read_in_any_order(millbrook, step):
    texts = [(WATER, PUBLISHED), ("Postponed to March 17", PUBLISHED + timedelta(days=1))][::step]
    given = [SourceDocument(id="7", text=text, published=at) for text, at in texts]
    list(millbrook.pipeline.add("town", given))
    assert (millbrook.timetable(), len(millbrook.notices())) == (["Oak 17 09-17 15"], 1)


def test_equal_ids_with_no_source_are_both_kept_and_each_can_be_revised(millbrook):
    millbrook.paste(WATER, id="1"), millbrook.paste(POWER, id="1")
    (
        millbrook.paste(POWER.replace("12:00", "14:00"), id="1"),
        millbrook.paste(WATER.replace("3 pm", "6 pm"), id="1"),
    )
    assert millbrook.timetable() == ["Farm 06 10-06 14", "Oak 10 09-10 18"]
    assert [each.document_id for each in millbrook.notices()] == ["1", "1"]


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    "other", ["No water on Zanzibar Road on March 20.", "We are hiring a payroll clerk."]
)
def test_an_equal_id_replaces_nothing_that_is_unplaced_or_irrelevant(millbrook, other, step):
    for text in [WATER, other][::step]:
        millbrook.paste(text, id="1")
    assert {each.text for each in millbrook.notices()} == {WATER, other}


def test_a_newer_text_for_one_notice_of_two_leaves_the_other(millbrook):
    water, _ = millbrook.paste(f"{WATER}\n\n{POWER}")
    (added,) = millbrook.paste(WATER.replace("3 pm", "6 pm"), revises=water.notice.id)
    assert set(outcomes(millbrook.paste(WATER.upper()))) == {"already_there"}
    list(millbrook.pipeline.read_again([water.notice.document]))
    assert (added.notice.id, millbrook.timetable()) == (
        water.notice.id,
        ["Farm 06 10-06 12", "Oak 10 09-10 18"],
    )


@pytest.mark.parametrize(
    ("text", "published", "status"),
    [
        (POWER, PUBLISHED, "withdrawn"),
        (WATER.replace("Oak", "Elm").replace("10", "12"), PUBLISHED, "withdrawn"),
        (f"A concert closes {OAK} on March 20 from 6 pm to 9 pm.", PUBLISHED, "withdrawn"),
        (WATER.replace("10", "17"), NEXT_WEEK + timedelta(days=1), "active"),
    ],
)
def test_a_page_that_holds_another_announcement_starts_a_new_notice(millbrook, text, published, status):
    for said, at in ((WATER, PUBLISHED), (text, published)):
        page = SourceDocument(id="page", text=said, published=at, source="council")
        ((old, *new),) = millbrook.pipeline.work(millbrook.pipeline.accept("town", [page], crawled=True))
    ((again, *others),) = millbrook.pipeline.read_again([old.document])
    assert (again.status, again.text, again.span.start.day) == (status, WATER, 10)
    assert [(each.id, each.text, each.revisions) for each in others] == [(new[0].id, text, ())]
