"""Finds a time zone by its name, in a header or at a position, and converts clock times with it."""

import re
import zoneinfo
from functools import cache
from typing import TypeVar

import polars as pl

from tocsin._core.clock import HOUR, MINUTE

# A zone is an IANA name, or a fixed offset spelled as `UTC+03:00`.
UTC = "UTC"

# Hours east of UTC. Names with several meanings (CST, IST, BST, AST) are left out on purpose.
ABBREVIATIONS = {
    "z": 0, "ut": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "cest": 2, "mez": 1, "mesz": 2,
    "eet": 2, "eest": 3, "msk": 3, "wat": 1, "cat": 2, "sast": 2, "eat": 3, "pkt": 5, "hkt": 8,
    "sgt": 8, "awst": 8, "jst": 9, "kst": 9, "acst": 9.5, "aest": 10, "aedt": 11, "nzst": 12,
    "nzdt": 13, "brt": -3, "edt": -4, "est": -5, "cdt": -5, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8,
    "akdt": -8, "akst": -9, "hst": -10,
}  # fmt: skip

_Column = TypeVar("_Column", pl.Series, pl.Expr)
_OFFSET = r"(?:utc|gmt)? ?([+\u2212-])(\d\d?)(?::?([0-5]\d))?"
_OTHER_NAMES = {
    "zulu": UTC,
    "et": "America/New_York",
    "ct": "America/Chicago",
    "mt": "America/Denver",
    "pt": "America/Los_Angeles",
}


@cache
def iana_names() -> dict[str, str]:
    """Return the IANA zones by their names in lower case: `Europe/Paris` under `europe/paris`."""
    return {name.lower(): name for name in zoneinfo.available_timezones()}


def by_name(text: str) -> str | None:
    """Return the zone that `Africa/Nairobi`, `EAT`, `UTC+3` or `+03:00` means, or None."""
    name = text.strip().lower()
    if offset := re.fullmatch(_OFFSET, name):
        minutes = int(offset[2]) * 60 + int(offset[3] or 0)
        return _fixed(minutes if offset[1] == "+" else -minutes) if minutes <= 14 * 60 else None
    if name in ABBREVIATIONS:
        return _fixed(round(ABBREVIATIONS[name] * 60))
    return _OTHER_NAMES.get(name) or (iana_names().get(name) if "/" in name else None)


def in_header(header: str) -> str | None:
    """Return the zone that a header states, as in `Time (EAT)`, `time_utc` or `Date, UTC+3`."""
    for pattern in (r"(?:utc|gmt) ?[+\u2212-][\d:]+", r"[+\u2212-]\d\d:\d\d", r"[a-z]+(?:/[\w+-]+)+"):
        for text in re.findall(pattern, header, re.IGNORECASE):
            if zone := by_name(text):
                return zone
    if re.search(r"(?i)(?<![a-z])(?:utc|gmt)|(?:utc|gmt)(?![a-z])", header):
        return UTC
    # "Time (Nairobi)" and "New York time" name a zone by its city.
    for city in re.findall(r"[(\[]([a-z ]+?)(?: time)?[)\]]|^([a-z ]+) time$", header.lower()):
        ending = "/" + "".join(city).replace(" ", "_")
        if found := sorted(zone for name, zone in iana_names().items() if name.endswith(ending)):
            return found[0]
    # Short names are also words, as in "Time (est.)", so they count only in capitals, brackets or snake case.
    short = re.findall(
        r"(?<![A-Z])[A-Z]{1,4}(?=\W*$| [Tt]ime)|(?<=_)[a-z]+$|(?<=[(\[])(?!est\b)\w+(?=[)\]])", header
    )
    return next(filter(None, map(by_name, short)), None)


def at_positions(lats: pl.Series, lons: pl.Series) -> pl.Series:
    """Return the IANA zone at each WGS84 position, or null where the position is invalid."""
    import tzfpy

    points = pl.DataFrame({"lat": lats, "lon": lons}).select(pl.all().round(3))
    known = points.filter(pl.col("lat").abs() <= 90, pl.col("lon").abs() <= 180).unique()
    names = pl.Series("zone", [tzfpy.get_tz(lon, lat) or UTC for lat, lon in known.iter_rows()], pl.String)
    zones = known.with_columns(names)
    return points.join(zones, on=["lat", "lon"], how="left", maintain_order="left")["zone"]


def to_utc(clock_times: pl.Series, zones: pl.Series) -> pl.Series:
    """Convert clock times, read as if they were UTC, to true epochs. One whose zone is null is unchanged."""
    rows = pl.DataFrame({"time": clock_times, "zone": zones}).with_row_index()
    epochs = clock_times.clone()
    for (zone,), part in rows.drop_nulls().group_by("zone"):
        epochs.scatter(part["index"], _in_zone(part["time"], zone))
    return epochs


def epoch_in(clock_times: _Column, zone: str) -> _Column:
    """Convert clock times in one IANA zone. One that the zone's clocks skipped becomes null."""
    there = pl.from_epoch(clock_times).dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    return there.dt.epoch("s")


def _in_zone(time: pl.Series, zone: str) -> pl.Series:
    if offset := re.fullmatch(_OFFSET, zone.lower()):
        return time - (int(offset[2]) * HOUR + int(offset[3]) * MINUTE) * (1 if offset[1] == "+" else -1)
    epochs = epoch_in(time, zone)
    # A time in the hour that spring skips was read from a clock that had not been put forward yet.
    return epochs.fill_null(epoch_in(time - HOUR, zone) + HOUR) if epochs.has_nulls() else epochs


def _fixed(minutes: int) -> str:
    hours, rest = divmod(abs(minutes), 60)
    return f"UTC{'+' if minutes > 0 else '-'}{hours:02}:{rest:02}" if minutes else UTC
