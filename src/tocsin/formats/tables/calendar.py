"""The names of months and of time zones, in lower case."""

from functools import cache
from pathlib import Path

import msgspec


class Words(msgspec.Struct):
    months: list[str]
    fillers: str
    zones: dict[str, float]  # hours east of UTC


@cache
def words() -> Words:
    return msgspec.toml.decode(Path(__file__).with_suffix(".toml").read_bytes(), type=Words)


@cache
def months() -> dict[str, int]:
    """By each beginning of a name that fits only one month."""
    meanings: dict[str, set[int]] = {}
    for month, names in enumerate(words().months, 1):
        for name in names.split():
            for length in range(3, len(name) + 1):
                meanings.setdefault(name[:length], set()).add(month)
    return {word: numbers.pop() for word, numbers in meanings.items() if len(numbers) == 1}


@cache
def zone_names() -> dict[str, str]:
    """Europe/Paris by `europe/paris`."""
    import zoneinfo

    return {name.lower(): name for name in zoneinfo.available_timezones()}
