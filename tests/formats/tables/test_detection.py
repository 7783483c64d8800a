import csv
import io
from datetime import date, datetime, time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.tables import parquet, workbook
from tocsin.documents import Document
from tocsin.errors import InputError
from tocsin.formats.tables import detection


@pytest.fixture
def in_this_process(monkeypatch):
    """A confined process spends half a second on imports. Tests without this fixture start real ones."""
    for reader in ("workbook", "parquet"):
        monkeypatch.setattr(f"tocsin.formats.tables.{reader}.run_confined", lambda job, *_: job())


def cells(content, *names):
    """The rows below the header that begins with `a`."""
    document = Document("table", content if isinstance(content, bytes) else content.encode())
    [table] = detection.find_tables(document, lambda table: table.header[0] == "a" and len(table.header) > 1)
    return (
        table.read({name: place for place, name in enumerate(table.header)})
        .select(names or table.header)
        .rows()
    )


@settings(max_examples=40)
@given(
    st.lists(st.lists(st.text('x ,;"\n', max_size=5), min_size=3, max_size=3), max_size=6),
    st.sampled_from(",;\t"),
)
def test_any_cell_that_is_quoted_properly_reads_back(rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([["a", "b", "c"], *rows])
    expected = [(*(cell.strip() or None for cell in row), 0) for row in rows if "".join(row).strip()]
    assert cells(text.getvalue(), "a", "b", "c", "excess") == expected


def test_a_stray_quotation_mark_is_text_and_swallows_no_row():
    text = 'a,b\n1,5" pipe\n2,"Stop" rally\n3,"never closed\n4, "x, y" \n5,6" pipe'
    assert [b for _, b in cells(text)] == ['5" pipe', '"Stop" rally', '"never closed', "x, y", '6" pipe']


def test_rows_are_numbered_as_a_spreadsheet_shows_them_and_say_if_they_are_ragged(in_this_process):
    text = 'Title\n\na,b,c\n1,"two\nlines",\n\n1,2\n1,2,,\n1,2,3,4,5\n'
    assert cells(text, "row", "excess") == [(4, 0), (6, -1), (7, 1), (8, 2)]
    assert cells("a,b\n1,2,\n3,4,\n", "excess") == [(0,), (0,)]
    assert cells(workbook([[], [], ["a", "b"], [1, 2]]), "row") == [(4,)]


def test_a_sheet_gives_dates_times_and_numbers_as_they_are_shown():
    midnight = datetime.fromisoformat("2024-03-05")
    sheet = [
        ["a", "b", "c", "d"],
        [date(2024, 3, 5), midnight, time(14, 30), 20200130],
        ["text", midnight.replace(hour=9), None, -1.25],
    ]
    assert cells(workbook(sheet)) == [
        ("2024-03-05", "2024-03-05 00:00:00", "14:30:00", "20200130"),
        ("text", "2024-03-05 09:00:00", None, "-1.25"),
    ]


def test_json_values_of_any_type_become_text_and_objects_become_columns():
    text = '[{"a": 1, "at": {"lat": 1.5}}, null,'
    text += '{"a": "x", "at": null, "late": 12345678901234567890}, {"a": 2, "at": 5}]'
    assert cells(text, "a", "at.lat", "late") == [
        ("1", "1.5", None),
        ("x", None, "12345678901234567890"),
        ("2", None, None),
    ]
    assert cells(parquet([{"a": 1, "at": {"lat": 1.5}, "tags": [1]}]), "a", "at.lat") == [("1", "1.5")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"a": 1, "b": 2}, {"a"', "JSON does not parse"),
        ('[{"a": 1}, 5]', "other things than objects"),
        ('{"a":' * 5000 + "1" + "}" * 5000, "nested too deeply"),
        ("[" + ",".join(f'{{"k{number}": 1}}' for number in range(3000)) + "]", "different keys"),
        (parquet([{"a": 1, "b": 2}])[:-9], "truncated or damaged"),
        (workbook([["a", "b"]]).replace(b"Types", b"", 1), "damaged or has a password"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "damaged or has a password"),
        (workbook([["a", "b"], *[[]] * 9000, [*[None] * 9000, "stray"]]), "reaches to cell"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_a_broken_or_outsized_file_is_refused(content, message, in_this_process):
    with pytest.raises(InputError, match=message):
        cells(content)


def test_a_row_of_hxl_tags_is_neither_data_nor_the_header(in_this_process):
    rows = [["a", "b", "c"], ["#date +start", "", "#geo+lat"], ["1", "2", "3"]]
    objects = [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]
    for content in ["\n".join(map(",".join, rows)).encode(), workbook(rows), parquet(objects)]:
        [table] = detection.find_tables(
            Document("table", content), lambda table: len("".join(table.header)) * (len(table.header) == 3)
        )
        assert (table.header, table.tags) == (rows[0], rows[1])
        assert cells(content) == [("1", "2", "3")]


def test_what_other_programs_put_around_a_table_is_passed_over():
    rows = [("x", "y"), ("z", "w")]
    assert cells("```csv\na,b\nx,y\nz,w\n```\n") == rows
    assert cells('{"a": "x", "b": "y"}\r{"a": "z", "b": "w"}\r') == rows
    from_r = Document("table", b'"a","b"\n"1","x","y"\n"2","z","w"\n')
    [table] = detection.find_tables(from_r, lambda table: "a" in table.header)
    assert table.read({"a": table.header.index("a")}).select("a", "excess").rows() == [("x", 0), ("z", 0)]
