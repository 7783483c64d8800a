"""Outside geocoders whose endpoints are all at a stand-in."""

from itertools import pairwise

from tests.support import town
from tocsin.streets.providers.fallbacks import Fallbacks


class Services:
    """Fallbacks with every endpoint at the stand-in, and a clock that only sleeping moves."""

    def __init__(self, data, stand_in):
        self.data, self.stand_in, self.routes = data, stand_in, stand_in.routes
        self.now, self.moments = 1e9, []
        self.city = town.city("en")
        answer = stand_in.reply_to
        stand_in.reply_to = lambda request: self.moments.append(self.now) or answer(request)

    def use(self, *names, **options):
        url = self.stand_in.url
        urls = {
            f"{n}_url": f"{url}/{n}" for n in ("google", "nominatim", "cadastre", "schools", "kindergartens")
        }
        chosen = {"use": names, "overpass_urls": [f"{url}/first", f"{url}/mirror"], **urls, **options}
        self.fallbacks = Fallbacks(self.data, {"Town": chosen}, lambda: self.now, self.sleep)

    def sleep(self, seconds):
        self.now += seconds

    def all(self, *places):
        return self.fallbacks.complete(self.city, places, self.city.resolve(places))

    def one(self, place):
        return self.all(place)[0]

    @property
    def paths(self):
        return [request.path for request in self.stand_in.requests]

    @property
    def gaps(self):
        return [round(later - earlier, 2) for earlier, later in pairwise(self.moments)]


def where(result):
    return town.metres(result.geometry["coordinates"])
