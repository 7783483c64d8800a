import gzip
import re

import msgspec
import numpy as np
import polars as pl
import pytest
import shapely
from shapely.geometry import mapping

from tocsin.geo import areas, bundle, countries


@pytest.fixture(scope="module")
def shapes():
    files = (areas.outlines_path(name).read_bytes() for name in ("countries", "regions"))
    features = [each for file in files for each in msgspec.json.decode(gzip.decompress(file))["features"]]
    outlines = shapely.from_geojson([msgspec.json.encode(each["geometry"]) for each in features])
    return {each["properties"]["id"]: outline for each, outline in zip(features, outlines, strict=True)}


def test_tables_and_outlines_hold_the_same_areas(shapes):
    assert sorted(shapes) == sorted([*countries.names(), *bundle.regions()["id"]])


def test_region_ids_are_url_safe_and_start_with_the_country():
    rows = bundle.regions().select("id", "country").iter_rows()
    assert [region for region, country in rows if not re.fullmatch(f"{country}-[a-z0-9-]+", region)] == []


def test_each_position_is_inside_its_own_valid_outline(shapes):
    ids, outlines = np.array(list(shapes)), list(shapes.values())
    lons, lats = np.array([(area.lon, area.lat) for area in map(areas.describe, shapes)]).T
    assert ids[~shapely.is_valid(outlines)].tolist() == []
    assert ids[~shapely.contains_xy(outlines, lons, lats)].tolist() == []


def test_no_ring_spans_the_antimeridian(shapes):
    rings = shapely.get_rings(shapely.get_parts(list(shapes.values())))
    points, ring = shapely.get_coordinates(rings, return_index=True)
    lons, lats = points.T
    assert np.abs(lons).max() <= 180
    is_jump = (np.abs(np.diff(lons)) >= 180) & (np.diff(ring) == 0)
    # Antarctica's edge does run the width of the map, along the pole.
    assert points[1:][is_jump & (lats[1:] >= -89)].tolist() == []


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
