"""The normaliser of a user's rows, including the choice of a time zone for each."""

from collections.abc import Mapping
from contextlib import suppress

import polars as pl

from tocsin.formats.tables import dates, timezones, values
from tocsin.formats.tables.delimited import header_key
from tocsin.formats.tables.table import AmbiguousTableError, Table
from tocsin.signals import record
from tocsin.signals.batch import MAX_KEY_BYTES, Batch, first_fault
from tocsin.signals.sources.user import places
from tocsin.signals.sources.user.columns import FIELDS, PLACE_NAMES, vocabulary

NAME = "user"
MAX_TITLE = 300
MAX_URL = 2048
MAX_THEME = 60

_ZONES_SHOWN = 3
# A sheet shows a bare date among times as its midnight. Real midnights are seldom a larger share than this.
_MAX_MIDNIGHT_SHARE = 0.25

_SWAPPED = (
    "Most rows lie at sea, and would lie on land with latitude and longitude swapped. "
    "If that is the mistake, load the file again with the two columns exchanged."
)


def parse(
    table: Table,
    columns: Mapping[str, int],
    *,
    date_order: dates.DateOrder | None,
    timezone: str | None,
    is_sheet: bool,
) -> tuple[pl.DataFrame, list[str]]:
    """Return each field's text with the time and position that it gives, and notes on what was assumed."""
    headers = {field: table.header[index] for field, index in columns.items()}
    cells = table.read(columns)
    absent = [name for name in FIELDS if name not in cells.columns]
    cells = cells.with_columns(pl.lit(None, pl.String).alias(name) for name in absent)
    position, place_notes = _read_positions(cells, columns, headers)
    rows = cells.rename({"lat": "lat_text", "lon": "lon_text"}).hstack(position)
    moments, time_notes = _read_times(rows, headers, order=date_order, timezone=timezone, is_sheet=is_sheet)
    rows = rows.hstack(moments).with_columns(version=_read_versions(cells["updated"], date_order))
    _check_readable(rows, headers)
    return rows, time_notes + place_notes


