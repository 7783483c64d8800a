"""A webhook on a stand-in, and a resident of Millbrook (see town.py) who is told through it."""

import json
from datetime import datetime

from tests.support import town
from tests.support.standin import Reply
from tocsin.notices.notice import SourceDocument

# The town keeps Toronto's time. This is a Monday, two minutes before the tests' clock.
PUBLISHED = datetime.fromisoformat("2025-03-03T07:00-05:00")
OAK = "Water is off on Oak Street between 2nd and 4th Avenue from March 4 at 9:00 until March 4 at 17:00."
LONGER = OAK.replace("until March 4", "until March 7")
PINE = "Pine Street will be closed between 7th Avenue and 8th Avenue on March 5 from 8:00 to 12:00."


def circle(x=400, y=0, radius=100):
    """By default, on Oak Street at 3rd Avenue."""
    lon, lat = town.at(x, y)
    return {"type": "circle", "lat": lat, "lon": lon, "radius_m": radius}


class Hook:
    def __init__(self, stand_in, path="/hook/s3cret"):
        self._stand_in, self.path, self.url = stand_in, path, stand_in.url + path
        self.answer(Reply())

    def answer(self, route):
        self._stand_in.routes[self.path] = route

    @property
    def requests(self):
        return [request for request in self._stand_in.requests if request.path == self.path]

    @property
    def bodies(self):
        return [json.loads(request.body) for request in self.requests]


class Resident:
    def __init__(self, workspace, hook):
        self.workspace, self.zones, self.hook = workspace, workspace.zones, hook
        self.zones.targets.add({"name": "phone", "url": hook.url})
        self._heard = 0

    def zone(self, name="home", area=None, **fields):
        return self.zones.add({"name": name, "area": area or circle(), "targets": ["phone"]} | fields)

    def publish(self, text, id="oak", source="council", **fields):
        pipeline = self.workspace.notices.pipeline
        document = SourceDocument(id=id, text=text, source=source, published=PUBLISHED, **fields)
        (made,) = pipeline.work(pipeline.accept("town", [document]))
        return made

    def hears(self):
        """What arrives when alerts are next raised and sent."""
        self.zones.detector.detect()
        self.zones.targets.send_all()
        bodies, self._heard = self.hook.bodies[self._heard :], len(self.hook.requests)
        return bodies

    def hears_briefly(self):
        return [(body["reason"], *body["changes"]) for body in self.hears()]

    def states(self):
        return [each["state"] for alert in reversed(self.zones.alerts()) for each in alert["deliveries"]]
