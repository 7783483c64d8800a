"""The JSON formats: an object on each line, an array, an API reply that wraps an array, and GeoJSON."""

import json
import re
from collections.abc import Iterator
from typing import Any

from tocsin.errors import InputError
from tocsin.notices.intake.rows import (
    DECODER,
    GEOMETRIES,
    File,
    Row,
    bare,
    embedded,
    fields_of,
    kind_of,
    member,
)

_START = re.compile(r"""[\s\x1e]*+(?:\[\s*+)*+(?:\{\s*+["'\u201c}]|\]\s*+\Z)|\s*+\[{3}""")
_OBJECT_LINE = re.compile(r'^[ \t\x1e\[]*+\{ ?"[^"\n]*+" ?:', re.MULTILINE)
_BETWEEN = re.compile(r"[\s,\x1e\ufeff]*")
_WRAPPERS = ("notices", "messages", "documents", "items", "data", "results", "records", "rows")


def read(file: File) -> Iterator[Row] | None:
    """Return the rows of a file, or None if it is not JSON."""
    is_named_json = file.name.endswith((".json", ".jsonl", ".ndjson", ".geojson"))
    is_json = is_named_json or _START.match(file.text) or _is_mostly_objects(file.text[:100_000])
    return rows(file.text) if is_json else None


def rows(text: str) -> Iterator[Row]:
    """Yield a row for each notice. In JSON Lines, a line that does not parse spoils only its own row."""
    try:
        values = list(_values(text))
    except (ValueError, RecursionError) as error:
        is_one_value = "\n" not in text[:-1] or '"FeatureCollection"' in text[:100]
        if is_one_value or not _is_mostly_objects(text):
            place = f" at line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
            raise InputError(_fault(error, place)) from None
        yield from _line_by_line(text)
    else:
        for line, value in values:
            yield from _rows(value, f"line {line}" if len(values) > 1 else "")


def of_fields(value: dict[str, Any], where: str) -> Row:
    """Make a row of a flat record, which may have its geometry in a `geojson` field."""
    fields = fields_of(value)
    drawn = embedded(fields.pop("geojson", []))
    features = member(drawn, "features", drawn)
    return Row(where, fields, features if isinstance(features, list) else [features], member(drawn, "crs"))


def _is_mostly_objects(text: str) -> bool:
    return 0 < len(re.findall(r"[^\s\[\]].*", text)) <= 3 * len(_OBJECT_LINE.findall(text))


def _values(text: str) -> Iterator[tuple[int, Any]]:
    line, counted, end = 1, 0, 0
    while (gap := _BETWEEN.match(text, end)) and (start := gap.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        value, end = DECODER.raw_decode(text, start)
        yield line, value


def _line_by_line(text: str) -> Iterator[Row]:
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        content = line.lstrip(" \t,[").rstrip(" \t,]\x1a")  # a list may have an item on each line
        if content.startswith(("#", "//")):
            continue
        try:
            for _, value in list(_values(content)):
                yield from _rows(value, f"line {number}")
        except (ValueError, RecursionError) as error:
            yield Row(f"line {number}", {}, fault=_fault(error))


def _fault(error: Exception, place: str = "") -> str:
    if isinstance(error, RecursionError):
        return "the JSON is nested too deeply; save it as a flat list of notices"
    cause = error.msg if isinstance(error, json.JSONDecodeError) else "a number is too long"
    return f"the JSON does not parse{place} ({cause.removesuffix(' at')}); mend it, or save it again"


def _rows(value: Any, where: str) -> Iterator[Row]:
    if isinstance(value, dict) and not {"text", "geojson"} & fields_of(value).keys():
        lists = (inner for key, inner in value.items() if bare(key) in _WRAPPERS and isinstance(inner, list))
        value = next(lists, value)
    if not isinstance(value, list):
        yield from _of_object(value, where)
        return
    for number, item in enumerate(value, 1):
        if item is not None:
            yield from _of_object(item, f"{where} item {number}".strip())


def _of_object(value: Any, where: str) -> Iterator[Row]:
    if not isinstance(value, dict):
        yield Row(where, {}, fault='it is not an object; write it as {"text": "..."}')
    elif isinstance(member(value, "features"), list):
        yield from _of_collection(value, where)
    elif kind_of(value) == "Feature":
        yield _of_feature(value, where, member(value, "crs"))
    elif kind_of(value) in GEOMETRIES:
        yield Row(where, fields_of(value), [value])
    elif value:
        yield of_fields(value, where)


def _of_feature(feature: Any, where: str, crs: Any) -> Row:
    if not isinstance(feature, dict):
        return Row(where, {}, fault="it is not a GeoJSON feature; export the file again")
    fields = fields_of(feature) | fields_of(member(feature, "properties"))
    return Row(where, fields, [feature] if fields.pop("geojson", None) else [], crs)


def _of_collection(collection: dict[str, Any], where: str) -> Iterator[Row]:
    """Yield a row for each feature, or one for the collection if it has the text and they do not."""
    shared = fields_of(collection) | fields_of(member(collection, "properties"))
    features, crs = member(collection, "features"), member(collection, "crs")
    parts = [_of_feature(each, f"{where} feature {n}".strip(), crs) for n, each in enumerate(features, 1)]
    if "text" in shared:
        is_one = not parts or not all("text" in part.fields for part in parts)
    else:
        is_one = bool(parts) and not any({"text", "title"} & part.fields.keys() for part in parts)
    if is_one:
        yield Row(where, shared, features, crs)
        return
    inherited = {name: value for name, value in shared.items() if name not in ("id", "title", "text")}
    for part in parts:
        part.fields = inherited | part.fields
        yield part
