"""Files of notices, as people and programs save them."""

import gzip
import io
import json
import zipfile
from contextlib import suppress
from datetime import datetime

import msgspec
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import town
from tests.support.pdf import pdf
from tocsin.documents import Document
from tocsin.errors import InputError
from tocsin.notices.intake import files
from tocsin.notices.notice import MAX_TEXT

WORDS = "Без вода на ул. „Дъб“ между ул. „Рила“ и ул. „Пирин“.\n\nУтре от 9 до 17 часа, в целия район."
POINT = {"type": "Point", "coordinates": town.at(100, 100)}


def read(content, name="notice", **options):
    if not isinstance(content, str | bytes):
        content = json.dumps(content)
    data = content.encode() if isinstance(content, str) else content
    return files.read(Document(name, data), town.city("bg"), **options)


def one(content, name="notice", **options):
    taken = read(content, name, **options)
    assert (len(taken.documents), taken.errors) == (1, [])
    return taken.documents[0]


def lines(*rows):
    return "\n".join(row if isinstance(row, str) else json.dumps(row) for row in rows)


def feature(geometry=POINT, **properties):
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def collection(*features, **members):
    return {"type": "FeatureCollection", "features": features, **members}


def periods(document):
    return [(each.start.isoformat(), each.end and each.end.isoformat()) for each in document.ready.periods]


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "saved",
    [
        WORDS.replace("\n", "\r\n").encode("utf-8-sig"),
        WORDS.encode("utf-16"),
        WORDS.encode("cp1251"),
        gzip.compress(WORDS.encode()),
        f"\n{WORDS}\0 \n".replace("до ", "до\xa0"),
        "<p>" + WORDS.replace("\n\n", "<p>"),
    ],
)
def test_a_text_is_the_same_document_however_it_was_saved(saved):
    assert one(saved, "copy.txt") == one(WORDS)
    assert one(saved).text == WORDS


def test_different_notices_never_share_an_id():
    page = '<html><link rel="canonical" href="https://example.org/"><p>'
    rows = lines(
        {"text": "No water tomorrow", "published": "2026-03-01"},
        {"text": "No water tomorrow", "published": "2026-03-08"},
        {"text": "Oak St", "url": "https://example.org/all"},
        {"text": "Elm St", "url": "https://example.org/all"},
    )
    found = [
        one("Oak St"),
        one("Elm St"),
        one(f"{page}Pine St"),
        one(f"{page}Main St"),
        *read(rows).documents,
    ]
    assert len({document.id for document in found}) == 8
    assert found[2].url == "https://example.org/"


@pytest.mark.parametrize("text", ["[URGENT] Water off", "{placeholder} closed", "[1] Oak St", "a < b, b > c"])
def test_brackets_do_not_make_a_text_json_or_html(text):
    assert one(text).text == text


def test_markdown_keeps_its_marks_and_gives_up_its_front_matter():
    found = one('---\ntitle: "Water off"\ndate: 2026-03-02\nid: w-1\n---\n- **Oak St**\n')
    assert (found.id, found.text) == ("w-1", "Water off\n\n- **Oak St**")
    assert found.published.isoformat() == "2026-03-02T00:00:00+02:00"


def test_a_date_that_is_given_overrides_metadata_but_not_a_row():
    given = files.parse_published("2026-07-01", town.city("bg"))
    page = '<html><title>Water off</title><meta name="date" content="{}"><p>Oak St'
    assert one(page.format("2 March 2026")).published.isoformat() == "2026-03-02T00:00:00+02:00"
    assert one(page.format("2 March 2026"), published=given).published == given
    assert (one(page.format("soon")).published, one(page).text) == (None, "Water off\n\nOak St")
    rows = read(lines({"text": "a", "published": "2026-01-01"}, {"text": "b"}), published=given).documents
    assert [row.published.month for row in rows] == [1, 7]


def test_a_pdf_is_recognised_by_its_content():
    found = one(pdf([["Oak Street is closed."]], created="D:20260302093000+02'00'"), "download")
    assert (found.text, found.published.isoformat()) == ("Oak Street is closed.", "2026-03-02T09:30:00+02:00")


ROWS = [
    {"id": 7, "title": "Water off", "text": "Oak St", "source": "utility", "url": "https://example.org/7"},
    {"text": "Elm St", "url": "https://example.org/8", "published": "2026-03-02"},
]


