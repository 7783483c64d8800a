"""The choice of a column for each field: as the user says, or else by HXL tag, name or first value."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path

import msgspec

from tocsin.formats.tables.delimited import header_key
from tocsin.formats.tables.table import AmbiguousTableError, Table

PLACE_NAMES = ("city", "region", "country")
_OPTIONAL_FIELDS = ("id", "kind", "title", "url", "precision", "updated")
FIELDS = ("time", "hour", "zone", "lat", "lon", *PLACE_NAMES, *_OPTIONAL_FIELDS)
# Found when a table has no column of dates. `time` is then the year.
DATE_PARTS = ("month", "day")
NO_COLUMN = "-"

_HEADERS_SHOWN = 12
_VALUE = re.compile(r"[-\u2212]?\d+[.,]\d+|\d{4}-\d\d-\d\d.*")
_DATE = re.compile(r"\d\W+\w+\W+\d|\d{5}|\d\W*[^\W\d]{3,}\D*\d\d|[^\W\d]{3}.*\d{4}|\d年")
_CLOCK = re.compile(r"(?i)\D{0,8}\d\d?(:\d\d(:\d\d)?\D*| ?h ?(\d\d)?|(\.\d\d)? ?([ap]\.?m\.?|uhr))")
_PAIR = re.compile(
    r"""(?ix) [(\[]?\s* -?\d\d?\.\d+ \s*[,;\ ]\s* -?\d{1,3}(\.\d+)? \s*[)\]]?  # 59.9, 10.7
    | \(\s* -?\d\d? \s*,\s* -?\d{1,3}(\.\d+)? \s*\)  # (60, 11)
    | \(? -?\d\d?,\d+ [;\ ]+ -?\d{1,3},\d+ \)?  # 59,9; 10,7
    | \(? \d[^a-z]* [ns] [,;\ ]+ \d[^a-z]* [ew] \)?  # 59°54'N 10°44'E
    | point\ ?\(.*
    | [^()]*[,\n][^()]* \( -?\d\d?\.\d+ ,\s* -?\d{1,3}\.\d+ \)  # an address, then (59.9, 10.7)"""
)


class Vocabulary(msgspec.Struct):
    """The contents of `vocabulary.toml`, which explains each table. A string holds several words."""

    columns: dict[str, str]
    tags: dict[str, str]
    words: dict[str, str]
    positions: dict[str, list[tuple[str, str]]]
    kinds: dict[str, str]
    precisions: dict[str, str]


@cache
def vocabulary() -> Vocabulary:
    return msgspec.toml.decode(Path(__file__).with_name("vocabulary.toml").read_bytes(), type=Vocabulary)


def match(table: Table, chosen: Mapping[str, str]) -> dict[str, int]:
    """Return the index of the column for each field that is found.

    `chosen` gives the headers that the user named, by field. One column may hold both `lat` and `lon`.
    """
    named = {field: _find_column(table.header, name) for field, name in chosen.items() if name != NO_COLUMN}
    found = {field: column for field, column in named.items() if column is not None}
    names, tagged = _columns_by_name(table.header), _columns_by_tag(table.tags)

    def free(columns: Iterable[int]) -> list[int]:
        return [column for column in columns if column not in found.values()]

    def usual(field: str) -> list[int]:
        return free(
            [*tagged.get(field, ()), *(names[name] for name in _usual_names()[field] if name in names)]
        )

    def take(field: str, columns: list[int]) -> None:
        if columns and field not in chosen:
            found[field] = columns[0]

    if not found.keys() & PLACE_NAMES or found.keys() & {"lat", "lon"}:
        for pair in _position_columns(table, usual("lat"), usual("lon"), names):
            if len(free(pair)) == len(pair):
                take("lat", [pair[0]])
                take("lon", [pair[1]])
                break
        for field in {"lat", "lon"} - found.keys():
            take(field, usual(field))

    times = [
        *usual("time"),
        *free(_columns_with_word(table, "date")),
        *free(_columns_with_word(table, "time")),
    ]
    dated = [column for column in times if _may_be_date(_example(table, column), column in usual("time"))]
    parts = _date_part_columns(names)
    if parts and (found.get("time") == parts["time"] or not (dated or "time" in chosen)):
        found |= parts
    else:
        take("time", dated or usual("time"))
    if "time" in found:
        take("hour", free(_hour_columns(table, found["time"], usual("hour"))))
    if "hour" in found and (minutes := _minute_column(table.header[found["hour"]], names)) is not None:
        found["minute"] = minutes

    place_names = () if found.keys() & {"lat", "lon"} else PLACE_NAMES
    for field in ("zone", *_OPTIONAL_FIELDS, *place_names):
        take(field, usual(field))
    return found


