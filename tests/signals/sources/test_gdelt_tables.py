"""GDELT Events as analysts save them: in other containers, with columns left out, renamed or retyped."""

import gzip
import io
from functools import partial

import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.support import tables
from tests.support.feeds import stored
from tests.support.gdelt import HEADER, row, text
from tests.support.tables import SAVED_AS, delimited, workbook
from tocsin._core.clock import DAY, to_epoch
from tocsin.errors import InputError

ADDED = "20250401101500"
BENIN = {"added": ADDED, "country": "BN", "admin1": "BN", "place": "Benin", "lat": 9.5, "lon": 2.25}
PARAKOU = {"admin1": "BN10", "place": "Parakou, Borgou, Benin", "lat": 9.33716, "lon": 2.63031}
BORGOU = {"admin1": "BN10", "place": "Borgou, Borgou, Benin", "lat": 9.75, "lon": 2.75}
CELLS = [
    row(**BENIN, id=1234500001, root="19", code="190", geo_type=1),
    row(**BENIN | PARAKOU, id=1234500002),
    row(**BENIN | BORGOU, id=1234500003, root="17", code="1723", geo_type=5),
    row(**BENIN, id=1234500004, root="01", code="014", geo_type=1),
    row(added=ADDED, id=1234500005, geo_type=0, lat="", lon="", place="", country="", admin1=""),
]
ROWS = [dict(zip(HEADER, cells, strict=True)) for cells in CELLS]
FRAME = pd.read_csv(io.StringIO(text(CELLS)), sep="\t", names=HEADER)
TIMED = FRAME.assign(
    SQLDATE=pd.to_datetime(FRAME.SQLDATE.astype(str), format="%Y%m%d"),
    DATEADDED=pd.to_datetime(FRAME.DATEADDED.astype(str), format="%Y%m%d%H%M%S"),
)
PLACED = [("conflict", "country"), ("protest", "city"), ("conflict", "admin1")]


@pytest.fixture(scope="module")
def raw(tmp_path_factory):
    return tables.read(text(CELLS), tmp_path_factory.mktemp("raw")).records


@pytest.fixture
def read(tmp_path):
    return partial(tables.read, directory=tmp_path)


def changed(**cells):
    return delimited([each | cells for each in ROWS])


def without(*columns, rows=ROWS):
    return delimited([{name: cell for name, cell in each.items() if name not in columns} for each in rows])


def parquet(frame):
    data = io.BytesIO()
    pl.DataFrame({str(name): frame[name].to_list() for name in frame}, strict=False).write_parquet(data)
    return data.getvalue()


