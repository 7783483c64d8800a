import gzip
import json
import re

import numpy as np
import polars as pl
import pytest
import shapely
from shapely.geometry import mapping, shape

from tocsin.geo import areas, bundle, countries


@pytest.fixture(scope="module")
def shapes():
    layers = [
        json.loads(gzip.decompress(areas.outlines_path(name).read_bytes()))
        for name in ("countries", "regions")
    ]
    return {f["properties"]["id"]: shape(f["geometry"]) for layer in layers for f in layer["features"]}


def test_tables_and_outlines_hold_the_same_areas(shapes):
    assert sorted(shapes) == sorted([*countries.names(), *bundle.regions()["id"]])


def test_region_ids_are_url_safe_and_start_with_the_country():
    rows = bundle.regions().select("id", "country").iter_rows()
    assert [region for region, country in rows if not re.fullmatch(f"{country}-[a-z0-9-]+", region)] == []


def test_each_position_is_inside_its_own_valid_outline(shapes):
    for area in map(areas.describe, shapes):
        assert shapes[area.id].is_valid, area
        assert shapely.contains_xy(shapes[area.id], area.lon, area.lat), area


def test_no_ring_spans_the_antimeridian(shapes):
    for area, outline in shapes.items():
        for ring in shapely.get_rings(shapely.get_parts(outline)):
            lons, lats = shapely.get_coordinates(ring).T
            assert np.abs(lons).max() <= 180, area
            # Antarctica's edge does run the width of the map, along the pole.
            assert ((np.abs(np.diff(lons)) < 180) | (lats[1:] < -89)).all(), area


def test_neighbouring_regions_share_their_border(shapes):
    border = shapes["DEU-bavaria"] & shapes["DEU-hesse"]
    assert border.area == 0
    assert border.length > 1


@pytest.mark.parametrize(
    ("lat", "lon", "code"),
    [
        (48.86, 2.35, "FRA"),
        (48.86, 362.35, "FRA"),
        (-21.1, 55.5, "REU"),
        (71.0, -8.4, "SJM"),
        (45.0, 34.1, "UKR"),
        (67.0, -177.0, "RUS"),
        (40.7, -74.02, "USA"),
        (30.0, -40.0, None),
        (float("nan"), 0, None),
    ],
)
def test_country_at(lat, lon, code):
    assert areas.country_at(lat, lon) == code
    lats, lons = (pl.Series([each, None, each], dtype=pl.Float64) for each in (lat, lon))
    assert areas.countries_at(lats, lons).to_list() == [code, None, code]


def test_an_index_of_any_features():
    made_up = {
        "ring": shapely.box(0, 0, 10, 10) - shapely.box(4, 4, 6, 6),
        "enclave": shapely.box(1, 1, 2, 2),
        "dateline": shapely.box(178, 0, 180, 2) | shapely.box(-180, 0, -178, 2),
    }
    index = areas.PolygonIndex({"properties": {"id": k}, "geometry": mapping(v)} for k, v in made_up.items())
    assert [index.at(8, 8), index.at(5, 5), index.at(1.5, 1.5)] == ["ring", None, "enclave"]
    assert [index.at(1, lon) for lon in (179, 180, -180, -179, 181, 90)] == [*["dateline"] * 5, None]
    assert [index.at(5, 10.3, reach) for reach in (0.2, 0.4)] == [None, "ring"]