@pytest.mark.parametrize(
    "saved",
    [
        lines(*ROWS),
        lines("# an export", "", ROWS[0], "", ROWS[1], "").replace("\n", "\r\n"),
        "\n".join(json.dumps(row, indent=2) for row in ROWS),
        f"```json\n{json.dumps(ROWS, indent=2)}\n```\n",
        f"```geojson\n{lines(*ROWS)}\n```",
        {"count": 2, "Items": ROWS},
        [{f" {key.upper()}": value for key, value in row.items()} for row in ROWS],
        [ROWS[0] | {"id": 7.0, "published": float("nan")}, ROWS[1] | {"id": None, "source": ""}],
        [ROWS[0] | {"text": "<p>Oak <b>St</b></p>"}, ROWS[1]],
    ],
)
def test_rows_are_read_however_they_were_saved(saved):
    first, second = read(saved, source="desk").documents
    assert (first.id, first.text, first.source, first.published) == (
        "7",
        "Water off\n\nOak St",
        "utility",
        None,
    )
    assert (second.id, second.source, second.published.day) == ("https://example.org/8", "desk", 2)


def test_a_table_has_a_notice_in_each_row():
    taken = read('Outages\nID;Text;Date\n1;"Oak St; Elm St";25.03.2026\n2;a;b;c\n3;Pine St;\n', "list.csv")
    assert [(each.id, each.text) for each in taken.documents] == [("1", "Oak St; Elm St"), ("3", "Pine St")]
    assert taken.errors[0].startswith("row 4: it has more cells")


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ('{"text": "cut sho', "does not parse"),
        ("Export of Monday", "does not parse"),
        ('"words"', "not an object"),
        ({"id": 5}, "no text"),
        ({"text": {"en": "x"}}, "not text"),
        ({"text": "x", "published": "soon"}, "'soon' is not a date"),
        ({"text": "x", "published": "03/04/2026"}, "the day or the month"),
        ({"text": "x", "id": "9" * 3000}, "over the limit"),
        pytest.param({"text": "x" * (MAX_TEXT + 1)}, "over the limit", id="long"),
        pytest.param('{"text": ' + "[" * 100_000, "too deeply", id="deep"),
    ],
)
@pytest.mark.parametrize("place", [0, 1])
def test_a_bad_line_costs_only_itself(bad, cause, place):
    taken = read(lines(*ROWS[:place], bad, *ROWS[place:]))
    [error] = taken.errors
    assert (len(taken.documents), error.startswith(f"line {place + 1}: "), cause in error) == (2, True, True)


def test_a_link_must_be_to_the_web():
    assert one({"text": "x", "url": "javascript:alert(1)"}).url == ""


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("2026-07-03", "2026-07-03T00:00+03:00"),
        ("2026-01-03 14:30", "2026-01-03T14:30+02:00"),
        ("2026-07-03T14:30:00Z", "2026-07-03T14:30Z"),
        ("03.07.2026 г.", "2026-07-03T00:00+03:00"),
        ("03.07.2026 14:30", "2026-07-03T14:30+03:00"),
        ("July 3, 2026 2:30 pm", "2026-07-03T14:30+03:00"),
        ("Fri, 03 Jul 2026 14:30:00 GMT", "2026-07-03T14:30Z"),
        ("1783089000000", "2026-07-03T14:30Z"),
        ("46206", "2026-07-03T00:00+03:00"),
    ],
)
def test_a_time_without_an_offset_is_in_the_citys_zone(written, meant):
    assert files.parse_published(written, town.city("bg")) == datetime.fromisoformat(meant)


@pytest.mark.parametrize("written", ["", "2026-02-30", "0001-01-01", "9999-12-31T23:59-12:00"])
def test_an_impossible_date_is_refused(written):
    with pytest.raises(InputError, match="is not a date"):
        files.parse_published(written, town.city("bg"))


def test_one_plain_date_settles_the_order_of_the_others():
    rows = [{"text": "a", "published": "3/4/2026"}, {"text": "b", "published": "3/25/2026"}]
    assert [(each.published.month, each.published.day) for each in read(rows).documents] == [(3, 4), (3, 25)]


def test_each_feature_with_a_text_is_a_document():
    water = {
        "Details": "Water off",
        "category": "Water; magic",
        "start": "2026-03-02 09:00",
        "end": "2026-03-03",
    }
    elsewhere = {"type": "Point", "coordinates": town.at(500, 100)}
    first, second, third = read(
        collection(
            feature(**water),
            feature(elsewhere, **water),
            feature(name="Marathon", type="ROAD_CLOSURE", start_date="2026-07-05", start_time="8:00")
            | {"id": 4},
            feature(None, text="Oak St is closed"),
        )
    ).documents
    assert (first.text, first.ready.categories, len(first.ready.features)) == ("Water off", ("water",), 2)
    assert periods(first) == [("2026-03-02T09:00:00+02:00", "2026-03-04T00:00:00+02:00")]
    assert first.ready.problems == ("The category 'magic' is unknown.",)
    assert (second.id, second.ready.categories) == ("4", ("road-block",))
    assert periods(second) == [("2026-07-05T08:00:00+03:00", None)]
    assert third.ready is None


