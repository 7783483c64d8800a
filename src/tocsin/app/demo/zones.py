"""The demo's zones. Their alerts are raised as any are, and sent nowhere."""

import shapely

from tocsin.alerts.zones import Circle, Country, Route
from tocsin.app import nearby
from tocsin.app.zones import Zones
from tocsin.streets.geometry import as_geojson


def add_all(zones: Zones, town: str) -> None:
    zones.targets.is_muted = True
    city = zones.cities.get(town)
    lat, lon, _ = nearby.locate(city, "28 Chapel Street")
    road = city.geocode("Station Road between Gull Street and Tanner Street")["geometry"]
    way = Route(as_geojson(shapely.geometry.shape(road)), 60)
    zones.add({"name": "Home", "area": Circle(lat, lon, 220), "quiet_hours": "22:00-07:00"})
    zones.add(
        {"name": "Way to work", "area": way, "colour": "#9333ea", "categories": ["traffic", "road-block"]}
    )
    zones.add({"name": "Kenya", "area": Country("KEN"), "colour": "#0d9488", "topics": ["hotspots"]})
