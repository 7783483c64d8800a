"""Made-up disasters in both of GDACS's formats, and its feed on a stand-in."""

import itertools
from email.utils import format_datetime

from tocsin._core.clock import to_datetime, to_epoch

_numbers = itertools.count(1_100_001)

_NAMESPACES = 'xmlns:gdacs="http://www.gdacs.org" xmlns:georss="http://www.georss.org/georss"'


def disaster(**fields):
    """A flood in Mozambique. `title` goes into the RSS as it is, unescaped."""
    return {
        "eventtype": "FL",
        "eventid": next(_numbers),
        "episodeid": 1,
        "alertlevel": "Orange",
        "fromdate": "2025-03-02T01:00:00",
        "iso3": "MOZ",
        "title": "Flood in Mozambique",
        "lat": -19.5,
        "lon": 34.2,
    } | fields


def item(each):
    fields = {name: each[name] for name in ("eventtype", "eventid", "episodeid", "alertlevel", "iso3")}
    fields["fromdate"] = format_datetime(to_datetime(to_epoch(each["fromdate"])), usegmt=True)
    own = "".join(f"<gdacs:{name}>{value}</gdacs:{name}>\n" for name, value in fields.items())
    return (
        f"<item>\n<title>{each['title']}</title>\n{own}"
        f"<georss:point>{each['lat']} {each['lon']}</georss:point>\n"
        "<gdacs:resources><gdacs:resource><gdacs:title>A map</gdacs:title></gdacs:resource>"
        "</gdacs:resources>\n"
        "</item>\n"
    )


def rss(disasters, prolog=""):
    """A disaster that is text already goes in as it is."""
    items = "".join(each if isinstance(each, str) else item(each) for each in disasters)
    return (
        f'\ufeff<?xml version="1.0" encoding="utf-8"?>\n{prolog}<rss version="2.0" {_NAMESPACES}>\n'
        f"<channel>\n<title>Alerts</title>\n{items}</channel>\n</rss>\n"
    )


def geojson(disasters):
    features = [
        {
            "type": "Feature",
            "geometry": each.get("geometry", {"type": "Point", "coordinates": [each["lon"], each["lat"]]}),
            "properties": each | {"name": each["title"], "iscurrent": "true"},
        }
        for each in disasters
    ]
    return {"type": "FeatureCollection", "features": features}


class Feed:
    """Serves `disasters` as RSS."""

    path = "/xml/rss.xml"

    def __init__(self, stand_in):
        self.disasters = []
        self.config = f'[sources.gdacs]\nurl = "{stand_in.url}{self.path}"\n'
        stand_in.routes[self.path] = lambda _: rss(self.disasters)
