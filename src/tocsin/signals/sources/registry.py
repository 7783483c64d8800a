"""The list of sources: the built-in ones, and those under the entry point group `tocsin.sources`."""

from dataclasses import replace
from functools import cache, partial

from tocsin._core.plugins import load_plugins
from tocsin.formats.tables.dates import DateOrder
from tocsin.signals.source import Source
from tocsin.signals.sources import (
    acled,
    bluesky,
    gdacs,
    gdelt,
    ioda,
    noaa,
    synthetic,
    telegram,
    ucdp,
    user,
    usgs,
)

# To add a source, write a module here that defines `SOURCE`, and list it.
BUILT_IN = (gdelt, acled, ucdp, noaa, ioda, usgs, gdacs, bluesky, telegram, synthetic)


@cache
def registered() -> dict[str, Source]:
    """Return every source by name, in the order in which files are offered to them."""
    sources = load_plugins("tocsin.sources", Source, [module.SOURCE for module in (*BUILT_IN, user)])
    # The user's tables come last, because that reader accepts nearly anything.
    sources[user.SOURCE.name] = sources.pop(user.SOURCE.name)
    return sources


def known_datasets(date_order: DateOrder | None) -> list[Source]:
    """Return the sources that are recognised by their columns, even in a table that the user describes.

    Loaded as the user's own table, their rows would lose their precision, and ACLED's their restriction.
    """
    readers = {gdelt.SOURCE: gdelt.read, acled.SOURCE: acled.events.read, ucdp.SOURCE: ucdp.read}
    return [replace(source, read=partial(read, date_order=date_order)) for source, read in readers.items()]
