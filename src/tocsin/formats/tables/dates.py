"""Reads a column of dates or times in any usual spelling. What can be read in two ways is refused."""

from functools import cache
from typing import Literal

import polars as pl

from tocsin._core.calendar import month_names, weekday_names
from tocsin._core.clock import DAY, HOUR, MINUTE
from tocsin.formats.tables import timezones, values
from tocsin.formats.tables.table import AmbiguousTableError

DateOrder = Literal["dmy", "mdy"]

NOON = 12 * HOUR

# Spreadsheets count days from 30 December 1899.
SERIAL_OF_EPOCH = 25_569
_FIRST_YEAR_OF_TWO_DIGITS = 1969
_PER_SECOND_BY_DIGITS = {9: 1, 10: 1, 12: 10**3, 13: 10**3, 16: 10**6, 19: 10**9}

_MONTH_LANGUAGES = ("en", "fr", "de", "es", "pt", "it", "nl", "ru", "bg", "uk")
_OTHER_MONTH_NAMES = {"jänner": 1, "fevrier": 2, "mrz": 3, "mrt": 3, "aout": 8}
# Words in a date that say nothing more, besides the English weekdays.
_FILLERS = "tues|thur|thurs|the|of|at|de|del|à|um|uhr|\N{CYRILLIC SMALL LETTER GHE}"

_COMPACT = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)"
_DATE = r"((?:\d{4}|[-/.]\d\d?),? (?:at |à |um )?)"  # its end, before a time of day
# In this order, they leave a date and at most one time of day, which is written with colons.
_DATE_REWRITES = {
    r"^'|\[.*\]$| \(.*\)$": "",
    r"[\u2010-\u2013\u2212]": "-",
    r"^(\d+)[.,]0+$": "$1",
    rf"{_COMPACT}[t_ ]?([0-2]\d)([0-5]\d)([0-5]\d)($|[.z +-])": "$1-$2-$3 $4:$5:$6$7",
    rf"{_COMPACT}[t_ ]?([0-2]\d)([0-5]\d)($|[z +-])": "$1-$2-$3 $4:$5$6",
    r"^(20\d\d)(0[1-9]|1[0-2])([0-3]\d)([0-2]\d)$": "$1-$2-$3 $4:00",
    rf"{_COMPACT}($|[t ])": "$1-$2-$3$4",
    r"(\d)t(\d)": "$1 $2",
    r"([ap])\. ?m\.?": "${1}m",
    r" (?:~|≈|ca?\.|approx\.?|about|around) ?(\d\d?(?:[:.h]\d\d|h| ?[ap]m))": " $1",
    r"(:\d\d:\d\d):(\d{3,9})\b": "$1.$2",
    rf"{_DATE}(\d\d?)\.(\d\d)\.(\d\d)(?:\.\d+)?($| ?[ap]m)": "$1$2:$3:$4$5",
    rf"{_DATE}(\d\d?)(?:\.| ?h ?)(\d\d)($| ?[a-z+])": "$1$2:$3$4",
    rf"{_DATE}(\d\d?) ?(?:h|uhr)\b": "$1$2:00",
    r"(:\d\d) ?(?:h|hrs?)\b": "$1",
    r" (\d\d?) ?([ap]m)\b": " $1:00$2",
    r"(\d)(?:st|nd|rd|th|er)\b": "$1",
}
_TIME = (
    r"(?:^|[ :])(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})(?::(?<second>[0-9]{2})(?:[.,][0-9]+)?)?"
    r" ?(?:(?<half>[ap]m)\b)? ?(?<zone>etc/gmt[+-][0-9]+|[a-z]+(?:/[a-z_-]+)+|ZONES)?"
    r" ?(?:(?<sign>[+-])(?<hours>[0-9]{1,2}):?(?<minutes>[0-9]{2})?)?(?: |,|$)"
)
_THREE_PARTS = r"^(?<a>[0-9]{1,4}|\p{L}+) (?<b>[0-9]{1,2}|\p{L}+) (?<c>[0-9]{1,4})$"

MIDNIGHT = r"(?i)[t ](?:0?0:00(?::00(?:\.0+)?)?|12:00(?::00)? ?am) ?(z|utc|[+-]\d\d:?\d*)?$"

