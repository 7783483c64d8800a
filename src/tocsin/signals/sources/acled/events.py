"""The reader of ACLED's rows, from a file or from its API.

ACLED's `notes` must not be stored, so that column is never selected. A broken row can still push it into
another column. Therefore a row that seems shifted fails, prose is not kept as a label, and the log gets only
values that were understood.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

import polars as pl

from tocsin.documents import Document
from tocsin.formats.tables import dates, values
from tocsin.formats.tables.dates import DateOrder
from tocsin.formats.tables.table import Table
from tocsin.geo import countries
from tocsin.signals.batch import Batch, first_fault
from tocsin.signals.sources.codebooks import (
    Codebook,
    content_keys,
    countries_at,
    coverage_feed,
    note_without_ids,
)

NAME = "acled"
SEVERITY_PER_FATALITY = 0.04

_TYPES = ("disorder_type", "event_type", "sub_event_type")
_PRECISIONS = {1: "city", 2: "admin1", 3: "country"}
_CONFIDENCES = {1: 0.9, 2: 0.65, 3: 0.4}
# Without the column, a position may be only the capital of the region, so none is drawn as a point.
_UNSTATED_PRECISION = 2
_NOTES_WITHOUT = {
    "event_id_cnty": note_without_ids("ACLED", "event_id_cnty"),
    "geo_precision": "The ACLED table has no geo_precision, so its events shade their regions.",
}
# More than any event has; the column after it holds a Unix time.
_MAX_FATALITIES = 1_000_000
_PROSE = r"^On \d|^(?:\S+ ){3,}\S*\p{Ll}{4}[.!?]$|^.{150}"
_SEA = r"(?i)\b(sea|ocean|gulf)\b"

# Only ACLED names events so. Anyone may write "Protests" or "Riots", so those need more of its columns.
_OWN_TYPES = {"explosions_remote_violence", "violence_against_civilians", "strategic_developments"}


class AcledCodebook(Codebook):
    kinds: dict[str, list[str]]  # for each kind of record, the slugs of its event types


def codebook() -> AcledCodebook:
    return AcledCodebook.from_file(Path(__file__).with_name("codebook.toml"))


def read(document: Document, _options: object = None, date_order: DateOrder | None = None) -> Batch | None:
    """Read an export, or return None if the file is something else."""
    batch = codebook().load(
        document, lambda table: normalise(table, date_order), is_extract=_has_acled_event_types
    )
    return batch and batch.covering_its_records(NAME, coverage_feed(NAME, batch.records))


def normalise(table: Table, date_order: dates.DateOrder | None = None) -> Batch:
    """Make records of a table that has ACLED's columns."""
    columns, rows = codebook().indexes(table.header), codebook().read(table)
    parsed = rows.with_columns(
        *_by_distinct(rows.select(_TYPES), _classify),
        *_by_distinct(rows.select("admin1"), lambda labels: labels.select(_label(pl.col("admin1")))),
        *_by_distinct(rows.select("source"), lambda sources: sources.select(outlet_domains=_outlets())),
        ts_epoch_s=dates.to_epochs(rows["event_date"], date_order, as_days=True),
        lat=values.number(pl.col("latitude")),
        lon=values.number(pl.col("longitude")),
        level=values.count(pl.col("geo_precision")) if "geo_precision" in columns else _UNSTATED_PRECISION,
        deaths=values.count(pl.col("fatalities")),
    )
    if "event_id_cnty" not in columns:
        keys = content_keys(parsed, "ts_epoch_s", "kind", "lat", "lon")
        parsed = parsed.with_columns(event_id_cnty=keys)
    candidates = parsed.with_columns(
        problem=_problem(),
        source_event_id="event_id_cnty",
        location_precision=pl.col("level").replace_strict(_PRECISIONS, default=None),
        location_confidence=pl.col("level").replace_strict(_CONFIDENCES, default=None),
        country_iso=_country(parsed, has_number="iso" in columns),
        article_count=pl.col("outlet_domains").list.len(),
        distinct_source_count=pl.col("outlet_domains").list.len(),
        version=dates.to_epochs(rows["timestamp"], date_order or "dmy") * 1000,
        severity=(pl.col("deaths").fill_null(0) * SEVERITY_PER_FATALITY).clip(0, 1),
    )
    notes = tuple(note for column, note in _NOTES_WITHOUT.items() if column not in columns)
    return replace(Batch.of(NAME, candidates, excerpt=_excerpt()), notes=notes)


