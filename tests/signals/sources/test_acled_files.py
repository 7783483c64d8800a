import json
from datetime import date
from functools import partial

import pytest
from fastapi.testclient import TestClient

from tests.support import tables
from tests.support.acled import MARKER, row
from tests.support.tables import SAVED_AS, delimited, grid, ingest, workbook
from tocsin._core.clock import to_epoch
from tocsin.app.scheduler import Scheduler
from tocsin.errors import InputError
from tocsin.signals.store.ingest import Counts
from tocsin.web.app import create_app
from tocsin.web.auth import Policy
from tocsin.web.dependencies import Site

BATTLE = {"disorder_type": "Political violence", "event_type": "Battles", "sub_event_type": "Armed clash"}
ROWS = [
    row(event_id_cnty="KEN1"),
    row(**BATTLE, geo_precision=2, fatalities=5, admin1="Murang'a", source="Wire Example"),
    row(
        event_type="Strategic developments",
        sub_event_type="",
        geo_precision=3,
        fatalities=30,
        iso=0,
        country="Kosovo",
    ),
]


@pytest.fixture
def read(tmp_path):
    return partial(tables.read, directory=tmp_path)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return tables.read(delimited(ROWS), tmp_path_factory.mktemp("clean")).records


def test_the_records(clean):
    assert clean.select("source", "source_event_id", "ts_epoch_s", "lat", "lon", "themes", "urls").row(0) == (
        *("acled", "KEN1", to_epoch("2025-02-25T12:00"), -1.2833, 36.8167),
        *(["acled", "demonstrations", "protests", "peaceful_protest"], []),
    )
    assert clean.select(
        "kind", "location_precision", "country_iso", "admin1", "headline", "article_count"
    ).rows() == [
        ("protest", "city", "KEN", "Nairobi", "Peaceful protest", 2),
        ("conflict", "admin1", "KEN", "Murang'a", "Armed clash", 1),
        ("disruption", "country", "", "Nairobi", "Strategic developments", 2),
    ]
    assert clean["severity"].to_list() == pytest.approx([0, 0.2, 1])
    assert clean["location_confidence"].to_list() == pytest.approx([0.9, 0.65, 0.4])
    assert clean["outlet_domains"][0].to_list() == ["Morning Example", "Radio Example"]


@pytest.mark.parametrize("way", SAVED_AS)
def test_every_way_of_saving_gives_the_same_records(read, clean, way):
    batch = read(SAVED_AS[way](ROWS))
    assert (batch.records.rows(), batch.failures.rows()) == (clean.rows(), [])


def test_every_spelling_of_the_date(read):
    spellings = ["2025-04-01", "06 November 2020", "5-Aug-24", "29/12/2015", date(2019, 3, 4), 43466]
    days = ["2025-04-01", "2020-11-06", "2024-08-05", "2015-12-29", "2019-03-04", "2019-01-01"]
    batch = read(workbook(grid([row(event_date=spelling) for spelling in spellings])))
    assert batch.records["ts_epoch_s"].to_list() == [to_epoch(f"{day}T12:00") for day in days]


def test_an_unclear_date_is_asked_about_and_the_answer_keeps_the_rows_acleds(read):
    text = delimited([row(event_date="01/02/2024")])
    with pytest.raises(InputError, match=r"'01/02/2024' .* --date-order"):
        read(text)
    assert read(text, date_order="mdy").records.select("source", "ts_epoch_s").row(0) == (
        "acled",
        to_epoch("2024-01-02T12:00"),
    )


def test_an_old_export(read):
    text = (
        "GWNO,EVENT_ID_CNTY,EVENT_DATE,EVENT_TYPE,COUNTRY,ADM_LEVEL_1,LATITUDE,LONGITUDE,GEO_PRECIS,NOTES\n"
        "615,1ALG,29/12/2015,Battle-No change of territory,Algeria,Béjaïa,36.75,5.08,1,Près de la côte\n"
        "615,2ALG,30/12/2015,Riots/Protests ,Algeria,Médéa,36.26,2.75,1,Une manifestation à Médéa\n"
        "437,3IVO,30/12/2015,Something new,Ivory Coast,Lagunes,5.3,-4,1,\n"
    )
    assert read(text.encode("cp1252")).records.select("kind", "country_iso", "severity").rows() == [
        ("conflict", "DZA", 0),
        ("protest", "DZA", 0),
        ("other", "CIV", 0),
    ]


def test_a_sea_is_no_country_and_a_row_of_tags_is_no_event(read):
    tags = dict.fromkeys(row(), "") | {"event_date": "#date+occurred", "latitude": "#geo+lat"}
    batch = read(delimited([tags, row(country="Indian Ocean", iso=4, admin1="")]))
    assert (batch.records.select("country_iso", "admin1").rows(), batch.skipped) == ([("", None)], 0)


def test_a_row_per_actor_is_one_event_and_a_correction_replaces_it(open_workspace):
    workspace, event = open_workspace(), row()
    per_actor = delimited([event, event | {"actor1": "Police Forces of Kenya"}])
    assert ingest(workspace, per_actor).counts == Counts(inserted=1, duplicates=1)
    assert ingest(workspace, per_actor).counts == Counts(duplicates=2)
    assert ingest(workspace, delimited([event | {"fatalities": 2}])).counts == Counts(updated=1)


def test_a_header_alone_is_an_empty_export(read):
    assert read(",".join(row())).is_empty


