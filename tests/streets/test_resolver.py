"""Places on the map, in the town's own metres."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from shapely.geometry import shape

from tests.support import town
from tocsin.streets.city import City
from tocsin.streets.importers.city import CitySpec, add_city
from tocsin.streets.places import Block, Coordinates, Crossing, End, Landmark, Section, Stop, Street


def read(text, city=None):
    city = city or town.city("en" if text.isascii() else "bg")
    return city.resolve([found.place for found in city.find_places(text)])


def where(result):
    return town.metres(result.geometry["coordinates"])


def extent(result):
    bounds = shape(result.geometry).bounds
    return *town.metres(bounds[:2]), *town.metres(bounds[2:])


@pytest.fixture
def build(tmp_path):
    def build(*features):
        add_city(tmp_path, "x", CitySpec("UTC", "en", town.save(tmp_path / "x.json", list(features))))
        return City.open(tmp_path, "x")

    return build


def avenue(name, x):
    return town.line([(x, -100), (x, 100)], name=f"{name} Avenue")


@pytest.mark.parametrize(
    ("text", "expected", "quality"),
    [
        ("Elm St from 4th to 2nd", [(600, 200), (400, 200), (200, 200)], 2),
        ("J. F. Kennedy St between 2nd and 3rd", [(200, 800), (400, 800)], 2),
        ("ул. Г. Раковски между Пирин и Родопи", [(200, 800), (400, 800)], 2),
        ("ул. Шести септември от ул. Дъб до ул. Бряст", [(600, 0), (600, 200)], 2),
        ("Elm St 30 m east of 2nd Ave to 50 m west of 3rd Ave", [(230, 200), (350, 200)], 2),
        ("Elm St 250 m east of 2nd Ave", (450, 200), 2),
        ("Grand Blvd from 2nd to 3rd", [[(200, -210), (400, -210)], [(200, -190), (400, -190)]], 2),
        ("2nd Ave from Oak St to Grand Blvd", [(200, 0), (200, -190), (200, -200)], 2),
        ("Grand Blvd at 2nd Ave", (200, -200), 2),
        ("Mill Lane from 1st Ave to the dead end", [(0, 400), (-150, 400)], 2),
        ("Kennedy St between 2nd and 3rd", [(200, 800), (400, 800)], 2),
        ("Kennedy St", None, 0),
        ("Main St from No. 12 to 3rd Ave", [(240, 400), (400, 400)], 2),
        ("12 Main Street", (240, 385), 3),
        ("ул. Иван Вазов 13", (260, 415), 3),
        ("12-16 Main Street", [(240, 400), (320, 400)], 2),
        ("near block 67", (1500, 500), 3),
        ("до бл. 66, ж.к. Изток", (1500, 700), 3),
        ("stop 0101", (820, 410), 3),
        ("спирка „Болница“", (1400, 10), 2),
        ("5 СУ", (300, 700), 3),
        ("Kindergarten 12", (500, 100), 3),
        ("45.0, 10.0 or 45.000, 10.000", (0, 0), 1),
        ("10.000, 45.000", (0, 0), 1),
    ],
)
def test_where(text, expected, quality):
    result = read(text)[0]
    found = result.geometry and where(result)
    is_divided = found and result.geometry["type"] == "MultiLineString"
    assert (sorted(found) if is_divided else found, result.quality) == (expected, quality)


@pytest.mark.parametrize(
    ("text", "box"),
    [
        ("Pine Street", (0, 600, 1600, 600)),
        ("bounded by Oak, Main, 2nd and 4th", (200, 0, 600, 400)),
        ("Willow Cres from JFK St to JFK St", (200, 800, 400, 950)),
        ("Eastside", (800, -300, 1700, 1100)),
        ("Market Square", (620, 420, 780, 580)),
        ("парк „Заимов“", (1020, 20, 1180, 180)),
        ("имот 68134.100.7", (220, 220, 280, 280)),
    ],
)
def test_outlines(text, box):
    [result] = read(text)
    assert extent(result) == box
    assert result.quality >= 2


def test_a_section_carries_the_citys_own_names():
    [result] = read("ELM ST BETWEEN SECOND AND THIRD")
    assert result.properties == {
        "feature_type": "street_closure",
        "street": "Elm Street",
        "from": "2nd Avenue",
        "to": "3rd Avenue",
        "width_m": 8,
    }
    assert not result.uncertain


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("Foo Street between 2nd and 3rd avenues", "no street called Foo Street"),
        ("Elm Avenue", "though it has Elm Street"),
        ("Elm St between Bar Road and Baz Lane", "no street called Bar Road"),
        ("the corner of Oak St and Elm St", "Oak Street does not meet Elm St"),
        ("Elm St 200 m north of 2nd Ave", "does not run N"),
        ("900 Main Street", "no number 900"),
        ("Church Street", "2 places in the city fit"),
        ("near block 66", "2 places in the city fit"),
        ("кв. Запад, бл. 67", "no block 67"),
        ("stop 9999", "no stop 9999"),
        ("51.500, -0.120", "outside the city"),
    ],
)
def test_what_does_not_resolve_has_a_reason_and_no_shape(text, reason):
    result = read(text)[-1]
    assert (result.geometry, result.quality) == (None, 0)
    assert reason in result.reason


@pytest.mark.parametrize("text", ["Elm St from 2nd Ave", "Elm St between 2nd Ave and Foo Road"])
def test_a_section_with_one_end_is_that_end_and_not_the_whole_street(text):
    [result] = read(text)
    assert (where(result), result.quality) == ((200, 200), 1)
    assert "only one end" in result.reason


def test_two_sections_that_share_a_cross_street_each_have_their_own_ends():
    oak, elm = read("Oak St from 2nd to 3rd, and Elm St from 2nd to 3rd")
    assert (where(oak), where(elm)) == ([(200, 0), (400, 0)], [(200, 200), (400, 200)])


def test_streets_that_cross_twice():
    [both] = read("Willow Crescent at John F. Kennedy Street")
    assert (sorted(where(both)), both.quality, both.uncertain) == ([(200, 800), (400, 800)], 1, True)
    [nearer] = read("John F. Kennedy Street between Willow Crescent and 4th Avenue")
    assert (where(nearer), nearer.quality) == ([(400, 800), (600, 800)], 2)
    [measured] = read("John F. Kennedy Street 300 m east of Willow Crescent to 250 m east of Willow Crescent")
    assert where(measured) == [(700, 800), (650, 800)]


def test_a_typo_is_uncertain_and_only_cross_streets_keep_its_quality():
    [alone], [crossed] = read("Wilow Crescent"), read("Mian Street between 2nd and 3rd avenues")
    assert (alone.quality, alone.uncertain, alone.properties["street"]) == (1, True, "Willow Crescent")
    assert (crossed.quality, crossed.uncertain, crossed.properties["street"]) == (2, True, "Main Street")
    assert read("Mian Street")[0].geometry is None


@pytest.mark.parametrize(
    ("text", "xs"),
    [
        ("Church Street and Farm Road will be swept.", [5000]),
        ("Church Street and Pine Street will be swept.", [600]),
        ("In Farfield, Church Street is shut. In Westside, Church Street is not.", [5000, 600]),
    ],
)
def test_namesakes_are_told_apart_by_the_other_places(text, xs):
    churches = [result for result in read(text) if result.properties.get("street") == "Church Street"]
    assert [extent(result)[0] for result in churches] == xs


def test_two_right_places_far_apart_both_stay_sure():
    results = read("Works at 12 Main Street and at the corner of Farm Road and Church Street")
    assert [(where(each), each.uncertain) for each in results] == [((240, 385), False), ((5000, 200), False)]


def test_what_only_sets_the_scene_is_marked():
    results = read("Westside: works on Elm St. It is shut from 2nd to 3rd. Farfield and Oak St too.")
    assert [result.is_setting for result in results] == [True, True, False, False, False]


def test_places_made_by_hand_resolve_like_found_ones():
    places = [
        Section("Elm", End("Second Ave."), End(position=Coordinates(*reversed(town.at(300, 205))))),
        Crossing("Oak", ""),
        Street("Market Square"),
        Landmark("Elm Street"),
        Block("66", "Westside"),
        Stop(name="TOWN HALL"),
        Section(""),
    ]
    section, crossing, square, street, block, stop, nothing = town.city().resolve(places)
    assert where(section) == [(200, 200), (300, 200)]
    assert (square.geometry["type"], street.geometry["type"]) == ("Polygon", "LineString")
    assert (where(block), stop.properties["stop_code"]) == ((100, 100), "0101, 0102")
    assert crossing.geometry is nothing.geometry is None


def test_a_route_follows_bends_and_gaps(build):
    city = build(
        town.line([(0, 0), (100, 50), (200, 0)], name="Long Road"),
        town.line([(500, 0), (220, 0)], name="Long Road"),
        town.line([(700, 0), (900, 0)], name="Long Road"),
        *(avenue(name, x) for name, x in [("Ash", 0), ("Birch", 400), ("Cedar", 800)]),
        town.line([(300, 15), (300, 100)], name="Short Avenue"),
    )
    assert where(read("Long Rd from Ash to Birch", city)[0]) == [
        (0, 0),
        (100, 50),
        (200, 0),
        (220, 0),
        (400, 0),
    ]
    assert where(read("Long Rd from Birch to Cedar", city)[0]) == [[(400, 0), (500, 0)], [(700, 0), (800, 0)]]
    assert where(read("Long Rd at Short Ave", city)[0]) == (300, 0)


def test_an_omitted_quadrant_is_settled_by_the_cross_street(build):
    city = build(
        town.line([(-500, 0), (0, 0)], name="West Pearl Street"),
        town.line([(0, 0), (500, 0)], name="East Pearl Street"),
        avenue("Northwest 3rd", -300),
        avenue("Northeast 3rd", 300),
    )
    assert where(read("Pearl at N.E. 3rd", city)[0]) == (300, 0)
    assert where(read("W Pearl & 3rd", city)[0]) == (-300, 0)
    assert where(read("Pearl St from NW 3rd to NE 3rd", city)[0]) == [(-300, 0), (0, 0), (300, 0)]


def test_a_missing_house_lies_between_its_neighbours(build):
    houses = [town.spot(10 * n, 10, **{"addr:housenumber": n, "addr:street": "Bay St."}) for n in (2, 10)]
    city = build(town.line([(0, 0), (200, 0)], name="Bay Street"), *houses)
    [between], [beyond] = read("6 Bay Street", city), read("60 Bay Street", city)
    assert (where(between), between.quality) == ((60, 10), 2)
    assert (where(beyond), beyond.quality) == ([(0, 0), (200, 0)], 1)


def test_a_district_known_only_by_its_middle_is_not_a_point(build):
    [result] = read("Hilltop", build(avenue("Ash", 0), town.spot(0, 0, name="Hilltop", place="suburb")))
    assert (result.geometry["type"], result.quality) == ("Polygon", 1)


def test_a_notice_with_200_streets(build):
    names = [f"{first}{second}ton" for first in "BCDFGHKLMN" for second in "abcdefghijklmnopqrst"]
    city = build(*(avenue(name, 50 * n) for n, name in enumerate(names)))
    results = read("Swept tomorrow: " + ", ".join(f"{name} Ave" for name in names), city)
    assert [(extent(each)[0], each.quality) for each in results] == [(50 * n, 2) for n in range(200)]


def test_threads_share_a_city(tmp_path):
    texts = [f"{street} St from 2nd to {n}th" for street in ("Oak", "Elm", "Main") for n in range(4, 10)] * 4
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(town.add(tmp_path).geocode, texts)) == list(map(town.city().geocode, texts))


def test_streets_for_drawing():
    def names(*args, **options):
        return {each["properties"]["name"] for each in town.city().streets(*args, **options)["features"]}

    assert names((*town.at(4700, 100), *town.at(4900, 300))) == {"Farm Road"}
    assert names(zoom=10) == {"Grand Boulevard"}
    assert names((0, 0, 1, 1)) == set()