# In this order, they leave hours and minutes with a colon between them.
_CLOCK_REWRITES = {
    r"^'": "",
    # The days on which spreadsheets and databases keep a bare time of day.
    r"^(?:1899-12-3[01]|190[04]-01-01|1970-01-01)[T ]": "",
    r"(?i)^(?:~|≈|ca?\.|approx(?:\.|imately)?|about|around|at|vers|gegen|um) ?": "",
    r"(?i)^(?:12 ?)?(?:noon|midday)$": "12:00",
    r"(?i)^(?:12 ?)?midnight$": "00:00",
    r"^(\d\d?)\.(\d\d)\.(\d\d)\b": "$1:$2:$3",
    r"(?i)^(\d\d?)(?:\.| ?h ?)(\d\d)($|\D)": "$1:$2$3",
    r"(?i)^(\d\d?)(\d\d) ?(z|utc|gmt|h|hrs?|hours|[ap]\.?m\.?)$": "$1:$2 $3",
    r"(?i)^(\d\d?) ?(?:h|hrs?|uhr)\b": "$1:00",
    r"(?i)(:\d\d) ?(?:h|hrs?|hours|uhr)\b\.?": "$1",
}


def to_epochs(cells: pl.Series, order: DateOrder | None = None, *, as_days: bool = False) -> pl.Series:
    """Return each cell as seconds since the epoch, or null if it cannot be read.

    A time without a zone is UTC, and a bare date is its noon. With `as_days`, every cell gives the noon of
    the date that it names, whatever time follows.
    """
    return to_moments(cells, order, as_days=as_days)["epoch"]


