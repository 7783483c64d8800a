"""Which records a listing, a map or a download is about."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple

from tocsin._core.clock import ALL_TIME, Span, to_span
from tocsin.errors import InputError
from tocsin.formats.text import CommaSeparated, split_commas
from tocsin.geo import countries
from tocsin.signals import record, videos

MAX_THEMES = 100

_HOSTS, _ENDINGS = ("|".join(map(re.escape, each)) for each in (videos.HOSTS, videos.FILE_ENDINGS))
# Matched against the JSON text of a record's links.
_VIDEO_LINK = rf'(?i)[\[,]"https?://(([^/?#"@]*\.)?({_HOSTS})(:\d+)?[/?#"]|[^/?#"]+/[^?#"]*({_ENDINGS})[?#"])'


class Box(NamedTuple):
    """Degrees. West is greater than east in a box across the antimeridian."""

    west: float
    south: float
    east: float
    north: float


@dataclass(frozen=True)
class Selection:
    """An empty tuple allows everything; otherwise any of its members may match."""

    span: Span = ALL_TIME
    kinds: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    themes: tuple[str, ...] = ()
    countries: tuple[str, ...] = ()
    box: Box | None = None
    min_confidence: float = 0
    has_video: bool = False
    hidden_sources: tuple[str, ...] = ()
    cells: tuple[int, ...] = ()
    precisions: tuple[str, ...] = ()

    @classmethod
    def parse(
        cls,
        start: str | datetime | None = None,
        end: str | datetime | None = None,
        kind: CommaSeparated = None,
        source: CommaSeparated = None,
        theme: CommaSeparated = None,
        country: CommaSeparated = None,
        bbox: str | Iterable[float] | None = None,
        min_confidence: float = 0,
        has_video: bool = False,
    ) -> "Selection":
        """From what a user types. Each of the words may also be a comma list."""
        if not 0 <= min_confidence <= 1:
            raise InputError("the minimum confidence must be from 0 to 1")
        return cls(
            to_span(start, end),
            kinds=tuple(_kind(word) for word in split_commas(kind)),
            sources=tuple(word.lower() for word in split_commas(source)),
            themes=_themes(split_commas(theme)),
            countries=tuple(_country(word) for word in split_commas(country)),
            box=parse_box(bbox) if bbox else None,
            min_confidence=min_confidence,
            has_video=has_video,
        )

    def during(self, start: int, end: int) -> "Selection":
        return replace(self, span=Span(start, end))

    def subject(self) -> "Selection":
        """Only the parts that say what the records are about. These are the filters that rescore."""
        return Selection(
            kinds=self.kinds, sources=self.sources, themes=self.themes, hidden_sources=self.hidden_sources
        )

    def where(self, time_column: str = "ts_epoch_s") -> tuple[str, list[Any]]:
        """An SQL condition and its parameters."""
        terms: list[tuple[str, Iterable[Any]]] = [(f"{time_column} >= ? AND {time_column} < ?", self.span)]
        for test, values in (
            ("kind IN", self.kinds),
            ("source IN", self.sources),
            ("source NOT IN", self.hidden_sources),
            ("country_iso IN", self.countries),
            ("h3_cell IN", self.cells),
            ("location_precision IN", self.precisions),
        ):
            if values:
                terms.append((f"{test} ({', '.join('?' * len(values))})", values))
        if self.themes:
            # An item of the JSON list follows one of these marks. Searching is thrice as fast as parsing.
            items = [(mark, theme) for theme in self.themes for mark in "[,"]
            tests = " OR ".join(["contains(themes, ? || to_json(?::VARCHAR)::VARCHAR)"] * len(items))
            terms.append((f"({tests})", [part for item in items for part in item]))
        if self.box:
            terms.append(_within(self.box))
        if self.min_confidence:
            terms.append(("location_confidence >= ?::FLOAT", [self.min_confidence]))
        if self.has_video:
            terms.append(("regexp_matches(urls, ?)", [_VIDEO_LINK]))
        return " AND ".join(term for term, _ in terms), [value for _, values in terms for value in values]


def _within(box: Box) -> tuple[str, list[float]]:
    """Give the condition for a box. A weather alert goes by its area's bounds, any other by its position."""
    west, south, east, north = box
    is_crossing = west > east
    by_position = f"(lon >= ? {'OR' if is_crossing else 'AND'} lon <= ?) AND lat BETWEEN ? AND ?"
    its_west, its_south, its_east, its_north = (f"try((details->>'$.box[{n}]')::DOUBLE)" for n in range(4))
    overlaps = f"{its_east} >= ? AND {its_west} <= ?"
    by_bounds = f"({overlaps} OR {overlaps}) AND {its_north} >= ? AND {its_south} <= ?"
    unwrapped = east + 360 * is_crossing
    return (
        f"if(source = 'noaa' AND contains(details, '\"box\"'), {by_bounds}, {by_position})",
        [west, unwrapped, west - 360, unwrapped - 360, south, north, west, east, south, north],
    )


def _kind(word: str) -> str:
    if word.lower() not in record.KINDS:
        raise InputError(f"{word!r} is not a kind; choose from {', '.join(record.KINDS)}")
    return word.lower()


def _themes(typed: tuple[str, ...]) -> tuple[str, ...]:
    """Each also as it would be stored, so that `Field Reports` finds `field_reports`."""
    if len(typed) > MAX_THEMES:  # each is a search through the records
        raise InputError(f"a filter may have {MAX_THEMES} themes; choose fewer")
    slugs = ("_".join(re.findall(r"[^\W_]+", theme.lower())) for theme in typed)
    return tuple(dict.fromkeys([*typed, *filter(None, slugs)]))


def _country(word: str) -> str:
    if code := countries.iso3(word):
        return code
    raise InputError(f"{word!r} is not a country; give its ISO code, such as FRA, or its English name")


def parse_box(given: str | Iterable[float]) -> Box:
    problem = InputError("a box is four numbers, west,south,east,north, such as -5,42,8,51")
    try:
        box = Box(*map(float, given.split(",") if isinstance(given, str) else given))
    except (TypeError, ValueError):
        raise problem from None
    if not (-90 <= box.south <= box.north <= 90 and abs(box.west) <= 180 and abs(box.east) <= 180):
        raise problem
    return box
