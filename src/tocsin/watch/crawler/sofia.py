"""The lists of Sofia's heating, power and weather services, which keep their data inside pages."""

import json
import re
from typing import Any

from selectolax.lexbor import LexborHTMLParser

from tocsin.errors import InputError
from tocsin.watch.crawler import content, items
from tocsin.watch.crawler.items import Item
from tocsin.watch.crawler.session import Session

_HEATING = re.compile(r"geoJsonString\s*=\s*'((?:[^'\\]|\\.)*+)'[\s;]*+(?:\w+\s+)?info\s*=\s*")
_SAME_CUT = ("typedist", "city_name", "begin_event", "end_event", "lat", "lon")
_FORECAST_DAY = re.compile(r"(?:прогноза за:|по общини за)\s*(\d\d)\.(\d\d)\.(\d{4})")
_LEVELS = {"ffff00": "Жълт код", "ff8000": "Оранжев код", "ffa500": "Оранжев код", "ff0000": "Червен код"}
_CALM = ("", "00ff00", "ffffff")
_HAZARDS = ("висока температура", "ниска температура", "вятър", "дъжд", "сняг или поледица")
_CHANGED = "the page is not laid out as it used to be; if it stays so, report it"


def heating(page: str) -> list[Item]:
    """A script sets two variables for each incident."""
    if "geoJsonString" not in page and "parseAll" not in page:
        raise InputError(_CHANGED)
    try:
        found = [_incident(page, each) for each in _HEATING.finditer(page)]
    except (ValueError, TypeError, LookupError, RecursionError):
        raise InputError(_CHANGED) from None
    if len(found) != len(re.findall(r"\binfo\s*=\s*\{", page)):
        raise InputError(_CHANGED)
    return found


def _incident(page: str, found: re.Match[str]) -> Item:
    info, _ = json.JSONDecoder().raw_decode(page, found.end())
    drawn = json.loads(found[1].replace("\\'", "'") or "[]")
    features = [each for part in drawn for each in items.at(part, "features") or [part]]
    shapes = [feature["geometry"] for feature in features if feature["geometry"]]
    return Item(info, {"type": "GeometryCollection", "geometries": shapes} if shapes else None)


def power(visit: Session, url: str, page: str) -> list[Item]:
    """The page names only the municipalities that have a cut."""
    records = []
    for code in sorted(set(re.findall(r"\bSOF\d\d\b", page))):
        form = {"action": "draw", "gm_obstina": code, "lat": "0", "lon": "0"}
        reply = items.decode(content.text_of(visit.get(url, form=form)))
        listed = list(reply.values()) if isinstance(reply, dict) else reply
        if not isinstance(listed, list):
            raise InputError(_CHANGED)
        records += [each for each in listed if items.at(each, "ceo")]
    return power_cuts(records)


def power_cuts(records: list[dict[str, Any]]) -> list[Item]:
    """One cut is listed under several numbers, and one number at several places."""
    distinct: dict[str, dict[str, Any]] = {}
    for record in sorted(records, key=lambda each: [str(each.get(name)) for name in ("ceo", *_SAME_CUT)]):
        distinct.setdefault(str([record.get(name) for name in _SAME_CUT]), record)
    cuts: dict[str, list[dict[str, Any]]] = {}
    for record in distinct.values():
        cuts.setdefault(str(record["ceo"]), []).append(record)
    return [_power_cut(id, group) for id, group in cuts.items()]


def _power_cut(id: str, group: list[dict[str, Any]]) -> Item:
    first = group[0]
    fields = {
        "id": id,
        "title": f"Прекъсване на тока ({first.get('typedist') or 'без посочен вид'})",
        "location": "; ".join(
            dict.fromkeys(str(each["city_name"]) for each in group if each.get("city_name"))
        ),
        "start": first.get("begin_event"),
        "end": first.get("end_event"),
    }
    centres = [[each["lon"], each["lat"]] for each in group if each.get("lon") and each.get("lat")]
    points = [{"type": "Point", "coordinates": centre} for centre in centres]
    return Item(fields, {"type": "GeometryCollection", "geometries": points} if points else None)


def weather(page: str) -> tuple[str, list[Item]]:
    """The day of the forecast, and its warning if there is one. A cell's colour is the level."""
    parsed = LexborHTMLParser(page)
    rows = ([cell for cell in row.iter() if cell.tag == "td"] for row in parsed.css("tr"))
    cells = next((row[1:] for row in rows if row and row[0].text(strip=True) == "Столична"), [])
    stated = _FORECAST_DAY.search(parsed.text(separator=" "))
    if not stated or len(cells) != len(_HAZARDS):
        raise InputError(_CHANGED)
    day, lines = "-".join(reversed(stated.groups())), []
    for hazard, cell in zip(_HAZARDS, cells, strict=True):
        colour = "".join(re.findall(r"#([0-9a-f]{6})", str(cell.attributes).lower())[:1])
        words = " ".join(cell.text(separator=" ").split())
        if colour not in _CALM or (words and not colour):
            lines.append(f"{_LEVELS.get(colour, 'Предупреждение')} за {hazard}. {words}".strip())
    fields = {"id": day, "title": "Опасно време", "text": "\n".join(lines), "start": day, "end": day}
    return day, [Item(fields | {"city_wide": True})] if lines else []
