import json
import random
from datetime import UTC, date, datetime, timedelta

import msgspec
import pytest

from tests.notices.rules.examples import cases, clock, context, faults, read
from tests.support import town
from tocsin.notices.reader import CATEGORIES, MAX_CATEGORIES, Context, Extraction, Part
from tocsin.notices.rules.builtin import BuiltinReader
from tocsin.notices.times.periods import MAX_REPEATS


def only(text, language="en", **others):
    ((part, categories, extraction),) = read(text, context(language, **others))
    return part, categories, extraction


def spans(periods):
    return [f"{clock(period.start)} .. {clock(period.end)}" for period in periods]


def timetable(text, language="en"):
    sites = only(text, language)[2].sites
    return {site.place.label.split(" (")[0]: spans(site.periods) for site in sites}


@pytest.mark.parametrize("case", cases(), ids=lambda case: case.name)
def test_a_notice_is_read_wholly_right(case):
    assert faults(case) == []


MONDAY, TUESDAY = ["03-09 09:00 .. 03-09 12:00"], ["03-10 13:00 .. 03-10 16:00"]


@pytest.mark.parametrize(
    "text",
    [
        "Closed: Oak St and Elm St on March 9, 9-12, and Pine St on March 10, 1-4pm.",
        "On March 9, 9-12, Oak St and Elm St are closed, and on March 10, 1-4pm, Pine St.",
        "Oak St and Elm St close on March 9 from 9 to 12. Pine St closes on March 10 from 1 to 4.",
        "Closures\n\nMarch 9, 9-12:\n\n- Oak St\n- Elm St\n\nMarch 10, 1-4pm:\n\n- Pine St",
        "Closed\nOak St, Elm St\nStart: March 9, 9am\nEnd: noon\nPine St\nStart: March 10, 1pm\nEnd: 4pm",
        "Closures on March 9\n- Oak St, 9am-noon\n- Elm St, 9am-noon\nOn March 10\n- Pine St, 1pm-4pm",
        "Closed street\tDay\tHours\nOak St\tMar 9\t9-12\nElm St\tMar 9\t9-12\nPine St\tMar 10\t13:00-16:00",
    ],
)
def test_each_place_has_its_own_times(text):
    assert timetable(text) == {"Oak St": MONDAY, "Elm St": MONDAY, "Pine St": TUESDAY}


def test_a_place_has_all_the_dates_listed_under_it():
    text = "Ул. Върба се затваря на следните дати:\n9.3.2026 г. от 9 до 12 ч.\n\n10.3.2026 г. от 13 до 16 ч."
    assert list(timetable(text, "bg").values()) == [MONDAY + TUESDAY]


def test_marks_show_what_was_read_and_what_was_set_aside():
    part, _, extraction = only(
        "Mill Lane is closed on Friday, 9am-5pm. Use Oak Street. Elm Street stays open."
        " If needed, Pine Street will close too. Write to us at 12 Main Street, open 8am-4pm."
    )
    assert [(part.text[mark.start : mark.end], mark.kind, mark.reason) for mark in extraction.marks] == [
        ("Mill Lane", "place", ""),
        ("Friday", "time", ""),
        ("9am-5pm", "time", ""),
        ("Oak Street", "aside", "part of a detour"),
        ("Elm Street", "aside", "not affected"),
        ("Pine Street", "aside", "restricted only if needed"),
        ("12 Main Street", "aside", "a contact address"),
    ]


def test_the_publication_date_is_read_in_the_citys_zone():
    late_on_monday = Context(town.city("en"), datetime(2026, 3, 3, 2, tzinfo=UTC))
    ((_, _, extraction),) = read("Water off on Mill Lane tomorrow 9 to 5", late_on_monday)
    assert extraction.periods[0].start.isoformat() == "2026-03-03T09:00:00-05:00"


def test_a_missing_year_may_be_the_next():
    extraction = only("Mill Lane is closed on 5 January.", published="2026-12-20")[2]
    assert spans(extraction.periods) == ["2027-01-05 00:00 .. 2027-01-06 00:00"]