def missing_fields(found: Mapping[str, int]) -> list[str]:
    """Return the fields that were not found and without which no row can be stored."""
    is_placed_by_name = found.keys() & PLACE_NAMES and not found.keys() & {"lat", "lon"}
    return [
        field for field in (("time",) if is_placed_by_name else ("time", "lat", "lon")) if field not in found
    ]


def rate(table: Table, chosen: Mapping[str, str]) -> float:
    """Score how much a row looks like the header: 1 or more if it names a time and a position."""
    names = [name for name in table.header if name]
    if len(names) < 2 or any(map(_VALUE.fullmatch, names)):
        return 0
    found = match(table, chosen)
    present = 3 - len(missing_fields(found))
    if present < 2 and len(table.header) != len(table.example):
        return 0
    if present == 3:
        # A line of notes may hold "date" and "country" too, but seldom has a date below it.
        return (
            1 + ("lat" in found) + bool(_DATE.search(" ".join(table.example[found["time"] :][:1])[:100])) / 2
        )
    return (present + 1 - 0.5 / math.sqrt(len(names))) / 4


def check(header: list[str], chosen: Mapping[str, str], found: Mapping[str, int]) -> None:
    """Raise an error that lists the headers if a chosen column is absent, or a needed one is not found."""
    names = [name[:30] for name in header if name]
    listed = ", ".join(names[:_HEADERS_SHOWN]) + (", …" if len(names) > _HEADERS_SHOWN else "")
    for field, name in chosen.items():
        if name != NO_COLUMN and field not in found:
            raise AmbiguousTableError(f"no column is named {name!r}", f"for {field}, choose one of {listed}")
    if fields := missing_fields(found):
        options = " ".join(f"--column {field}=HEADER" for field in fields)
        if {"lat", "lon"} <= set(fields):
            options += " (or city=HEADER for place names)"
        raise AmbiguousTableError(
            f"no column is recognised for {', '.join(fields)}", f"add {options}, choosing from {listed}"
        )


def is_usual(header: str, field: str) -> bool:
    """Tell whether the header is one of the field's usual names, so that choosing it needs no note."""
    return not _columns_by_name([header]).keys().isdisjoint(_usual_names()[field])


def _position_columns(
    table: Table, lats: list[int], lons: list[int], names: Mapping[str, int]
) -> Iterator[tuple[int, int]]:
    """Yield the pairs of columns that may hold latitude and longitude, likeliest first."""
    yield from zip(lats, lons, strict=False)
    pairs, last_pairs = (
        [
            (names[header_key(lat)], names[header_key(lon)])
            for lat, lon in vocabulary().positions[key]
            if names.keys() >= {header_key(lat), header_key(lon)}
        ]
        for key in ("pairs", "last_pairs")
    )
    # `x` and `y` in metres or feet often stand beside other columns in degrees.
    projected = [pair for pair in pairs if re.fullmatch(r"-?\d{4,9}([.,]\d+)?", _example(table, pair[0]))]
    yield from (pair for pair in pairs if pair not in projected)
    # Two headers that differ only in the word, such as `pickup_latitude` and `pickup_longitude`.
    by_rest = [
        _columns_by_rest(table.header, word)
        for word in ("latitude|latitud|lat", "longitude|longitud|long|lon|lng")
    ]
    yield from ((column, by_rest[1][rest]) for rest, column in by_rest[0].items() if rest in by_rest[1])
    for column, header in enumerate(table.header):
        if header and (
            _PAIR.fullmatch(_example(table, column))
            or re.search(r"(?i)\blat\w*\W+(lon|lng)|\b(lon|lng)\w*\W+lat", header)
        ):
            yield column, column
    yield from projected + last_pairs


def _columns_by_rest(header: list[str], word: str) -> dict[str, int]:
    """Return the columns whose header holds the word, by what else it says apart from `x` or `y`."""
    columns: dict[str, int] = {}
    for column, name in enumerate(header):
        if re.search(word, name, re.IGNORECASE) and _words("other").isdisjoint(words := _header_words(name)):
            columns.setdefault(
                re.sub(word, "", "".join(each for each in words if each not in ("x", "y"))), column
            )
    return columns


