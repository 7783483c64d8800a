"""What every input format is given and what it returns, and the parsing of a row's fields and dates."""

import json
import math
import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from tocsin._core.clock import to_datetime
from tocsin.documents import Document
from tocsin.errors import InputError
from tocsin.formats.text import tidy
from tocsin.notices.notice import MAX_TEXT

Fields = dict[str, Any]

VOCABULARY = tomllib.loads(Path(__file__).with_name("vocabulary.toml").read_text("utf-8"))

# Unlike msgspec, this takes what Python and people write: NaN, and a tab inside a string.
DECODER = json.JSONDecoder(strict=False)
SAVE_AS = "save the notice as text, markdown, HTML, PDF, JSON or GeoJSON"

# What comes along with JSON that was copied from a chat or a program.
_FENCE = re.compile(r"\A(?:```(?:(?:geo|nd)?jsonl?)?|//[^\n]*)(\s*[\[{].*?)(?:```\s{0,9})?\Z", re.DOTALL)
_NOTHING = frozenset({"", "-", "n/a", "nan", "nat", "none", "null"})

_YEARS = range(1900, 3000)
_LONGEST = 80
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?P<time>[T ]\d\d:.*)?")
# With dots and a whole year, the day comes first wherever that is written.
_DOTTED = re.compile(r"\d\d?\. ?\d\d?\. ?\d{4}")


class File:
    """A file of notices, as each input format is given it."""

    def __init__(self, document: Document) -> None:
        self.document, self.head = document, document.data[:1024]
        self.name = document.name.lower().removesuffix(".gz")

    @cached_property
    def text(self) -> str:
        """The decoded content. It raises InputError if the file is empty or binary."""
        text = _FENCE.sub(r"\1", self.document.text)
        if not text or text.count("\0", 0, 1024) > 3 or text.startswith("{\\rtf"):
            raise InputError(f"this is not a text that can be read; {SAVE_AS}")
        return text

    @property
    def is_xml(self) -> bool:
        return self.text.lstrip().startswith("<?xml")


@dataclass
class Row:
    """One notice as its file gives it. `fields` has the names under [fields] in vocabulary.toml."""

    where: str  # for messages: "line 3"
    fields: Fields
    features: list[Any] = field(default_factory=list)  # GeoJSON features or geometries, not yet checked
    crs: Any = None
    fault: str = ""  # why it could not be parsed
    is_page: bool = False  # its date and address are metadata, which nobody proofreads

    def text(self, name: str) -> str:
        return as_text(self.fields.get(name), name)


class Moment(NamedTuple):
    at: datetime
    is_day: bool  # no time of day was given, and `at` is midnight

    @property
    def as_end(self) -> datetime:
        return self.at + timedelta(days=self.is_day)


class Dates:
    """The dates of one file. They are parsed together, since one 25/03 tells what 04/03 means."""

    def __init__(self, texts: Iterable[str], zone: ZoneInfo) -> None:
        self._zone = zone
        self._unclear: set[str] = set()
        self._read = {text: self._from_iso(text) for text in texts if 0 < len(text) <= _LONGEST}
        if others := [text for text, moment in self._read.items() if moment is None]:
            self._read |= self._from_any_spelling(others)

    def find(self, text: str) -> Moment | None:
        """Return the parsed time, or None if the text is not a date or is ambiguous."""
        moment = self._read.get(text)
        return moment if moment and moment.at.year in _YEARS and text not in self._unclear else None

    def get(self, text: str) -> Moment:
        """Return the parsed time, and raise InputError if the text is not a date or is ambiguous."""
        if moment := self.find(text):
            return moment
        fault = "may begin with the day or the month" if text in self._unclear else "is not a date"
        raise InputError(f"{text[:_LONGEST]!r} {fault}; write it as 2026-03-25 or 2026-03-25T14:00")

    def _from_iso(self, text: str) -> Moment | None:
        if not (found := _ISO.fullmatch(text)):
            return None
        try:
            at = datetime.fromisoformat(text)
        except ValueError:
            return None
        return Moment(at.replace(tzinfo=at.tzinfo or self._zone), not found["time"])

    def _from_any_spelling(self, texts: list[str]) -> dict[str, Moment]:
        import polars as pl

        from tocsin.formats.tables.dates import to_moments
        from tocsin.formats.tables.table import AmbiguousTableError

        cells = pl.Series(texts)
        try:
            rows = to_moments(cells).rows()
        except AmbiguousTableError:
            pairs = list(zip(to_moments(cells, "dmy").rows(), to_moments(cells, "mdy").rows(), strict=True))
            rows = [
                day_first if day_first[1] is not None else month_first for day_first, month_first in pairs
            ]
            doubtful = (one[0] for one, other in pairs if None is not one[1] != other[1] is not None)
            self._unclear = {text for text in doubtful if not _DOTTED.search(text)}
        return {text: self._moment(epoch, *flags) for text, epoch, *flags in rows if 0 < (epoch or 0) < 2**35}

    def _moment(self, epoch: int, is_local: bool, is_day: bool) -> Moment:
        at = to_datetime(epoch)
        at = at.replace(tzinfo=self._zone) if is_local else at.astimezone(self._zone)
        return Moment(at.replace(hour=0, minute=0) if is_day else at, is_day)


@lru_cache(maxsize=1024)
def bare(name: str) -> str:
    """Reduce a name to its lower-case letters and digits."""
    return "".join(filter(str.isalnum, name.casefold()))


def fields_of(given: Any) -> Fields:
    """Rename a publisher's fields to Tocsin's. Of several names for one, the first with a value wins."""
    if not isinstance(given, dict):
        return {}
    known = [(*_names()[bare(key)], value) for key, value in given.items() if bare(key) in _names()]
    return {name: value for _, name, value in sorted(known, key=lambda each: -each[0]) if _is_stated(value)}


def as_text(value: Any, name: str) -> str:
    """Convert a field's value to tidy text. `name` is for the error message."""
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        value = "\n".join(value)
    elif isinstance(value, dict):  # as WordPress and most other APIs wrap a text
        value = value.get("rendered", value.get("name", value))
    if isinstance(value, dict | list | bool):
        raise InputError(f"its {name} is not text; write it as a string")
    if isinstance(value, float) and value.is_integer():  # a column with gaps makes 7 into 7.0
        value = int(value)
    return "" if value is None else tidy(within_limit(str(value)))


def embedded(value: Any) -> Any:
    """Decode a value that holds JSON as a string, as databases and spreadsheets store it."""
    try:
        return DECODER.decode(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def within_limit(text: str) -> str:
    if len(text) > MAX_TEXT:
        raise InputError(f"the text is over the limit of {MAX_TEXT:,} characters; split it")
    return text


def as_flag(value: Any, default: bool) -> bool:
    if value is None:
        return default
    return re.fullmatch(r"true|t|yes|y|1(\.0)?|да", str(value).strip(), re.IGNORECASE) is not None


def _is_stated(value: Any) -> bool:
    if isinstance(value, str):
        return value.strip().lower() not in _NOTHING
    return value not in (None, [], {}) and not (isinstance(value, float) and math.isnan(value))


@cache
def _names() -> dict[str, tuple[int, str]]:
    fields = VOCABULARY["fields"].items()
    return {bare(alias): (rank, name) for name, aliases in fields for rank, alias in enumerate(aliases)}