def test_a_night_is_an_hour_shorter_when_the_clocks_go_forward():
    (period,) = only("Ул. Върба се затваря на 28 март от 22:00 до 06:00 ч.", "bg")[2].periods
    assert period.end - period.start == timedelta(hours=7)


@pytest.mark.parametrize(
    ("when", "expected", "problem"),
    [
        (
            "on Friday 03/04/2026",
            "04-03 00:00 .. 04-04 00:00",
            "not a Friday, so the date was read as 2026-04-03",
        ),
        (
            "on Friday 12 March 2026",
            "03-12 00:00 .. 03-13 00:00",
            "says Friday, but 2026-03-12 is a Thursday",
        ),
        ("on 31 April and 2 May", "05-02 00:00 .. 05-03 00:00", "has no day 31"),
        ("from 12 March 2026 to 10 March 2026", "03-12 00:00 .. open", "is not after the start"),
        ("daily from 9 to 5, starting March 9", "03-09 09:00 .. open", "no last day"),
    ],
)
def test_a_doubtful_time_is_a_stated_problem(when, expected, problem):
    extraction = only(f"Mill Lane is closed {when}.")[2]
    assert spans(extraction.periods) == [expected]
    assert problem in " ".join(extraction.problems)


def test_one_plain_date_settles_the_order_of_day_and_month():
    extraction = only("Mill Lane is closed from 09/04/2026 to 14/04/2026.")[2]
    assert spans(extraction.periods) == ["04-09 00:00 .. 04-15 00:00"]


def test_a_date_before_the_minimum_is_left_out():
    extraction = only("Mill Lane is closed on 3 March 2019.", minimum_date=date(2020, 1, 1))[2]
    assert not extraction.periods
    assert "before 2020-01-01" in extraction.problems[0]


def test_repeats_past_the_cap_keep_the_last_end():
    extraction = only("Mill Lane is closed daily 9am-5pm from 9 March 2026 to 9 March 2036.")[2]
    assert len(extraction.periods) == MAX_REPEATS
    assert clock(extraction.periods[-1].end) == "2036-03-09 17:00"
    assert f"over {MAX_REPEATS} times" in extraction.problems[0]


def test_a_notice_may_be_in_another_language_than_its_city():
    extraction = only("Утре от 9 до 17 ч. няма да има вода на Mill Lane.")[2]
    assert spans(extraction.periods) == ["03-03 09:00 .. 03-03 17:00"]


def test_independent_disruptions_repeat_what_they_share():
    water = "Water is off on Mill Lane on March 9, 9am-noon."
    power = "Power is off on Willow Crescent on March 10, 1-4pm."
    parts = read(f"From the Town\n\n{water}\n\n{power}\n\nCall 555-0100.", context())
    assert [(part.text, part.one_of_many, categories) for part, categories, _ in parts] == [
        (f"From the Town\n\n{water}\n\nCall 555-0100.", True, ["water"]),
        (f"From the Town\n\n{power}\n\nCall 555-0100.", True, ["electricity"]),
    ]


def test_links_go_with_the_words_that_only_introduce_them():
    part = only(
        "**Water off** on [Mill Lane](https://example.org/map) tomorrow."
        " See https://example.org/a for more.\n\n"
        "The full text is here:\n\n[Letter](https://example.org/letter.pdf)"
    )[0]
    assert (part.markdown, part.text) == (
        "**Water off** on Mill Lane tomorrow.",
        "Water off on Mill Lane tomorrow.",
    )


def test_a_pointer_to_an_attachment_is_unreadable():
    (part,) = BuiltinReader().split("Notice 12\n\nDownload it here: https://example.org/12.pdf", context())
    assert (part.unreadable, part.relevant, part.informative) == (True, False, False)


@pytest.mark.parametrize(
    ("text", "issuer"),
    [
        ("The Bureau of Roads advises that Mill Lane is closed today.", "Bureau of Roads"),
        ("Mill Lane is closed today.\n\nMillbrook Public Works", "Millbrook Public Works"),
        ("„Чиста вода“ ЕАД уведомява, че утре няма да има вода в Eastside.", "„Чиста вода“ ЕАД"),
        ("Mill Lane is closed today.", "Town feed"),
    ],
)
def test_the_issuer(text, issuer):
    assert only(text, publisher="Town feed")[0].issuer == issuer


