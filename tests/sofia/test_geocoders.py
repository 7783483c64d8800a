"""The cadastre and the lists of schools, against stand-ins on loopback."""

import pyproj
import pytest

from tests.support import town
from tests.support.geocoders import Services, where
from tests.support.standin import Reply
from tocsin._core.clock import DAY
from tocsin.streets.city import City
from tocsin.streets.importers.city import CitySpec, add_city
from tocsin.streets.places import (
    Parcel,
    School,
)


@pytest.fixture
def services(tmp_path, stand_in):
    return Services(tmp_path, stand_in)


class Cadastre:
    """Keeps a search's hits under its cookie, and takes a form only with its token."""

    def __init__(self, services, rings, cadnum="68134.1.2"):
        page = '<form><input value="t0ken" type="hidden" name="__RequestVerificationToken"></form>'
        outline = {
            "Geometry": {"rings": rings},
            "SpatialReferenceCode": "7801",
            "Attributes": {"cadnum": cadnum},
        }
        self.hits = []
        services.routes |= {
            "/cadastre/Index": Reply(page, headers={"Set-Cookie": "session=1; Path=/"}),
            "/cadastre/FastSearch": self.search,
            "/cadastre/ReadFoundObjects": self.guarded(lambda _: {"Data": self.hits}),
            "/cadastre/GetGeometry/": self.guarded(
                lambda request: [outline] if request.form["Id"] == "2" else []
            ),
        }

    def search(self, request):
        if request.headers.get("Cookie") == "session=1" and request.query["KeyWords"] == "68134.1.2":
            self.hits = [{"Id": 1, "Number": "68134.1.2.1"}, {"Id": 2, "Number": "68134.1.2", "Title": None}]
        return "{}"

    def guarded(self, route):
        needed = {"Cookie": "session=1", "X-CSRF-TOKEN": "t0ken", "X-Requested-With": "XMLHttpRequest"}
        return lambda request: (
            route(request) if needed.items() <= request.headers.items() else Reply(status=400)
        )


def square(size, x=500_000, y=4_725_824.3591):
    """From the origin of EPSG:7801, which is at 25.5 E, 42.6678756833 N."""
    return [[x, y], [x, y + size], [x + size, y + size], [x + size, y], [x, y]]


@pytest.fixture
def in_bulgaria(services):
    street = town.line([(0, 0), (1, 1)], name="Бор")
    street["geometry"]["coordinates"] = [[25.49, 42.66], [25.51, 42.68]]
    streets = town.save(services.data / "streets.geojson", [street])
    add_city(services.data, "town", CitySpec("Europe/Sofia", "bg", streets))
    services.city = City.open(services.data, "town")
    services.use("cadastre")
    return services


def test_a_parcel_is_reprojected_with_its_hole(in_bulgaria):
    Cadastre(in_bulgaria, [square(100), square(10, 500_040, 4_725_860)])
    result = in_bulgaria.one(Parcel("68134.1.2"))
    outer, hole = result.geometry["coordinates"]
    assert [25.5, 42.6678757] in outer
    sides = pyproj.Geod(ellps="WGS84").line_lengths(*zip(*outer, strict=True))
    assert sides == pytest.approx([100] * 4, abs=0.05)
    assert (len(hole), result.quality, result.properties["provider"]) == (5, 3, "cadastre")
    assert in_bulgaria.gaps == [2, 2, 2]
    assert in_bulgaria.one(Parcel("68134.1.2")) == result
    assert len(in_bulgaria.paths) == 4


@pytest.mark.parametrize(
    ("identifier", "rings", "cadnum", "reason"),
    [
        ("68134.9.9", [square(100)], "68134.9.9", "did not find it"),
        ("68134.1.2", [square(100)], "68134.1.20", "did not find it"),
        ("68134.1.2", [square(100, x=320_000)], "68134.1.2", "outside the city"),
        ("68134.1.2", [[[1, 2]]], "68134.1.2", "cannot be read"),
    ],
)
def test_a_wrong_parcel_is_never_drawn(in_bulgaria, identifier, rings, cadnum, reason):
    Cadastre(in_bulgaria, rings, cadnum)
    result = in_bulgaria.one(Parcel(identifier))
    assert (result.geometry, result.reason.endswith(reason)) == (None, True)


def test_each_list_of_schools_is_fetched_once_a_month(services):
    services.use("schools")
    several = town.spot(0, 0, object_nom=None, object_nam="120 ОУ")
    several["geometry"] = {"type": "MultiPoint", "coordinates": [town.at(500, 300)]}
    schools = [town.spot(100, 300, object_nom=21, object_nam="СУ Ботев"), several, {"geometry": None}]
    services.routes["/schools"] = {"features": schools}
    services.routes["/kindergartens"] = {"features": [town.spot(900, 300, object_nom="021")]}
    results = services.all(School("21"), School("120"), School("21", "kindergarten"), School("7"))
    assert [where(result) for result in results[:3]] == [(100, 300), (500, 300), (900, 300)]
    assert (results[0].quality, results[0].properties["facility_name"]) == (3, "СУ Ботев")
    assert results[3].geometry is None
    services.sleep(31 * DAY)
    services.one(School("21"))
    assert services.paths == ["/schools", "/kindergartens", "/schools"]
