"""The demo's world records: 35 days of invented traffic with a daily and weekly rhythm, and four bursts."""

import json
import math
import random
from collections.abc import Iterator
from typing import Any, NamedTuple

from tocsin._core.clock import DAY, HOUR, to_datetime
from tocsin.documents import Document
from tocsin.geo import places

DAYS = 35
SEED = 35
ARTICLE_SHARE = 0.6
WEEKEND = 0.7
# How busy each six hours of the local day are.
RHYTHM = (0.45, 1.1, 1.4, 1.05)

_OUTLET_NAMES = """harbour-post daily-lantern civic-courier northern-ledger island-wire evening-signal
    plain-record river-gazette open-bulletin market-herald"""
OUTLETS = tuple(f"{name}.example" for name in _OUTLET_NAMES.split())


class Story(NamedTuple):
    """A kind of happening, with the title of its events and that of its articles."""

    kind: str
    themes: tuple[str, ...]
    event: str
    article: str


STORIES = {
    "protest": Story("protest", ("protest",), "March on the town hall", "Organisers call for a second march"),
    "strike": Story("protest", ("strike",), "Transport workers walk out", "Pay talks go into the night"),
    "clash": Story(
        "conflict", ("conflict", "security"), "Clash at a checkpoint", "Residents describe a tense night"
    ),
    "outage": Story(
        "disruption", ("outage",), "Power fails in several districts", "Engineers trace a grid fault"
    ),
    "flood": Story(
        "disruption", ("flood", "hazard"), "Roads closed by flooding", "River rises after days of rain"
    ),
    "vote": Story("other", ("elections",), "Recount ordered", "Candidates trade claims over the count"),
}


class Site(NamedTuple):
    """A place that has traffic, and the stories that it has."""

    name: str  # looked up in the bundled geography
    country: str
    records_a_day: int
    stories: tuple[str, ...]


SITES = (
    Site("Paris, France", "FRA", 28, ("strike", "protest", "vote")),
    Site("London, United Kingdom", "GBR", 20, ("strike", "protest", "flood")),
    Site("Berlin, Germany", "DEU", 13, ("protest", "vote")),
    Site("Warsaw, Poland", "POL", 10, ("protest", "outage")),
    Site("Istanbul, Turkey", "TUR", 15, ("protest", "vote", "clash")),
    Site("Cairo, Egypt", "EGY", 12, ("outage", "protest")),
    Site("Lagos, Nigeria", "NGA", 15, ("outage", "strike", "flood")),
    Site("Nairobi, Kenya", "KEN", 20, ("protest", "clash", "flood")),
    Site("Johannesburg, South Africa", "ZAF", 13, ("outage", "strike")),
    Site("Delhi, India", "IND", 25, ("protest", "vote", "flood")),
    Site("Dhaka, Bangladesh", "BGD", 14, ("flood", "strike", "clash")),
    Site("Jakarta, Indonesia", "IDN", 20, ("flood", "protest")),
    Site("Seoul, South Korea", "KOR", 12, ("protest", "vote")),
    Site("Sydney, Australia", "AUS", 9, ("strike", "flood")),
    Site("Labasa, Fiji", "FJI", 4, ("flood", "outage")),  # beside the antimeridian
    Site("Chicago, United States", "USA", 22, ("protest", "strike", "outage")),
    Site("Mexico City, Mexico", "MEX", 15, ("protest", "clash")),
    Site("Santiago, Chile", "CHL", 20, ("protest", "outage", "strike")),
    Site("Texas, United States", "USA", 10, ("outage", "flood")),
    Site("Borno, Nigeria", "NGA", 8, ("clash",)),
    Site("Brazil", "BRA", 13, ("vote", "flood", "protest")),
    Site("Kazakhstan", "KAZ", 7, ("outage", "vote")),
    Site("Canada", "CAN", 8, ("strike", "vote")),
)


class Burst(NamedTuple):
    """A period in which one story multiplies a site's traffic by `factor`."""

    site: str
    story: str
    hours_ago: int  # when it began
    hours: int
    factor: float


BURSTS = (
    Burst("Paris, France", "strike", 20 * 24, 36, 4),
    Burst("Jakarta, Indonesia", "flood", 12 * 24, 48, 5),
    Burst("Santiago, Chile", "outage", 4 * 24, 24, 6),
    Burst("Nairobi, Kenya", "protest", 24, 24, 7),
)


def generate(end: int) -> Document:
    """Return a file for the `fixtures` source that ends at `end`. The same `end` gives the same bytes.

    Exactly two of its lines are bad, on purpose.
    """
    rng = random.Random(SEED)
    lines = [line for site in SITES for line in _site_lines(site, end, rng)]
    lines.append(lines[0] | {"url": "https://broken.example/", "kind": None, "lat": 999})
    lines.append({"synthetic": True, "note": "[synthetic] Neither an article nor an event"})
    return Document("synthetic.jsonl", "".join(json.dumps(line) + "\n" for line in lines).encode())


def _site_lines(site: Site, end: int, rng: random.Random) -> Iterator[dict[str, Any]]:
    place = places.search(site.name, limit=1)[0]
    precision = {"country": "country", "region": "admin1", "city": "city"}[place.type]
    for hours_ago in range(DAYS * 24, 0, -1):
        start = end - hours_ago * HOUR
        burst = next(
            (b for b in BURSTS if b.site == site.name and 0 <= b.hours_ago - hours_ago < b.hours), None
        )
        rate = site.records_a_day / 24 * _rhythm(start, place.lon) * (burst.factor if burst else 1)
        for number in range(math.floor(rate + rng.random())):
            story = STORIES[burst.story if burst and rng.random() < 0.85 else rng.choice(site.stories)]
            key = f"{SITES.index(site)}-{hours_ago}-{number}"
            shape = _article if rng.random() < ARTICLE_SHARE else _event
            line = {
                "synthetic": True,
                "time": to_datetime(start + rng.randrange(HOUR)).isoformat(),
                "country": site.country,
                "region": place.name if precision == "admin1" else None,
                "precision": precision,
                "lat": place.lat,
                "lon": place.lon,
                "themes": story.themes,
            } | shape(key, story, place.name, rng)
            if shape is _event and precision == "city" and rng.random() < 0.6:
                line |= {
                    "precision": "exact",
                    "lat": round(place.lat + rng.gauss(0, 0.03), 4),
                    "lon": round(place.lon + rng.gauss(0, 0.03), 4),
                }
            yield line


def _rhythm(time: int, lon: float) -> float:
    local = to_datetime(time + round(lon / 360 * DAY))
    return RHYTHM[local.hour // 6] * (WEEKEND if local.weekday() >= 5 else 1)


def _article(key: str, story: Story, place: str, rng: random.Random) -> dict[str, Any]:
    outlet = rng.choice(OUTLETS)
    ending = ".mp4" if rng.random() < 0.05 else ""
    return {
        "url": f"https://{outlet}/{key}{ending}",
        "title": f"[synthetic] {place}: {story.article}",
        "articles": 1 + int(rng.expovariate(1 / 5)),
        "outlets": [outlet],
    }


def _event(key: str, story: Story, place: str, rng: random.Random) -> dict[str, Any]:
    outlets = rng.sample(OUTLETS, rng.randint(1, 3))
    return {
        "id": key,
        "kind": story.kind,
        "title": f"[synthetic] {place}: {story.event}",
        "severity": round(rng.betavariate(5, 2) if story.kind == "conflict" else rng.betavariate(2, 4), 2),
        "articles": len(outlets),
        "outlets": outlets,
    }
