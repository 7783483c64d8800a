"""The list of sources: the built-in ones, and those under the entry point group `tocsin.sources`."""

from dataclasses import replace
from functools import cache, partial
from importlib.metadata import entry_points

from tocsin.errors import ConfigError
from tocsin.formats.tables.dates import DateOrder
from tocsin.signals.source import Source
from tocsin.signals.sources import (
    acled,
    bluesky,
    fixtures,
    gdacs,
    gdelt,
    ioda,
    noaa,
    telegram,
    ucdp,
    user,
    usgs,
)

BUILT_IN = (gdelt, acled, ucdp, noaa, ioda, usgs, gdacs, bluesky, telegram, fixtures)


@cache
def registered() -> dict[str, Source]:
    """Return every source by name, in the order in which files are offered to them."""
    sources = {module.SOURCE.name: module.SOURCE for module in BUILT_IN}
    for entry in entry_points(group="tocsin.sources"):
        try:
            source = entry.load()
        except Exception as error:
            raise ConfigError(
                f"the plug-in {entry.value} does not load ({error}); mend or uninstall it"
            ) from error
        if not isinstance(source, Source) or source.name in (*sources, user.SOURCE.name):
            raise ConfigError(f"the plug-in {entry.value} must be a Source with a name of its own")
        sources[source.name] = source
    # The user's tables come last, because that reader accepts nearly anything.
    return sources | {user.SOURCE.name: user.SOURCE}


def known_datasets(date_order: DateOrder | None) -> list[Source]:
    """Return the sources that are recognised by their columns, even in a table that the user describes.

    Loaded as the user's own table, their rows would lose their precision, and ACLED's their restriction.
    """
    readers = {gdelt.SOURCE: gdelt.read, acled.SOURCE: acled.events.read, ucdp.SOURCE: ucdp.read}
    return [replace(source, read=partial(read, date_order=date_order)) for source, read in readers.items()]