def normalise(rows: pl.DataFrame, name: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the good rows and the failures of the others. `name` is what the log calls the table.

    A good row has a record's fields, and also `own_id` and `written`, from which `keys.with_keys` makes its
    key. Its `themes` do not have the name of the data set yet.
    """
    rows = rows.with_columns(values.text(pl.col("id", "kind", "title", "url", "precision")))
    word, link = (
        values.slug(pl.col("kind")).str.head(MAX_THEME),
        pl.col("url").str.replace(r"^www\.", "https://www."),
    )
    stated = values.slug(pl.col("precision")).replace_strict(_by_word(vocabulary().precisions), default=None)
    # A place that was found by its name is never finer than that name.
    is_overstated = pl.col("lat_text").is_null() & (_rank(stated) > _rank(pl.col("extent")))
    precision = pl.when(pl.col("precision").is_null() | is_overstated).then("extent").otherwise(stated)
    outlet = pl.when(link.str.len_bytes() <= MAX_URL).then(record.outlet_of(link))
    candidates = rows.with_columns(
        problem=_problem(),
        source_event_id=pl.int_range(pl.len()).cast(pl.String),
        # A column of whole numbers with a gap in it comes out of pandas as 7.0.
        own_id=pl.col("id").str.replace(r"^(\d+)[.,]0$", "$1"),
        kind=word.replace_strict(_by_word(vocabulary().kinds), default=None).fill_null("other"),
        # The user's own word stays as a theme, so that it can be filtered by.
        themes=pl.concat_list(pl.when(~word.is_in(record.KINDS)).then(word)).list.drop_nulls(),
        location_precision=precision,
        location_confidence=precision.replace_strict(record.CONFIDENCES, default=None),
        headline=pl.col("title").str.head(MAX_TITLE),
        outlet_domains=pl.concat_list(outlet).list.drop_nulls(),
        urls=pl.concat_list(pl.when(outlet.is_not_null()).then(link)).list.drop_nulls(),
    )
    place = pl.coalesce("lat_text", *PLACE_NAMES)
    time = pl.concat_str("time", "hour", separator=" ", ignore_nulls=True)
    texts = (
        text.fill_null("") for text in (pl.col("id"), time, place, pl.col("lon_text"), pl.col("precision"))
    )
    excerpt = pl.concat_str(pl.format("{} row {}", pl.lit(name), "row"), *texts, separator=" | ")
    checked = Batch.of(NAME, candidates, excerpt=excerpt.str.strip_chars_end(" |"))
    extra = candidates.select("own_id", "written", "local_zone")[
        checked.records["source_event_id"].cast(pl.UInt32)
    ]
    return checked.records.hstack(extra), checked.failures


def _read_positions(
    cells: pl.DataFrame, columns: Mapping[str, int], headers: Mapping[str, str]
) -> tuple[pl.DataFrame, list[str]]:
    if "lat" not in columns:
        are_cities = header_key(headers.get("city", "")) not in vocabulary().words["any_place"].split()
        return places.from_names(cells, are_cities=are_cities)
    if columns["lat"] == columns["lon"]:
        position = places.from_one_column(cells["lat"], headers["lat"])
    else:
        position = places.from_coordinates(cells["lat"], cells["lon"])
    country = places.countries_at(position["lat"], position["lon"])
    position = position.with_columns(country_iso=country, place_problem=pl.lit(None, pl.String))
    return position, [_SWAPPED] if places.seem_swapped(position) else []


def _read_times(
    cells: pl.DataFrame,
    headers: Mapping[str, str],
    *,
    order: dates.DateOrder | None,
    timezone: str | None,
    is_sheet: bool,
) -> tuple[pl.DataFrame, list[str]]:
    """Read the times of rows that have `lat`, `lon` and each field's text, and note what was assumed.

    The result has `ts_epoch_s`; `written`, which takes a time that states no zone as UTC; and `local_zone`,
    the zone that such a time was read in.
    """
    date = cells["time"]
    if "month" in headers:
        parts = pl.col("time", "month", "day").str.replace(r"[.,]0$", "")
        date = cells.select(pl.concat_str(parts, separator="-")).to_series()
    if "minute" in headers:
        hour, minute = (pl.col(name).str.extract(r"^(\d\d?)(?:[.,]0)?$") for name in ("hour", "minute"))
        cells = cells.with_columns(hour=pl.coalesce(hour + ":" + minute.str.zfill(2), "hour"))
    text = dates.with_time_of_day(date, cells["hour"]) if "hour" in headers else date
    stated = _stated_zone(headers)
    # Next to a time that says it is UTC, a column of zones is only that of the place.
    if "zone" in headers and not timezone and not (stated and stated[0] == timezones.UTC):
        text = cells.select(dates.with_zone(pl.lit(text), values.text(pl.col("zone")))).to_series()
    moments = dates.to_moments(text, order)

    is_midnight = date.str.contains(dates.MIDNIGHT) | date.str.contains(r"^\d{8}0{6}$")
    share = is_midnight.mean()
    are_dates = isinstance(share, float) and (share == 1 or (is_sheet and share > _MAX_MIDNIGHT_SHARE))
    is_day = moments["is_day"] | (is_midnight & (text == date) & are_dates)
    is_local = (moments["is_local"] & ~is_day & moments["epoch"].is_not_null()).fill_null(False)

    zone, notes = pl.repeat(None, cells.height, dtype=pl.String, eager=True), []
    if is_local.any():
        given = (timezone, "as you chose") if timezone else stated
        everywhere = pl.lit(given[0] if given else timezones.at_positions(cells["lat"], cells["lon"]))
        zone = pl.select(pl.when(is_local).then(everywhere)).to_series()
        if zone.count():
            notes.append(f"Times were read as {given[0]}, {given[1]}." if given else _local_time_note(zone))
    if "hour" in headers and (count := (is_day & moments["epoch"].is_not_null()).sum()):
        notes.append(f"Rows with no time of day in {headers['hour']!r} are stored by their date: {count:,}.")
    written = moments["epoch"]
    return pl.DataFrame(
        {"ts_epoch_s": timezones.to_utc(written, zone), "written": written, "local_zone": zone}
    ), notes


def _stated_zone(headers: Mapping[str, str]) -> tuple[str, str] | None:
    """Return the zone that a header states, with the reason to give the user."""
    for header in (headers[field] for field in ("hour", "time") if field in headers):
        if zone := timezones.in_header(header):
            return zone, f"as the header {header!r} says"
        if header_key(header) in vocabulary().words["utc"].split():
            return timezones.UTC, f"as a column named {header!r} usually is"
    return None


def _local_time_note(zone: pl.Series) -> str:
    names = zone.drop_nulls().unique(maintain_order=True)
    listed = ", ".join(names.head(_ZONES_SHOWN)) + (", …" if len(names) > _ZONES_SHOWN else "")
    return (
        f"Times that state no zone were read as local time at each row's place ({listed}). "
        "If they are UTC or another zone's, load the file again with that time zone (--timezone)."
    )


def _read_versions(cells: pl.Series, order: dates.DateOrder | None) -> pl.Series:
    """Return when each row was last edited, in milliseconds. Ambiguous dates here are ignored."""
    with suppress(AmbiguousTableError):
        if cells.count():
            return dates.to_epochs(cells, order) * 1000
    return pl.repeat(None, len(cells), dtype=pl.Int64, eager=True)


def _rank(precision: pl.Expr) -> pl.Expr:
    return precision.replace_strict(record.PRECISIONS, range(len(record.PRECISIONS)), default=None)


def _check_readable(rows: pl.DataFrame, headers: Mapping[str, str]) -> None:
    """Raise if a column holds nothing readable. It is then the wrong one, which the log would not say."""
    rows = rows.filter(pl.col("excess") <= 0)
    checks = (
        ("time", "time", pl.col("ts_epoch_s").is_not_null(), "a time such as 2025-01-31 14:00"),
        ("lat", "lat_text", pl.col("lat").abs() <= 90, "a latitude in degrees (WGS84)"),
        ("lon", "lon_text", pl.col("lon").abs() <= 180, "a longitude in degrees (WGS84)"),
    )
    for field, text, is_read, meaning in checks:
        if field in headers and rows.height and rows.filter(is_read).is_empty():
            if field == "time" and "hour" in headers and _has_dates(rows["time"]):
                field, text, meaning = "hour", "hour", "a time of day such as 14:00"
            value = next((repr(cell[:40]) for cell in rows[text].drop_nulls()), "nothing")
            leave_out = ", or leave it out with --column hour=-" if field == "hour" else ""
            raise AmbiguousTableError(
                f"the column {headers[field]!r} holds {value}, not {meaning}",
                f"convert it, or name another with --column {field}=HEADER{leave_out}",
            )


def _has_dates(cells: pl.Series) -> bool:
    return bool(dates.to_epochs(cells, "dmy").count() or dates.to_epochs(cells, "mdy").count())


def _problem() -> pl.Expr:
    faults = {
        "too many columns": pl.col("excess") > 0,
        "unreadable coordinates": pl.any_horizontal(
            pl.col(name).is_null() & values.text(pl.col(f"{name}_text")).is_not_null()
            for name in ("lat", "lon")
        ),
        "coordinates are 0, 0": (pl.col("lat") == 0) & (pl.col("lon") == 0),
        # Some police forces write this for an unknown position. It is in the open Atlantic too.
        "coordinates are -1, -1": (pl.col("lat") == -1) & (pl.col("lon") == -1),
        "a spreadsheet has rounded the id": pl.col("id").str.contains(r"^\d([.,]\d+)?E\+\d+$"),
        "id too long": pl.col("id").str.len_bytes() > MAX_KEY_BYTES - 4 * MAX_THEME,
    }
    return pl.coalesce(first_fault(faults), "place_problem")


def _by_word(table: dict[str, str]) -> dict[str, str]:
    return {word: meaning for meaning, words in table.items() for word in words.split()}
