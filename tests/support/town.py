"""Millbrook, an invented grid town. In any language but Bulgarian it has its English names and time zone.

    city = town.city("en")            # opened once for the whole run
    town.add(data_directory, "bg")    # stored as the city "town", or under `name`
    town.at(200, 400)                 # [lon, lat] so many metres east and north of the south-west corner

Streets run east, at y = 0, 200, ... 800; avenues run north, at x = 0, 200, ... 1600:

    y    English                 Bulgarian                  x     English     Bulgarian
    800  John F. Kennedy Street  Георги Стойков Раковски    0     1st Avenue  Рила
    600  Pine Street             Бор                        200   2nd Avenue  Пирин
    400  Main Street             Иван Вазов                 400   3rd Avenue  Родопи
    200  Elm Street              Бряст                      600   4th Avenue  6-ти септември
    0    Oak Street              Дъб                        800   5th Avenue  Стара планина

The 6th to 9th Avenues are Странджа, Осогово, Люлин and Витоша.
Grand Boulevard (бул. България) is a divided road at y = -200 ± 10.
Willow Crescent (Върба) leaves the top street at x = 200 and rejoins it at x = 400.
Mill Lane (Воденица) is a dead end, 150 m west from (0, 400).
There are two Church Streets (Църковна): from (600, 800) north, and at x = 5000 in Farfield (с. Далечно),
across Farm Road (Нива). Main Street has the numbers 1-80, number n at x = 20 n, odd ones on the north side.
Westside (кв. Запад) is x < 800 and Eastside (ж.к. Изток) x > 800; each has a block 66, and Eastside a 67.
Also Market Square (пл. Свобода), Riverside Park (парк Заимов), school 5, kindergarten 12, the stops 0101
and 0102 Town Hall (Община) and 0200 Hospital (Болница), and the parcel 68134.100.7.
"""

import json
import math
import tempfile
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from tocsin.streets import store
from tocsin.streets.city import City
from tocsin.streets.importers.city import CitySpec, add_city

TIMEZONES = {"en": "America/Toronto", "bg": "Europe/Sofia"}
LON, LAT = 10.0, 45.0

_EAST = 111_320 * math.cos(math.radians(LAT))
_STREETS = [
    ("Oak Street", "Дъб"),
    ("Elm Street", "Бряст"),
    ("Main Street", "Иван Вазов"),
    ("Pine Street", "Бор"),
    ("John F. Kennedy Street", "Георги Стойков Раковски"),
]
_AVENUES = zip(
    [f"{n} Avenue" for n in ("1st", "2nd", "3rd", "4th", "5th", "6th", "7th", "8th", "9th")],
    ["Рила", "Пирин", "Родопи", "6-ти септември", "Стара планина", "Странджа", "Осогово", "Люлин", "Витоша"],
    strict=True,
)
_WAYS = [
    *((names, [(x, 200 * row) for x in range(0, 1601, 200)]) for row, names in enumerate(_STREETS)),
    *((names, [(200 * n, y) for y in (-210, -190, *range(0, 801, 200))]) for n, names in enumerate(_AVENUES)),
    *((("Grand Boulevard", "бул. България"), [(x, y) for x in range(0, 1601, 200)]) for y in (-190, -210)),
    (("Willow Crescent", "Върба"), [(200, 800), (200, 950), (400, 950), (400, 800)]),
    (("Mill Lane", "Воденица"), [(0, 400), (-150, 400)]),
    (("Church Street", "Църковна"), [(600, 800), (600, 1000)]),
    (("Church Street", "Църковна"), [(5000, 0), (5000, 200), (5000, 400)]),
    (("Farm Road", "Нива"), [(4800, 200), (5000, 200), (5200, 200)]),
]
_DISTRICTS = [
    (("Westside", "кв. Запад"), (-200, -300, 800, 1100)),
    (("Eastside", "ж.к. Изток"), (800, -300, 1700, 1100)),
    (("Farfield", "с. Далечно"), (4700, -100, 5300, 500)),
]
_STOPS = [
    ("0101", ("Town Hall", "Община"), (820, 410)),
    ("0102", ("Town Hall", "Община"), (780, 390)),
    ("0200", ("Hospital", "Болница"), (1400, 10)),
]


