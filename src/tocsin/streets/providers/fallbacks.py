"""Outside services that a city may switch on, for the places that its own data lacks."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tocsin.config import GeocoderOptions
from tocsin.streets.city import City
from tocsin.streets.places import Place, Result
from tocsin.streets.resolver.results import as_feature

if TYPE_CHECKING:
    from tocsin.streets.providers.client import CachingClient


class Fallbacks:
    """Threads may share one. The clients are imported only once a place needs them."""

    def __init__(
        self,
        data: Path,
        options: Mapping[str, GeocoderOptions],
        clock: Callable[[], float] = time.time,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        """`options` is `Config.geocoders`, or empty when offline."""
        self._data, self._clock, self._sleep = data, clock, sleep
        self._options = {city.lower(): each for city, each in options.items() if each.use}

    def complete(self, city: City, places: Sequence[Place], results: Sequence[Result]) -> list[Result]:
        """Fills in the results that have no geometry, or adds to their reason what each service said."""
        options = self._options.get(city.name.lower())
        if options is None or not any(map(_is_wanted, results)):
            return list(results)
        from tocsin.streets import words
        from tocsin.streets.providers import chain
        from tocsin.streets.providers.geocoder import Lookup

        inquiry = Lookup(
            city, words.load_street_words(city.language, self._data), options, self._asker, results
        )
        pairs = list(zip(places, results, strict=True))
        wanted = {place: result for place, result in pairs if _is_wanted(result)}
        answers = {place: chain.locate(inquiry, place, result) for place, result in wanted.items()}
        return [answers[place] if _is_wanted(result) else result for place, result in pairs]

    def geocode(self, city: City, text: str) -> dict[str, Any]:
        """As `City.geocode`, with the services' help."""
        places = [found.place for found in city.find_places(text)]
        return as_feature(text, places, self.complete(city, places, city.resolve(places)))

    @property
    def enabled(self) -> dict[str, tuple[str, ...]]:
        """The names of the geocoders that each city uses."""
        return {city: options.use for city, options in self._options.items()}

    def check(self, city: City, name: str) -> None:
        """Send one of a city's geocoders a sample query, past the cache, and raise what it raises."""
        import tempfile

        from tocsin.streets import words
        from tocsin.streets.providers import chain
        from tocsin.streets.providers.client import CachingClient
        from tocsin.streets.providers.geocoder import Lookup

        with tempfile.TemporaryDirectory(prefix="tocsin-") as empty:
            client = CachingClient(Path(empty), self._clock, self._sleep)
            options = self._options[city.name.lower()]
            chain.try_out(
                Lookup(city, words.load_street_words(city.language, self._data), options, client, ()), name
            )

    @cached_property
    def _asker(self) -> "CachingClient":
        from tocsin.streets.providers.client import CachingClient

        return CachingClient(self._data, self._clock, self._sleep)


def _is_wanted(result: Result) -> bool:
    """Where the city has several such places, a service could only guess among them."""
    return not (result.geometry or result.is_setting or result.uncertain)
