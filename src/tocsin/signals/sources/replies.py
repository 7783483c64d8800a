"""Finds the list of items in a provider's JSON, whether it has just arrived or was saved to a file."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeVar

import msgspec
import polars as pl

from tocsin.documents import Document, decode
from tocsin.errors import FeedError, InputError
from tocsin.signals import record
from tocsin.signals.batch import EXCERPT_BYTES, Batch

# Enough to get past an envelope and the first item's outline.
HEAD_BYTES = 2**16
MAX_DEPTH = 64
QUOTED_CHARACTERS = 200
CHECK_THE_ADDRESS = "If this lasts, check the feed's address in tocsin.toml."

# More lenient than msgspec's: a NaN or a raw line break in one item does not cost the whole reply.
_DECODER = json.JSONDecoder(strict=False)
# Around a value there may be a comment, or the fence of text copied from Markdown.
_BETWEEN = re.compile(r"(?:[\s\x1a\x1e]++|(?:```|//).*+)*+")
_SURROGATES = re.compile(r"(?i)(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f][0-9a-f]{2}")


class TooDeepError(InputError):
    """No repair is worth trying."""


@dataclass(frozen=True)
class Layout:
    provider: str
    holder: str  # the key of the list
    hint: str  # a pattern near the start of every such file, which spares parsing the others
    is_item: Callable[[Any], bool]
    is_envelope: Callable[[dict[str, Any]], bool]  # tells a reply that has no items

    def saved(self, document: Document) -> list[Any] | None:
        """None if the file is something else. It may hold several replies, or bare items."""
        if not self.is_hinted(document):
            return None
        items, is_ours = list[Any](), False
        for value in values(document.text):
            for part in value if isinstance(value, list) else [value]:
                if isinstance(part, dict) and self.is_envelope(part):
                    is_ours = True
                    items += _listed(part, self.holder)
                elif isinstance(part, dict) and isinstance(part.get(self.holder), list):
                    items += part[self.holder]
                else:
                    items.append(part)
        return items if is_ours or any(map(self.is_item, items)) else None

    def received(self, body: bytes) -> list[Any]:
        return received(body, self.provider, self.holder)

    def is_hinted(self, document: Document) -> bool:
        text = head(document)
        return text.startswith(("{", "["), _next_value(text, 0)) and re.search(self.hint, text) is not None


def received(body: bytes, provider: str, holder: str) -> list[Any]:
    """The list under the key `holder`. Raises FeedError for any other reply."""
    text = decode(body)
    if not text.lstrip().startswith("{"):
        raise unexpected(provider, text)
    try:
        return _listed(next(values(text)), holder)
    except InputError as error:
        raise unusable(provider, error) from None


def _listed(reply: dict[str, Any], holder: str) -> list[Any]:
    items, complaint = reply.get(holder), reply.get("error") or reply.get("detail")
    if complaint and isinstance(complaint, str):
        raise InputError(f"it reports an error ({quoted(complaint)}); download it again")
    if not isinstance(items, list):
        raise InputError(f"it has no list of {holder}; download it again")
    return items


def head(document: Document) -> str:
    """The start of a file, good enough to find ASCII in."""
    return decode(document.data[:HEAD_BYTES]).lstrip()


def values(text: str) -> Iterator[Any]:
    """Each of the JSON values that follow one another in the text."""
    # A title cut in the middle of an emoji leaves half a surrogate pair, which no column can hold.
    text = _SURROGATES.sub(lambda found: found[1] or r"\ufffd", text)
    end = 0
    while (start := _next_value(text, end)) < len(text):
        try:
            value, end = _DECODER.raw_decode(text, start)
            _check_depth(value)
        except RecursionError:
            raise TooDeepError(
                f"the JSON is nested over {MAX_DEPTH} levels deep; download it again"
            ) from None
        except ValueError as error:
            where = f" at line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
            raise InputError(f"the JSON is cut off or damaged{where}; download it again") from None
        yield value


def _next_value(text: str, position: int) -> int:
    between = _BETWEEN.match(text, position)
    return between.end() if between else position


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        nests = [each for each in level if isinstance(each, dict | list)]
        if not nests:
            return
        level = [inner for nest in nests for inner in (nest.values() if isinstance(nest, dict) else nest)]
    raise RecursionError


def unexpected(provider: str, text: str) -> FeedError:
    """For a reply that is not in the feed's format at all."""
    what = "a web page" if re.match(r"(?i)\s*<(!doctype )?html", text) else f'"{quoted(text)}"'
    return FeedError(
        f"{provider} sent {what if text.strip() else 'nothing'} in place of data", cure=CHECK_THE_ADDRESS
    )


