"""What is read from text, before anything is put on the map."""

import random

import msgspec
import pytest

from tests.support import town
from tocsin.streets.parser.text import Text
from tocsin.streets.places import Place

ENGLISH = {
    # Sections
    "Main Street is closed from 9 a.m. to 5 p.m. on May 3 between 2nd and 4th avenues.": [
        "Main Street (2nd Ave → 4th Ave)"
    ],
    "Between 2nd Ave and 4th Ave, Elm St will be shut.": ["Elm St (2nd Ave → 4th Ave)"],
    "Crews work between 2nd and 4th on Elm Street from Monday to Friday.": ["Elm Street (2nd → 4th)"],
    "From 2nd Avenue to 4th Avenue, parking on Elm Street is banned.": [
        "Elm Street (2nd Avenue → 4th Avenue)"
    ],
    "WATER MAIN BREAK ON ELM STREET BETWEEN SECOND AND FOURTH": ["ELM STREET (SECOND → FOURTH)"],
    "elm between second and fourth": ["elm (second → fourth)"],
    "Temporary Road Closure: Pine Street (2nd Avenue to 5th Avenue)": [
        "Pine Street (2nd Avenue → 5th Avenue)"
    ],
    "- Elm St: 2nd Ave – 4th Ave\n- Pine St": ["Elm St (2nd Ave → 4th Ave)", "Pine St"],
    "**Elm Street** between **2nd** and **4th**": ["Elm Street (2nd → 4th)"],
    "Paving on Elm\nStreet between 2nd\nAvenue and\n4th Avenue.": ["Elm Street (2nd Avenue → 4th Avenue)"],
    "Elm Street, between its intersections with 2nd and 4th Avenues": ["Elm Street (2nd Ave → 4th Ave)"],
    "Oak St and Elm St between 2nd and 3rd": ["Oak St (2nd → 3rd)", "Elm St (2nd → 3rd)"],
    "Elm St between 2nd and 3rd and between 5th and 6th": ["Elm St (2nd → 3rd)", "Elm St (5th → 6th)"],
    "Elm St will close. The works run from 2nd to 3rd. Use Oak St.": [
        "Elm St",
        "Elm St (2nd → 3rd)",
        "Oak St",
    ],
    "Street: Pine St\nFrom: 2nd Ave\nTo: 5th Ave": ["Pine St", "Pine St (2nd Ave → 5th Ave)"],
    "Closed: Oak St, 2nd Ave to 4th Ave": ["Oak St (2nd Ave → 4th Ave)"],
    "Oak St (2nd Ave–4th Ave)": ["Oak St (2nd Ave → 4th Ave)"],
    "Oak St from 2nd to 3rd, and Elm St between the same streets": [
        "Oak St (2nd → 3rd)",
        "Elm St (2nd → 3rd)",
    ],
    "Main Street between numbers 10 and 30": ["Main Street (№ 10 → № 30)"],
    "Elm Street from 2nd Avenue": ["Elm Street (2nd Avenue → ?)"],
    "Elm St for 300 feet west of 3rd Ave": ["Elm St (3rd Ave → 3rd Ave + 91 m W)"],
    "Elm St from 3rd Ave east for 100 metres": ["Elm St (3rd Ave → 3rd Ave + 100 m E)"],
    "Elm St at 2nd Ave to 20 m West of 3rd Ave": ["Elm St (2nd Ave → 3rd Ave + 20 m W)"],
    "Mill Lane at end of road to 1st Ave": ["Mill Lane (⊣ → 1st Ave)"],
    "Street: Oak St; From: 1st Ave; To: 3rd Ave": ["Oak St", "Oak St (1st Ave → 3rd Ave)"],
    "Pine St closed 1st Ave to 2nd Ave": ["Pine St (1st Ave → 2nd Ave)"],
    # Streets that the town lacks
    "Foo Street between 2nd and 3rd avenues": ["Foo Street (2nd Ave → 3rd Ave)"],
    "Elm St between NE 72nd and 82nd avenues": ["Elm St (NE 72nd Ave → 82nd Ave)"],
    "Elm St from Highway 7 to The Causeway": ["Elm St (Highway 7 → Causeway)"],
    "Elm Street between the school and the river.": ["Elm Street (the school → the river)"],
    "The bridge between Oak Street and Elm Street": [" (Oak Street → Elm Street)"],
    "Old Main Street is closed.": ["Old Main Street"],
    "Repaving Main Street starts soon.": ["Main Street"],
    "8 Riverside Park Rd": ["Riverside Park Rd № 8"],
    # Crossings and lists
    "oak and 3rd": ["oak & 3rd"],
    "Power is out in the area of Oak and 3rd.": ["Oak & 3rd"],
    "Main / 3rd": ["Main & 3rd"],
    "Water Main Repair Closes Elm Street Near 3rd Avenue": ["Elm Street & 3rd Avenue"],
    "A leak has closed the Elm Street and 3rd Avenue intersection.": ["Elm Street & 3rd Avenue"],
    "Bumps at Oak and 2nd, Elm and 3rd.": ["Oak & 2nd", "Elm & 3rd"],
    "Main St is closed at 3rd Ave and 4th Ave.": ["Main St & 3rd Ave", "Main St & 4th Ave"],
    "Elm Street and 3rd Avenue will be closed.": ["Elm Street", "3rd Avenue"],
    "Oak, Elm and Pine streets will be swept.": ["Oak St", "Elm St", "Pine St"],
    "The area bounded by Oak St to the south, 2nd Ave to the west, Main St and 4th Ave": [
        "Oak St / 2nd Ave / Main St / 4th Ave"
    ],
    # Numbers
    "12, 14 and 20-30 Main St": ["Main St № 12", "Main St № 14", "Main St № 20-30"],
    "Repairs at 20-30 MAIN ST": ["MAIN ST № 20-30"],
    "the 100 block of Main Street": ["Main Street № 100-199"],
    "Water is off near block 66, Eastside.": ["Eastside № 66", "Eastside"],
    "Stop 0101 and the Hospital stop are closed.": ["#0101", "Hospital"],
    "School No. 5 and Kindergarten 12": ["school № 5", "kindergarten № 12"],
    "Parcel 12-345-678 at 45.002° N, 10.003° E": ["12-345-678", "45.002000, 10.003000"],
    # Dates, counts and everyday words
    "Elm Street is closed from the 3rd to the 5th of May.": ["Elm Street"],
    "Elm Street is closed March 3rd to 5th.": ["Elm Street"],
    "Elm Street is closed from 3rd to 5th March.": ["Elm Street"],
    "Elm Street is closed between Monday and Friday, between the hours of 9 and 5.": ["Elm Street"],
    "On May 5 Main Street closes. Route 15 Oak Street buses divert.": ["Main Street", "Oak Street"],
    "Contract R2021-19 Main St": ["Main St"],
    "Work will block 2 lanes. Buses stop 3 times. School 3 days a week.": [],
    "The main street of any town takes second place. Pine trees. Grand opening on 3rd May.": [],
    "Nighttime lane closures. Temporary Road Closure. See https://example.org/Main/Street": [],
}
BULGARIAN = {
    'по ул. "Ив. Вазов" от ул. "Рила" до ул. "6 септември".': ["ул. Ив. Вазов (ул. Рила → ул. 6 септември)"],
    "ул. „Г. С. Раковски“ между „Пирин“ и „Стара планина“": ["ул. Г. С. Раковски (Пирин → Стара планина)"],
    "ул.Раковски м/у Пирин и Родопи": ["ул.Раковски (Пирин → Родопи)"],
    "УЛ. ИВАН ВАЗОВ ОТ УЛ. ПИРИН ДО УЛ. РИЛА ЩЕ Е ЗАТВОРЕНА": ["УЛ. ИВАН ВАЗОВ (УЛ. ПИРИН → УЛ. РИЛА)"],
    "бул. България от кръстовището с ул. Пирин до кръстовището с ул. Рила": [
        "бул. България (ул. Пирин → ул. Рила)"
    ],
    "ул. Нова чешма от ул. 5042-та до ул. Бор и ул. 547": [
        "ул. Нова чешма (ул. 5042-та → ул. Бор)",
        "ул. 547",
    ],
    "ул. Дъб,ул. Рила от ул. Дъб до ул. Бор": ["ул. Дъб", "ул. Рила (ул. Дъб → ул. Бор)"],
    "ул.“Голо бърдо, ул.“Билка“": ["ул. Голо бърдо", "ул. Билка"],
    "ул. Иван Вазов от №10 до ул. Родопи": ["ул. Иван Вазов (№ 10 → ул. Родопи)"],
    "ул. Бряст на 50 м източно от ул. Пирин": ["ул. Бряст & ул. Пирин + 50 m E"],
    "на ъгъла на Бор и Пирин": ["Бор & Пирин"],
    "по улиците „Дъб“, „Бряст“ и „Бор“": ["ул. Дъб", "ул. Бряст", "ул. Бор"],
    "карето между ул. Дъб, Бряст, Рила и Пирин": ["ул. Дъб / Бряст / Рила / Пирин"],
    "ул. „Бор“ № 12 и 20–30, вх. 2": ["ул. Бор № 12", "ул. Бор № 20-30"],
    "ж.к. Изток, бл. 66 и 67; кв. Запад, бл. 66": [
        "ж.к. Изток",
        "ж.к. Изток № 66",
        "ж.к. Изток № 67",
        "кв. Запад",
        "кв. Запад № 66",
    ],
    "спирка „Община“ и спирките с кодове 0200 и 0201": ["Община", "#0200", "#0201"],
    "5-то СУ „Иван Вазов“ и ДГ №12": ["school № 5", "kindergarten № 12"],
    "имот 68134.100.7 на 12.03.2026 г.": ["68134.100.7"],
    "ул. Бряст от 6 септември до 8 септември, от 9 до 17 часа": ["ул. Бряст"],
    "ул. Иван Вазов 15 март": ["ул. Иван Вазов"],
    "Иван Вазов е писател. Хотел „Витоша“ е с нов покрив, а улицата и паркът са отворени.": [],
    "Улици: ул. „Воденица“, ул. „Върба“": ["ул. Воденица", "ул. Върба"],
    "по ул. Йоан Екзарх. Заредете телефоните": ["ул. Йоан Екзарх"],
    "на Националния стадион „Васил Левски“, пред стадиона": ["стадион Васил Левски"],
}
CASES = [("en", *case) for case in ENGLISH.items()] + [("bg", *case) for case in BULGARIAN.items()]


