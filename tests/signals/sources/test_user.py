import io
import json
import zipfile
from datetime import date, datetime, time
from functools import partial
from zoneinfo import ZoneInfo

import pandas as pd
import polars as pl
import pytest
import shapely

from tests.support import gdelt, tables
from tests.support.feeds import stored
from tests.support.program import rows, run
from tests.support.tables import SAVED_AS, delimited, ingest, parquet, workbook
from tocsin._core.clock import to_epoch
from tocsin.documents import Document
from tocsin.errors import InputError
from tocsin.signals.sources.user import files
from tocsin.signals.store.ingest import Counts

PARIS = {"lat": 48.8566, "lon": 2.3522}
ROWS = [
    {
        "date": "2024-03-05 14:30",
        **PARIS,
        "kind": "Protest",
        "title": 'A "march", à Paris',
        "url": "https://www.a.example/1",
    },
    {
        "date": "2024-03-17",
        "lat": -23.5505,
        "lon": -46.6333,
        "kind": "Power cut",
        "title": "Two\nlines",
        "url": "",
    },
    {"date": "2024-03-17", "lat": 10.5, "lon": -40.0, "kind": "", "title": "", "url": "javascript:alert(1)"},
]


@pytest.fixture
def read(tmp_path):
    return partial(tables.read, directory=tmp_path)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return tables.read(delimited(ROWS), tmp_path_factory.mktemp("clean"), name="Field Reports").records


def test_the_records(clean):
    assert clean.select("ts_epoch_s", "lat", "lon", "country_iso", "kind", "themes", "headline").rows() == [
        (
            to_epoch("2024-03-05T14:30+01:00"),
            48.8566,
            2.3522,
            "FRA",
            "protest",
            ["field_reports"],
            'A "march", à Paris',
        ),
        (
            to_epoch("2024-03-17T12:00"),
            -23.5505,
            -46.6333,
            "BRA",
            "other",
            ["field_reports", "power_cut"],
            "Two lines",
        ),
        (to_epoch("2024-03-17T12:00"), 10.5, -40, "", "other", ["field_reports"], None),
    ]
    assert clean.select("urls", "outlet_domains").rows() == [
        (["https://www.a.example/1"], ["a.example"]),
        ([], []),
        ([], []),
    ]
    assert set(clean.select("source", "location_precision").rows()) == {("user", "exact")}
    assert clean["source_event_id"].str.starts_with("field_reports:").all()


@pytest.mark.parametrize("way", SAVED_AS)
def test_every_way_of_saving_gives_the_same_records(read, clean, way):
    batch = read(SAVED_AS[way](ROWS), name="Field Reports")
    assert (batch.records.rows(), batch.failures.rows()) == (clean.rows(), [])


def test_typed_dates_and_a_time_of_day_in_its_own_column(read):
    day, half_past = date(2024, 3, 5), time(14, 30)
    in_paris = datetime(2024, 3, 5, 15, 30, tzinfo=ZoneInfo("Europe/Paris"))
    for content, expected in [
        (workbook([["Date", "Time", "Lat", "Lon"], [day, half_past, 1, 2]]), "14:30"),
        (workbook([["Date", "Lat", "Lon"], [day, 1, 2]]), "12:00"),
        (parquet([{"when": in_paris, **PARIS}]), "14:30"),
        (parquet([{"date": day, "time": half_past, **PARIS}]), "14:30"),
        (parquet([{"day": 20240305, **PARIS}]), "12:00"),
        ("time,date,lat,lon\n2:30 PM,5 March 2024,1,2", "14:30"),
        ("Datum;Uhrzeit;Breite;Länge\n5. März 2024;14.30;1;2", "14:30"),
        ("date,time,lat,lon\n2024-03-05,2024-03-05T14:30Z,1,2", "14:30"),
    ]:
        found = read(content, timezone="UTC").records["ts_epoch_s"].to_list()
        assert found == [to_epoch(f"2024-03-05T{expected}")]


