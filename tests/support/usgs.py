"""Made-up earthquakes, and USGS's summary feeds and catalogue on a stand-in."""

import itertools

from tocsin._core.clock import DAY, now, to_epoch

_numbers = itertools.count(1)


def quake(time="2025-03-03T11:00:00Z", *, id=None, position=(38.5, 37.0), **fields):
    """`time` is ISO 8601 or an epoch; `position` is latitude and longitude, by default in Türkiye."""
    id = id or f"us7000{next(_numbers):04}"
    milliseconds = 1000 * (to_epoch(time) if isinstance(time, str) else time) + 250
    properties = {
        "mag": 6.0,
        "place": "12 km N of Elbistan, Turkey",
        "time": milliseconds,
        "updated": milliseconds,
        "url": f"https://earthquake.usgs.gov/earthquakes/eventpage/{id}",
        "status": "reviewed",
        "ids": f",{id},",
        "type": "earthquake",
    }
    geometry = {"type": "Point", "coordinates": [*position[::-1], 10]}
    return {"type": "Feature", "properties": properties | fields, "geometry": geometry, "id": id}


def collection(quakes):
    metadata = {"url": "https://earthquake.usgs.gov/earthquakes/feed/v1.0/summary/all_day.geojson"}
    return {"type": "FeatureCollection", "metadata": metadata, "features": list(quakes)}


class Feed:
    """Serves `quakes`: those of the day before `clock()` as the summary, and any from the catalogue."""

    path = "/summary/2.5_day.geojson"
    query_path = "/fdsnws/event/1/query"

    def __init__(self, stand_in, clock=now):
        self.quakes, self.clock = [], clock
        self.config = (
            f'[sources.usgs]\nsummary_url = "{stand_in.url}/summary"\n'
            f'query_url = "{stand_in.url}{self.query_path}"\n'
        )
        stand_in.routes |= {
            f"/summary/{level}_day.geojson": self.summary for level in ("all", "1.0", "2.5", "4.5")
        }
        stand_in.routes[self.query_path] = self.catalogue

    def summary(self, _request):
        return collection(self._between(self.clock() - DAY, self.clock()))

    def catalogue(self, request):
        query = request.query
        found = self._between(
            to_epoch(query["starttime"]), to_epoch(query["endtime"]), "includedeleted" in query
        )
        since = 1000 * to_epoch(query.get("updatedafter", "1900-01-01"))
        found = [each for each in found if each["properties"]["updated"] > since]
        return collection(found[int(query["offset"]) - 1 :][: int(query["limit"])])

    def _between(self, start, end, with_deleted=False):
        return [
            each
            for each in self.quakes
            if start <= each["properties"]["time"] // 1000 <= end
            and (with_deleted or each["properties"]["status"] != "deleted")
        ]
