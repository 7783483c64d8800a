"""The preset `sofia`: the city's settings, and the notices of its utilities and weather service.

The water utility has an ArcGIS service. The others keep their data inside pages, which are read here.
"""

import json
import re
from typing import Any

from selectolax.lexbor import LexborHTMLParser

from tocsin.errors import InputError
from tocsin.watch.presets import Item, ItemList, Page, Preset

WATER_URL = "https://gispx.sofiyskavoda.bg/arcgis/rest/services/WSI_PUBLIC/InfoCenter_Public/MapServer"
HEATING_URL = "https://toplo.bg/accidents-and-maintenance"
POWER_URL = "https://info.ermzapad.bg/webint/vok/avplan.php"

_HEATING_SCRIPT = re.compile(r"geoJsonString\s*=\s*'((?:[^'\\]|\\.)*+)'[\s;]*+(?:\w+\s+)?info\s*=\s*")
_SAME_CUT = ("typedist", "city_name", "begin_event", "end_event", "lat", "lon")
_FORECAST_DAY = re.compile(r"(?:прогноза за:|по общини за)\s*(\d\d)\.(\d\d)\.(\d{4})")
_LEVELS = {"ffff00": "Жълт код", "ff8000": "Оранжев код", "ffa500": "Оранжев код", "ff0000": "Червен код"}
_NO_WARNING = ("", "00ff00", "ffffff")
_HAZARDS = ("висока температура", "ниска температура", "вятър", "дъжд", "сняг или поледица")
_NEW_LAYOUT = "the page is not laid out as it used to be; if it stays so, report it"


def read_heating(page: Page) -> ItemList:
    """Read Toplofikatsia's page, in which a script sets `geoJsonString` and `info` for each incident."""
    if "geoJsonString" not in page.text and "parseAll" not in page.text:
        raise InputError(_NEW_LAYOUT)
    try:
        found = [_heating_incident(page.text, each) for each in _HEATING_SCRIPT.finditer(page.text)]
    except (ValueError, TypeError, LookupError, RecursionError):
        raise InputError(_NEW_LAYOUT) from None
    if len(found) != len(re.findall(r"\binfo\s*=\s*\{", page.text)):
        raise InputError(_NEW_LAYOUT)
    return ItemList(found)


def _heating_incident(page: str, found: re.Match[str]) -> Item:
    info, _ = json.JSONDecoder().raw_decode(page, found.end())
    drawn = json.loads(found[1].replace("\\'", "'") or "[]")
    features = [each for part in drawn for each in _member(part, "features") or [part]]
    shapes = [feature["geometry"] for feature in features if feature["geometry"]]
    return Item(info, {"type": "GeometryCollection", "geometries": shapes} if shapes else None)


def read_power(page: Page) -> ItemList:
    """Read ERM Zapad's page, which names the municipalities that have a cut, and ask for the cuts of each."""
    records = []
    for code in sorted(set(re.findall(r"\bSOF\d\d\b", page.text))):
        form = {"action": "draw", "gm_obstina": code, "lat": "0", "lon": "0"}
        reply = page.fetch_json(page.url, form)
        listed = list(reply.values()) if isinstance(reply, dict) else reply
        if not isinstance(listed, list):
            raise InputError(_NEW_LAYOUT)
        records += [each for each in listed if _member(each, "ceo")]
    return ItemList(power_cuts(records))


def power_cuts(records: list[dict[str, Any]]) -> list[Item]:
    """Group records into cuts. One cut is listed under several numbers, and one number at several places."""
    distinct: dict[str, dict[str, Any]] = {}
    for record in sorted(records, key=lambda each: [str(each.get(name)) for name in ("ceo", *_SAME_CUT)]):
        distinct.setdefault(str([record.get(name) for name in _SAME_CUT]), record)
    cuts: dict[str, list[dict[str, Any]]] = {}
    for record in distinct.values():
        cuts.setdefault(str(record["ceo"]), []).append(record)
    return [_power_cut(id, group) for id, group in cuts.items()]


