"""First-level regions from Natural Earth's units, which in some countries are a level or two finer."""

import re
from collections import Counter, defaultdict
from difflib import get_close_matches

import numpy as np
import pycountry
import shapely
from anyascii import anyascii

from geography import shapes
from geography.sources import CORRECTIONS, Feature, Row, distinct, iso3

GROUPED_BY = {country: field for field, countries in CORRECTIONS["dissolve"].items() for country in countries}
# ISO 3166-2 and the weather service both treat these as they do a state.
US_TERRITORIES = ("ASM", "GUM", "MNP", "PRI", "VIR")
NAME_FIELDS = ("name", "gn_name", "gns_name", "woe_name")
TOLERANCE_DEGREES = 0.03


def build(units: list[Feature], fine: list[Feature], world: list[Feature]) -> list[Feature]:
    """Build the regions at full detail, in the order of their ids."""
    codes = {country.fields["ADM0_A3"]: iso3(country) for country in fine}
    by_country = defaultdict(list)
    for unit in units:
        country = CORRECTIONS["moved"].get(unit.fields["iso_3166_2"]) or codes.get(unit.fields["adm0_a3"])
        if unit.fields["name"]:
            by_country[country].append(unit)

    regions = []
    for country in world:
        code = country.fields["iso3"]
        if code in US_TERRITORIES:
            regions.append(_us_territory(country.fields, by_country[code]))
        elif len(by_country[code]) > 1:
            regions += _regions_of(country.fields, by_country[code])
    for region in regions:
        slug = re.sub(r"[^a-z0-9]+", "-", anyascii(region.fields["name"]).lower().replace("'", "")).strip("-")
        region.fields = {"id": f"{region.fields['country']}-{slug}", **region.fields}
    if repeated := [key for key, n in Counter(region.fields["id"] for region in regions).items() if n > 1]:
        raise SystemExit(f"Regions share the ids {repeated}; name them apart in corrections.toml")
    return sorted(regions, key=lambda region: region.fields["id"])


def simplified(regions: list[Feature]) -> list[Feature]:
    """Simplify the regions for a browser, and give each its position and view."""
    outlines = np.array([_without_specks(region.shape) for region in regions])
    # Neighbours must be simplified together to keep their borders; a small island can keep more detail.
    for members in _landmasses(outlines):
        tolerance = min(TOLERANCE_DEGREES, np.sqrt(shapely.area(outlines[members]).sum()) / 60)
        outlines[members] = shapely.coverage_simplify(outlines[members], tolerance)
    valid = shapely.make_valid(outlines, method="structure", keep_collapsed=False)
    return [
        Feature({**region.fields, **shapes.position(shape), **shapes.view(shape)}, shape)
        for region, shape in zip(regions, map(shapes.rounded, valid), strict=True)
    ]


def _without_specks(shape: shapely.Geometry) -> shapely.Geometry:
    parts = shapely.get_parts(shape)
    return shapely.multipolygons(parts[shapely.area(parts) >= min(TOLERANCE_DEGREES**2, shape.area / 500)])


def _landmasses(outlines: np.ndarray) -> list[np.ndarray]:
    """Return the indices of each set of outlines that are joined by land."""
    left, right = shapely.STRtree(outlines).query(outlines, predicate="intersects")
    labels = np.arange(len(outlines))
    while (labels[left] != labels[right]).any():
        np.minimum.at(labels, left, labels[right])
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def _regions_of(country: Row, units: list[Feature]) -> list[Feature]:
    code = country["iso3"]
    if code in GROUPED_BY:
        named = [(_group_name(key), members) for key, members in _grouped(units, GROUPED_BY[code]).items()]
    else:
        named = [(members[0].fields["name"], members) for members in _with_fragments(units)]
    regions = [_region(code, name, members) for name, members in named]

    # A city and the province around it often share their English name, or both their names.
    uses = Counter(anyascii(region.fields["name"]) for region in regions)
    source_uses = Counter(anyascii(name) for name, _ in named)
    for region, (name, members) in zip(regions, named, strict=True):
        if uses[anyascii(region.fields["name"])] > 1:
            name = _corrected(code, members[0].fields["gn_name"] if source_uses[anyascii(name)] > 1 else name)
            others = distinct([region.fields["name"], *region.fields["other_names"]], but=name)
            region.fields |= {"name": name, "other_names": others}
    return regions