def _by_distinct(rows: pl.DataFrame, read: Callable[[pl.DataFrame], pl.DataFrame]) -> pl.DataFrame:
    """Apply `read` to each distinct row only once, since labels repeat thousands of times."""
    distinct = rows.unique()
    indexes = rows.join(distinct.with_row_index(), on=rows.columns, nulls_equal=True, maintain_order="left")
    return read(distinct)[indexes["index"]]


def _classify(types: pl.DataFrame) -> pl.DataFrame:
    slugs = [values.slug(pl.col(name)) for name in _TYPES]
    return types.select(_label(pl.all())).select(
        kind=values.slug(pl.col("event_type")).replace_strict(_kinds(), default="other").fill_null("other"),
        themes=pl.concat_list(pl.lit(NAME), *slugs).list.drop_nulls().list.unique(maintain_order=True),
        headline=pl.coalesce("sub_event_type", "event_type"),
    )


def _label(cell: pl.Expr) -> pl.Expr:
    """Return a cell's text, or null if it is prose and so may be part of the notes."""
    text = values.text(cell)
    return pl.when(~text.str.contains(_PROSE)).then(text)


def _outlets() -> pl.Expr:
    listed = pl.when(~pl.col("source").str.contains(r"^On \d")).then("source").fill_null("")
    return listed.str.split(";").list.eval(_label(pl.element())).list.drop_nulls()


def _problem() -> pl.Expr:
    has_deaths = values.text(pl.col("fatalities")).is_not_null()
    faults = {
        "too few columns": pl.col("excess") < 0,
        "too many columns": pl.col("excess") > 0,
        "bad id": ~pl.col("event_id_cnty").str.contains(r"^[\w.:-]{1,64}$"),
        "unreadable coordinates": (pl.col("lat").is_null() & pl.col("latitude").is_not_null())
        | (pl.col("lon").is_null() & pl.col("longitude").is_not_null()),
        "geo_precision is not 1, 2 or 3": ~pl.col("level").is_in(list(_PRECISIONS)).fill_null(False),
        "fatalities is not a count": has_deaths & ~(pl.col("deaths") < _MAX_FATALITIES).fill_null(False),
    }
    return first_fault(faults)


def _country(rows: pl.DataFrame, *, has_number: bool) -> pl.Expr:
    if has_number:
        codes = dict(countries.table().select("numeric", "iso3").drop_nulls().iter_rows())
        iso3 = values.count(pl.col("iso")).replace_strict(codes, default=None)
    elif rows["iso3"].is_null().all() and rows["country"].is_null().all():
        iso3 = pl.lit(countries_at(rows["lat"], rows["lon"]))
    else:
        name = pl.coalesce("iso3", "country")
        found = {text: countries.iso3(text) for text in rows.select(name.drop_nulls().unique()).to_series()}
        iso3 = name.replace_strict(found, default=None, return_dtype=pl.String)
    is_at_sea = pl.col("country").str.contains(_SEA)
    return pl.when(is_at_sea).then(pl.lit("")).otherwise(iso3.fill_null(""))


def _excerpt() -> pl.Expr:
    key = pl.col("event_id_cnty").str.extract(r"^(?:[A-Z]{3}\d+|\d+[A-Z]{3})$", 0)
    day = pl.from_epoch("ts_epoch_s").dt.date()
    return pl.concat_str(
        pl.coalesce(key, pl.format("row {}", "row")), day, "lat", "lon", separator=" | ", ignore_nulls=True
    )


@cache
def _kinds() -> dict[str, str]:
    """Return the kind of record for the slug of each event type."""
    return {event_type: kind for kind, types in codebook().kinds.items() for event_type in types}


def _has_acled_event_types(table: Table) -> bool:
    """Recognise an extract by its values, where it has only columns that any table might have."""
    index = codebook().indexes(table.header).get("event_type")
    score = codebook().score(table.header)
    if index is None or score < 2:
        return False
    slugs = table.read({"type": index}).select(values.slug(pl.col("type").unique()).drop_nulls())
    types = set(slugs["type"])
    return bool(types if score > 2 else types & _OWN_TYPES) and types <= _kinds().keys()
