"""Notices beside their right reading, in `cases/LANGUAGE.txt`. They are invented, and model-labelled.

A case is some lines of text and then one of

    => irrelevant
    => CATEGORY | FIRST START .. LAST END | PLACE; PLACE | parts=2 periods=5 STATUS

Times are local and in 2026 unless they say otherwise; an end may be "open". The last field is optional,
and a STATUS such as "cancelled" is given unless the notice is active or rescheduled.
A place may also be "city-wide". Every notice is published on Monday 2 March 2026, at 08:00.
"""

from datetime import datetime
from functools import cache
from pathlib import Path
from typing import NamedTuple

import shapely
from shapely.geometry import shape

from tests.support import town
from tocsin.notices.reader import Context
from tocsin.notices.rules.builtin import BuiltinReader

FOLDER = Path(__file__).parent / "cases"
TOLERANCE = 0.0004  # degrees: about 40 m


class Case(NamedTuple):
    name: str
    language: str
    text: str
    expected: str


@cache
def cases():
    found = []
    for path in sorted(FOLDER.glob("*.txt")):
        lines = []
        for number, line in enumerate(path.read_text("utf-8").split("\n"), 1):
            if line.startswith("=> "):
                found.append(Case(f"{path.stem}:{number}", path.stem, "\n".join(lines).strip(), line[3:]))
                lines = []
            else:
                lines.append(line)
    return found


def context(language="en", published="2026-03-02 08:00", **others):
    city = town.city(language)
    return Context(city, datetime.fromisoformat(published).replace(tzinfo=city.timezone), **others)


def read(text, context):
    """The relevant parts, each with its categories and its extraction."""
    reader = BuiltinReader()
    parts = [part for part in reader.split(text, context) if part.relevant]
    return [(part, reader.categorise(part, context), reader.extract(part, context)) for part in parts]


def clock(moment):
    return f"{moment:%Y-%m-%d %H:%M}".removeprefix("2026-") if moment else "open"


def faults(case):
    """How the reading differs from the expected one."""
    where = context(case.language)
    parts = read(case.text, where)
    if case.expected == "irrelevant" or not parts:
        return [] if (case.expected == "irrelevant") == (not parts) else [f"relevant: {bool(parts)}"]
    category, times, places, *extras = (field.strip() for field in case.expected.split("|"))
    extractions = [extraction for _, _, extraction in parts]
    periods = [period for extraction in extractions for period in extraction.periods]
    categories = [name for _, names, _ in parts for name in names]
    ends = [period.end for period in periods]
    span = f"{clock(min(p.start for p in periods))} .. {clock(all(ends) and max(ends))}" if periods else ""
    found = [[site.place for site in extraction.sites] for extraction in extractions]
    wanted = [hit.place for text in places.split(";") for hit in where.city.find_places(text)]
    statuses = {extraction.status for extraction in extractions} - {"active", "rescheduled"}
    facts = {f"parts={len(parts)}", f"periods={len(periods)}", *statuses}
    checks = {
        f"categories: {categories}": category in categories,
        f"times: {span}": span == times,
        f"places: {[place.label for some in found for place in some]}": _alike(where.city, found, wanted),
        "city-wide": any(e.city_wide for e in extractions) == (places == "city-wide"),
        f"status: {statuses}": statuses <= set("".join(extras).split()),
        f"counts: {sorted(facts)}": facts >= set("".join(extras).split()),
    }
    return [name for name, holds in checks.items() if not holds]


@cache
def _shapes(city, *places):
    results = city.resolve(places)
    return [shape(result.geometry) for result in results if result.geometry and not result.is_setting]


def _alike(city, found, wanted):
    ours = [one for places in found for one in _shapes(city, *places)]
    theirs = _shapes(city, *wanted)
    assert all(_shapes(city, place) for place in wanted), f"an expected place is not in the town: {wanted}"
    if ours == theirs or not (ours and theirs):
        return ours == theirs
    one, other = shapely.union_all(ours), shapely.union_all(theirs)
    return one == other or shapely.hausdorff_distance(one, other, 0.05) < TOLERANCE
