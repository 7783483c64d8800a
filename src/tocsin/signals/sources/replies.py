"""The reading of JSON feeds, whose replies hold a list of items such as earthquakes or alerts.

A `ReplyFormat` finds the items, in a reply or in a saved file. `convert_items` then makes a `Candidate` of
each, so that a malformed item fails alone.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeVar

import msgspec
import polars as pl

from tocsin._core.clock import to_epoch
from tocsin.documents import Document, decode
from tocsin.errors import FeedError, InputError
from tocsin.signals import record
from tocsin.signals.batch import EXCERPT_BYTES, Batch

# Enough to get past an envelope and the first item's outline.
HEAD_BYTES = 2**16
MAX_DEPTH = 64
MAX_QUOTE = 200

T = TypeVar("T")

Text = Annotated[str, msgspec.Meta(pattern=r"\S")]
# The bounds keep out NaN, and whatever would not fit a column.
Number = Annotated[float, msgspec.Meta(ge=-1e15, le=1e15)]

_CHECK_THE_ADDRESS = "If this lasts, check the feed's address in tocsin.toml."

# More lenient than msgspec's: a NaN or a raw line break in one item does not cost the whole reply.
_DECODER = json.JSONDecoder(strict=False)
# Around a value there may be a comment, or the fence of text copied from Markdown.
_FILLER = re.compile(r"(?:[\s\x1a\x1e]++|(?:```|//).*+)*+")
_SURROGATES = re.compile(r"(?i)(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f][0-9a-f]{2}")


class TooDeepError(InputError):
    """The JSON is nested too deeply, so no repair is worth trying."""


@dataclass(frozen=True)
class ReplyFormat:
    """The shape of one provider's JSON replies."""

    provider: str
    list_key: str  # the key of the list of items
    hint: str  # a pattern near the start of every such file, which spares parsing the others
    is_item: Callable[[Any], bool]
    is_envelope: Callable[[dict[str, Any]], bool]  # recognises a reply even if it has no items

    def read_file(self, document: Document) -> list[Any] | None:
        """Return the items of a saved file, or None if it is not this provider's.

        The file may hold several replies, or bare items.
        """
        head = decode(document.data[:HEAD_BYTES]).lstrip()
        if not (head.startswith(("{", "["), _skip_filler(head, 0)) and re.search(self.hint, head)):
            return None
        items, is_ours = list[Any](), False
        for value in json_values(document.text):
            for part in value if isinstance(value, list) else [value]:
                if isinstance(part, dict) and self.is_envelope(part):
                    is_ours = True
                    items += _item_list(part, self.list_key)
                elif isinstance(part, dict) and isinstance(part.get(self.list_key), list):
                    items += part[self.list_key]
                else:
                    items.append(part)
        return items if is_ours or any(map(self.is_item, items)) else None

    def read_reply(self, body: bytes) -> list[Any]:
        """Return the items of a reply, or raise FeedError."""
        return read_list(body, self.provider, self.list_key)


class Candidate(msgspec.Struct, kw_only=True):
    """A record made from an item, before it is checked and gets its id."""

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
    revision: tuple[Any, ...] = ()  # of two candidates with one key, the one with the greater value is kept


class Point(msgspec.Struct):
    """A GeoJSON point: longitude, latitude and perhaps a depth."""

    coordinates: Annotated[list[Number | None], msgspec.Meta(min_length=2)]

    @property
    def position(self) -> tuple[float, float]:
        """The latitude and the longitude."""
        lon, lat = self.coordinates[:2]
        if lat is None or lon is None:
            raise InputError("missing coordinates")
        return lat, lon


_SCHEMA = {name: record.SCHEMA[name] for name in Candidate.__struct_fields__ if name in record.SCHEMA}
_SCHEMA |= {"problem": pl.String(), "excerpt": pl.String()}


@dataclass
class Converted:
    """The outcome of converting a list of items."""

    accepted: list[tuple[Candidate, Any]] = field(default_factory=list)  # each with its item
    failed: list[tuple[str, Any]] = field(default_factory=list)  # the reason, and the item
    skipped: int = 0

    def batch(self, source: str) -> Batch:
        """Return the accepted items as records, and the others as failures."""
        in_order = sorted(self.accepted, key=lambda pair: pair[0].revision)
        rows = [msgspec.structs.asdict(each) | {"excerpt": _excerpt(item)} for each, item in in_order]
        rows += [{"problem": reason, "excerpt": _excerpt(item)} for reason, item in self.failed]
        frame = pl.DataFrame({name: [row.get(name) for row in rows] for name in _SCHEMA}, _SCHEMA)
        return Batch.of(source, frame, excerpt=pl.col("excerpt"), skipped=self.skipped)


