"""The items of a JSON, GeoJSON or ArcGIS list, each as a document."""

import json
import re
from collections import Counter
from typing import Any, NamedTuple

import httpx
import msgspec

from tocsin._core.clock import to_datetime
from tocsin._core.http import Reply
from tocsin.errors import FeedError, InputError
from tocsin.formats.text import tidy
from tocsin.watch.crawler import content, edits, fingerprints
from tocsin.watch.crawler.fingerprints import Fingerprint
from tocsin.watch.crawler.options import WebOptions
from tocsin.watch.crawler.session import Session
from tocsin.watch.listing import Entry, Fetched, Held, Known, Moved, Stored, Unchanged
from tocsin.watch.markdown import digest

_LISTS = ("features", "items", "data", "results", "records", "result", "value")
_IDS = ("id", "guid", "uuid", "globalid", "objectid", "fid", "url", "link")
_TITLES = ("title", "headline", "subject", "name")
_AXES = ("lon", "lng", "long", "longitude"), ("lat", "latitude")


class Item(NamedTuple):
    fields: dict[str, Any]
    geometry: Any = None  # GeoJSON, unchecked


def decode(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (ValueError, msgspec.DecodeError, RecursionError):
        raise InputError("the reply is not whole JSON; if it stays so, check the address") from None


def find(reply: Any, path: str) -> list[Item]:
    if at(reply, "error"):  # ArcGIS says so under the status 200
        raise InputError(
            "the service answered with an error; if it stays so, check the address and its query"
        )
    try:
        listed = at(reply, path) if path else _list_in(reply)
        if isinstance(listed, list) and all(isinstance(each, dict) for each in listed):
            described = at(reply, "fields") or ()
            dates = [at(field, "name") for field in described if at(field, "type") == "esriFieldTypeDate"]
            return [_item(each, dates) for each in listed]
    except (TypeError, ValueError, LookupError, OverflowError, RecursionError):
        raise InputError("the reply holds a damaged item; if it stays so, tell its publisher") from None
    raise InputError("the reply holds no list of objects; say where it is with the option `items`")


def at(value: Any, path: str) -> Any:
    """The member at a dotted path, in any letter case."""
    for name in [path] if isinstance(value, dict) and path in value else path.split("."):
        members = value.items() if isinstance(value, dict) else ()
        value = next((inner for key, inner in members if key.lower() == name.lower()), None)
    return value


def documents(
    items: list[Item], options: WebOptions, ignored: list[re.Pattern[str]], url: str
) -> list[Fetched]:
    """An item without an id is known by its content. Those that share one are numbered."""
    found = {_document(item, options, ignored, url) for item in items}
    uses, numbered = Counter[str](), []
    for each in sorted(found, key=lambda each: (each.path, each.extra)):
        uses[each.path] += 1
        path = each.path if uses[each.path] == 1 else f"{each.path}#{uses[each.path]}"
        numbered.append(msgspec.structs.replace(each, path=path))
    return numbered


def entries(found: list[Fetched], options: WebOptions, known: Known, now: int) -> list[Entry]:
    """Compare the items with the stored ones. One that has only a new id or address is the same item."""
    paths = {each.path for each in found}
    absent = known.documents.keys() - paths if paths - known.documents.keys() else ()
    left = {_unnamed(stored, options): path for path in absent if (stored := known.stored(path))}
    left.pop("", None)
    compared = list[Entry]()
    for item in found:
        old, stored = fingerprints.stored(known, item.path), Stored(str(item.body), item.extra)
        mark = Fingerprint(
            words=fingerprints.text_digest(stored.text + stored.extra), confirmed=old.confirmed
        )
        if mark.words == old.words:
            compared.append(Unchanged(item.path, mark.version))
        elif (
            left and item.path not in known.documents and (origin := left.pop(_unnamed(stored, options), ""))
        ):
            compared.append(Moved(item.path, origin, item.url, mark.version))
        elif mark.words != old.confirmed and _is_hollow(stored, known.stored(item.path), known, now):
            accepted = msgspec.structs.replace(
                item, version=Fingerprint(words=mark.words, confirmed=mark.words).version
            )
            compared.append(Held(item.path, "its item has lost its content", accepted, is_fault=True))
        else:
            compared.append(msgspec.structs.replace(item, version=mark.version))
    return compared


def _unnamed(item: Stored, options: WebOptions) -> str:
    """Give what an item says without its ids and addresses. Empty if it says nothing else."""
    feature, names = json.loads(item.extra or "{}"), (*_IDS, options.id.lower())
    fields = {
        name: value for name, value in feature.get("properties", {}).items() if name.lower() not in names
    }
    return _said([fields, feature.get("geometry")]) if fields else ""


def _is_hollow(new: Stored, old: Stored | None, known: Known, now: int) -> bool:
    """Tell whether an item has lost most of its fields or, for a city, both its shape and its place."""
    if not old or not old.extra:
        return False
    before, after = json.loads(old.extra), json.loads(new.extra)
    if after["geometry"] or (known.gist and known.gist(new.text, now).is_update):
        return False
    if known.gist and (before["geometry"] or known.gist(old.text, now).places):
        return not known.gist(new.text, now).places
    lost = before["properties"].keys() - after["properties"].keys()
    return len(lost) > len(before["properties"]) / 2 and edits.kept(old.text, new.text) < edits.REWRITTEN


def _list_in(reply: Any) -> Any:
    if not isinstance(reply, dict):
        return reply
    if named := [inner for name in _LISTS if isinstance(inner := at(reply, name), list | dict)]:
        return _list_in(named[0])
    lists = [inner for inner in reply.values() if isinstance(inner, list)]
    return lists[0] if len(lists) == 1 else None


def _item(given: dict[str, Any], dates: list[str]) -> Item:
    if isinstance(attributes := given.get("attributes"), dict):
        from arcgis2geojson import convert

        moments = {
            n: to_datetime(ms // 1000).isoformat() for n in dates if type(ms := attributes.get(n)) is int
        }
        return Item(
            {"id": given.get("id")} | attributes | moments, convert(given.get("geometry") or {}) or None
        )
    if given.get("type") == "Feature":
        return Item({"id": given.get("id")} | (given.get("properties") or {}), given.get("geometry"))
    position = [_first(given, names) for names in _AXES]
    point = {"type": "Point", "coordinates": position} if all(position) else None
    fields = {name: value for name, value in given.items() if name.lower() not in ("geometry", "geojson")}
    return Item(fields, _first(given, ("geometry", "geojson")) or point)


def _document(item: Item, options: WebOptions, ignored: list[re.Pattern[str]], url: str) -> Fetched:
    """The text is for people and their diffs. `extra` is the same as a GeoJSON feature."""
    chosen = {name: at(item.fields, path) for name, path in options.fields.items()} or dict(item.fields)
    if options.category:
        chosen["category"] = options.category
    lines = {name: f"{name}: {_said(value)}" for name, value in chosen.items() if value not in (None, "")}
    fields = {name: chosen[name] for name in sorted(lines) if not any(p.search(lines[name]) for p in ignored)}
    extra = _said({"type": "Feature", "properties": fields, "geometry": item.geometry})
    name = _first(item.fields, (options.id,) if options.id else _IDS)
    if name is None and options.id:
        raise InputError(f"an item has no {options.id!r}; name another field with the option `id`")
    link = _first(fields, ("url", "link"))
    return Fetched(
        path=digest(extra)[:16] if name is None else _said(name),
        body="\n".join(lines[name] for name in fields),
        url=(content.address(url, link) if isinstance(link, str) else "") or url,
        title=" ".join(_said(_first(fields, _TITLES) or "").split()),
        extra=extra,
    )


def _first(fields: dict[str, Any], names: tuple[str, ...]) -> Any:
    return next((value for name in names if (value := at(fields, name)) not in (None, "")), None)


def _said(value: Any) -> str:
    return tidy(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)


# JOINED: A JSON list, through all of its pages. One that cannot be read to its end is a fault.


MAX_PAGES = 50
MAX_ITEMS = 50_000
MAX_SIZE = 64 * 2**20

_LAYER = re.compile(r"(?i)(.*/(?:Map|Feature)Server/\d+)(?:/query)?/?")
_DEFAULTS = {"where": "1=1", "outFields": "*", "returnGeometry": "true", "resultRecordCount": "1000"}
_NEXT = ("next", "next_url", "next_page_url", "links.next", "_links.next.href", "paging.next")


def first_address(url: str) -> str:
    """An ArcGIS layer's address becomes a query for all of it, in degrees."""
    address = httpx.URL(url)
    if not (layer := _LAYER.fullmatch(address.path)):
        return url
    query = _DEFAULTS | dict(address.params) | {"f": "json", "outSR": "4326", "resultOffset": "0"}
    return str(address.copy_with(path=f"{layer[1]}/query", params=query))


def read_all_pages(visit: Session, reply: Reply, path: str) -> tuple[list[Item], bool]:
    """The items, and whether the first page had them all."""
    found, last, size = list[Item](), None, 0
    for number in range(MAX_PAGES):
        value = decode(content.text_of(reply))
        if "Pagination is not supported" in str(at(value, "error")):
            reply = visit.get(_unpaged(reply.url, is_first=number == 0))
            continue
        page = find(value, path)
        if page == last:
            raise FeedError("the service gives the same page again; ask it for fewer items with a filter")
        found += page
        last, size = page, size + len(reply.body)
        if len(found) > MAX_ITEMS or size > MAX_SIZE:
            break
        if not (following := _following(reply, value, len(found))):
            return found, number == 0
        reply = visit.get(following)
    limits = f"{MAX_PAGES} pages, {MAX_ITEMS:,} items or {MAX_SIZE // 2**20} MiB"
    raise FeedError(f"the list is over the limit of {limits}; ask for fewer with a filter in the address")


def _unpaged(url: str, *, is_first: bool) -> str:
    """An ArcGIS layer on an old database refuses even a first page, but gives all of a short list."""
    if not is_first:
        raise FeedError("the layer cannot be paged, and is too long for one reply; narrow it with a `where`")
    return str(httpx.URL(url).copy_remove_param("resultOffset").copy_remove_param("resultRecordCount"))


def _following(reply: Reply, value: object, count: int) -> str:
    if at(value, "exceededTransferLimit") or at(value, "properties.exceededTransferLimit"):
        return str(httpx.URL(reply.url).copy_set_param("resultOffset", count))
    links = at(value, "links")
    related = [link for link in links if at(link, "rel") == "next"] if isinstance(links, list) else []
    stated = [
        *(at(value, name) for name in (*_NEXT, "@odata.nextLink")),
        *(at(link, "href") for link in related),
        *re.findall(r"""<([^<>]*)>[^,<]*rel=["']?next""", reply.headers.get("Link", "")),
    ]
    return next((content.address(reply.url, each) for each in stated if each and isinstance(each, str)), "")