def _power_cut(id: str, group: list[dict[str, Any]]) -> Item:
    first, places = group[0], (str(each["city_name"]) for each in group if each.get("city_name"))
    fields = {
        "id": id,
        "title": f"Прекъсване на тока ({first.get('typedist') or 'без посочен вид'})",
        "location": "; ".join(dict.fromkeys(places)),
        "start": first.get("begin_event"),
        "end": first.get("end_event"),
    }
    centres = [[each["lon"], each["lat"]] for each in group if each.get("lon") and each.get("lat")]
    points = [{"type": "Point", "coordinates": centre} for centre in centres]
    return Item(fields, {"type": "GeometryCollection", "geometries": points} if points else None)


def read_weather(page: Page) -> ItemList:
    """Read one day's warning from NIMH's table, in which a cell's colour is the level of a hazard."""
    parsed = LexborHTMLParser(page.text)
    rows = ([cell for cell in row.iter() if cell.tag == "td"] for row in parsed.css("tr"))
    cells = next((row[1:] for row in rows if row and row[0].text(strip=True) == "Столична"), [])
    stated = _FORECAST_DAY.search(parsed.text(separator=" "))
    if not stated or len(cells) != len(_HAZARDS):
        raise InputError(_NEW_LAYOUT)
    day, lines = "-".join(reversed(stated.groups())), []
    for hazard, cell in zip(_HAZARDS, cells, strict=True):
        colour = "".join(re.findall(r"#([0-9a-f]{6})", str(cell.attributes).lower())[:1])
        words = " ".join(cell.text(separator=" ").split())
        if colour not in _NO_WARNING or (words and not colour):
            lines.append(f"{_LEVELS.get(colour, 'Предупреждение')} за {hazard}. {words}".strip())
    fields = {"id": day, "title": "Опасно време", "text": "\n".join(lines), "start": day, "end": day}
    # The list is never complete, since the page moves on to tomorrow while today's warning still holds.
    if not lines:
        return ItemList([], is_complete=False, withdrawn=[day])
    return ItemList([Item(fields | {"city_wide": True})], is_complete=False)


def _member(value: Any, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else None


# The utilities answer only requests that name their own page as the referer.
_WATER_OPTIONS = {
    "trust": 1.0,
    "category": "water",
    "id": "OBJECTID",
    "referer": "https://gispx.sofiyskavoda.bg/WebApp.InfoCenter/",
    "fields": {
        "title": "ALERTTYPE",
        "text": "DESCRIPTION",
        "location": "LOCATION",
        "start": "START_",
        "end": "ALERTEND",
    },
}

PRESET = Preset(
    "sofia",
    city={
        "timezone": "Europe/Sofia",
        "language": "bg",
        "area": "23.188,42.605,23.528,42.83",
        "name_properties": ["obns_cyr", "cadnum"],  # a district's name and a parcel's id, in its open data
    },
    layouts={"sofia-heating": read_heating, "sofia-power": read_power, "sofia-weather": read_weather},
    common={"type": "json", "city": "sofia", "interval_minutes": 30},
    sources=[
        {
            "name": "sofia-water",
            "url": f"{WATER_URL}/2/query?where=ACTIVESTATUS%20%3D%20%27In%20Progress%27",
            "options": _WATER_OPTIONS,
        },
        {"name": "sofia-water-planned", "url": f"{WATER_URL}/3/query", "options": _WATER_OPTIONS},
        {
            "name": "sofia-heating",
            "url": HEATING_URL,
            "options": {
                "layout": "sofia-heating",
                "trust": 1.0,
                "category": "heating",
                "id": "ContentItemId",
                "referer": HEATING_URL,
                "fields": {"title": "Name", "location": "Addresses", "start": "FromDate", "end": "UntilDate"},
            },
        },
        {
            "name": "sofia-power",
            "url": POWER_URL,
            "options": {
                "layout": "sofia-power",
                "trust": 0.9,
                "category": "electricity",
                "referer": POWER_URL,
            },
        },
        {
            "name": "sofia-weather",
            "url": "https://weather.bg/obshtini/index.php?z=u&o=SOF",
            "interval_minutes": 120,
            "options": {"layout": "sofia-weather", "trust": 0.9, "category": "weather"},
        },
    ],
)