def to_moments(cells: pl.Series, order: DateOrder | None = None, *, as_days: bool = False) -> pl.DataFrame:
    """Read cells as `to_epochs` does, for a caller that applies a time zone of its own.

    Each `cell` has its `epoch`, `is_local` if it states no zone, and `is_day` if it states no time of day.
    """
    parts = _split_cells(cells.drop_nulls().unique(maintain_order=True))
    midnight = _midnight(order or _infer_order(parts))
    if as_days:
        epoch = pl.coalesce(midnight, pl.col("counted") // DAY * DAY) + NOON
    else:
        epoch = pl.coalesce(pl.col("local") - _offset(parts["zone"]), "counted")
    text, is_number = pl.col("text"), pl.col("counted").is_not_null()
    is_timestamp = is_number & text.str.contains(r"^\d{9}")
    moments = parts.with_columns(local=midnight + _time_of_day(), counted=_from_number()).select(
        "cell",
        epoch=epoch,
        is_local=pl.col("zone").is_null() & pl.col("sign").is_null() & ~is_timestamp,
        is_day=pl.col("hour").is_null() & (~is_number | text.str.contains(r"^\d{5}$")),
    )
    return cells.to_frame("cell").join(moments, on="cell", how="left", maintain_order="left")


def with_time_of_day(dates: pl.Series, clocks: pl.Series) -> pl.Series:
    """Join each date to the time of day in another column, or give null if that is unreadable."""
    date, clock = pl.col("date"), pl.col("clock")
    # Databases write a bare date as its midnight. The zone may be that of either column.
    serial = date.str.extract(r"^(\d{5})(?:[.,]0)?$").cast(pl.Int32, strict=False) - SERIAL_OF_EPOCH
    day = pl.coalesce(serial.cast(pl.Date).cast(pl.String), date.str.replace(MIDNIGHT, ""))
    zone = pl.when(~clock.str.contains(r"(?i)z|utc|[+-]\d")).then(date.str.extract(MIDNIGHT))
    has_own_time = day.str.contains(r"\d:\d\d").any() & date.str.contains(r"\d:\d\d")
    joined = (
        pl.when(has_own_time | clock.is_null() | date.is_null())
        .then(date)
        .when(clock.str.contains(r"\d{4}.*\d:\d\d|^\d{9}|^\d\d?/\d\d?/\d\d ") | clock.str.starts_with(day))
        .then(clock)
        .when(clock.str.contains(r"(?i)^\d\d?(:\d\d| ?[ap]\.?m)"))
        .then(pl.concat_str(day, pl.lit(" "), clock, zone, ignore_nulls=True))
    )
    return pl.DataFrame({"date": dates, "clock": _with_colons(clocks)}).select(joined).to_series()


def with_zone(time: pl.Expr, zone: pl.Expr) -> pl.Expr:
    """Append the zone in another column to each time of day that states none."""
    is_bare = time.str.contains(r"(?i)[T\s]\d\d?(:\d\d(:\d\d([.,]\d+)?)?|[\d:.]* ?[ap]\.?m\.?|[.h]\d\d|h)$")
    return pl.when(is_bare).then(pl.concat_str(time, zone, separator=" ", ignore_nulls=True)).otherwise(time)


def _split_cells(cells: pl.Series) -> pl.DataFrame:
    """Return the groups of `_TIME` and `_THREE_PARTS` as columns, with `a`, `b` and `c` as numbers."""
    text = pl.col("cell").str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s\s+|[\t\n]", " ")
    for pattern, replacement in _DATE_REWRITES.items():
        text = text.str.replace_all(pattern, replacement)
    time = _TIME.replace("ZONES", "|".join(timezones.ABBREVIATIONS))
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    groups, date = pl.col("text").str.extract_groups(time), pl.col("text").str.replace(time, " ")
    rows = cells.to_frame("cell").with_columns(text=text).with_columns(groups.struct.unnest(), date=date)
    # Most columns hold only figures, and are spared the loading of Babel's languages.
    has_words = rows["date"].str.contains(r"\p{L}").any()
    return rows.with_columns(_date_parts(pl.col("date"), _fillers() if has_words else _FILLERS)).with_columns(
        pl.col("hour", "minute", "second", "hours", "minutes").cast(pl.Int64),
        pl.col("a", "b")
        .replace_strict(_months() if has_words else {}, default=None, return_dtype=pl.Int64)
        .name.suffix("_month"),
        pl.col("a", "b", "c").cast(pl.Int64, strict=False),
        is_year_first=a.str.contains(r"^\d{4}$") & (c.str.len_bytes() <= 2),
        is_year_last=c.str.len_bytes().is_in([2, 4]) & ~a.str.contains(r"^\d{3}"),
        is_numeric=(a + b).str.contains(r"^\d+$"),
    )


@cache
def _months() -> dict[str, int]:
    """Return each month's number under every beginning of its name that fits only that month."""
    spellings = list(_OTHER_MONTH_NAMES.items())
    for language in _MONTH_LANGUAGES:
        spellings += ((name, month) for month, names in enumerate(month_names(language), 1) for name in names)
    meanings: dict[str, set[int]] = {}
    for name, month in spellings:
        for length in range(3, len(name) + 1):
            meanings.setdefault(name[:length], set()).add(month)
    return {word: months.pop() for word, months in meanings.items() if len(months) == 1}


def _fillers() -> str:
    weekdays = weekday_names("en") + weekday_names("en", "abbreviated")
    return "|".join([_FILLERS, *(name for names in weekdays for name in names)])


def _date_parts(date: pl.Expr, fillers: str) -> pl.Expr:
    words = date.str.replace_all(rf"\b(?:{fillers})\b|[-/.,年月日년월일]", " ")
    words = words.str.replace(r"^(\d+)(\p{L}+)(\d+)", "$1 $2 $3")  # 05MAR2024
    spaced = words.str.replace_all(r"  +", " ").str.strip_chars()
    return spaced.str.extract_groups(_THREE_PARTS).struct.unnest()


def _infer_order(parts: pl.DataFrame) -> DateOrder:
    """Return the order of day and month. One date that can be read in only one way settles it."""
    cure = "say which with --date-order dmy or --date-order mdy"
    doubtful = parts.filter("is_numeric", "is_year_last").select(
        "cell", "date", dmy=_midnight("dmy"), mdy=_midnight("mdy")
    )
    dmy, mdy = pl.col("dmy"), pl.col("mdy")

    def first(*conditions: pl.Expr) -> str | None:
        return next(iter(doubtful.filter(*conditions)["cell"]), None)

    if date := first(pl.col("date").str.contains(r"^\d\d-\d\d-\d\d\b")):
        cause = f"{date!r} may begin with the day, the month or the year"
        raise AmbiguousTableError(cause, f"{cure}, or write the year in four digits", date=date)
    day_first, month_first = first(dmy.is_not_null(), mdy.is_null()), first(mdy.is_not_null(), dmy.is_null())
    if day_first and month_first:
        cause = f"{day_first!r} begins with the day but {month_first!r} with the month"
        raise AmbiguousTableError(cause, f"mend the dates, or {cure}", date=first(dmy != mdy) or day_first)
    if not (day_first or month_first) and (date := first(dmy != mdy)):
        raise AmbiguousTableError(f"{date!r} may begin with the day or the month", cure, date=date)
    return "mdy" if month_first else "dmy"


def _midnight(order: DateOrder) -> pl.Expr:
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    in_full = (c - _FIRST_YEAR_OF_TWO_DIGITS) % 100 + _FIRST_YEAR_OF_TWO_DIGITS
    year = pl.when(c < 100).then(in_full).otherwise(c)
    second_as_month = pl.coalesce("b_month", b)
    is_month_first = pl.col("a_month").is_not_null() | (pl.col("is_numeric") & (order == "mdy"))
    iso = (
        pl.when("is_year_first")
        .then(pl.format("{}-{}-{}", a, second_as_month, c))
        .when("is_year_last", is_month_first)
        .then(pl.format("{}-{}-{}", year, pl.coalesce("a_month", a), b))
        .when("is_year_last")
        .then(pl.format("{}-{}-{}", year, second_as_month, a))
    )
    return iso.str.to_date("%Y-%m-%d", strict=False).cast(pl.Int64) * DAY


def _time_of_day() -> pl.Expr:
    hour, minute, half = pl.col("hour"), pl.col("minute"), pl.col("half")
    second = pl.col("second").fill_null(0)
    of_24 = pl.when(half == "pm").then(hour % 12 + 12).when(half == "am").then(hour % 12).otherwise(hour)
    seconds = of_24 * HOUR + minute * MINUTE + second
    is_valid = (seconds <= DAY) & (minute < 60) & (second <= 60) & (half.is_null() | (hour <= 12))
    return pl.when(hour.is_null()).then(NOON).when(is_valid).then(seconds)


def _offset(zones: pl.Series) -> pl.Expr:
    """Return seconds east of UTC. An offset that is written out wins over any name before it."""
    zone, local = pl.col("zone"), pl.col("local")
    known = {name: round(hours * HOUR) for name, hours in timezones.ABBREVIATIONS.items()}
    named = zone.fill_null("utc").replace_strict(known, default=None, return_dtype=pl.Int64)
    for name in zones.filter(zones.str.contains("/")).unique():
        if proper := timezones.iana_names().get(name):
            named = pl.when(zone == name).then(local - timezones.epoch_in(local, proper)).otherwise(named)
    size = pl.col("hours") * HOUR + pl.col("minutes").fill_null(0) * MINUTE
    written = pl.when(size <= 14 * HOUR).then(pl.when(pl.col("sign") == "-").then(-size).otherwise(size))
    return pl.when(pl.col("sign").is_null()).then(named).otherwise(written)


def _from_number() -> pl.Expr:
    """Read a spreadsheet's count of days, or seconds, milli-, micro- or nanoseconds since the epoch."""
    text = pl.col("text")
    digits = text.str.extract(r"^([0-9]+)(?:[.,][0-9]+)?$").str.len_bytes()
    value = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    is_serial = digits == 5
    has_times = (is_serial & (value % 1 != 0)).any()
    serial = ((value - SERIAL_OF_EPOCH) * DAY).round() + pl.when(has_times).then(0).otherwise(NOON)
    per_second = digits.replace_strict(_PER_SECOND_BY_DIGITS, default=None)
    return pl.when(is_serial).then(serial).otherwise(value // per_second).cast(pl.Int64, strict=False)


def _with_colons(clocks: pl.Series) -> pl.Series:
    clock = pl.col("clock")
    rewritten = clock
    for pattern, replacement in _CLOCK_REWRITES.items():
        rewritten = rewritten.str.replace(pattern, replacement)
    rows = clocks.to_frame("clock").select(values.text(clock))
    rows = rows.select(clock=pl.coalesce(_from_fraction(clock), rewritten))
    return rows.select(pl.coalesce(_from_digits(clock), clock)).to_series()


def _from_fraction(clock: pl.Expr) -> pl.Expr:
    """Read a fraction of a day, which is what a spreadsheet's time shows when it has lost its format."""
    fraction = clock.str.extract(r"^(0[.,]\d+)$").str.replace(",", ".").cast(pl.Float64, strict=False)
    seconds = (fraction * DAY).round().cast(pl.Int64)
    return pl.when(clock.str.contains(r"^0[.,]\d{3}").any()).then(pl.from_epoch(seconds).dt.to_string("%T"))


def _from_digits(clock: pl.Expr) -> pl.Expr:
    """Read bare digits. Numbers lose leading zeros, so the longest tells HH from HHMM and HHMMSS."""
    digits = clock.str.extract(r"^([0-9]{1,6})(?:[.,]0)?$")
    largest, longest = digits.cast(pl.Int64).max(), digits.str.len_bytes().max()
    hhmmss = (
        pl.when(longest <= 2, largest <= 24)
        .then(digits.str.zfill(2) + "0000")
        .when(longest <= 4)
        .then(digits.str.zfill(4) + "00")
        .otherwise(digits.str.zfill(6))
    )
    # Many other numbers mean that the column holds something else, such as durations.
    is_clock = hhmmss.str.contains(r"^([01]\d|2[0-4])[0-5]\d[0-5]\d$")
    return pl.when(is_clock.mean() > 0.5).then(hhmmss.str.replace(r"(..)(..)(..)", "$1:$2:$3"))