def unusable(provider: str, error: InputError) -> FeedError:
    reason = str(error).rpartition(";")[0]
    return FeedError(f"{provider}'s reply is of no use: {reason}", cure=CHECK_THE_ADDRESS)


def quoted(text: str) -> str:
    """A provider's own words, as one short printable line."""
    return "".join(filter(str.isprintable, " ".join(text[:QUOTED_CHARACTERS].split())))


# JOINED: Normalises the small feeds, whose replies are lists of nested items, one item at a time.


T = TypeVar("T")

Text = Annotated[str, msgspec.Meta(pattern=r"\S")]
# The bounds keep out NaN, and whatever would not fit a column.
Number = Annotated[float, msgspec.Meta(ge=-1e15, le=1e15)]


class Candidate(msgspec.Struct, kw_only=True):
    """A record before it is checked."""

    source_event_id: str
    kind: str = "disruption"
    themes: list[str]
    ts_epoch_s: int
    lat: float
    lon: float
    location_precision: str
    location_confidence: float
    country_iso: str
    admin1: str | None = None
    severity: float | None = None
    headline: str | None
    outlet_domains: list[str]
    urls: list[str]
    version: int | None = None  # when the source made this version, in epoch milliseconds
    details: str | None = None  # JSON text that the source defines
    revision: tuple[Any, ...] = ()  # of two candidates with one key, the greater stands


class Point(msgspec.Struct):
    """A GeoJSON point: longitude, latitude and perhaps a depth."""

    coordinates: Annotated[list[Number | None], msgspec.Meta(min_length=2)]

    @property
    def position(self) -> tuple[float, float]:
        lon, lat = self.coordinates[:2]
        if lat is None or lon is None:
            raise InputError("missing coordinates")
        return lat, lon


_SCHEMA = {name: record.SCHEMA[name] for name in Candidate.__struct_fields__ if name in record.SCHEMA}
_SCHEMA |= {"problem": pl.String(), "excerpt": pl.String()}


@dataclass
class Converted:
    accepted: list[tuple[Candidate, Any]] = field(default_factory=list)  # each with its item
    failed: list[tuple[str, Any]] = field(default_factory=list)  # the reason, and the item
    skipped: int = 0

    def batch(self, source: str) -> Batch:
        in_order = sorted(self.accepted, key=lambda pair: pair[0].revision)
        rows = [msgspec.structs.asdict(each) | {"excerpt": _excerpt(item)} for each, item in in_order]
        rows += [{"problem": reason, "excerpt": _excerpt(item)} for reason, item in self.failed]
        frame = pl.DataFrame({name: [row.get(name) for row in rows] for name in _SCHEMA}, _SCHEMA)
        return Batch.of(source, frame, excerpt=pl.col("excerpt"), skipped=self.skipped)


def convert_items(items: Iterable[Any], convert: Callable[[Any], Candidate | None]) -> Converted:
    """`convert` gives None to skip an item, and raises `InputError` to fail it."""
    outcomes = Converted()
    for item in items:
        try:
            if candidate := convert(item):
                outcomes.accepted.append((candidate, item))
            else:
                outcomes.skipped += 1
        except InputError as error:
            outcomes.failed.append((str(error).partition(";")[0][:EXCERPT_BYTES], item))
    return outcomes


def validate(item: Any, shape: type[T]) -> T:
    """Checks an item against the fields that are read of it. Numbers may come as text."""
    try:
        return msgspec.convert(item, shape, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(str(error)) from None


def properties(feature: Any) -> dict[str, Any]:
    """Of a GeoJSON feature; empty for anything else."""
    found = feature.get("properties") if isinstance(feature, dict) else None
    return found if isinstance(found, dict) else {}


def links(url: str | None) -> list[str]:
    return [url] if url and re.match(r"(?i)https?://[^/\s]", url) else []


def slug(text: str) -> str:
    return "_".join(re.findall("[a-z0-9]+", text.lower()))


def _excerpt(item: Any) -> str:
    return (item if isinstance(item, str) else json.dumps(item, ensure_ascii=False))[:EXCERPT_BYTES]
