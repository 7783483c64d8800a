"""The shapes, times, categories and status that a row gives as data rather than as prose."""

import re
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from typing import Any

from tocsin.errors import InputError
from tocsin.notices.document import Ready
from tocsin.notices.intake import geometry
from tocsin.notices.intake.rows import (
    VOCABULARY,
    Dates,
    Fields,
    Row,
    as_flag,
    as_text,
    bare,
    embedded,
    fields_of,
)
from tocsin.notices.reader import CATEGORIES, MAX_CATEGORIES, Category, Period
from tocsin.streets.places import Box

_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d)? ?([ap]\.?m\.?)?", re.IGNORECASE)


def from_row(row: Row, dates: Dates, published: datetime | None, city: Box) -> tuple[Ready | None, list[str]]:
    """Return a row's data, or None if it has no shape, and an error for each feature that was left out."""
    features, problems, errors = [], [], []
    for number, feature in enumerate(row.features, 1):
        try:
            valid, repairs = geometry.checked(feature, row.crs, city)
        except InputError as error:
            errors.append(f"feature {number}: {error}" if len(row.features) > 1 else str(error))
            problems.append(f"Feature {number} was left out: {error}.")
        else:
            features += valid
            problems += repairs
    if errors and not features:
        raise InputError(errors[0])
    city_wide = as_flag(row.fields.get("city_wide"), False)
    if not features and not city_wide:
        return None, []
    categories, unknown = _categories(_all_fields(row))
    periods = {_period(start, end, dates, published) for start, end in spans(row)}
    status = bare(str(row.fields.get("status")))
    return Ready(
        features=tuple(features),
        categories=categories,
        periods=tuple(sorted(periods, key=lambda each: (each.start, str(each.end)))),
        relevant=as_flag(row.fields.get("relevant"), True),
        city_wide=city_wide,
        cancelled=status in VOCABULARY["cancelled"],
        postponed=status in VOCABULARY["postponed"],
        reopened=status in VOCABULARY["reopened"],
        problems=(*dict.fromkeys(problems), *(f"The category {word[:40]!r} is unknown." for word in unknown)),
    ), errors


def spans(row: Row) -> Iterator[tuple[str, str]]:
    """Yield each start and end that the row states, as written."""
    for fields in _all_fields(row):
        listed = embedded(fields.get("periods"))
        for span in map(fields_of, listed) if isinstance(listed, list) else [fields]:
            start, end = (_stated(span, name) for name in ("start", "end"))
            if end.startswith("9999"):  # how databases say "until further notice"
                end = ""
            if start or end:
                yield start, end


def _stated(span: Fields, name: str) -> str:
    """Return a start or an end, whose date and time of day may stand in two fields."""
    moment, day = str(span.get(name, "")).strip(), str(span.get(f"{name}_date", "")).strip()
    if _CLOCK.fullmatch(moment):
        day = day or str(span.get("start_date") or span.get("published", ""))
        return f"{day} {moment}".strip()
    return moment or day


def _all_fields(row: Row) -> list[Fields]:
    return [row.fields, *(fields_of(geometry.member(feature, "properties")) for feature in row.features)]


def _period(start: str, end: str, dates: Dates, published: datetime | None) -> Period:
    begins = dates.get(start).at if start else published
    ends = dates.get(end).as_end if end else None
    if begins is None:
        raise InputError("it has an end but no start; add a start, or the date of publication")
    if ends and ends < begins:
        if start:
            raise InputError(f"it ends ({end}) before it starts ({start}); mend the times")
        begins = ends
    return Period(begins, ends)


def _categories(all_fields: list[Fields]) -> tuple[tuple[Category, ...], list[str]]:
    """Return the known categories and the unknown words. A `type` may say anything, so it is not reported."""
    stated = [word for fields in all_fields for word in _words(fields.get("categories"))]
    hinted = [word for fields in all_fields for word in _words(fields.get("kind"))]
    known = dict.fromkeys(
        _categories_by_word()[key] for key in map(bare, stated + hinted) if key in _categories_by_word()
    )
    unknown = dict.fromkeys(word for word in stated if bare(word) not in _categories_by_word())
    return tuple(known)[:MAX_CATEGORIES], list(unknown)[:MAX_CATEGORIES]


def _words(value: Any) -> list[str]:
    texts = (
        as_text(each, "") for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)
    )
    return [word.strip() for text in texts for word in re.split("[,;|/]", text) if bare(word)]


@cache
def _categories_by_word() -> dict[str, Category]:
    others = VOCABULARY["categories"]
    return {bare(word): category for category in CATEGORIES for word in (category, *others.get(category, ()))}
