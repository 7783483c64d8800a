"""Tries the services that are switched on, until one has the place."""

from collections.abc import Callable

from msgspec.structs import replace

from tocsin.errors import TocsinError
from tocsin.streets.places import Address, Coordinates, End, Parcel, Place, Result, School, Section, Street
from tocsin.streets.providers import cadastre, google, nominatim, overpass, schools
from tocsin.streets.providers.client import Service
from tocsin.streets.providers.geocoder import Lookup
from tocsin.streets.resolver.results import approximate

# Each gives None for a kind of place that it does not know.
_SERVICES: dict[Service, Callable[[Lookup, Place], Result | None]] = {
    overpass.SERVICE: overpass.locate,
    google.SERVICE: google.locate,
    nominatim.SERVICE: nominatim.locate,
    cadastre.SERVICE: cadastre.locate,
    schools.SERVICE: schools.locate,
}


def locate(inquiry: Lookup, place: Place, local: Result) -> Result:
    reasons = [local.reason]
    for service in _SERVICES:
        if service.name not in inquiry.options.use or not (result := _answer(inquiry, service, place)):
            continue
        if result.geometry:
            return replace(result, properties=result.properties | {"provider": service.name})
        reasons.append(result.reason)
        if result.uncertain:
            return Result(uncertain=True, reason="; ".join(filter(None, reasons)))
    return replace(local, reason="; ".join(filter(None, reasons)))


def try_out(inquiry: Lookup, name: str) -> None:
    """Raises what a real look-up would. The place need not exist."""
    locate = next(locate for service, locate in _SERVICES.items() if service.name == name)
    for place in (Address("Market", "1"), Street("Market"), Parcel("68134.1.1"), School("1")):
        if locate(inquiry, place):
            return


def _answer(inquiry: Lookup, service: Service, place: Place) -> Result | None:
    try:
        if isinstance(place, Section) and service in (google.SERVICE, nominatim.SERVICE):
            return _between_numbers(inquiry, service, place)
        result = _SERVICES[service](inquiry, place)
    except TocsinError as error:
        return Result(reason=f"{service.label} gave no answer: {error}")
    if result and result.geometry and isinstance(place, Address) and place.last:
        return approximate(result, "only the first number of the range is shown")
    return result


def _between_numbers(inquiry: Lookup, service: Service, section: Section) -> Result | None:
    """The service finds the houses at a section's ends, and the city's own street runs between them."""
    ends, found = [section.start, section.end], []
    for index, end in enumerate(ends):
        if end and end.number and not end.position:
            house = _SERVICES[service](inquiry, Address(end.street or section.street, end.number))
            if not house or not house.geometry:
                return house
            lon, lat = house.geometry["coordinates"]
            ends[index] = End(position=Coordinates(lat, lon), metres=end.metres, direction=end.direction)
            found.append(house)
    if not found:
        return None
    result = inquiry.city.resolve([Section(section.street, *ends)])[0]
    labels = {
        key: end.label for key, end in (("from", section.start), ("to", section.end)) if end and end.number
    }
    worst = min(result, *found, key=lambda each: each.quality)
    return replace(result, quality=worst.quality, reason=worst.reason, properties=result.properties | labels)
