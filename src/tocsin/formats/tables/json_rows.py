"""JSON as rows: objects in a list, on lines or in a reply, GeoJSON features, and the layouts of pandas."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import msgspec
import polars as pl

from tocsin.errors import InputError
from tocsin.formats.tables.delimited import MAX_LINE_LENGTH
from tocsin.formats.tables.table import MAX_COLUMNS, ROWS_SAMPLED, Columns, Table, with_tags

Row = dict[str, Any]

# A comment, or the fence of text copied from Markdown, may come first.
_START = re.compile(r'\A\s*+(?:(?:```|//).*\s*+)*+(?=\{\s*["}]|\[\s*[{\]])')
_WRAPPERS = ("features", "data", "rows", "records", "results", "items", "events")
# How many rows are looked at to tell which of their values are objects.
_SAMPLE = 100


def is_json(text: str) -> bool:
    return _START.match(text) is not None


def first_keys(text: str) -> list[str]:
    """Return the keys near the start, which tell whose file it is without parsing it."""
    return list(dict.fromkeys(re.findall(r'"([^"\\]{1,60})"\s*:', text[:MAX_LINE_LENGTH])))


def parse(text: str) -> Table:
    """Read JSON text as a table, or raise InputError."""
    try:
        return table(_rows(_decode(_START.sub("", text, count=1))))
    except RecursionError:
        raise InputError("the JSON is nested too deeply; save it as a flat list of rows") from None
    except UnicodeError:
        raise InputError("the JSON holds half of an escaped character; mend it, or save it again") from None


def table(rows: list[Row]) -> Table:
    """Make a table of rows. A nested object, except GeoJSON properties, gives columns such as `place.lat`."""
    paths = dict(_paths(rows))
    _check_width(len(paths))
    lines, key_paths = msgspec.json.Encoder().encode_lines(rows), list(paths.values())
    top = msgspec.json.Encoder().encode_lines(rows[:ROWS_SAMPLED])
    numbered = {str(place): path for place, path in enumerate(key_paths)}
    sample = _cells(top, numbered).fill_null("").rows() if paths else []
    example, *later = list(map(list, sample)) or [[]]

    def cells(columns: Columns) -> pl.DataFrame:
        return _cells(lines, {name: key_paths[place] for name, place in columns.items()})

    return with_tags(Table(list(paths), example, cells, later_rows=later))


def _decode(text: str) -> Any:
    """Decode with the standard parser, which takes the NaN that pandas writes for a missing number."""
    # Within one value a comma would part two objects, so these are JSON lines.
    joined, breaks = re.subn(r"\}[ \t]*[\r\n](?=\s*\{)", "},\n", text.rstrip().removesuffix("```"))
    try:
        return json.loads(f"[{joined}]" if breaks else joined)
    except ValueError as error:
        raise InputError(f"the JSON does not parse ({error}); mend it, or save it again") from None


def _rows(value: Any) -> list[Row]:
    if isinstance(value, dict):
        wrapped = [key for key, inner in value.items() if isinstance(inner, list) and _is_wrapper(key, inner)]
        wrapped.sort(key=lambda key: key not in _WRAPPERS)
        value = value[wrapped[0]] if wrapped else _rows_of_frame(value) or [value]
    if not set(map(type, value)) <= {dict, type(None)}:
        raise InputError("the JSON list holds other things than objects; write each row as an object")
    return list(filter(None, value))


def _rows_of_frame(frame: Row) -> list[Row]:
    """Return the rows of an object that holds a whole data frame, and none for any other object."""
    names, data, parts = frame.get("columns"), frame.get("data"), list(frame.values())
    if isinstance(names, list) and isinstance(data, list) and all(isinstance(row, list) for row in data):
        return [dict(zip(map(str, names), row, strict=False)) for row in data]  # orient="split"
    if all(isinstance(part, list) for part in parts) and len(set(map(len, parts))) == 1:  # a list a column
        return [dict(zip(frame, row, strict=True)) for row in zip(*parts, strict=True)]
    if not parts or not all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts):
        return []
    if not all(map(str.isdigit, parts[0])):  # orient="index", or any other rows under their ids
        return parts
    return [{name: column[label] for name, column in frame.items()} for label in parts[0]]


def _is_wrapper(key: str, items: list[Any]) -> bool:
    return isinstance(items[0], dict) if items else key in _WRAPPERS


def _paths(rows: list[Row]) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yield each column's name and the keys that lead to it. Of two with one name, the later wins."""
    is_feature = bool(rows) and rows[0].get("type") == "Feature"
    for key in sorted(_keys(rows), key=lambda key: key == "properties"):
        if key != "geometry" and any(isinstance(row.get(key), dict) for row in rows[:_SAMPLE]):
            prefix = "" if key == "properties" else f"{key}."
            inner = _keys(row[key] for row in rows if isinstance(row.get(key), dict))
            yield from ((prefix + name, (key, name)) for name in inner)
        elif not (is_feature and key in ("type", "bbox")):
            yield key, (key,)


def _keys(rows: Iterable[Row]) -> list[str]:
    keys = list(dict.fromkeys(chain.from_iterable(rows)))
    _check_width(len(keys))
    return keys


def _check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"the JSON has over {MAX_COLUMNS:,} different keys; save it as a list of like rows")


def _cells(lines: bytes, paths: dict[str, tuple[str, ...]]) -> pl.DataFrame:
    """Read the columns as text. Polars gives any value that is not a string as its JSON."""
    inner: dict[str, dict[str, type[pl.String]]] = {}
    for key, *names in paths.values():
        inner.setdefault(key, {}).update(dict.fromkeys(names, pl.String))
    schema = pl.Schema({key: pl.Struct(fields) if fields else pl.String() for key, fields in inner.items()})
    try:
        rows = pl.read_ndjson(lines, schema=schema, ignore_errors=True)
    except pl.exceptions.PolarsError:
        raise InputError("the JSON cannot be read as rows; save it as a flat list of objects") from None
    return pl.DataFrame(
        {name: rows[key].struct.unnest()[at[0]] if at else rows[key] for name, (key, *at) in paths.items()}
    )
