"""The opt-in geocoders, against stand-ins on loopback."""

import json
import logging
import re
import subprocess
import sys

import pytest

from tests.support import town
from tests.support.geocoders import Services, where
from tests.support.program import run
from tests.support.standin import Reply
from tocsin._core.clock import DAY
from tocsin.errors import ConfigError, FeedError
from tocsin.streets.places import (
    Address,
    Block,
    Crossing,
    End,
    Landmark,
    Result,
    Section,
    Street,
)
from tocsin.streets.providers.fallbacks import Fallbacks, registered

KEY = "AIza-secret_key"
HOUSE = Address("Quarry Road", "12")


@pytest.fixture
def services(tmp_path, stand_in, monkeypatch):
    monkeypatch.setenv("TOCSIN_GOOGLE_KEY", KEY)
    return Services(tmp_path, stand_in)


def google(x, y, kind="ROOFTOP", types=("street_address",), **more):
    lng, lat = town.at(x, y)
    return {"geometry": {"location": {"lat": lat, "lng": lng}, "location_type": kind}, "types": types, **more}


def google_says(*matches):
    centre = google(800, 400, "APPROXIMATE", ["locality", "political"])
    return lambda request: {
        "status": "OK",
        "results": matches if "," in request.query["address"] else [centre],
    }


def nominatim(x, y, **address):
    lon, lat = town.at(x, y)
    return {"lat": str(lat), "lon": str(lon), "address": address}