def _corrected(country: str, name: str, otherwise: str = "") -> str:
    return CORRECTIONS["region_names"].get(country, {}).get(name) or otherwise or name


def _grouped(units: list[Feature], field: str) -> dict[str, list[Feature]]:
    labelled = [unit for unit in units if unit.fields[field]]
    groups = defaultdict(list)
    for unit in units:
        groups[(unit if unit.fields[field] else _host(unit, labelled)).fields[field]].append(unit)
    return groups


def _with_fragments(units: list[Feature]) -> list[list[Feature]]:
    """Group each unit with any beside it that are not regions in their own right."""
    uses = Counter(unit.fields["name"] for unit in units)

    def is_fragment(unit: Row) -> bool:
        hungarian_city = (unit["adm0_a3"], unit["type_en"]) == ("HUN", "Urban county")
        return hungarian_city or (uses[unit["name"]] > 1 and not unit["gn_name"])

    hosts = [unit for unit in units if not is_fragment(unit.fields)]
    fragments = [(unit, _host(unit, hosts)) for unit in units if is_fragment(unit.fields)]
    return [[host, *(unit for unit, its in fragments if its is host)] for host in hosts]


def _host(unit: Feature, candidates: list[Feature]) -> Feature:
    """Return the candidate that has the longest border with the unit, or else the nearest."""
    return min(candidates, key=lambda c: (unit.shape.distance(c.shape), -(unit.shape & c.shape).length))


def _group_name(key: str) -> str:
    subdivision = pycountry.subdivisions.get(code=key)
    return subdivision.name if subdivision else key


def _region(country: str, source_name: str, members: list[Feature]) -> Feature:
    whole, parts = ([], members) if country in GROUPED_BY else (members[:1], members[1:])
    spellings = [name for unit in whole for name in _spellings(unit.fields)]
    english = whole[0].fields["name_en"] if whole else ""
    # English names come from Wikidata and some belong to another place, so one must resemble a known name.
    if not any(name in english for name in spellings) and not get_close_matches(english, spellings):
        english = ""
    name = _corrected(country, source_name, otherwise=english)
    # "Bicol (Region V)" is known by either half.
    halves = re.findall(r"[^()]+", name)
    fields = {
        "name": name.strip(),
        "country": country,
        "other_names": distinct([source_name, english, *halves, *spellings], but=name),
        "part_names": distinct(name for unit in parts for name in _spellings(unit.fields)),
        "iso_codes": _codes(members, r"[A-Z]{2}-[A-Z0-9]+", "iso_3166_2"),
        "fips_codes": _codes(members, r"[A-Z]{2}(?!00)[A-Z0-9]{2}", "fips", "gns_adm1"),
        "geonames_codes": _codes(members, r"[A-Z]{2}\.\w+", "gn_a1_code"),
        "postal": members[0].fields["postal"] if country == "USA" else None,
        "territory": None,
    }
    return Feature(fields, shapely.union_all([unit.shape for unit in members]))


def _us_territory(country: Row, units: list[Feature]) -> Feature:
    region = _region("USA", country["name"], units)
    region.fields |= {
        "name": country["name"],
        "other_names": country["other_names"],
        "iso_codes": [f"US-{country['iso2']}"],
        "fips_codes": [],
        "postal": country["iso2"],
        "territory": country["iso3"],
    }
    return region


def _spellings(unit: Row) -> list[str]:
    return distinct([*(unit[field] for field in NAME_FIELDS), *unit["name_alt"].split("|")])


def _codes(units: list[Feature], pattern: str, *fields: str) -> list[str]:
    return sorted({code for unit in units for f in fields if re.fullmatch(pattern, code := unit.fields[f])})
