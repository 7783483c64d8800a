"""Times and spans. Inside Tocsin a time is whole seconds since the epoch, and a span excludes its end."""

import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, overload

from tocsin.errors import InputError

MINUTE = 60
HOUR = 3600
DAY = 86400

Clock = Callable[[], int]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Span(NamedTuple):
    start: int
    end: int

    def widened(self, step: int) -> "Span":
        """Return the smallest span of whole steps that holds this one."""
        return Span(self.start // step * step, -(-self.end // step) * step)


ALL_TIME = Span(-(2**40), 2**40)


def now() -> int:
    return int(time.time())


def to_epoch(moment: str | datetime) -> int:
    """Convert ISO 8601 text or a datetime. A bare date is its midnight, and no offset means UTC."""
    try:
        parsed = datetime.fromisoformat(moment.strip()) if isinstance(moment, str) else moment
        return int(parsed.replace(tzinfo=parsed.tzinfo or UTC).astimezone(UTC).timestamp())
    except (ValueError, OverflowError):
        raise InputError(f"{moment!r} is not a time; write 2025-01-31 or 2025-01-31T14:00:00Z") from None


def to_span(start: str | datetime | None, end: str | datetime | None) -> Span:
    """Return the span between two times. It is open on a side that is not given."""
    span = Span(to_epoch(start) if start else ALL_TIME.start, to_epoch(end) if end else ALL_TIME.end)
    if span.end <= span.start:
        raise InputError("the end must come after the start")
    return span


@overload
def to_datetime(epoch: int) -> datetime: ...
@overload
def to_datetime(epoch: int | None) -> datetime | None: ...
def to_datetime(epoch: int | None) -> datetime | None:
    return None if epoch is None else _EPOCH + timedelta(seconds=epoch)
