import json

import pytest

from tests.notices.rules.examples import cases, context
from tocsin.notices.rules.builtin import BuiltinReader

SPANISH = "Se cortará el suministro de agua en Oak Street el próximo martes por obras en la red."


def is_doubted(text, language="en"):
    return any(part.doubt for part in BuiltinReader().split(text, context(language)))


@pytest.mark.parametrize(
    "text",
    [
        SPANISH,
        SPANISH.upper(),
        "Sin agua",
        "Route barrée",
        "Straße gesperrt",
        "Geen water in de straat",
        "Oak Street between 1st Avenue and 2nd Avenue estará cerrada mañana por obras de pavimentación.",
        "Đường Oak Street sẽ đóng vào ngày 10 tháng 3.",
        "Oak Street 将于3月10日封闭。",
        "断水",
        "سيتم قطع المياه غدا",
        "कल पानी बंद रहेगा",
        "Завтра отключат воду.",
        "Утре няма да има учебни занятия.",
        "Biyaha waa la joojin doonaa berri.",
        f"City of Millbrook\n\n{SPANISH}\n\nFor more information, contact us at the town hall.",
        "Утре няма да има вода".encode().decode("cp1252", "replace"),
        "???? ???? ?? ??? ???? 10.03",
        "\ufffd\ufffd\ufffd \ufffd\ufffd 9:00",
        "(cid:54)(cid:87)(cid:85) (cid:72)(cid:72)(cid:87)",
        "xkq zzvt wplk jjr",
        "Jngre jvyy or bss ba Bnx Fgerrg gbzbeebj",
    ],
)
def test_foreign_or_garbled_text_is_left_to_a_person(text):
    assert is_doubted(text)


@pytest.mark.parametrize("text", ["Отключение воды на улице", "Вулицю перекрито", "Wasser wird abgestellt"])
def test_a_kindred_language_is_foreign_too(text):
    assert is_doubted(text, "bg")


@pytest.mark.parametrize(
    "text",
    [
        "Happy holidays!",
        "Library book sale",
        "JOB OPENING: SENIOR ACCOUNTANT",
        "Mayor wins award",
        "Council minutes",
        "The library café has a new menu. Really???",
        "Congratulations to Nguyen Thi Hoa and José Álvarez on their retirement.",
        "",
    ],
)
def test_irrelevant_text_in_the_citys_language_is_not(text):
    assert not is_doubted(text)


def test_no_irrelevant_sample_is_doubted():
    irrelevant = [case for case in cases() if case.expected == "irrelevant"]
    assert [case.text for case in irrelevant if is_doubted(case.text, case.language)] == []


@pytest.mark.recorded
def test_real_notices_are_doubted_only_in_other_languages(recordings):
    for path in sorted((recordings / "real-notices").glob("*.jsonl")):
        texts = [json.loads(line)["text"] for line in path.read_text("utf-8").splitlines()]
        share = sum(map(is_doubted, texts)) / len(texts)
        assert share < 0.03 if path.name.startswith("en-") else share == 1, path.name
