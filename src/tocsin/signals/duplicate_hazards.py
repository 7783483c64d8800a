"""Detection of repeats: records that report a hazard which another record already reports."""

import msgspec
import polars as pl

from tocsin._core.clock import DAY, HOUR, MINUTE
from tocsin.signals import warnings

SOURCES = ("usgs", "gdacs", warnings.SOURCE)
is_reported = pl.col("source").is_in(SOURCES)
FIELDS = ("id", "source", "themes", "ts_epoch_s", "lat", "lon", "headline", "details")  # what `repeats` reads
# Whether a record is a repeat depends only on the records this close to it in time.
REACH = 2 * DAY

# Agencies differ on an earthquake by seconds, and on its epicentre by some tens of kilometres.
SAME_QUAKE_TIME = 2 * MINUTE
_SAME_QUAKE_DEGREES = 1.0
_SAME_USGS_TIME = 10  # seconds by which USGS may revise a time
NO_ID = "no_id"  # the theme of an earthquake from a USGS table that has lost its ids
# A record has the time and the area of its latest message, and those of a watch move on with the storm.
_SAME_STORM_TIME = 6 * HOUR
_SAME_STORM_DEGREES = 0.1

_NO_REPEATS = pl.DataFrame(schema={"id": pl.Int64, "repeat_of": pl.Int64})
_time, _other_time = pl.col("ts_epoch_s"), pl.col("ts_epoch_s_right")


class Extent(msgspec.Struct, omit_defaults=True):
    """The `details` of a weather alert or of a lasting disaster."""

    ends: int | None = None
    box: tuple[float, float, float, float] | None = None  # west, south, east, north


def extent_of(details: str | None) -> Extent:
    """Parse a record's details. Invalid ones, which an export may bring, give an empty extent."""
    try:
        return msgspec.json.decode(details or "{}", type=Extent)
    except msgspec.DecodeError:
        return Extent()


def repeats(records: pl.DataFrame) -> pl.DataFrame:
    """Return the `id` of each repeat and, in `repeat_of`, the id of the record that counts in its place.

    A repeat is another report of an earthquake that is stored under its USGS id, or a weather watch that has
    become a warning.
    """
    return pl.concat([same_quakes(records), _watches_with_warnings(records)])


def same_quakes(records: pl.DataFrame) -> pl.DataFrame:
    """Return the `id` and `repeat_of` of the repeats among the earthquakes."""
    quakes = records.filter(pl.col("themes").list.contains("earthquake"))
    usgs, has_no_id = quakes.filter(source="usgs"), pl.col("themes").list.contains(NO_ID)
    copies = _matching_quakes(usgs.filter(has_no_id), usgs.filter(~has_no_id), _SAME_USGS_TIME)
    originals = usgs.join(copies, on="id", how="anti")
    return pl.concat([copies, _matching_quakes(quakes.filter(source="gdacs"), originals, SAME_QUAKE_TIME)])


def _matching_quakes(reports: pl.DataFrame, originals: pl.DataFrame, seconds: int) -> pl.DataFrame:
    if reports.is_empty():
        return _NO_REPEATS
    reports, originals = (each.select("id", "ts_epoch_s", "lat", "lon") for each in (reports, originals))
    east = ((pl.col("lon") - pl.col("lon_right") + 180) % 360 - 180) * pl.col("lat").radians().cos()
    apart = (east**2 + (pl.col("lat") - pl.col("lat_right")) ** 2).sqrt()
    pairs = reports.join_where(originals, _other_time >= _time - seconds, _other_time <= _time + seconds)
    return _nearest_in_time(pairs.filter(apart <= _SAME_QUAKE_DEGREES))


def _watches_with_warnings(records: pl.DataFrame) -> pl.DataFrame:
    alerts = records.filter(source=warnings.SOURCE).drop_nulls("headline")
    rows = [
        (id, time, extent.ends or time, warnings.stage(name), warnings.kind_of(name), *extent.box)
        for id, time, name, details in alerts.select("id", "ts_epoch_s", "headline", "details").iter_rows()
        if (extent := extent_of(details)).box
    ]
    if not rows:
        return _NO_REPEATS
    schema = dict.fromkeys(("id", "ts_epoch_s", "ends", "stage"), pl.Int64()) | {"weather": pl.String()}
    sides = dict.fromkeys(("west", "south", "east", "north"), pl.Float64())
    table = pl.DataFrame(rows, schema | sides, orient="row")
    is_watch = pl.col("stage") == warnings.stage("Watch")
    # Joined by day as well, so that the work grows no faster than the archive.
    days = pl.int_ranges((_time - REACH) // DAY, (_time + REACH) // DAY + 1)
    watches = table.filter(is_watch).with_columns(day=days).explode("day")
    pairs = watches.join(table.filter(~is_watch).with_columns(day=_time // DAY), on=["weather", "day"])

    def overlap(low: str, high: str, slack: float) -> pl.Expr:
        return (pl.col(low) <= pl.col(f"{high}_right") + slack) & (
            pl.col(f"{low}_right") <= pl.col(high) + slack
        )

    return _nearest_in_time(
        pairs.filter(
            (_time - _other_time).abs() <= REACH,
            overlap("ts_epoch_s", "ends", _SAME_STORM_TIME),
            overlap("west", "east", _SAME_STORM_DEGREES),
            overlap("south", "north", _SAME_STORM_DEGREES),
        )
    )


def _nearest_in_time(pairs: pl.DataFrame) -> pl.DataFrame:
    nearest = pairs.sort((_time - _other_time).abs(), "id_right").unique("id", keep="first")
    return nearest.select("id", repeat_of="id_right")