@pytest.mark.parametrize(
    "saved",
    [
        collection(feature(), feature({"type": "Blob"}), text="No heat", categories=["heating"]),
        {
            "markdownText": "No heat",
            "geoJson": collection(feature(category="heating"), feature({"type": "Blob"})),
        },
        {"text": "No heat", "kind": "heat", "geojson": json.dumps([POINT, {"type": "Blob"}])},
    ],
)
def test_a_document_brings_its_features_and_a_bad_one_costs_only_itself(saved):
    taken = read(saved)
    [found] = taken.documents
    assert (found.text, found.ready.categories, found.ready.features) == (
        "No heat",
        ("heating",),
        (feature(),),
    )
    assert taken.errors[0].startswith("feature 2: ")
    assert found.ready.problems[0].startswith("Feature 2 was left out")


def test_flags_come_from_the_document():
    ready = one({"text": "Storm", "cityWide": True, "isRelevant": "false"}).ready
    assert (ready.city_wide, ready.relevant, ready.features) == (True, False, ())


@pytest.mark.parametrize(
    ("given", "kept", "problems"),
    [
        ([45.001, 10.001], [10.001, 45.001], 1),
        (["10.001", "45.001", 550], [10.001, 45.001], 0),
        ([42.7, 23.3], [42.7, 23.3], 0),  # in neither order is it in this city
    ],
)
def test_axes_are_swapped_only_if_that_brings_the_shape_to_the_city(given, kept, problems):
    ready = one(feature({"type": "point", "coordinates": given}, text="x")).ready
    assert (ready.features[0]["geometry"]["coordinates"], len(ready.problems)) == (kept, problems)


def test_a_stated_reference_system_is_converted():
    crs = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::32632"}}
    found = one(collection(feature({"type": "Point", "coordinates": [500_000, 0]}, text="x"), crs=crs))
    assert found.ready.features[0]["geometry"]["coordinates"] == pytest.approx([9, 0])


def test_an_unclosed_or_twisted_ring_is_mended():
    ring = [town.at(*corner) for corner in [(0, 0), (100, 100), (100, 0), (0, 100)]]
    ready = one(feature({"type": "Polygon", "coordinates": [ring]}, text="x")).ready
    shape = shapely.geometry.shape(ready.features[0]["geometry"])
    assert (shape.is_valid, len(shape.geoms), len(ready.problems)) == (True, 2, 1)


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (" \n", "a.txt", "empty"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)) + bytes(50), "a.png", "not a text"),
        (zipped({"word/document.xml": "<w/>"}), "a.docx", "save it as PDF"),
        ("<html>Not found", "a.pdf", "failed download"),
        ("<html><script>draw()</script>", "a", "no text"),
        (json.dumps(ROWS, indent=2)[:-9], "a", "does not parse at line"),
        pytest.param("[" * 10**6, "a", "too deeply", id="deep"),
        pytest.param("word " * MAX_TEXT, "a", "over the limit", id="long"),
        (collection(feature()), "a", "no text"),
        (feature({"type": "Point", "coordinates": [500_000, 4e6]}, text="x"), "a", "not a place"),
        (feature({"type": "Point", "coordinates": [0, 0]}, text="x"), "a", "not a place"),
        (feature({"type": "Point", "coordinates": [10, float("nan")]}, text="x"), "a", "do not make a Point"),
        (feature({"type": "LineString", "coordinates": [[10, 45]]}, text="x"), "a", "do not make a Line"),
        (feature(text="x", start="2026-03-05", end="2026-03-01"), "a", "before it starts"),
    ],
)
def test_an_unreadable_file_is_refused_with_its_cause(content, name, cause):
    with pytest.raises(InputError, match=cause):
        read(content, name)


def test_an_archives_members_are_read_apart():
    taken = read(zipped({"a.txt": "Oak St", "b.json": "{"}), "all.zip")
    assert [each.text for each in taken.documents] == ["Oak St"]
    assert taken.errors[0].startswith("b.json: the JSON does not parse")


def test_an_empty_list_holds_no_notices():
    assert read("[]") == read(collection()) == files.Intake([], [])


_KEYS = "type features geometry coordinates properties crs text id start end periods category date"
_VALUES = st.recursive(
    st.sampled_from(
        [None, True, 10, 45.0, 10**400, "x", "\ud800", "Feature", "Polygon", "2026-03-02", POINT]
    ),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(_KEYS.split()), inner),
    max_leaves=10,
)


@settings(max_examples=60)
@given(st.sampled_from(_KEYS.split()), _VALUES)
def test_any_json_is_read_or_refused(key, value):
    for content in (
        feature(text="x") | {key: value},
        feature(POINT | {key: value}) | {"properties": {"text": "x", key: value}},
    ):
        with suppress(InputError):
            assert msgspec.json.encode(read(content))


def test_a_table_copied_from_a_chat_has_no_row_for_its_fence():
    taken = files.read(Document("copied.csv", b"```csv\nid,text\n1,Oak St\n2,Elm St\n```\n"), town.city())
    assert ([each.text for each in taken.documents], taken.errors) == (["Oak St", "Elm St"], [])