def test_nothing_is_asked_stored_or_imported_when_all_are_off(services):
    services.use()
    assert services.one(HOUSE) == services.city.resolve([HOUSE])[0]
    assert services.paths == [] == list(services.data.iterdir())
    code = (
        "import sys, tocsin.streets.providers.fallbacks; sys.exit(bool({'httpx', 'pyproj'} & {*sys.modules}))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_only_what_the_city_lacks_is_asked_for(services):
    services.use("google", "overpass", "nominatim")
    results = [Result({"type": "Point", "coordinates": [10, 45]}, 3), Result(is_setting=True)]
    assert services.fallbacks.complete(services.city, [HOUSE, HOUSE], results) == results
    assert services.one(Street("Church Street")).geometry is None  # there are two
    assert services.one(Block("99")).geometry is None  # of which estate?
    assert services.paths == []


def test_google_is_asked_as_its_documentation_says(services):
    services.use("google", locality="Millbrook", country="ca")
    services.routes["/google"] = google_says(google(90_000, 0), google(300, 100))
    result = services.one(HOUSE)
    assert (where(result), result.quality, result.properties["provider"]) == ((300, 100), 3, "google")
    [request] = services.stand_in.requests
    assert request.query["address"] == "12 Quarry Road, Millbrook"
    assert (request.query["components"], request.query["key"]) == ("locality:Millbrook|country:CA", KEY)
    assert request.headers["User-Agent"].startswith("Tocsin/")


@pytest.mark.parametrize(
    ("match", "quality"),
    [
        (google(300, 100, "RANGE_INTERPOLATED"), 2),
        (google(300, 100, "GEOMETRIC_CENTER", ["premise"]), 2),
        (google(300, 100, "APPROXIMATE", ["premise"]), 1),
        (google(300, 100, partial_match=True), 1),
        (google(800, 400, "APPROXIMATE", ["establishment"]), 0),  # the city's centre
        (google(300, 100, "APPROXIMATE", ["sublocality", "political"]), 0),
        (google(300, 100, "GEOMETRIC_CENTER", ["route"]), 0),
        (google(90_000, 0), 0),
    ],
)
def test_googles_answers_are_graded(services, match, quality):
    services.use("google")
    services.routes["/google"] = google_says(match)
    result = services.one(HOUSE)
    assert (result.quality, bool(result.geometry), bool(result.reason)) == (quality, quality > 0, quality < 2)


def test_a_crossing_must_be_one_and_namesakes_are_not_guessed(services):
    services.use("google")
    services.routes["/google"] = google_says(google(300, 100), google(1500, 100))
    assert services.one(Crossing("Quarry Road", "Kiln Lane")).geometry is None
    assert "several such places" in services.one(HOUSE).reason
    services.routes["/google"] = google_says(google(300, 100, "GEOMETRIC_CENTER", ["intersection"]))
    assert where(services.one(Crossing("Quarry Road", "Lime Lane"))) == (300, 100)


@pytest.mark.parametrize(
    "reply",
    [
        {"status": "REQUEST_DENIED", "error_message": f"{KEY} is invalid"},
        {"status": KEY},
        {"status": "OK", "results": KEY},
        Reply(KEY, 500),
        {"status": "OK", "results": [google(300, 100)]},
    ],
)
def test_the_key_stays_secret(services, caplog, reply):
    caplog.set_level(logging.DEBUG)
    services.use("google")
    services.routes["/google"] = reply
    result = services.one(HOUSE)
    assert services.paths == ["/google"]
    stored = b"".join(path.read_bytes() for path in services.data.iterdir())
    assert KEY not in f"{result} {caplog.text} {stored}"


def test_without_a_key_the_next_service_answers(services, monkeypatch):
    monkeypatch.delenv("TOCSIN_GOOGLE_KEY")
    services.use("google", "nominatim")
    services.routes["/nominatim"] = [nominatim(300, 100, house_number="12")]
    assert services.one(HOUSE).properties["provider"] == "nominatim"
    assert services.one(Address("Quarry Road", "14")).reason == (
        "the city's data has no street called Quarry Road; "
        "Google gave no answer: it needs a key; set TOCSIN_GOOGLE_KEY; Nominatim did not find it"
    )


def test_nominatim_must_have_the_very_number(services):
    services.city = town.city("bg")
    services.use("nominatim")
    services.routes["/nominatim"] = [
        nominatim(0, 0, road="Кариера"),
        nominatim(100, 0, house_number="199"),
        nominatim(300, 100, building="бл. 99"),
    ]
    result = services.one(Block("99", "ж.к. „Изток“"))
    assert (where(result), result.quality) == ((300, 100), 1)
    query = services.stand_in.requests[0].query
    assert (query["q"], query["bounded"], query["format"]) == ("бл 99, ж.к. Изток", "1", "json")
    assert [float(edge) for edge in query["viewbox"].split(",")] == pytest.approx(
        services.city.bounds, abs=1e-5
    )


def test_a_section_runs_between_the_houses_that_a_service_found(services):
    services.use("nominatim")

    def house(request):
        number = request.query["q"].split()[0]
        return [nominatim(int(number) * 10, 190, house_number=number)]

    services.routes["/nominatim"] = house
    result = services.one(Section("Elm Street", End(number="10"), End(number="50")))
    assert where(result) == [(100, 200), (200, 200), (400, 200), (500, 200)]
    assert (result.quality, result.properties["from"]) == (1, "№ 10")


@pytest.mark.parametrize(("is_public", "gap"), [(True, 15.1), (False, 1.1)])
def test_nominatim_is_asked_no_faster_than_it_allows_even_across_restarts(
    services, monkeypatch, is_public, gap
):
    if is_public:
        monkeypatch.setattr("tocsin.streets.providers.nominatim.URL", services.stand_in.url)
    services.routes["/nominatim"] = []
    for numbers in ("123", "45"):
        services.use("nominatim")
        services.all(*(Address("Quarry Road", number) for number in numbers))
    assert services.gaps == [gap] * 4


@pytest.mark.parametrize(("answer", "days"), [([], 7), ([nominatim(300, 100, house_number="12")], 180)])
def test_answers_outlive_the_process_and_then_expire(services, answer, days):
    services.routes["/nominatim"] = answer
    asked, results = [], []
    for wait in (0, days * DAY - 10, 20):
        services.sleep(wait)
        services.use("nominatim")
        results.append(services.one(HOUSE))
        asked.append(len(services.paths))
    assert asked == [1, 1, 2]
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("failure", [Reply(status=503), "<html>", [{"lat": "north"}], "[" * 100_000])
def test_a_failure_is_told_and_not_remembered(services, failure):
    services.use("nominatim")
    services.routes["/nominatim"] = failure
    assert "Nominatim gave no answer" in services.one(HOUSE).reason
    services.routes["/nominatim"] = [nominatim(300, 100, house_number="12")]
    assert where(services.one(HOUSE)) == (300, 100)


@pytest.mark.parametrize(
    ("failure", "tries", "rest"),
    [(Reply(status=503), 3, 300), (Reply(status=403), 1, 300), (Reply(b"", 429, {"Retry-After": 40}), 1, 40)],
)
def test_a_failing_service_is_left_alone_for_a_while(services, failure, tries, rest):
    services.use("nominatim")
    services.routes["/nominatim"] = failure
    results = services.all(*(Address("Quarry Road", str(number)) for number in range(8)))
    assert "left alone" in results[-1].reason
    services.sleep(rest - 1)
    services.one(HOUSE)
    assert len(services.paths) == tries
    services.sleep(2)
    services.one(HOUSE)
    assert len(services.paths) == tries + 1


def test_a_long_notice_stops_asking_and_goes_on_the_next_time(services):
    services.use("nominatim")
    services.routes["/nominatim"] = lambda _: services.sleep(50) or []
    places = [Address("Quarry Road", str(number)) for number in range(5)]
    assert ["run out" in result.reason for result in services.all(*places)] == [False] * 3 + [True] * 2
    assert not any("run out" in result.reason for result in services.all(*places))


WAYS = {
    "Quarry Road": [(2000, 0), (2000, 200), (2100, 300), (2100, 600)],
    "John Kiln Lane": [(1900, 200), (2000, 200)],
    "21st Street": [(2100, 500), (2300, 500)],
    "121st Street": [(2100, 600), (2300, 600)],
    "Генерал Гурко": [(3000, 0), (3000, 200)],
}


def overpass(request):
    """Answers with the ways whose name fits the query's regular expression."""
    pattern = re.search(r'way\[highway\]\["name"~"([^"]*)"\]', request.form["data"])[1]
    elements = [
        {
            "type": "way",
            "tags": {"name": name, "highway": "pedestrian"},
            "geometry": [dict(zip(("lon", "lat"), town.at(*vertex), strict=True)) for vertex in path],
        }
        for name, path in WAYS.items()
        if re.search(pattern, name)
    ]
    return {"elements": elements}


def test_a_section_is_cut_from_streets_that_overpass_has(services):
    services.use("overpass")
    services.routes["/first"] = overpass
    result = services.one(Section("QUARRY RD", End("J. Kiln Ln"), End("21st St")))
    assert where(result) == [(2000, 200), (2100, 300), (2100, 500)]
    assert (result.quality, result.properties["provider"], result.properties["to"]) == (
        2,
        "overpass",
        "21st Street",
    )
    assert services.gaps == [0.5, 0.5]
    assert where(services.one(Crossing("Quarry Road", "John Kiln Lane"))) == (2000, 200)
    assert len(services.paths) == 3
    assert services.one(Landmark("Nowhere Park")).reason.endswith("Overpass did not find it")


def test_cyrillic_names_are_asked_for_in_the_case_that_maps_use(services):
    services.city = town.city("bg")
    services.use("overpass")
    services.routes["/first"] = overpass
    assert where(services.one(Street("УЛ. „ГЕН. ГУРКО“"))) == [(3000, 0), (3000, 200)]
    assert '["name:bg"~' in services.stand_in.requests[0].form["data"]


def test_a_name_cannot_change_the_query(services):
    services.use("overpass")
    services.routes["/first"] = overpass
    services.one(Street('x"];node(1);out;/*\\ Evil"'))
    assert set(re.findall(r'~"(.*?)"\]\(', services.stand_in.requests[0].form["data"])) == {"Evil|evil"}


def test_overpass_is_retried_and_then_its_mirror(services):
    services.use("overpass")
    services.routes |= {"/first": Reply(b"", 429, {"Retry-After": 7}), "/mirror": Reply(status=504)}
    assert services.one(Street("Quarry Road")).reason.endswith("answered 504 Gateway Timeout")
    assert (services.paths, services.gaps[:2]) == (["/first", "/mirror"] * 3, [7, 5])
    services.routes["/mirror"] = overpass
    assert services.one(Street("Quarry Road")).properties["street"] == "Quarry Road"


@pytest.mark.parametrize(
    ("table", "fault"),
    [
        ({"use": ["gogle"]}, "no geocoder is called 'gogle' .*google, nominatim, cadastre, schools"),
        ({"use": "google"}, "must be a list"),
        ({"locale": "Town"}, "no geocoder has the option `locale`"),
        ({"country": "Bulgaria"}, "country"),
        ({"use": ["schools"], "schools_url": "nowhere"}, "schools_url"),
    ],
)
def test_a_wrong_table_is_refused(tmp_path, table, fault):
    with pytest.raises(ConfigError, match=rf"tocsin.toml: in \[geocoders.town\], .*{fault}"):
        Fallbacks(tmp_path, {"town": table})


@pytest.mark.parametrize("name", registered())
def test_a_check_really_asks_each_geocoder(services, name):
    services.use(name)
    with pytest.raises(FeedError, match="404"):
        services.fallbacks.check(services.city, name)
    assert list(services.data.iterdir()) == []


def test_the_geocode_command_asks_unless_offline(tmp_path, stand_in):
    town.add(tmp_path)
    stand_in.routes["/search"] = [nominatim(300, 100, house_number="12")]
    table = f'[geocoders.town]\nuse = ["nominatim"]\nnominatim_url = "{stand_in.url}/search"\n'
    providers = []
    for config in (f"offline = true\n{table}", table):
        (tmp_path / "tocsin.toml").write_text(config)
        done = run("--data", tmp_path, "geocode", "--city", "town", "12 Quarry Road")
        providers.append(json.loads(done.stdout)["properties"].get("provider"))
    assert providers == [None, "nominatim"]