def test_a_position_in_one_column(read):
    point = shapely.Point(2.3522, 48.8566)
    for content in [
        'date,coordinates\n2024-03-05,"48.8566, 2.3522"',
        'date,where\n2024-03-05,"(48.8566, 2.3522)"',
        'date,"Position (lon, lat)"\n2024-03-05,"[2.3522, 48.8566]"',
        "date,Location\n2024-03-05,\n2024-03-05,48.8566°N 2.3522°E",
        "date,x_lon,y_lat\n2024-03-05,2.3522,48.8566",
        "pickup_datetime,pickup_longitude,pickup_latitude,dropoff_longitude,dropoff_latitude\n2024-03-05,2.3522,48.8566,3,4",
        "Day,X,Y,GPSLat (deg),GPSLong (deg)\n2024-03-05,452000,5411000,48.8566,2.3522",
        "date;lat/long\n2024-03-05;48,8566 2,3522",
        "date,WKT\n2024-03-05,POINT (2.3522 48.8566)",
        parquet([{"date": "2024-03-05", "geometry": point.wkb}]),
        json.dumps(
            [{"date": "2024-03-05", "geometry": {"type": "Point", "coordinates": ["2.3522", "48.8566"]}}]
        ),
        json.dumps([{"date": "2024-03-05", "place": {"lat": 48.8566, "lng": 2.3522}}]),
    ]:
        assert read(content).records.select("lat", "lon").to_dicts() == [PARIS]


def test_geojson_areas_are_as_coarse_as_they_are_large(read):
    shapes = [shapely.Point(2, 48, 30), *(shapely.box(2, 46, 2 + size, 46 + size) for size in (0.1, 2, 20))]
    geometries = [*(shape.__geo_interface__ for shape in shapes), None, {"type": "Point", "coordinates": []}]
    features = [
        {
            "type": "Feature",
            "id": number,
            "geometry": geometry,
            "properties": {"time": 1709649000000, "x": 9, "y": 9},
        }
        for number, geometry in enumerate(geometries)
    ]
    batch = read(json.dumps({"type": "FeatureCollection", "features": features}), file="Areas (2).geojson")
    assert batch.records.select("source_event_id", "lon", "location_precision", "themes").rows() == [
        ("areas:0", 2, "exact", ["areas"]),
        ("areas:1", 2.05, "city", ["areas"]),
        ("areas:2", 3, "admin1", ["areas"]),
        ("areas:3", 12, "country", ["areas"]),
    ]
    assert batch.failures["reason"].to_list() == ["missing coordinates", "unreadable coordinates"]


def test_a_second_import_adds_nothing_and_identical_rows_stay_apart(open_workspace):
    workspace = open_workspace()
    assert ingest(workspace, delimited([*ROWS, ROWS[0]])).counts == Counts(inserted=4)
    assert ingest(workspace, delimited([ROWS[0], *ROWS, ROWS[0]])).counts == Counts(inserted=1, duplicates=4)
    assert ingest(workspace, delimited(ROWS), name="another").counts == Counts(inserted=3)


def test_a_changed_row_with_an_id_replaces_the_stored_one(open_workspace):
    workspace = open_workspace()
    ingest(workspace, "id,date,lat,lon\n7,2024-03-05,1,2\n8,2024-03-05,1,2")
    report = ingest(workspace, "id,date,lat,lon\n7.0,2024-03-06,3,4\n8.0,2024-03-05,1,2\n,2024-03-07,5,6")
    assert report.counts == Counts(inserted=1, updated=1, duplicates=1)
    assert stored(workspace)["lat"].to_list() == [1, 3, 5]


def test_each_bad_row_fails_alone_with_its_number(read):
    batch = read(
        "id,date,lat,lon,precision,title,note\n"
        "a,2024-03-05,1,2,Region\nb,soon,1,2,,,\nc,2024-03-05,,2,,,\nd,2024-03-05,91,2,,,\n"
        "e,2024-03-05,0,0,,,\nf,2024-03-05,48,85,2,35,,,\ng,2024-03-05,1,2,roughly,,\n1.2E+17,2024-03-05,1,2,,,\n"
    )
    assert batch.records["location_precision"].to_list() == ["admin1"]
    assert batch.failures["reason"].to_list() == [
        *["bad time", "missing coordinates", "coordinates out of range", "coordinates are 0, 0"],
        *["too many columns", "unknown precision", "a spreadsheet has rounded the id"],
    ]
    assert batch.failures["raw_excerpt"][0] == "table row 3 | b | soon | 1 | 2"


