import gzip
import json
import random

import numpy as np
import pyproj
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from tocsin.alerts import shapes
from tocsin.alerts.matching import Outlines
from tocsin.alerts.zones import Circle, Polygon, Route, read_area
from tocsin.errors import InputError

EARTH = pyproj.Geod(ellps="WGS84")
SQUARE = {"type": "Polygon", "coordinates": [[[10, 45], [11, 45], [11, 46], [10, 46], [10, 45]]]}
LINE = {"type": "LineString", "coordinates": [[10, 45], [11, 45]]}


def holds(shape, *points):
    return [bool(shapely.intersects_xy(shape, *point)) for point in points]


def ring(*corners):
    return {"type": "Polygon", "coordinates": [[*corners, corners[0]]]}


@given(st.floats(-80, 80), st.floats(-180, 180), st.floats(50, 500_000), st.floats(0, 360))
def test_a_circle_is_round_anywhere(lat, lon, radius, bearing):
    inside, outside = (EARTH.fwd(lon, lat, bearing, radius * share)[:2] for share in (0.99, 1.02))
    assert holds(shapes.circle(lat, lon, radius), inside, outside) == [True, False]


def test_a_circle_may_hold_a_pole():
    assert holds(shapes.circle(89, 30, 300_000), (0, 90), (-150, 89), (-150, 87)) == [True, True, False]


def test_a_polygon_that_crosses_itself_keeps_both_halves():
    bow = shapes.polygon(ring([0, 0], [2, 2], [2, 0], [0, 2]))
    assert holds(bow, (0.2, 1), (1.8, 1), (1, 0.2)) == [True, True, False]


@pytest.mark.parametrize(("west", "east"), [(177, -178), (177, 182), (-183, -178)])
def test_a_zone_across_the_antimeridian_is_small(west, east):
    box = shapes.polygon(ring([west, -19], [east, -19], [east, -15], [west, -15]))
    way = shapes.route({"type": "LineString", "coordinates": [[west, -17], [east, -17]]}, 5000)
    for shape in (box, way, shapes.circle(-17, 179.9, 150_000)):
        assert holds(shape, (179, -17), (-179, -17), (0, -17), (170, -17)) == [True, True, False, False]


def test_a_polygon_may_span_the_world_have_a_hole_or_be_left_open():
    assert shapes.polygon(ring([-180, -60], [180, -60], [180, 60], [-180, 60])).area == 360 * 120
    holed = shapely.box(0, 0, 3, 3) - shapely.box(1, 1, 2, 2)
    assert shapes.polygon(json.loads(shapely.to_geojson(holed))).area == 8
    assert shapes.polygon({"type": "Polygon", "coordinates": [SQUARE["coordinates"][0][:-1]]}).area == 1


def test_a_route_is_as_wide_in_the_north_as_in_the_south():
    way = shapes.route({"type": "LineString", "coordinates": [[20, 0], [20, 70]]}, 200)
    for lat in (1, 69):
        assert holds(way, *(EARTH.fwd(20, lat, 90, metres)[:2] for metres in (95, 110))) == [True, False]


@pytest.mark.parametrize(
    ("geometry", "message"),
    [
        (LINE, "not a GeoJSON Polygon"),
        ({}, "not a GeoJSON Polygon"),
        ({"type": "Polygon", "coordinates": [[["a", 1]]]}, "not a GeoJSON Polygon"),
        (ring([0, 0], [1, 1], [2, 2]), "encloses nothing"),
        (ring([45, 100], [46, 100], [46, 101]), "not on Earth"),
        (ring(*([each.random(), each.random()] for each in [random.Random(1)] * 5000)), "winds over itself"),
    ],
)
def test_what_is_no_polygon_is_refused(geometry, message):
    with pytest.raises(InputError, match=message):
        shapes.polygon(geometry)


def test_overlaps_are_those_that_shapely_finds():
    chance = np.random.default_rng(0)

    def walk(corners, step):
        return shapely.LineString(chance.uniform(0, 9, 2) + chance.normal(0, step, (corners, 2)).cumsum(0))

    zones, places = [shapely.Polygon()], [None, shapely.Polygon(), shapely.Point(3, 1)]
    for _ in range(40):
        disc = walk(2, 1).centroid.buffer(chance.uniform(0.1, 2))
        zones += [disc, disc.boundary.buffer(0.05), walk(6, 1).buffer(0.03), disc | walk(4, 0.5).convex_hull]
        places += [walk(2, 1).centroid, walk(2, 2), walk(5, 0.2), walk(50, 0.1), walk(400, 0.05)]
        places += [
            walk(2, 0.2) | walk(2, 0.2),
            walk(3, 2).convex_hull,
            shapely.Point(disc.exterior.coords[7]),
        ]
    outlines, places = Outlines([*zones, square := shapely.box(1, 1, 3, 3)]), np.array(places)
    rows, parts = outlines.near(places)
    met = outlines.intersect(places, rows, parts)
    expected = np.argwhere(shapely.intersects(places[:, None], [*zones, square]))
    assert {*zip(rows[met], outlines.owners[parts[met]], strict=True)} == {*map(tuple, expected)}


def test_a_file_past_the_limit_is_refused_packed_or_not(tmp_path, monkeypatch):
    monkeypatch.setattr("tocsin.alerts.zones.MAX_FILE_SIZE", 2**20)
    padded = json.dumps(SQUARE).encode() + b" " * 2**20
    for data, message in (
        (padded, "over the limit of 1 MiB"),
        (gzip.compress(padded), "unpacks to over 1 MiB"),
    ):
        (path := tmp_path / "zone.geojson").write_bytes(data)
        with pytest.raises(InputError, match=message):
            read_area(path, 300, 50)


def collection(*geometries, **more):
    features = [{"type": "Feature", "properties": {"name": "Café"}, "geometry": each} for each in geometries]
    return json.dumps(
        {"type": "FeatureCollection", "features": features} | more, ensure_ascii=False, indent=1
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_gives_its_polygons_else_its_lines_else_its_point(tmp_path, encoding):
    def read(text):
        (path := tmp_path / "zone.geojson").write_text(text, encoding)
        return read_area(path, 300, 50)

    point = {"type": "Point", "coordinates": [10, 45, 120]}
    assert read(collection(point, LINE, SQUARE, None)) == read(json.dumps(SQUARE)) == Polygon(SQUARE)
    assert read(collection(point, LINE)) == read(json.dumps(LINE)) == Route(LINE, 50)
    assert read(collection(point)) == Circle(45, 10, 300)
    projected = {"type": "Point", "coordinates": [1113194.9, 5621521.5]}
    stated = read(collection(projected, crs={"type": "name", "properties": {"name": "EPSG:3857"}}))
    assert (stated.lat, stated.lon) == pytest.approx((45, 10))
    for text, message in {
        collection(projected): "not degrees",
        "<kml/>": "not GeoJSON",
        "{}": "no polygon",
    }.items():
        with pytest.raises(InputError, match=message):
            read(text)
