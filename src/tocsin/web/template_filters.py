"""Template filters that word cities, times and a notice's text. Times must be in the city's zone already."""

import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, time, timedelta
from typing import Any

from tocsin.notices.periods import Timespan
from tocsin.notices.reader import Mark

_EXCERPT = 180  # characters
_BARE_LINE_END = re.compile(r"(?<=\w)\n\n")  # as of a title


def city_title(name: str) -> str:
    return name.replace("-", " ").replace("_", " ").title()


def day(moment: datetime) -> str:
    return f"{moment:%a} {moment.day} {moment:%b %Y}"


def moment(at: datetime) -> str:
    return f"{day(at)}, {at:%H:%M}"


def dated(at: datetime) -> str:
    """Word a time, or only its day if it is midnight."""
    return day(at) if at.time() == time() else moment(at)


def period(when: Timespan) -> str:
    """Word a span of time. Midnight at its end belongs to the day before."""
    start, end = when.start, when.end
    if end is None:
        return f"From {dated(start)}, {'with no stated end' if when.stale_at else 'until further notice'}"
    begins_the_day, ends_the_day = start.time() == time(), end.time() == time()
    last = end - timedelta(days=ends_the_day)
    clock = "24:00" if ends_the_day else f"{end:%H:%M}"
    if begins_the_day and ends_the_day:
        return f"{day(start)}, all day" if start.date() == last.date() else f"{day(start)} to {day(last)}"
    return f"{moment(start)} to {clock if start.date() == last.date() else f'{day(last)}, {clock}'}"


def excerpt(text: str) -> str:
    line = " ".join(_BARE_LINE_END.sub(" · ", text[: 4 * _EXCERPT].strip()).split())
    return line if len(line) <= _EXCERPT else f"{textwrap.wrap(line, _EXCERPT)[0]}…"


def pieces(text: str, marks: Sequence[Mark]) -> Iterator[tuple[str, Mark | None]]:
    """Cut a text at its marks, and yield each piece with its mark or None."""
    done = 0
    for mark in marks:
        if done <= mark.start < mark.end <= len(text):
            yield text[done : mark.start], None
            yield text[mark.start : mark.end], mark
            done = mark.end
    yield text[done:], None


def set_aside(text: str, marks: Sequence[Mark]) -> dict[str, list[str]]:
    """Return the places that a notice names but does not affect, grouped by the reason."""
    reasons: dict[str, dict[str, None]] = {}
    for words, mark in pieces(text, marks):
        if mark and mark.kind == "aside":
            reasons.setdefault(mark.reason, {})[words] = None
    return {reason: list(places) for reason, places in reasons.items()}


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "?", "!")) else ".")


FILTERS: dict[str, Callable[..., Any]] = {
    each.__name__: each for each in (city_title, moment, dated, period, excerpt, pieces, set_aside, sentence)
}