def test_named_columns_go_before_the_usual_names(read):
    text = "id,date,Seen,Latitude (°),E,precision\n"
    text += "1,2020-01-01,2024-03-05,1,2,30 m\n1,2020-01-01,2024-03-05,3,4,5 m"
    records = read(text, columns={"time": "seen", "lon": "E", "id": "-", "precision": "-"}).records
    assert records.select("ts_epoch_s", "lat", "lon").rows() == [
        (to_epoch("2024-03-05T12:00"), *at) for at in [(1, 2), (3, 4)]
    ]
    assert records["id"].n_unique() == 2


@pytest.mark.parametrize(
    ("content", "described", "message"),
    [
        ("Title\nSeen;N;E\n2024-03-05;1;2", {}, "--column time=HEADER --column lat=.* from Seen, N, E$"),
        ("date,lat,lon\n2024-03-05,1,2", {"columns": {"title": "What"}}, "no column is named 'What'"),
        ("date,lat,lon\n2024-03-05,1,2", {"columns": {"colour": "lat"}}, "'colour' is not a field"),
        ("date,lat,lon\n2024-03-05,1,2", {"name": "?!"}, "cannot name a data set"),
        ("date,lat,lon\n01/02/2024,1,2", {}, "'01/02/2024' may begin .* --date-order dmy"),
        ("time,lat,lon\n14:30,1,2", {}, "'time' holds '14:30', not a time"),
        ("date,x,y\n2024-03-05,452000,5411000", {}, "'y' holds '5411000', not a latitude"),
        ("2024-03-05,1.5,2.5\n2024-03-06,1.5,2.5", {}, "needs a header row"),
        ("Dear all,\n\nthis is a letter.\n", {}, "not one that Tocsin reads"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), {}, "not one that Tocsin reads"),
        ('date,wkt\n2024-03-05,"CIRCULARSTRING(0 0,1 1,2 0)"', {}, "shapes have curves"),
        ("id,date,lat,lon\n", {}, "a header but no rows"),
        ("date,lat,lon\n2024-03-05,0,0\n2024-03-05,0,0", {}, "no row could be loaded: coordinates are 0, 0"),
        ("date,time,lat,lon\n2024-03-05,evening,1,2", {}, "'time' holds 'evening', not a time of day"),
        ("date,time,lat,lon\n2024-03-05,75,1,2\n2024-03-05,390,1,2", {}, "--column hour=-"),
        ("date,lat,lon\n2024-03-05,1,2", {"timezone": "IST"}, "'IST' is not a time zone, or has several"),
        ('date,coordinates\n2024-03-05,"[10.7, 59.9]"', {}, "the latitude or the longitude"),
        ("A note, of sorts\n" * 60 + "date,lat,lon\n2024-03-05,1,2", {}, "line 61, past the limit of 50"),
        ("date,lat,lon" + ",a" * 1998 + "\n2024-03-05,1,2" + ",1" * 1998, {}, "limit of 2,000 columns"),
        ("[]", {}, "not one that Tocsin reads"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_what_cannot_be_read_says_why(read, content, described, message):
    with pytest.raises(InputError, match=message):
        read(content, **described)


def test_a_date_order_alone_leaves_other_formats_to_their_sources(read, tmp_path):
    archive = gdelt.write_zip(tmp_path, "20250303120000", [gdelt.row()]).read_bytes()
    assert read(archive, file="events.zip", date_order="dmy").records["source"].to_list() == ["gdelt"]


def test_sound_utf_8_is_never_taken_for_another_encoding(read):
    title = "樊涤郸垒" * 8
    assert read(delimited([ROWS[0] | {"title": title}, ROWS[1]])).records["headline"][0] == title


def test_an_open_document_spreadsheet(read):
    def line(*texts):
        cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
        return f"<table:table-row>{''.join(map(cell.format, texts))}</table:table-row>"

    data, cells = io.BytesIO(), line("date", "lat", "lon") + line("2024-03-05", "1,5", "2")
    with zipfile.ZipFile(data, "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="One">{cells}</table:table>')
    assert read(data.getvalue(), file="table.ods").records["lat"].to_list() == [1.5]


def test_from_the_command_line(tmp_path):
    (tmp_path / "calls.csv").write_text("Seen;N;E\n01/02/2024;48,85;2,35\n")
    columns = ["--column", "time=Seen", "--column", "lat=N", "--column", "lon=E"]
    command = ["--data", tmp_path / "data", "ingest", tmp_path / "calls.csv", "--as", "Hotline", *columns]
    assert run(*command, "--date-order", "mdy").stdout.startswith("1 inserted")
    [record] = rows("--data", tmp_path / "data", "events", "--theme", "hotline")
    assert (record["ts_utc"][:13], record["lat"]) == ("2024-01-02T12", 48.85)


@pytest.mark.parametrize(
    ("dates", "clocks", "wanted"),
    [
        (["2024-03-25T00:00:00.000"] * 2, ["14:30:00", "02:05:00"], ["14:30", "02:05"]),
        (["03/25/2024 12:00:00 AM"] * 2, ["2130", "0005"], ["21:30", "00:05"]),
        (["2024-03-25T00:00:00+02:00"] * 2, ["14:30", "14:30Z"], ["12:30", "14:30"]),
        (["2024-03-25 00:00", "2024-03-25 09:15"], ["14:30", "14:30"], ["00:00", "09:15"]),
        (["2024-03-25"] * 4, ["1405", "930", "5", ""], ["14:05", "09:30", "00:05", "12:00"]),
        (["2024-03-25"] * 2, ["14", "3"], ["14:00", "03:00"]),
        (["2024-03-25"] * 2, ["143015", "93000"], ["14:30:15", "09:30"]),
        (["2024-03-25"] * 4, ["2.30pm", "14h", "~18:00", "noon"], ["14:30", "14:00", "18:00", "12:00"]),
        (
            ["2024-03-25"] * 4,
            ["1800 hrs", "ca. 9.15 Uhr", "14 h 30", "7 a.m."],
            ["18:00", "09:15", "14:30", "07:00"],
        ),
        (["2024-03-25"], ["1904-01-01 14:30:00"], ["14:30"]),
        (["45376"] * 2, ["0.604166667", "0.75"], ["14:30", "18:00"]),
        (["2024-03-25"] * 4, ["dusk", "14:00-16:00", "25:00", "1899-12-30T09:00:00"], ["09:00"]),
    ],
)
def test_a_time_of_day_in_its_own_column(read, dates, clocks, wanted):
    table = [{"date": day, "time": clock, **PARIS} for day, clock in zip(dates, clocks, strict=True)]
    found = read(delimited(table), timezone="UTC").records["ts_epoch_s"].to_list()
    assert found == [to_epoch(f"2024-03-25T{clock}") for clock in wanted]


def test_a_data_set_is_found_under_the_name_as_it_was_typed(open_workspace):
    workspace = open_workspace()
    ingest(workspace, delimited(ROWS), name="Field Reports")
    assert [stored(workspace, theme=theme).height for theme in ("Field Reports", "POWER CUT")] == [3, 1]
    with pytest.raises(InputError, match="may have 100 themes"):
        stored(workspace, theme="a," * 101)


@pytest.mark.parametrize(
    ("header", "time", "zone", "expected"),
    [
        ("time", "2024-07-05 14:30", "Europe/Paris", "2024-07-05T12:30"),
        ("time", "2024-07-05 2:30 PM", "-04:00", "2024-07-05T18:30"),
        ("time", "2024-07-05T14:30:00+01:00", "Asia/Tokyo", "2024-07-05T13:30"),
        ("time", "2024-07-05 14:30", "", "2024-07-05T12:30"),
        ("time", "2024-07-05", "Asia/Tokyo", "2024-07-05T12:00"),
        ("time (UTC)", "2024-07-05 14:30", "Asia/Tokyo", "2024-07-05T14:30"),
    ],
)
def test_a_zone_in_a_column_of_its_own(read, header, time, zone, expected):
    batch = read(f"{header},lat,lon,Time Zone\n{time},48.1,2.2,{zone}\n")
    assert batch.records["ts_epoch_s"].to_list() == [to_epoch(expected)]


def test_a_listing_does_not_come_back_as_a_table(read):
    with pytest.raises(InputError, match="own listings"):
        read("source,source_event_id,ts_utc,lat,lon,location_precision\nacled,KEN1,2024-07-05,1,36,country\n")


@pytest.mark.parametrize(
    ("header", "cell", "timezone", "expected", "said"),
    [
        ("Time", "2024-07-05 14:30", None, "2024-07-05T11:30", "at each row's place (Africa/Nairobi)"),
        ("Time (CET)", "2024-01-05 14:30", None, "2024-01-05T13:30", "UTC+01:00, as the header 'Time (CET)'"),
        ("Time (New York)", "2024-07-05 14:30", None, "2024-07-05T18:30", "America/New_York, as the"),
        ("time_utc", "2024-07-05 14:30", None, "2024-07-05T14:30", "as UTC"),
        ("Timestamp GMT-5", "2024-07-05 14:30", None, "2024-07-05T19:30", "UTC-05:00"),
        ("Time (est.)", "2024-07-05 14:30", None, "2024-07-05T11:30", "Africa/Nairobi"),
        ("Time (EAT)", "2024-03-31 02:30", "europe/paris", "2024-03-31T01:30", "Europe/Paris, as you chose"),
        ("Time (EAT)", "2024-07-05T14:30Z", "+09:00", "2024-07-05T14:30", None),
        ("Date (EAT)", "2024-07-05", "Pacific/Kiritimati", "2024-07-05T12:00", None),
        ("Date", "2024-07-05T00:00:00.000", None, "2024-07-05T00:00", None),
    ],
)
def test_the_zone_of_a_clock_time_is_chosen_and_said(notes, header, cell, timezone, expected, said):
    records, remarks = notes(f"{header},lat,lon\n{cell},-1.29,36.82", timezone=timezone)
    assert records["ts_epoch_s"].to_list() == [to_epoch(expected)]
    assert said in remarks if said else not remarks


@pytest.fixture
def notes():
    def read_with_notes(content, **described):
        document = Document("table", content if isinstance(content, bytes) else content.encode("cp1252"))
        batch = files.read(files.Description(**described), document)
        return batch.records, " ".join([*batch.notes, *batch.failures["reason"]])

    return read_with_notes


def test_dates_and_hours_under_longer_headers_are_joined(read):
    for content, columns in [
        ("Time reported,Date of incident,Time of incident,lat,lon\n18:00,2024-03-05,14:30,-1.29,36.82", {}),
        ("Date Rptd,DATE OCC,TIME OCC,LAT,LON\n3/20/2024 0:00,2024-03-05 00:00,1430,-1.29,36.82", {}),
        ("Date,Local time,lat,lon\n2024-03-05,2.30pm,-1.29,36.82", {}),
        ("Date,Travel time,Hour of day,lat,lon\n2024-03-05,35,1430,-1.29,36.82", {}),
        ("Time,OccurrenceDate,lat,lon\n14:30,2024-03-05,-1.29,36.82", {}),
        ("year,month,day,hour,lat,lon\n2024,3,5,1430,-1.29,36.82", {}),
        ("acq_date,acq_time,lat,lon\n2024-03-05,1130,-1.29,36.82", {}),
        ("A,B,lat,lon\n2024-03-05,14:30,-1.29,36.82", {"time": "A", "hour": "B"}),
        ("A,B,lat,lon\n2024-03-05,14:30,-1.29,36.82", {"date": "A", "time": "B"}),
    ]:
        assert read(content, columns=columns).records["ts_epoch_s"].to_list() == [
            to_epoch("2024-03-05T11:30")
        ]


def test_hxl_tags_choose_the_columns(read):
    tags = "#date+end,#date +start,#geo+lon,#geo+lat,#meta+title,#event+id\n"
    row = "2024-03-09,2024-03-05,2,1,Flood,F1"
    for content in ("date,a,b,c,d,e\n" + tags + row, tags + row):
        batch = read(content)
        assert batch.records.select("source_event_id", "ts_epoch_s", "lat", "lon", "headline").rows() == [
            ("table:F1", to_epoch("2024-03-05T12:00"), 1, 2, "Flood")
        ]
        assert batch.failures.is_empty()


def test_names_are_placed_as_finely_as_they_are_known_and_never_guessed_in_silence(notes):
    names = [
        *["Oslo,,Norway", "Besançon,,FR", "Paris,TX,USA", "Bombay,,", ",,Kenya", ",Kano State,Nigeria"],
        *["London,,", "Springfield,Vermont,USA", "Springfield,,USA", "Oslo,,Atlantis", "Nowhereton,,"],
    ]
    records, said = notes("date,city,state,country\n" + "\n".join(f"2024-03-05,{each}" for each in names))
    assert records.select("country_iso", "location_precision", pl.col("lat").round()).rows() == [
        *[("NOR", "city", 60), ("FRA", "city", 47), ("USA", "city", 34), ("IND", "city", 19)],
        *[("KEN", "country", 1), ("NGA", "admin1", 12), ("GBR", "city", 52), ("USA", "admin1", 44)],
    ]
    for words in ("was taken: London, England", "give: Springfield.", "'Springfield, USA' fits several"):
        assert words in said
    assert said.count("is not a known place") == 2

    records, said = notes('date,Location\n2024-03-05,"Portland, OR"\n2024-03-05,Paris\n2024-03-05,Texas')
    assert records.select("location_precision", pl.col("lat").round()).rows() == [
        ("city", 46),
        ("admin1", 32),
    ]
    assert "'Paris' fits several places" in said


def test_a_short_windows_1252_file(notes):
    records, _ = notes("date,lat,lon,title\n2024-03-05,47.2,6.0,Grève à Besançon")
    assert records["headline"].to_list() == ["Grève à Besançon"]


def test_each_sheet_is_read_or_named(notes):
    sheets = (
        [[header, "lat", "lon"], ["2024-03-05", lat, 2]]
        for lat, header in enumerate(["Seen", "Seen at", "Spotted"])
    )
    records, said = notes(workbook(*sheets), headers={"time": "Seen"})
    assert records["lat"].to_list() == [0, 1]
    assert said.startswith("The sheet 'Sheet3' was left out")


@pytest.mark.parametrize(
    "content",
    [
        "YEAR,MONTH,DAY,HOUR,MINUTE,lat,lon\n2024,3,5,14,5,-1.29,36.82",
        "date,hour,min,lat,lon\n2024-03-05,14.0,5.0,-1.29,36.82",
        "InDbDate,EVENTDT,EVENTTM,lat,lon\n2024-11-02 03:30,2024-03-05 00:00,14:05,-1.29,36.82",
        'date,Block_Location,City\n2024-03-05 14:05,"1 MOI AVE\nNairobi, KE\n(-1.29, 36.82)",Nairobi',
        'date,Location 1\n2024-03-05 14:05,"Moi Avenue, Nairobi (-1.29, 36.82)"',
    ],
)
def test_the_exports_of_police_forces_keep_the_minute_and_the_position(read, content):
    records = read(content).records
    assert records.select("ts_epoch_s", "lat", "lon").rows() == [(to_epoch("2024-03-05T11:05"), -1.29, 36.82)]


def test_a_placeholder_for_an_unknown_position_fails(read):
    batch = read("date,lat,lon\n2024-03-05,-1,-1\n2024-03-05,-1,36")
    assert (batch.records.height, batch.failures["reason"].to_list()) == (1, ["coordinates are -1, -1"])


def test_a_header_for_two_sorts_of_place_is_the_city(read):
    records = read("Incident Date,State,City Or County\n2024-03-05,Georgia,Atlanta").records
    assert records.select("country_iso", "location_precision").rows() == [("USA", "city")]


@pytest.mark.parametrize("orient", ["columns", "split", "index", "records", "table", "list"])
def test_every_layout_of_a_data_frame_in_json_gives_the_same_records(read, clean, orient):
    frame = pd.DataFrame(ROWS)
    content = json.dumps(frame.to_dict(orient)) if orient == "list" else frame.to_json(orient=orient)
    assert read(content, name="Field Reports").records.equals(clean)


def test_coordinates_that_seem_swapped_are_pointed_out(notes):
    assert "swapped" in notes("date,lat,lon\n2024-03-05,10.7,59.9")[1]
    assert not notes("date,lat,lon\n2024-03-05,59.9,10.7")[1]
    assert not notes("date,lat,lon\n2024-03-05,30,-40")[1]