def test_bad_rows_fail_alone(read):
    bad = [
        {"geo_precision": 4},
        {"event_date": "soon"},
        {"latitude": ""},
        {"event_id_cnty": ""},
        {"fatalities": -1},
    ]
    batch = read(delimited([row(), *(row(**{"event_id_cnty": "KEN9"} | fault) for fault in bad)]))
    assert batch.records.height == 1
    assert batch.failures.select("reason", "raw_excerpt").rows() == [
        ("geo_precision is not 1, 2 or 3", "KEN9 | 2025-02-25 | -1.2833 | 36.8167"),
        ("bad time", "KEN9 | -1.2833 | 36.8167"),
        ("missing coordinates", "KEN9 | 2025-02-25 | 36.8167"),
        ("empty id", "row 6 | 2025-02-25 | -1.2833 | 36.8167"),
        ("fatalities is not a count", "KEN9 | 2025-02-25 | -1.2833 | 36.8167"),
    ]


@pytest.mark.parametrize("notes", [row()["notes"], MARKER])
def test_notes_leave_no_trace_however_a_row_is_shifted(read, notes):
    header, cells = grid([row(notes=notes)])
    shifted = [cells[:at] + cells[at + by :] for at in range(len(cells)) for by in range(1, 28)]
    shifted += [[*cells[:at], *["x"] * by, *cells[at:]] for at in range(len(cells)) for by in (1, 2, 3)]
    # A file of which no row loads is refused.
    whole = [str(cell).replace(",", "") for cell in row(notes="x").values()]
    unquoted = "\n".join(",".join(map(str, line)) for line in [header, whole, cells, *shifted])
    as_objects = json.dumps([dict(zip(header, line, strict=False)) for line in [cells, *shifted]])
    for content in (workbook([header, cells, *shifted]), unquoted, as_objects):
        batch = read(content)
        assert batch.failures.height > 700
        assert MARKER.lower() not in str([batch.records.rows(), batch.failures.rows()]).lower()


def test_prose_in_the_place_of_a_label_is_dropped(read):
    notes = row()["notes"]
    batch = read(delimited([row(**{column: notes}) for column in ("admin1", "source", "sub_event_type")]))
    assert batch.records.height == 3
    assert MARKER.lower() not in str(batch.records.rows()).lower()


@pytest.mark.parametrize("described", [{}, {"name": "mine", "columns": {"title": "notes"}}])
def test_an_export_never_loads_as_the_users_own_table(read, described):
    assert set(read(delimited(ROWS), **described).records["source"]) == {"acled"}
    cut = ("event_date", "event_type", "sub_event_type", "latitude", "longitude", "notes", "fatalities")
    for way in ("csv", "xlsx", "parquet", "json"):
        batch = read(SAVED_AS[way]([{name: each[name] for name in cut} for each in ROWS]), **described)
        assert batch.records.select("source", "location_precision").rows() == [("acled", "admin1")] * 3
        assert batch.records["id"].n_unique() == 3
        assert MARKER.lower() not in str(batch.records.rows()).lower()
    # Only its event types tell this one from anybody's table.
    plain = [{name: each[name] for name in cut if name != "sub_event_type"} for each in ROWS]
    assert set(read(delimited(plain), **described).records["source"]) == {"acled"}
    with pytest.raises(InputError, match="ACLED table lacks event_type;"):
        read(delimited([{name: ROWS[0][name] for name in ("event_id_cnty", *cut[2:], cut[0])}]), **described)
    for broken in (delimited(ROWS).partition("\n")[2], json.dumps(ROWS)[:-99]):
        with pytest.raises(InputError) as refusal:
            read(broken, **described)
        assert MARKER not in str(refusal.value)


def test_a_table_with_a_few_like_names_is_the_users(read):
    batch = read("event_date,event_type,latitude,longitude,fatalities\n2024-03-05,Riot,1,2,0")
    assert batch.records.select("source", "kind").rows() == [("user", "protest")]


@pytest.mark.usefixtures("scoring")
def test_the_public_view_hides_the_rows(open_workspace):
    workspace, token = open_workspace("offline = true"), "a-long-enough-token-for-the-tests"
    ingest(workspace, delimited(ROWS), name="mine")
    ingest(workspace, "date,lat,lon,title\n2025-02-25,-1.28,36.81,Our own report")
    app = create_app(Site(workspace, Scheduler(workspace), Policy(token=token, public_view=True)))
    with TestClient(app, "http://localhost:8000") as client:
        public = client.get("/api/v1/events").text
        operator = client.get("/api/v1/events", headers={"Authorization": f"Bearer {token}"}).text
        assert client.get("/api/v1/status").json()["records"] == 1
    assert "Peaceful protest" in operator and "Our own report" in public
    assert "Peaceful protest" not in public and "acled" not in public


@pytest.mark.parametrize("older", [1700000000, "1700000000.0", "2023-11-14T22:13:20Z", ""])
def test_an_older_export_does_not_undo_a_correction(open_workspace, older):
    workspace, event = open_workspace(), row(timestamp=older)
    ingest(workspace, delimited([event | {"fatalities": 2, "timestamp": 1700000001}]))
    assert ingest(workspace, delimited([event])).counts == Counts(duplicates=1)


def test_an_extract_of_protests_alone_is_still_acleds(tmp_path):
    content = "event_date,latitude,longitude,fatalities,event_type\n2018-03-03,40.4795,44.2952,0,Protests"
    assert tables.read(content, tmp_path).records["source"].to_list() == ["acled"]
    assert tables.read(content.replace("Protests", "Flood"), tmp_path).records["source"].to_list() == ["user"]