def at(x, y):
    return [round(LON + x / _EAST, 7), round(LAT + y / 111_130, 7)]


def metres(coordinates):
    """The reverse of `at`, to the nearest metre, for GeoJSON coordinates of any depth."""
    if isinstance(coordinates[0], int | float):
        return round((coordinates[0] - LON) * _EAST), round((coordinates[1] - LAT) * 111_130)
    return [metres(part) for part in coordinates]


def line(path, **tags):
    return _feature("LineString", [at(*vertex) for vertex in path], tags)


def spot(x, y, **tags):
    return _feature("Point", at(x, y), tags)


def box(west, south, east, north, **tags):
    ring = [(west, south), (east, south), (east, north), (west, north), (west, south)]
    return _feature("Polygon", [[at(*corner) for corner in ring]], tags)


def save(path, features):
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}), "utf-8")
    return path


def features(language="en"):
    """The town's streets and sites, with OpenStreetMap's tags."""

    def named(*names):
        return names[language == "bg"]

    def house(number, **where):
        return {"addr:housenumber": str(number)} | {f"addr:{key}": value for key, value in where.items()}

    west, east = (named(*names) for names, _ in _DISTRICTS[:2])
    main = named("Main Street", "ул. Иван Вазов")
    return [
        *(
            line(path, name=named(*names), highway="primary" if "Grand" in names[0] else "residential")
            for names, path in _WAYS
        ),
        *(spot(20 * n, 415 if n % 2 else 385, **house(n, street=main)) for n in range(1, 81)),
        spot(100, 100, **house(66, place=west)),
        spot(1500, 700, **house(66, place=east)),
        spot(1500, 500, **house(67, place=east)),
        box(620, 420, 780, 580, name=named("Market Square", "пл. Свобода"), place="square"),
        box(1020, 20, 1180, 180, name=named("Riverside Park", "парк Заимов"), leisure="park"),
        spot(300, 700, name=named("School No. 5", "5 СУ Иван Вазов"), amenity="school"),
        spot(500, 100, name=named("Kindergarten 12", "ДГ №12 Лилия"), amenity="kindergarten"),
    ]


def files(folder, language="en"):
    """Writes the town's files, and gives them by the name of their option of `tocsin city add`."""
    folder, which = Path(folder), language == "bg"
    rows = [f"S{code},{code},{names[which]},{at(*xy)[1]},{at(*xy)[0]}\n" for code, names, xy in _STOPS]
    stops = folder / "stops.txt"
    stops.write_text("stop_id,stop_code,stop_name,stop_lat,stop_lon\n" + "".join(rows), "utf-8")
    districts = [box(*corners, name=names[which]) for names, corners in _DISTRICTS]
    return {
        "streets": save(folder / "streets.geojson", features(language)),
        "boundary": save(folder / "boundary.geojson", [box(-300, -400, 5400, 1200)]),
        "districts": save(folder / "districts.geojson", districts),
        "parcels": save(folder / "parcels.geojson", [box(220, 220, 280, 280, identifier="68134.100.7")]),
        "stops": stops,
    }


def add(data, language="en", name="town"):
    imported = _imported(language)
    store.save(Path(data), replace(imported, profile=replace(imported.profile, name=name.lower())))
    return City.open(Path(data), name)


@cache
def city(language="en"):
    with tempfile.TemporaryDirectory() as data:
        return add(data, language)


@cache
def _imported(language):
    timezone = TIMEZONES.get(language, TIMEZONES["en"])
    with tempfile.TemporaryDirectory() as folder:
        add_city(Path(folder), "town", CitySpec(timezone, language, **files(folder, language)))
        return store.load(Path(folder), "town")


def _feature(kind, coordinates, tags):
    return {"type": "Feature", "properties": tags, "geometry": {"type": kind, "coordinates": coordinates}}
