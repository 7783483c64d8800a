"""Asks a city's outside geocoders, one after another, for the places that its own data lacks."""

import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace
from shapely.geometry import shape

from tocsin._core.plugins import load_plugins
from tocsin._core.retry import Sleep
from tocsin.config import CONFIG_FILE, Options
from tocsin.errors import ConfigError, TocsinError
from tocsin.streets.city import City
from tocsin.streets.places import Address, Coordinates, End, Place, Result, Section
from tocsin.streets.resolver.streets import approximate, as_feature
from tocsin.streets.words import load_street_words

# These need the HTTP library, which a city without outside geocoders should not wait for.
if TYPE_CHECKING:
    from tocsin.streets.providers.client import CachingClient
    from tocsin.streets.providers.geocoder import Geocoder, Lookup

TIME_ALLOWED = 120  # seconds for one notice, after which no new request begins


@cache
def registered() -> dict[str, "Geocoder"]:
    """Return the built-in geocoders and those of plugins by name, in the order in which they are tried."""
    from tocsin.streets.providers import geocoder, google, nominatim, overpass

    built_in = overpass.GEOCODER, google.GEOCODER, nominatim.GEOCODER
    return load_plugins("tocsin.geocoders", geocoder.Geocoder, built_in)


class Fallbacks:
    """The outside geocoders of a data directory's cities. Threads may share one.

    `tables` is `Config.geocoders`, or empty when offline. A mistake in it raises ConfigError.
    """

    def __init__(
        self,
        data: Path,
        tables: Mapping[str, Mapping[str, Any]],
        clock: Callable[[], float] = time.time,
        sleep: Sleep = time.sleep,
    ) -> None:
        self._data, self._clock, self._sleep = data, clock, sleep
        # For each city, the options of each geocoder that it uses.
        self.enabled: dict[str, dict[str, Options]] = {}
        for city, table in tables.items():
            try:
                self.enabled[city.lower()] = _enabled_in(table)
            except (ValueError, msgspec.ValidationError) as error:
                raise ConfigError(
                    f"{data / CONFIG_FILE}: in [geocoders.{city}], {error}; "
                    "correct it (docs/reference/geocoders.md lists the options)"
                ) from None

    def complete(self, city: City, places: Sequence[Place], results: Sequence[Result]) -> list[Result]:
        """Fill in the results that have no geometry, or add to their reason what each geocoder said."""
        if not self.enabled.get(city.name.lower()) or not any(map(_is_missing, results)):
            return list(results)
        lookups = self._lookups(city, self._client, results)
        pairs = list(zip(places, results, strict=True))
        missing = {place: result for place, result in pairs if _is_missing(result)}
        answers = {place: _first_answer(lookups, place, result) for place, result in missing.items()}
        return [answers[place] if _is_missing(result) else result for place, result in pairs]

    def geocode(self, city: City, text: str) -> dict[str, Any]:
        """Return the places of a text as one GeoJSON feature, as `City.geocode` does without outside help."""
        places = [found.place for found in city.find_places(text)]
        return as_feature(text, places, self.complete(city, places, city.resolve(places)))

    def check(self, city: City, name: str) -> None:
        """Send one of a city's geocoders its sample query, bypassing the cache, and raise what it raises."""
        with tempfile.TemporaryDirectory(prefix="tocsin-") as empty:
            for lookup in self._lookups(city, self._new_client(Path(empty)), ()):
                if lookup.geocoder.name == name:
                    lookup.geocoder.locate(lookup, lookup.geocoder.sample)

    def _lookups(self, city: City, client: "CachingClient", resolved: Sequence[Result]) -> list["Lookup"]:
        from tocsin.streets.providers.geocoder import Lookup

        words, deadline = load_street_words(city.language, self._data), self._clock() + TIME_ALLOWED
        return [
            Lookup(registered()[name], options, city, words, client, deadline, resolved)
            for name, options in self.enabled[city.name.lower()].items()
        ]

    @cached_property
    def _client(self) -> "CachingClient":
        return self._new_client(self._data)

    def _new_client(self, folder: Path) -> "CachingClient":
        from tocsin.streets.providers.client import CachingClient

        return CachingClient(folder, self._clock, self._sleep)


def _enabled_in(table: Mapping[str, Any]) -> dict[str, Options]:
    """Check a city's table, in which each geocoder has its own keys, and return those named in `use`."""
    geocoders, use = registered(), table.get("use", [])
    if not isinstance(use, list | tuple):
        raise ValueError('`use` must be a list, such as ["nominatim"]')
    if unknown := [name for name in map(str, use) if name not in geocoders]:
        raise ValueError(f"no geocoder is called {unknown[0]!r} (there are {', '.join(geocoders)})")
    options, unclaimed = {}, table.keys() - {"use"}
    for name, geocoder in geocoders.items():
        own = {key: table[key] for key in geocoder.options.__struct_fields__ if key in table}
        unclaimed -= own.keys()
        if own or name in use:  # a plugin's required keys are asked only of the cities that use it
            options[name] = msgspec.convert(own, geocoder.options)
    if unclaimed:
        raise ValueError(f"no geocoder has the option `{min(unclaimed)}`")
    return {name: each for name, each in options.items() if name in use}


def _is_missing(result: Result) -> bool:
    # Where the city has several such places, a service could only guess among them.
    return not (result.geometry or result.is_setting or result.uncertain)


def _first_answer(lookups: Sequence["Lookup"], place: Place, local: Result) -> Result:
    reasons = [local.reason]
    for lookup in lookups:
        if not (result := _locate(lookup, place)):
            continue
        if result.geometry:
            return replace(result, properties=result.properties | {"provider": lookup.geocoder.name})
        reasons.append(result.reason)
        if result.uncertain:
            return Result(uncertain=True, reason="; ".join(filter(None, reasons)))
    return replace(local, reason="; ".join(filter(None, reasons)))


def _locate(lookup: "Lookup", place: Place) -> Result | None:
    try:
        result = lookup.geocoder.locate(lookup, place)
        if result is None and isinstance(place, Section):
            return _between_house_numbers(lookup, place)
    except TocsinError as error:
        return Result(reason=f"{lookup.geocoder.title} gave no answer: {error}")
    if result and result.geometry and isinstance(place, Address) and place.last:
        return approximate(result, "only the first number of the range is shown")
    return result


def _between_house_numbers(lookup: "Lookup", section: Section) -> Result | None:
    """Ask the geocoder for the houses at a section's ends, and cut the city's own street between them."""
    ends, houses = [section.start, section.end], []
    for index, end in enumerate(ends):
        if end and end.number and not end.position:
            house = lookup.geocoder.locate(lookup, Address(end.street or section.street, end.number))
            if not house or not house.geometry:
                return house
            at = shape(house.geometry).centroid
            ends[index] = End(position=Coordinates(at.y, at.x), metres=end.metres, direction=end.direction)
            houses.append(house)
    if not houses:
        return None
    result = lookup.city.resolve([Section(section.street, *ends)])[0]
    named = {"from": section.start, "to": section.end}
    labels = {key: end.label for key, end in named.items() if end and end.number}
    worst = min(result, *houses, key=lambda each: each.quality)
    return replace(result, quality=worst.quality, reason=worst.reason, properties=result.properties | labels)
