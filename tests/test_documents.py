import pytest

from tocsin import documents
from tocsin.documents import Document, decode
from tocsin.errors import InputError


@pytest.mark.parametrize("rows_before", [0, 10_000])
@pytest.mark.parametrize(
    ("title", "encoding"),
    [
        ("São Paulo", "cp1252"),
        ("Manifestación en Bogotá", "cp1252"),
        ("Malmö und Zürich", "cp1252"),
        ("北京发生抗议活动", "utf-8-sig"),
        ("Grève à Besançon", "cp1252"),
        ("Peñalolén", "cp1252"),
        ("Mayor\u2019s march", "cp1252"),
        ("Протест в София", "cp1251"),
        ("Strajk w Łodzi", "cp1250"),
        ("東京で抗議", "shift_jis"),
        ("Zürich", "utf-16"),
        ("Zürich", "utf-16-le"),
        ("a \ufffd in the original", "utf-8"),
    ],
)
def test_text_comes_back_as_it_was_saved(title, encoding, rows_before):
    text = (
        "date,lat,lon,title\n"
        + "2024-03-06,47.2,8.6,Road closed\n" * rows_before
        + f"2024-03-05,1,2,{title}\n"
    )
    assert Document("table.csv", text.encode(encoding)).text == text


def test_a_picture_is_not_text():
    assert Document("photo.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)) * 9).text == ""


def test_a_character_cut_short_does_not_spoil_the_rest():
    assert decode("Ремонт на водопровод".encode()[:-1] + b"...") == "Ремонт на водопрово\ufffd..."


@pytest.mark.parametrize("marks", ["\ufeff\ufeff", "\xef\xbb\xbf", "\ufeff\xef\xbb\xbf"])
def test_every_byte_order_mark_goes(marks):
    assert decode(f"{marks}<rss/>".encode()) == "<rss/>"


@pytest.mark.parametrize(
    ("text", "encoding", "declared"),
    [
        ("It costs £5", "cp1252", "ISO-8859-1"),
        ("Grève à Besançon", "utf-8", "ISO-8859-1"),
        ("Спиране на водата в София", "cp1251", "utf-8"),
        ("Спиране на водата в София", "cp1251", "nonsense"),
    ],
)
def test_a_declared_charset_counts_unless_the_bytes_disprove_it(text, encoding, declared):
    assert decode(text.encode(encoding), declared) == text


@pytest.mark.parametrize("name", ["Water is off. " * 30, "a\0b"], ids=["long", "nul"])
def test_an_impossible_name_is_refused(tmp_path, name):
    (path,) = documents.walk([tmp_path / name])
    with pytest.raises(InputError, match="check the path"):
        documents.read(path)
