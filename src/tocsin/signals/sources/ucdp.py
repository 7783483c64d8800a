"""The Uppsala Conflict Data Program: files of its Georeferenced Event Dataset and its candidate events."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from tocsin._core.clock import DAY
from tocsin.documents import Document
from tocsin.formats.tables import dates, values
from tocsin.formats.tables.dates import DateOrder
from tocsin.geo import countries
from tocsin.signals.batch import Batch, first_fault
from tocsin.signals.source import Source
from tocsin.signals.sources import codebooks
from tocsin.signals.sources.codebooks import Codebook

NAME = "ucdp"
SEVERITY_PER_DEATH = 0.04  # as for ACLED
# The theme of an event that is known only to a span of over a week. It is dated on the span's first day.
UNCERTAIN_DATE = "uncertain_date"

# By `where_prec`: the place, within 25 km, a district, a region, a wider area, the country, at sea.
_PRECISIONS = {1: "city", 2: "city", 3: "admin1", 4: "admin1", 5: "country", 6: "country", 7: "country"}
_CONFIDENCES = {1: 0.9, 2: 0.75, 3: 0.65, 4: 0.6, 5: 0.4, 6: 0.4, 7: 0.4}
_IN_A_REGION, _IN_THE_COUNTRY, _AT_SEA = 4, 6, 7
_KNOWN_TO_THE_WEEK = 3  # `date_prec`; 4 is a month, and 5 up to a year
_TYPES = {1: "State-based conflict", 2: "Non-state conflict", 3: "One-sided violence"}
_NOTES_WITHOUT = {
    "id": codebooks.note_without_ids("UCDP", "id"),
    "where_prec": "The UCDP table has no where_prec, so its events shade their regions or countries.",
}
_TEXT_COLUMNS = (
    "id",
    "code_status",
    "dyad_name",
    "source_office",
    "source_headline",
    "where_coordinates",
    "adm_1",
)


def read(document: Document, _options: object = None, date_order: DateOrder | None = None) -> Batch | None:
    """Read a table of UCDP's events, or return None if the file is something else."""
    codebook = Codebook.from_file(Path(__file__).with_name("ucdp.toml"))
    batch = codebook.load(document, lambda table: normalise(codebook.read(table), date_order))
    return batch and _with_coverage(batch)


def normalise(rows: pl.DataFrame, date_order: dates.DateOrder | None = None) -> Batch:
    """Normalise rows that hold the text of each field of the codebook."""
    rows = rows.with_columns(values.text(pl.col(*_TEXT_COLUMNS, "where_prec", "date_start", "date_end")))
    # Both columns together, since a date in either may settle the order of day and month.
    days = dates.to_epochs(pl.concat([rows["date_start"], rows["date_end"]]), date_order, as_days=True)
    rows = rows.with_columns(
        first_day=days.head(rows.height),
        last_day=days.slice(rows.height),
        lat=values.number(pl.col("latitude")),
        lon=values.number(pl.col("longitude")),
        level=_where_prec(),
        violence=values.count(pl.col("type_of_violence")).replace_strict(_TYPES, default="Armed violence"),
        outlet_domains=_split("source_office").list.unique(maintain_order=True),
    ).with_columns(
        ts_epoch_s=pl.when(pl.col("date_start").is_null()).then("last_day").otherwise("first_day"),
        violence=pl.col("violence").fill_null("Armed violence"),
    )
    problems = {
        "too few columns": pl.col("excess") < 0,
        "too many columns": pl.col("excess") > 0,
        "where_prec is not 1 to 7": ~pl.col("level").is_in(list(_PRECISIONS)).fill_null(False),
    }
    if rows["id"].is_null().all():
        rows = rows.with_columns(key=codebooks.content_keys(rows, "ts_epoch_s", "lat", "lon"))
    else:
        rows = rows.with_columns(key=codebooks.whole_number(pl.col("id")))
    candidates = rows.with_columns(
        problem=first_fault(problems),
        source_event_id="key",
        kind=pl.lit("conflict"),
        themes=_themes(),
        location_precision=pl.col("level").replace_strict(_PRECISIONS, default=None),
        location_confidence=pl.col("level").replace_strict(_CONFIDENCES, default=None),
        country_iso=_country(rows),
        admin1=pl.when(pl.col("level") <= _IN_A_REGION).then("adm_1"),
        article_count=values.count(pl.col("number_of_sources")).fill_null(1).clip(1, 2**31),
        distinct_source_count=pl.col("outlet_domains").list.len().clip(1),
        severity=(values.count(pl.col("best")).fill_null(0) * SEVERITY_PER_DEATH).clip(0, 1),
        headline=_headline(),
        # Rows do not name their release. Any version at all keeps a candidate from replacing a vetted event.
        version=pl.when(values.slug(pl.col("code_status")) == "clear").then(pl.lit(0, pl.Int64)),
    )
    fields = (pl.format("row {}", "row"), "id", "date_start", "where_prec", "latitude", "longitude")
    batch = Batch.of(NAME, candidates, excerpt=pl.concat_str(*fields, separator=" | ", ignore_nulls=True))
    notes = (note for field, note in _NOTES_WITHOUT.items() if codebooks.is_absent(rows[field]))
    return replace(batch, notes=tuple(notes))