@pytest.mark.parametrize(("language", "text", "labels"), CASES)
def test_reading(language, text, labels):
    assert [found.place.label for found in town.city(language).find_places(text)] == labels


def test_spans_leave_out_the_words_between_a_street_and_its_ends():
    text = "🚧 Elm St is shut from 9 to 5 between 2nd and 3rd."
    [found] = town.city().find_places(text)
    assert [text[start:end] for start, end in found.spans] == ["Elm St", "between 2nd and 3rd"]
    assert (found.start, found.end) == (2, len(text) - 1)


def test_places_survive_json():
    places = [found.place for language, text, _ in CASES for found in town.city(language).find_places(text)]
    assert msgspec.json.decode(msgspec.json.encode(places), type=list[Place]) == places


@pytest.mark.parametrize("language", ["en", "bg"])
def test_shuffled_words_never_raise(language):
    rng, city = random.Random(1), town.city(language)
    words = [word for case in CASES for word in case[1].split(" ")]
    words += [*"\"„“'()-–/&#№.,:;\n\0İß²٣", "\u0301", "0 m", "99999 km", "999.999, 999.999", "9" * 5000, ""]
    for _ in range(1500):
        start = rng.randrange(len(words))
        chosen = words[start : start + rng.randrange(12)]
        for _ in range(rng.randrange(4)):
            chosen.insert(rng.randint(0, len(chosen)), rng.choice(words))
        text = rng.choice([" ", " ", " ", ""]).join(chosen)
        found = city.find_places(
            rng.choice([str, str, str.lower, str.title])(text) if text.isascii() else text
        )
        assert all(0 <= each.start < each.end <= len(text) for each in found), text
        results = city.resolve([each.place for each in found])
        assert all(result.geometry or result.reason for result in results), text


@pytest.mark.parametrize("unit", ["Oak, ", "Foo ", "1, ", "between ", '"', "Oak St and ", "from Oak St to "])
def test_work_grows_no_faster_than_the_text(unit, monkeypatch):
    steps, word = [], Text.word
    monkeypatch.setattr(Text, "word", lambda *args: steps.append(1) or word(*args))
    town.city().find_places(unit * 300)
    short = len(steps)
    town.city().find_places(unit * 1200)
    assert len(steps) - short <= 5 * short
