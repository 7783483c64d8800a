"""The area that a weather warning covers, worked out from its messages in whatever order they came."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from tocsin._core.clock import DAY
from tocsin.geo import weather_areas

if TYPE_CHECKING:
    from shapely.geometry.base import BaseGeometry

SOURCE = "noaa"
DEFAULT_DURATION = 2 * DAY  # how long a message that gives no end is in force

# An action is VTEC's or, in a message without that code, CAP's type.
CANCELLING = ("CAN", "Cancel")
UPGRADING = "UPG"
EXTENDING = ("EXT", "EXB")
_ADDING = ("NEW", "EXA", "EXB")  # these replace no message, whatever they refer to

# The names that NOAA and GDACS have for one kind of weather, without a final word such as "Watch".
_KINDS = {
    "cyclone": ("hurricane", "typhoon", "tropical storm", "tropical cyclone local", "storm surge"),
    "flood": ("flash flood",),
    "winter storm": ("blizzard", "ice storm", "winter weather", "lake effect snow"),
    "fire weather": ("red flag",),
    "wind": ("high wind", "lake wind"),
    "heat": ("excessive heat", "extreme heat"),
    "cold": ("extreme cold", "cold weather", "wind chill"),
    "freeze": ("hard freeze", "frost"),
}
_KIND_OF_NAME = {name: kind for kind, names in _KINDS.items() for name in names}


class Message(NamedTuple):
    """A row of the `warning_messages` table."""

    id: int  # its record's
    message: str
    sent: int
    begins: int
    ends: int
    action: str
    follows: list[str]  # the messages that it refers to
    codes: list[str]  # its counties and zones, as `weather_areas` spells them
    polygon: bytes | None  # WKB
    checked_at: int = 0  # the last poll that looked for it
    is_listed: bool = True  # whether that poll found it
    list_url: str = ""  # what that poll asked for, which may be one state's alerts

    @property
    def is_ending(self) -> bool:
        return self.action in (*CANCELLING, UPGRADING)


MESSAGE_SCHEMA = pl.Schema(Message.__annotations__)


class Listing(NamedTuple):
    """A poll of the list of active alerts. A cancelled alert simply vanishes from that list."""

    url: str
    polled_at: int
    previous_poll: int  # 0 for the first since the server started


class Part(NamedTuple):
    """The counties and zones of a warning for which one message is the latest."""

    message: Message
    codes: frozenset[str]
    ends: int

    @property
    def ground(self) -> "BaseGeometry":
        """The message's polygon within these counties or, if it has none, their outline."""
        import shapely

        if not self.message.polygon:
            return weather_areas.outline(self.codes)
        polygon = shapely.from_wkb(self.message.polygon)
        is_whole = len(self.codes) == len(self.message.codes)
        return polygon if is_whole else polygon.intersection(weather_areas.outline(self.codes))


def stage(name: str) -> int:
    """Rank a weather alert by its name: 0 none, 1 watch, 2 advisory or the like, 3 warning, 4 emergency."""
    if not name:
        return 0
    return {"Outlook": 1, "Watch": 1, "Warning": 3, "Emergency": 4}.get(name.title().rpartition(" ")[2], 2)


def kind_of(name: str) -> str:
    """Return the weather that an alert is about. A Fire Weather Watch and a Red Flag Warning share one."""
    stem = name.lower().rpartition(" ")[0]
    return _KIND_OF_NAME.get(stem, stem)


def chains(rows: pl.DataFrame) -> dict[int, list[Message]]:
    """Return all the messages of each record's warning, by the record's id.

    Without a VTEC code, a message that names only its predecessor is filed under that one's id, so several
    ids may share one list.
    """
    messages = [Message(*row) for row in rows.select(Message._fields).sort("sent", "message").iter_rows()]
    by_id: dict[int, list[Message]] = {}
    for message in messages:
        by_id.setdefault(message.id, []).append(message)
    filed_under = {message.message: message.id for message in messages}
    for message in (each for each in messages if not each.action.isupper()):
        for id in (filed_under[earlier] for earlier in message.follows if earlier in filed_under):
            if by_id[id] is not by_id[message.id]:
                joined = by_id[id] + by_id[message.id]
                by_id |= {each.id: joined for each in joined}
    return by_id


def parts(chain: Sequence[Message]) -> Iterator[Part]:
    """Yield the parts of a warning that are neither cancelled nor replaced.

    A part that a stronger alert took over ends at the time of that upgrade.
    """
    for message in (each for each in chain if each.is_listed and not each.is_ending):
        later = [each for each in chain if each.sent > message.sent or message.message in each.follows]
        if any(_replaces(each, message) for each in later):
            continue
        left = set(message.codes)
        for each in sorted(later, key=lambda each: each.sent):
            if each.action == UPGRADING and (upgraded := left.intersection(each.codes)):
                yield Part(message, frozenset(upgraded), min(message.ends, each.sent))
            left.difference_update(each.codes)
        if left or not message.codes:
            yield Part(message, frozenset(left), message.ends)


def _replaces(later: Message, earlier: Message) -> bool:
    """Return whether a message replaces all of an earlier one, not only the counties that both name."""
    if later.is_ending:
        return not (later.codes and earlier.codes)
    is_update = earlier.message in later.follows and later.action not in _ADDING
    return is_update or bool(later.polygon and earlier.polygon)
