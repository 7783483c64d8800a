"""Matching 1,000 items against 1,000 zones, and against 10,000."""

import random
import statistics
import sys
import time

import shapely
from shapely.geometry.base import BaseGeometry

from benchmarks.report import Figure, at_most, finish
from tocsin.alerts import shapes
from tocsin.alerts.matching import ZoneIndex
from tocsin.alerts.subjects import AffectedPlace, Subject
from tocsin.alerts.zones import Circle, Polygon, Route, Zone
from tocsin.notices.reader import CATEGORIES
from tocsin.streets.geometry import as_geojson

ITEMS = 1000
ZONES = (1000, 10_000)
ROUNDS = 9
CITY = 0.3  # degrees across, which at this latitude is 24 km by 33
CITIES = 20


def somewhere(chance: random.Random, cities: int) -> tuple[float, float]:
    return 2 * chance.randrange(cities) + chance.uniform(0, CITY), 45 + chance.uniform(0, CITY)


def wander(chance: random.Random, start: tuple[float, float], steps: int, step: float) -> shapely.LineString:
    points = [start]
    for _ in range(steps):
        points.append(
            (points[-1][0] + chance.uniform(-step, step), points[-1][1] + chance.uniform(-step, step))
        )
    return shapely.LineString(points)


def zone(chance: random.Random, number: int, cities: int) -> tuple[Zone, BaseGeometry]:
    """Eight in ten are circles, and half choose categories."""
    lon, lat = somewhere(chance, cities)
    area: Circle | Polygon | Route
    if number % 10 == 0:
        area = Route(as_geojson(wander(chance, (lon, lat), 8, 0.01)))
        outline = shapes.route(area.geometry, area.width_m)
    elif number % 10 == 1:
        area = Polygon(as_geojson(wander(chance, (lon, lat), 5, 0.005).convex_hull))
        outline = shapes.polygon(area.geometry)
    else:
        area = Circle(lat, lon, chance.uniform(100, 1000))
        outline = shapes.circle(lat, lon, area.radius_m)
    categories = tuple(chance.sample(CATEGORIES, 4)) if chance.random() < 0.5 else ()
    return Zone(id=str(number), name=str(number), area=area, categories=categories), outline


def item(chance: random.Random, number: int, cities: int) -> Subject:
    start = somewhere(chance, cities)
    shape = wander(chance, start, 4, 0.001) if number % 3 else shapely.Point(start)
    places, categories = (AffectedPlace(shape=shape.wkb),), (chance.choice(CATEGORIES),)
    return Subject(topic="incident", id=str(number), title="", categories=categories, places=places)


def check(index: ZoneIndex, made: list[tuple[Zone, BaseGeometry]], items: list[Subject]) -> None:
    """Against trying every zone."""
    for subject, touches in zip(items[:100], index.touched(items[:100]), strict=True):
        hits = shapely.intersects([outline for _, outline in made], shapely.from_wkb(subject.places[0].shape))
        near = (made[n][0] for n in hits.nonzero()[0])
        if {z.id for z in near if not z.categories or subject.categories[0] in z.categories} != set(touches):
            sys.exit(f"item {subject.id} was matched wrongly")


def measure(name: str, cities: int) -> Figure:
    chance = random.Random(0)
    items = [item(chance, number, cities) for number in range(ITEMS)]
    made = [zone(chance, number, cities) for number in range(max(ZONES))]
    indexes = [ZoneIndex([z for z, _ in made[:size]], [o for _, o in made[:size]]) for size in ZONES]
    check(indexes[-1], made, items)
    seconds: list[list[float]] = [[], []]
    for _ in range(ROUNDS):
        for index, taken in zip(indexes, seconds, strict=True):
            start = time.process_time()
            index.touched(items)
            taken.append(time.process_time() - start)
    few, many = map(statistics.median, seconds)
    fewer, more = (sum(map(len, index.touched(items))) for index in indexes)
    print(f"Zones in {cities} of the cities: {more:,} matches against {fewer:,}")
    return at_most(name, f"{many * 1000:.1f} ms / {few * 1000:.1f} ms", many / few, 3)


if __name__ == "__main__":
    finish([measure(f"10,000 zones / 1,000, in {CITIES} cities", CITIES), measure("The same in one city", 1)])
