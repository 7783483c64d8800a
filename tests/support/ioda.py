"""Made-up internet outages, and IODA on a stand-in."""

from fnmatch import fnmatch

from tocsin._core.clock import to_epoch

START = to_epoch("2025-03-03T10:00:00Z")


def outage(country="SD", start=START, duration=3600, score=1000, **fields):
    return {
        "location": f"country/{country}",
        "start": start,
        "duration": duration,
        "method": "median",
        "datasource": "bgp",
        "status": 0,
        "score": score,
        "overlaps_window": False,
    } | fields


def reply(outages, error=None):
    return {"type": "outages.events", "error": error, "data": outages}


class Feed:
    """Pages through `outages`. One whose duration is None is unfinished, and grows with each poll."""

    path = "/v2/outages/events"

    def __init__(self, stand_in):
        self.outages = []
        self.config = f'[sources.ioda]\nurl = "{stand_in.url}{self.path}"\n'
        stand_in.routes[self.path] = self.answer

    def answer(self, request):
        since, until, limit, page = (int(request.query[name]) for name in ("from", "until", "limit", "page"))
        closed = (self._closed(each, until) if each["duration"] is None else each for each in self.outages)
        found = [
            each for each in closed if each["start"] < until and each["start"] + each["duration"] >= since
        ]
        ignored = request.query.get("ignoreMethods", "")
        found = [each for each in found if not fnmatch(f"{each['datasource']}.{each['method']}", ignored)]
        return reply(found[page * limit : (page + 1) * limit])

    @staticmethod
    def _closed(each, until):
        duration = until - each["start"]
        return each | {"duration": duration, "score": 50 * duration / 60, "overlaps_window": True}