def _hour_columns(table: Table, date: int, usual: list[int]) -> list[int]:
    """Return the columns that may hold the time of day for the dates in another, likeliest first."""
    timed = _columns_with_word(table, "time")
    subject = set(_header_words(table.header[date])) - _words("date")
    # "Time of incident" goes with "Date of incident", whatever zone it names in brackets.
    twins = [
        column
        for column in timed
        if set(_header_words(re.sub(r"[(\[].*", "", table.header[column]))) - _words("time") == subject
    ]
    if re.search(r"[1-9]:\d\d|10:\d\d|:[0-5][1-9]", _example(table, date)) and not twins:
        return usual
    # "Local time" qualifies by its header. Any other column must hold a clock time.
    plain_words = _words("time") | _words("plain") | subject
    clocks = [
        column
        for column in timed
        if (words := set(_header_words(table.header[column]))) <= plain_words
        or (_CLOCK.fullmatch(_example(table, column)) and words.isdisjoint(_words("later") - subject))
    ]
    return [*(twins if subject else ()), *usual, *twins, *clocks]


def _minute_column(hours: str, names: Mapping[str, int]) -> int | None:
    """Return the column that goes with this header, as `start_minute` does with `start_hour`."""
    subject, word, _ = header_key(hours).rpartition("hour")
    twins = (subject + ending for ending in ("minute", "minutes", "min") if word)
    return next((names[twin] for twin in twins if twin in names), None)


def _columns_with_word(table: Table, meaning: str) -> list[int]:
    """Return the columns whose header has a word for a date or a time, but not of an end or an edit."""
    wanted = _words(meaning)
    split = [_header_words(header) for header in table.header]
    columns = [
        column
        for column, words in enumerate(split)
        if len(words) <= 6
        and any(word in wanted or word.endswith(meaning) or word.startswith(meaning) for word in words)
        and _words("other").isdisjoint(words)
    ]
    return sorted(
        columns, key=lambda column: (not _example(table, column), bool(_words("later") & {*split[column]}))
    )


def _may_be_date(example: str, is_usual_name: bool) -> bool:
    if _CLOCK.fullmatch(example):
        return False
    # A first cell that is blank or says "unknown" does not speak against a usual name.
    return (
        bool(_DATE.search(example))
        or not example
        or (is_usual_name and not re.search(r"\d|(?i:day)$", example))
    )


def _date_part_columns(names: Mapping[str, int]) -> dict[str, int]:
    for prefix in ("", "i", "start", "event"):
        columns = [names[prefix + part] for part in ("year", *DATE_PARTS) if prefix + part in names]
        if len(columns) == 3:
            return dict(zip(("time", *DATE_PARTS), columns, strict=True))
    return {}


def _columns_by_name(header: list[str]) -> dict[str, int]:
    """Index a header by its names, also without a unit, and with `place.lat` as `lat`.

    A whole name wins, and then the leftmost.
    """
    spellings = (
        [name.rpartition(".")[2] if re.search(r"\.(lat|lon|lng)", name, re.I) else "" for name in header],
        [re.sub(r"[(\[].*", "", name) for name in header],
        header,
    )
    return {
        header_key(name): column for names in spellings for column, name in reversed(list(enumerate(names)))
    }


def _columns_by_tag(tags: list[str]) -> dict[str, list[int]]:
    parts = [set(re.sub(r"\s", "", tag.lower()).split("+")) for tag in tags]
    return {
        field: [
            column
            for wanted in usual.split()
            for column, own in enumerate(parts)
            if own >= set(wanted.split("+")) and own.isdisjoint(_words("other"))
        ]
        for field, usual in vocabulary().tags.items()
    }


def _find_column(header: list[str], name: str) -> int | None:
    return header.index(name) if name in header else _columns_by_name(header).get(header_key(name) or name)


def _example(table: Table, column: int) -> str:
    return table.first_value(column)[:100]


def _header_words(header: str) -> list[str]:
    """Return the words of a header in lower case, also those of `camelCase` and of `EVENTDT`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header[:200]).casefold()
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{3})(?=(?:dt|tm)\b)", " ", spaced))


@cache
def _words(meaning: str) -> frozenset[str]:
    return frozenset(vocabulary().words[meaning].split())


@cache
def _usual_names() -> dict[str, list[str]]:
    return {field: list(map(header_key, names.split())) for field, names in vocabulary().columns.items()}