def _with_coverage(batch: Batch) -> Batch:
    """Cover the first to the last event with a sure date, since an unsure one may lie months earlier."""
    dated = batch.records.filter(~pl.col("themes").list.contains(UNCERTAIN_DATE))
    return replace(
        batch, coverage=Batch(dated).covering_its_records(NAME, codebooks.coverage_feed(NAME, dated)).coverage
    )


def _where_prec() -> pl.Expr:
    """Return `where_prec`. Without it no row is a point: it is in its region if it names one."""
    unstated = pl.when(pl.col("adm_1").is_null()).then(_IN_THE_COUNTRY).otherwise(_IN_A_REGION)
    return (
        pl.when(pl.col("where_prec").is_null()).then(unstated).otherwise(values.count(pl.col("where_prec")))
    )


def _split(column: str) -> pl.Expr:
    entries = pl.col(column).fill_null("").str.split(";")
    return entries.list.eval(pl.element().str.strip_chars(' "').replace("", None)).list.drop_nulls()


def _has_uncertain_date() -> pl.Expr:
    is_long = pl.col("last_day") - pl.col("first_day") > 7 * DAY
    return ((values.count(pl.col("date_prec")) > _KNOWN_TO_THE_WEEK) | is_long).fill_null(False)


def _themes() -> pl.Expr:
    # A candidate event that UCDP has still to vet has a status such as "Check deaths".
    is_unconfirmed = pl.col("code_status").str.contains("(?i)check")
    return pl.concat_list(
        pl.lit(NAME),
        values.slug(pl.col("violence")),
        pl.when(is_unconfirmed).then(pl.lit("unconfirmed")),
        pl.when(_has_uncertain_date()).then(pl.lit(UNCERTAIN_DATE)),
    ).list.drop_nulls()


def _headline() -> pl.Expr:
    """Return the title of the first report or, for the older events that have none, a label."""
    what = pl.concat_str("violence", "dyad_name", separator=": ", ignore_nulls=True)
    label = pl.concat_str(what, "where_coordinates", separator=" — ", ignore_nulls=True)
    first, last = (pl.from_epoch(name).dt.date() for name in ("first_day", "last_day"))
    span = pl.when(last > first).then(pl.format("(between {} and {})", first, last))
    title = pl.coalesce(_split("source_headline").list.first(), label)
    return pl.concat_str(title, span, separator=" ", ignore_nulls=True)


def _country(rows: pl.DataFrame) -> pl.Expr:
    # UCDP adds former names, as in "Myanmar (Burma)".
    named = {name: countries.iso3(name.partition("(")[0]) for name in rows["country"].drop_nulls().unique()}
    iso3 = rows["country"].replace_strict(named, default=None, return_dtype=pl.String)
    if len(unknown := iso3.is_null().arg_true()):
        iso3 = iso3.scatter(unknown, codebooks.countries_at(rows["lat"][unknown], rows["lon"][unknown]))
    return (
        pl.when(pl.col("level") == _AT_SEA)
        .then(pl.lit(""))
        # UCDP files these under Israel, and a region is shaded only within its own country.
        .when(pl.col("adm_1").str.contains("(?i)^(gaza strip|west bank)$"))
        .then(pl.lit("PSE"))
        .otherwise(iso3.fill_null(""))
    )


SOURCE = Source(name=NAME, title="UCDP", read=read, revises=True)