def convert_items(items: Iterable[Any], convert: Callable[[Any], Candidate | None]) -> Converted:
    """Convert each item. `convert` returns None to skip one, and raises InputError to fail it."""
    converted = Converted()
    for item in items:
        try:
            if candidate := convert(item):
                converted.accepted.append((candidate, item))
            else:
                converted.skipped += 1
        except InputError as error:
            converted.failed.append((str(error).partition(";")[0][:EXCERPT_BYTES], item))
    return converted


def validate(item: Any, shape: type[T]) -> T:
    """Convert an item to a struct, or raise InputError. Numbers may come as text."""
    try:
        return msgspec.convert(item, shape, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(str(error)) from None


def read_list(body: bytes, provider: str, list_key: str) -> list[Any]:
    """Return the list under `list_key` in a reply, or raise FeedError."""
    text = decode(body)
    if not text.lstrip().startswith("{"):
        raise wrong_format_error(provider, text)
    try:
        return _item_list(next(json_values(text)), list_key)
    except InputError as error:
        raise bad_reply_error(provider, error) from None


def json_values(text: str) -> Iterator[Any]:
    """Yield each of the JSON values that follow one another in the text."""
    # A title cut in the middle of an emoji leaves half a surrogate pair, which no column can hold.
    text = _SURROGATES.sub(lambda found: found[1] or r"\ufffd", text)
    end = 0
    while (start := _skip_filler(text, end)) < len(text):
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


def wrong_format_error(provider: str, text: str) -> FeedError:
    """Return the error for a reply that is not in the feed's format at all."""
    what = "a web page" if re.match(r"(?i)\s*<(!doctype )?html", text) else f'"{quoted(text)}"'
    return FeedError(
        f"{provider} sent {what if text.strip() else 'nothing'} in place of data", cure=_CHECK_THE_ADDRESS
    )


def bad_reply_error(provider: str, error: InputError) -> FeedError:
    """Return the error for a reply that is in the feed's format but cannot be read."""
    reason = str(error).rpartition(";")[0]
    return FeedError(f"{provider}'s reply is of no use: {reason}", cure=_CHECK_THE_ADDRESS)


def quoted(text: str) -> str:
    """Shorten a provider's own words to one printable line."""
    return "".join(filter(str.isprintable, " ".join(text[:MAX_QUOTE].split())))


def properties(feature: Any) -> dict[str, Any]:
    """Return the properties of a GeoJSON feature, or an empty dict for anything else."""
    found = feature.get("properties") if isinstance(feature, dict) else None
    return found if isinstance(found, dict) else {}


def links(url: str | None) -> list[str]:
    """Return the URL in a list if it is http(s), and otherwise an empty list."""
    return [url] if url and re.match(r"(?i)https?://[^/\s]", url) else []


def time_or_none(text: str | None) -> int | None:
    """Return an ISO 8601 time in epoch seconds, or None if it is absent or unreadable."""
    with suppress(InputError):
        return to_epoch(text or "")
    return None


def _item_list(reply: dict[str, Any], list_key: str) -> list[Any]:
    items, complaint = reply.get(list_key), reply.get("error") or reply.get("detail")
    if complaint and isinstance(complaint, str):
        raise InputError(f"it reports an error ({quoted(complaint)}); download it again")
    if not isinstance(items, list):
        raise InputError(f"it has no list of {list_key}; download it again")
    return items


def _skip_filler(text: str, position: int) -> int:
    between = _FILLER.match(text, position)
    return between.end() if between else position


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        nests = [each for each in level if isinstance(each, dict | list)]
        if not nests:
            return
        level = [inner for nest in nests for inner in (nest.values() if isinstance(nest, dict) else nest)]
    raise RecursionError


def _excerpt(item: Any) -> str:
    return (item if isinstance(item, str) else json.dumps(item, ensure_ascii=False))[:EXCERPT_BYTES]
