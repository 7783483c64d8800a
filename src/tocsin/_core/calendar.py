"""The names of months and weekdays in any language, from the Unicode CLDR by way of Babel.

Babel is imported on first use, because most commands never need it.
"""

from datetime import date
from functools import cache
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from babel import Locale

Width = Literal["wide", "abbreviated"]


def month_names(language: str, width: Width = "wide") -> list[list[str]]:
    """Return the lower-case forms of each month's name, January first. An unknown language has none."""
    return [_forms(language, "months", width, month) for month in range(1, 13)]


def weekday_names(language: str, width: Width = "wide") -> list[list[str]]:
    """Return the lower-case forms of each weekday's name, Monday first. An unknown language has none."""
    return [_forms(language, "days", width, weekday) for weekday in range(7)]


def format_day(day: date, pattern: str, language: str) -> str:
    """Write a day by a CLDR pattern such as "EEE d MMM". An unknown language gets English names."""
    from babel.dates import format_date

    return format_date(day, pattern, _locale(language) or "en")


@cache
def _locale(language: str) -> "Locale | None":
    from babel import Locale, UnknownLocaleError

    try:
        return Locale.parse(language)
    except (UnknownLocaleError, ValueError):
        return None


def _forms(language: str, table: Literal["months", "days"], width: Width, number: int) -> list[str]:
    if not (locale := _locale(language)):
        return []
    names = (getattr(locale, table)[use][width][number] for use in ("format", "stand-alone"))
    # Some languages abbreviate a month to its number, which is no name.
    return list(dict.fromkeys(name.lower().rstrip(".") for name in names if any(map(str.isalpha, name))))