def test_a_utilitys_name_gives_the_category_that_its_text_leaves_out():
    assert only("Planned outage: Mill Lane, tomorrow.", publisher="Millbrook Water")[1] == ["water"]


def test_words_in_a_streets_name_are_not_a_category():
    assert only("No parking on Water Street or Market Square tomorrow.")[1] == ["parking"]


def test_long_text_is_split_and_nothing_is_cut(monkeypatch):
    monkeypatch.setattr("tocsin.notices.rules.parts.MAX_PART", 1500)
    lines = [f"Water is off at {number} Main Street on March 9." for number in range(1, 81)]
    parts = read("Water works\n" + "\n".join(lines), context())
    assert len(parts) > 2
    assert all(part.text.startswith("Water works\n") and len(part.text) <= 1500 for part, _, _ in parts)
    assert [site.place.number for _, _, found in parts for site in found.sites] == [
        str(n) for n in range(1, 81)
    ]


def test_two_hundred_streets_keep_their_own_days():
    days = [date(2026, 3, 9) + timedelta(n) for n in range(200)]
    lines = [f"- {n + 1} Main Street: {day:%d %B %Y}, 9am-5pm" for n, day in enumerate(days)]
    sites = only("No parking:\n" + "\n".join(lines))[2].sites
    assert [[period.start.date() for period in site.periods] for site in sites] == [[day] for day in days]


ODDITIES = [
    *("0", "00", "24:00", "25:61", "31.02", "99/99", "9999", "0000-00-00", "9999-12-31", "1900-01-01", "0.0"),
    *"()|:;-~*\0İß²٣½\n\t\ud800",
    *("\n\n", "\n- ", "for 999 months", "23:59:00-23:00", "except", "every", "the 31st", "[a](b)"),
]


def test_mangled_notices_never_raise_and_their_answers_are_sound():
    chance, reader = random.Random(4), BuiltinReader()
    known = cases()
    for _ in range(600):
        first, second = chance.choices(known, k=2)
        words = first.text.split(" ")
        for _ in range(chance.randint(1, 12)):
            at = chance.randrange(len(words) + 1)
            words[at : at + chance.randint(0, 2)] = [
                chance.choice(chance.choice([ODDITIES, words, second.text.split()]))
            ]
        check_soundness(reader, " ".join(words), context(first.language))


@pytest.mark.parametrize("text", ["", " \n ", ".", "\0", "|", "- ", ":"])
def test_a_text_without_words_is_one_irrelevant_part(text):
    assert [part.relevant for part in BuiltinReader().split(text, context())] == [False]
    check_soundness(BuiltinReader(), text, context())


def check_soundness(reader, text, where):
    for part in reader.split(text, where):
        categories, extraction = reader.categorise(part, where), reader.extract(part, where)
        assert set(categories) <= set(CATEGORIES) and len(categories) <= MAX_CATEGORIES
        assert all(period.end is None or period.start < period.end for period in extraction.periods)
        assert all(set(site.periods) <= set(extraction.periods) for site in extraction.sites)
        edges = [0, *(edge for mark in extraction.marks for edge in (mark.start, mark.end)), len(part.text)]
        assert edges == sorted(edges)
        assert msgspec.json.decode(msgspec.json.encode(part), type=Part) == part
        assert msgspec.json.decode(msgspec.json.encode(extraction), type=Extraction) == extraction


@pytest.mark.recorded
def test_real_notices_meet_their_coarse_labels(recordings):
    where = context("bg", published="2025-12-01")
    for line in (recordings / "sofia/notices.jsonl").read_text("utf-8").splitlines():
        notice = json.loads(line)
        expected, parts = notice.get("expected") or {}, read(notice["text"], where)
        found = {name for _, categories, _ in parts for name in categories}
        assert bool(parts) == expected.get("relevant", bool(parts)), notice["id"]
        assert len(parts) == expected.get("message_count", len(parts)), notice["id"]
        assert "any_category" not in expected or found & set(expected["any_category"]), notice["id"]