ALIASES = {"GLOBALEVENTID": "event_id", "ActionGeo_Lat": "latitude", "ActionGeo_Long": "lng"}
SAVED = {
    "pandas' default JSON": FRAME.to_json,
    **{way: partial(SAVED_AS[way], ROWS) for way in ("files joined", "upper case", "xlsx in two sheets")},
    "a workbook with a pivot table": lambda: workbook([["EventRootCode", "n"], [14, 1]], [HEADER, *CELLS]),
    "a workbook without a header": lambda: workbook(CELLS),
    "parquet with times": lambda: parquet(TIMED),
    "parquet with numbered columns": lambda: parquet(FRAME.set_axis(range(61), axis=1)),
    "pandas' json lines, zipped": lambda: gzip.compress(
        TIMED.to_json(orient="records", lines=True, date_format="iso").encode()
    ),
    "all numbers as floats": lambda: FRAME.astype(dict.fromkeys(FRAME.select_dtypes(int), float)).to_csv(),
    "row numbers and no header": lambda: FRAME.to_csv(header=False),
    "R": lambda: FRAME.set_axis([f"V{n + 1}" for n in range(61)], axis=1).to_csv(na_rep="NA", quoting=2),
    "renamed in a query": lambda: FRAME.rename(columns=ALIASES).to_csv(na_rep="NULL"),
    "Polars' times": lambda: changed(DATEADDED="2025-04-01T10:15:00.000000"),
    "BigQuery's times": lambda: changed(DATEADDED="2025-04-01 10:15:00.000000 UTC"),
    "times in another zone": lambda: changed(DATEADDED="2025-04-01 11:15:00+01:00"),
    "times with an exponent": lambda: changed(DATEADDED="2.02504011015e+13"),
    "epoch milliseconds": lambda: changed(DATEADDED=to_epoch("2025-04-01T10:15") * 1000),
    "thousands marked": lambda: changed().replace(",1723,", ',"1,723",'),
    "a time of the analyst's own": lambda: changed(timestamp="2026-01-01 00:00", day=1),
    "the time renamed": lambda: TIMED.drop(columns="SQLDATE").rename(columns={"DATEADDED": "time"}).to_csv(),
    "a point in place of the coordinates": lambda: without(
        "ActionGeo_Lat",
        "ActionGeo_Long",
        rows=[each | {"geom": "POINT({ActionGeo_Long} {ActionGeo_Lat})".format(**each)} for each in ROWS],
    ),
    "no geo type": lambda: without("ActionGeo_Type"),
    "no root": lambda: FRAME.drop(columns="EventRootCode").to_csv(),
    "roots in words": lambda: changed(EventRootCode="Fight"),
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_records_of_the_raw_file(read, raw, way):
    batch = read(SAVED[way]())
    assert batch.records.select("kind", "location_precision").rows() == PLACED
    assert_frame_equal(batch.records.drop("version"), raw.drop("version"))
    assert (batch.skipped, batch.failures.height) == (2, 0)


@pytest.mark.parametrize("described", [{"name": "mine"}, {"columns": {"lat": "ActionGeo_Lat"}}])
def test_it_never_loads_as_the_users_own_table(read, raw, described):
    assert_frame_equal(read(parquet(TIMED), **described).records, raw)
    with pytest.raises(InputError, match="GDELT table lacks EventRootCode;"):
        read("SQLDATE,lat,lon\n20250401,9.5,2.25", **described)


def test_a_table_with_a_few_like_names_is_the_users(read):
    assert read("day,event_code,lat,lon,source_url\n2025-04-01,14,1,2,").records["source"].item() == "user"


@pytest.mark.parametrize(
    ("columns", "named"),
    [
        (["SQLDATE", "DATEADDED"], "SQLDATE;"),
        (["ActionGeo_Lat", "ActionGeo_Long", "ActionGeo_CountryCode"], "ActionGeo_Lat, ActionGeo_Long;"),
    ],
)
def test_a_table_that_lacks_a_needed_column_says_which(read, columns, named):
    with pytest.raises(InputError, match=f"GDELT table lacks {named}"):
        read(without(*columns))


@pytest.mark.parametrize(
    ("place", "admin1", "lat", "lon", "precisions"),
    [  # With the name and the region, with the name alone, with the region alone, and with neither.
        ("Benin", "BN", 9.5, 2.25, "country country country country"),
        ("United States", "US", 39.828175, -98.5795, "country country country country"),
        ("Singapore", "SN", 1.366667, 103.8, "country country country country"),
        ("Vietnam, Republic Of", "VM", 16.166667, 107.833333, "country country country country"),
        ("Texas, United States", "USTX", 31.106, -97.6475, "admin1 admin1 admin1 admin1"),
        ("Kano State, Kano, Nigeria", "NI29", 11.5, 8.5, "admin1 admin1 admin1 country"),
        ("Kerala, Kerala, India", "IN13", 10, 76.5, "admin1 admin1 admin1 country"),
        ("Oslo, Oslo, Norway", "NO12", 59.9167, 10.75, "city city admin1 country"),
        ("Mumbai, Maharashtra, India", "IN16", 19.0728, 72.8826, "city city city city"),
        ("Porga, Atakora, Benin", "BN08", 11.0424, 0.96985, "city city admin1 country"),
    ],
)
def test_without_the_geo_type_no_centre_of_an_area_becomes_a_point(read, place, admin1, lat, lon, precisions):
    full = dict(zip(HEADER, row(place=place, admin1=admin1, lat=lat, lon=lon), strict=True))
    name, region = {"ActionGeo_FullName": ""}, {"ActionGeo_ADM1Code": ""}
    batch = read(without("ActionGeo_Type", rows=[full, full | region, full | name, full | name | region]))
    assert batch.records["location_precision"].to_list() == precisions.split()


def test_a_position_gives_the_country_and_a_country_alone_gives_no_point(read):
    placed = read(without("ActionGeo_CountryCode", "ActionGeo_ADM1Code")).records
    assert placed["country_iso"].to_list() == ["BEN"] * 3
    shaded = read(without("ActionGeo_Lat", "ActionGeo_Long")).records
    assert shaded.select("country_iso", "location_precision").rows() == [("BEN", "country")] * 3


@pytest.mark.parametrize(
    "ids", [{}, {"GLOBALEVENTID": "1.2345E+09"}, {"GLOBALEVENTID": "1234500100.0"}, {"id": 1}]
)
def test_rows_without_usable_ids_stay_apart_and_load_once(open_workspace, ids):
    workspace = open_workspace()
    rows = [{name: each[name] for name in HEADER[1:]} | ids for each in (ROWS[0], *ROWS)]
    assert tables.ingest(workspace, delimited(rows)).counts.inserted == 4
    assert tables.ingest(workspace, without("NumSources", rows=rows[::-1])).counts.duplicates == 4


@pytest.mark.parametrize("added", [{}, {"DATEADDED": "2.02504E+13"}])
def test_with_sqldate_alone_an_article_counts_on_one_day(read, added):
    days = [
        ("20240401", "14", "a"),
        ("20250325", "19", "a"),
        ("20250401", "04", "a"),
        ("20250330", "14", "b"),
    ]
    cells = [row(day=day, root=root, url=f"https://news.example/{page}") for day, root, page in days]
    cells += [row(day=day, url="BBC Monitoring") for day in ("20250328", "20250329")]
    rows = [dict(zip(HEADER, each, strict=True)) | added for each in cells]
    batch = read(delimited(rows) if added else without("DATEADDED", rows=rows))
    assert [(to_epoch("2025-04-01") - time) / DAY for time in batch.records["ts_epoch_s"]] == [0, 0, 2, 4, 3]


def test_a_backdated_row_does_not_make_a_year_look_calm(read):
    cells = [row(day=day, url="") for day in ["20240401", *["20250401"] * 20, "20250402"]]
    (span,) = read(
        without("DATEADDED", rows=[dict(zip(HEADER, each, strict=True)) for each in cells])
    ).coverage
    assert (span.start, span.end) == (to_epoch("2025-04-01"), to_epoch("2025-04-02") + 1)


def test_times_that_cannot_be_told_are_refused_with_the_cause(read, raw):
    with pytest.raises(InputError, match="rounded DATEADDED"):
        read(without("SQLDATE", rows=[ROWS[0] | {"DATEADDED": "2.02504E+13"}]))
    with pytest.raises(InputError, match="--date-order"):
        read(changed(DATEADDED="4/1/2025 10:15"))
    answered = read(changed(DATEADDED="4/1/2025 10:15"), date_order="mdy")
    assert_frame_equal(answered.records, raw)


def test_a_row_without_a_code_fails_and_is_not_skipped(read):
    batch = read(delimited([ROWS[0] | {"EventRootCode": "Violence", "EventCode": ""}, ROWS[1]]))
    assert batch.failures["reason"].to_list() == ["no CAMEO event code"]


@pytest.mark.recorded
def test_a_real_year_loads_and_keeps_its_precision_without_the_geo_type(read, recordings):
    path = recordings / "gdelt/benin-2025-04-to-2026-04.parquet"
    table, whole = pl.read_parquet(path), read(path.read_bytes()).records
    assert whole.height == table.filter(pl.col("EventRootCode") >= 14).height
    inferred = read(table.drop("ActionGeo_Type").write_csv()).records
    assert (inferred["location_precision"] == whole["location_precision"]).mean() > 0.99


def test_the_user_is_told_what_was_assumed_and_which_sheet_was_left_out(read):
    assert read(changed()).notes == read(",".join(HEADER)).notes == ()
    (note,) = read(without("ActionGeo_Type")).notes
    assert "no ActionGeo_Type" in note
    (note,) = read(SAVED["a workbook with a pivot table"]()).notes
    assert "'Sheet1' was left out" in note


def test_the_name_of_the_root_stands_in_for_the_codes(read):
    names = ["Fight", "PROTEST", "Coerce", "Make Public Statement", "Protest"]
    rows = [each | {"EventRootDescription": name} for each, name in zip(ROWS, names, strict=True)]
    batch = read(without("EventCode", "EventBaseCode", "EventRootCode", rows=rows))
    assert (batch.records.select("kind", "location_precision").rows(), batch.skipped) == (PLACED, 2)


def test_an_article_list_with_its_date_renamed_is_attention(read):
    header = "date,title,domain,sourcecountry,language,url\n"
    records = read(
        header + "2026-08-18 15:15:00,A pact,a.example,Germany,English,https://a.example/1"
    ).records
    assert records.select("source", "kind", "ts_epoch_s").rows() == [
        ("gdelt", "news_attention", to_epoch("2026-08-18T15:15"))
    ]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 0, 2, 1)])
def test_the_fullest_table_stands_in_any_order_of_loading(open_workspace, raw, order):
    contents = [without("ActionGeo_Lat", "ActionGeo_Long", "DATEADDED"), without("DATEADDED"), text(CELLS)]
    workspace, fields = open_workspace(), ["lat", "location_precision"]
    for step, number in enumerate(order):
        counts = tables.ingest(workspace, contents[number]).counts
        assert counts.updated == (3 if step and number > max(order[:step]) else 0)
    assert sorted(stored(workspace).select(fields).rows()) == sorted(raw[fields].rows())
    assert set(stored(workspace)["ts_utc"].dt.hour()) == {10}
