import json
from functools import partial

import pytest
from polars.testing import assert_frame_equal

from tests.support import tables
from tests.support.tables import SAVED_AS, delimited
from tocsin._core.clock import to_epoch
from tocsin.errors import InputError
from tocsin.signals.store.ingest import Counts

EVENT = {
    "id": 1,
    "code_status": "Clear",
    "type_of_violence": 1,
    "dyad_name": "Government of Myanmar (Burma) - Rebels",
    "number_of_sources": 3,
    "source_office": "Wire Example;Daily Example;Wire Example",
    "source_headline": "Invented clash;A second report",
    "where_prec": 1,
    "where_coordinates": "Lashio town",
    "adm_1": "Shan state",
    "latitude": 22.93,
    "longitude": 97.75,
    "country": "Myanmar (Burma)",
    "date_prec": 1,
    "date_start": "2018-03-01 00:00:00.000",
    "date_end": "2018-03-01 00:00:00.000",
    "best": 5,
}
ROWS = [EVENT | {"id": level, "where_prec": level} for level in range(1, 8)]


@pytest.fixture
def read(tmp_path):
    return partial(tables.read, directory=tmp_path)


def without(*columns, rows=ROWS):
    return delimited([{name: cell for name, cell in each.items() if name not in columns} for each in rows])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (
            {},
            {
                "source": "ucdp",
                "source_event_id": "1",
                "kind": "conflict",
                "themes": ["ucdp", "state_based_conflict"],
                "ts_epoch_s": to_epoch("2018-03-01T12:00"),
                "country_iso": "MMR",
                "admin1": "Shan state",
                "article_count": 3,
                "distinct_source_count": 2,
                "severity": pytest.approx(0.2),
                "headline": "Invented clash",
            },
        ),
        (
            {"source_headline": "", "type_of_violence": 3, "dyad_name": "", "number_of_sources": -1},
            {"headline": "One-sided violence — Lashio town", "article_count": 1},
        ),
        ({"code_status": "Check deaths"}, {"themes": ["ucdp", "state_based_conflict", "unconfirmed"]}),
        (
            {"date_prec": 4, "date_end": "2018-03-31"},
            {
                "themes": ["ucdp", "state_based_conflict", "uncertain_date"],
                "headline": "Invented clash (between 2018-03-01 and 2018-03-31)",
            },
        ),
        ({"id": "1.0", "country": "A name unknown"}, {"source_event_id": "1", "country_iso": "MMR"}),
        ({"country": "Israel", "adm_1": "Gaza Strip"}, {"country_iso": "PSE"}),
    ],
)
def test_fields(read, cells, expected):
    record = read(delimited([EVENT | cells])).records.row(0, named=True)
    assert {name: record[name] for name in expected} == expected


def test_where_prec_is_the_precision_and_without_it_nothing_is_a_point(read):
    records = read(delimited(ROWS)).records
    assert records["location_precision"].to_list() == ["city"] * 2 + ["admin1"] * 2 + ["country"] * 3
    assert records["country_iso"].to_list() == ["MMR"] * 6 + [""]
    assert set(read(without("where_prec")).records["location_precision"]) == {"admin1"}
    assert set(read(without("where_prec", "adm_1")).records["location_precision"]) == {"country"}


def with_tags(rows):
    tags = {"latitude": "#geo+lat", "longitude": "#geo+lon", "date_start": "#date+start"}
    return delimited([dict.fromkeys(EVENT, "") | tags, *rows])


SAVED = {way: SAVED_AS[way] for way in ("semicolons and decimal commas", "upper case", "xlsx", "parquet")} | {
    "HDX": with_tags,
    "the API's reply": lambda rows: json.dumps({"TotalCount": len(rows), "Result": rows}),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return tables.read(delimited(ROWS), tmp_path_factory.mktemp("clean")).records


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_records_even_when_described(read, clean, way):
    batch = read(SAVED[way](ROWS), name="mine", columns={"title": "dyad_name"})
    assert_frame_equal(batch.records, clean)
    assert batch.failures.is_empty()


def test_a_later_release_replaces_an_event_and_rows_without_ids_load_once(open_workspace):
    ingest = partial(tables.ingest, open_workspace())
    assert ingest(delimited([EVENT | {"code_status": "Check deaths"}])).counts == Counts(inserted=1)
    assert ingest(delimited([EVENT])).counts == Counts(updated=1)
    assert ingest(delimited([EVENT | {"code_status": "Check deaths"}])).counts == Counts(duplicates=1)
    assert ingest(without("id")).counts == Counts(inserted=7)
    assert ingest(without("id")).counts == Counts(duplicates=7)


def test_bad_rows_fail_alone_and_a_missing_column_is_named(read):
    batch = read(delimited([EVENT, EVENT | {"where_prec": 9}, EVENT | {"date_start": "soon"}]))
    assert batch.failures["reason"].to_list() == ["where_prec is not 1 to 7", "bad time"]
    with pytest.raises(InputError, match="UCDP table lacks latitude;"):
        read(without("latitude"))
