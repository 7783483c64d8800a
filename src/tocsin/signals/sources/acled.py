"""ACLED (Armed Conflict Location & Event Data): the reader of its rows, and the client of its API.

ACLED's `notes` must not be stored, so that column is never selected. A broken row can still push it into
another column. Therefore a row that seems shifted fails, prose is not kept as a label, and the log gets only
values that were understood.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import cache
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
import polars as pl
from msgspec import UNSET, UnsetType

from tocsin._core.clock import DAY, HOUR, MINUTE, Span, to_datetime, to_epoch
from tocsin.config import Options, Url
from tocsin.documents import JSON_ERRORS, Document
from tocsin.errors import FeedError, InputError, PartialError, RateLimitError, RefusedError, RejectedError
from tocsin.formats.tables import dates, json_rows, values
from tocsin.formats.tables.dates import DateOrder
from tocsin.formats.tables.table import Table
from tocsin.geo import countries
from tocsin.signals.batch import Batch, Covered, Outcome, first_fault
from tocsin.signals.source import Feed, Poll, Source
from tocsin.signals.sources.codebooks import (
    Codebook,
    content_keys,
    countries_at,
    coverage_feed,
    note_without_ids,
)

NAME = "acled"
SEVERITY_PER_FATALITY = 0.04

EMAIL = "TOCSIN_ACLED_EMAIL"
PASSWORD = "TOCSIN_ACLED_PASSWORD"

TIMEOUT = 60
RENEWAL_MARGIN = 300

# A row's timestamp is when it was entered, which can be days before the weekly release shows it.
RELEASE_LAG = 7 * DAY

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

_CHECK_ADDRESSES = "Check token_url and api_url under [sources.acled]; if they are right, ACLED is at fault."
_CHECK_FIREWALL = (
    "This says nothing of the password. It blocks the addresses of some data centres and VPNs: "
    "ask ACLED to admit yours, or load its exports instead."
)
_CHECK_ACCESS = "Sign in at acleddata.com, accept its terms, and check that the account may use the API."
_CHECK_ACCESS_OR_FIREWALL = (
    f"The password is right. {_CHECK_ACCESS} If so, ask ACLED whether its firewall blocks you."
)


class AcledOptions(Options, frozen=True):
    """The table `[sources.acled]` of tocsin.toml. The login is read only from the environment."""

    token_url: Url = "https://acleddata.com/oauth/token"
    api_url: Url = "https://acleddata.com/api"
    days: Annotated[int, msgspec.Meta(ge=1, le=36_500)] = 14
    # A fixed range, both days included, in place of the last `days`.
    first_day: date | None = None
    last_day: date | None = None
    page_size: Annotated[int, msgspec.Meta(ge=1, le=5000)] = 5000

    def __post_init__(self) -> None:
        if self.first_day and self.last_day and self.last_day < self.first_day:
            raise ValueError("last_day is before first_day")


class AcledCodebook(Codebook):
    kinds: dict[str, list[str]]  # for each kind of record, the slugs of its event types


def codebook() -> AcledCodebook:
    return AcledCodebook.from_file(Path(__file__).with_name("acled.toml"))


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


class Grant(msgspec.Struct):
    access_token: Annotated[str, msgspec.Meta(pattern=r"^[!-~]+\Z")]
    expires_in: int = DAY
    refresh_token: str | None = None

    def __repr__(self) -> str:
        return "Grant(...)"  # the tokens must reach no log


class Page(msgspec.Struct):
    """One page of rows. `count` is not read, since it is sent only when asked for."""

    success: bool = True
    data: list[dict[str, Any]] | None = None
    next_cursor: str | int | UnsetType | None = UNSET
    data_query_restrictions: Any = None
    error: Any = None
    message: Any = None


class Api:
    """The API for the length of one poll. The login outlives it, in the feed's memory, and renews itself."""

    def __init__(self, context: Poll) -> None:
        self._context = context
        self.was_cut_short = False
        self.newest_day_allowed: str | None = None

    def rows(self, endpoint: str, query: Mapping[str, str]) -> Iterator[list[dict[str, Any]]]:
        """Yield the rows of a query page by page, by cursor or, if the reply has none, by page number."""
        size = self._context.options.page_size
        position, number, seen = {"cursor": "0"}, 1, set[str]()
        while True:
            page = self._page(endpoint, {**query, "_format": "json", "limit": str(size), **position})
            if not page.data:
                return
            ids = {str(row.get("event_id_cnty")) for row in page.data}
            # A server that ignores the position would send the same rows for ever.
            if ids <= seen and (len(ids) == size or page.next_cursor not in (None, UNSET)):
                self.was_cut_short = True
            if ids <= seen:
                return
            seen |= ids
            yield page.data
            number += 1
            if page.next_cursor in (None, "") or (page.next_cursor is UNSET and len(page.data) < size):
                return
            position = (
                {"page": str(number)} if page.next_cursor is UNSET else {"cursor": str(page.next_cursor)}
            )

    def _page(self, endpoint: str, query: Mapping[str, str]) -> Page:
        try:
            body = self._get(endpoint, query)
        except RefusedError as error:
            if error.cure:  # the login itself was refused, and not an old token
                raise
            del self._context.memory["login"]
            body = self._get(endpoint, query, cure=_CHECK_ACCESS_OR_FIREWALL)
        try:
            page = msgspec.json.decode(body, type=Page, strict=False)
        except JSON_ERRORS:
            raise FeedError("ACLED's reply is not a page of rows", cure=_CHECK_ADDRESSES) from None
        if not page.success or page.data is None:
            raise FeedError(f"ACLED reports an error: {self._error_message(page)}", cure=_CHECK_ACCESS)
        match page.data_query_restrictions:
            case {"date_recency": {"date": str(day)}}:
                self.newest_day_allowed = day[:10]
        return page

    def _get(self, endpoint: str, query: Mapping[str, str], cure: str = "") -> bytes:
        url = f"{self._context.options.api_url.rstrip('/')}/{endpoint}/read"
        headers = {"Authorization": f"Bearer {self._token()}"}
        try:
            return self._context.http.get(url, params=query, headers=headers, timeout=TIMEOUT)
        except RefusedError as error:
            raise RefusedError(str(error), cure=cure) from None

    def _token(self) -> str:
        memory, now = self._context.memory, self._context.now
        grant, renew_at = memory.get("login", (None, now))
        if now >= renew_at:
            grant = (grant and self._refresh(grant)) or self._log_in()
            memory["login"] = grant, now + max(grant.expires_in - RENEWAL_MARGIN, 1)
        return str(grant.access_token)

    def _refresh(self, grant: Grant) -> Grant | None:
        if grant.refresh_token:
            with suppress(RefusedError, RejectedError):
                return self._request_grant(grant_type="refresh_token", refresh_token=grant.refresh_token)
        return None

    def _log_in(self) -> Grant:
        email, password = os.environ.get(EMAIL, "").strip(), os.environ.get(PASSWORD, "")
        try:
            return self._request_grant(
                grant_type="password", username=email, password=password, scope="authenticated"
            )
        except (RefusedError, RejectedError) as error:
            # OAuth answers a wrong password with 400 or 401, so a 403 never reached it.
            if error.status == 403:
                raise RefusedError(
                    "ACLED's firewall blocked the request (403)", cure=_CHECK_FIREWALL
                ) from None
            cure = f"Check {EMAIL} and {PASSWORD} by signing in at acleddata.com, then start Tocsin again."
            raise RefusedError("ACLED refused the login", cure=cure) from None

    def _request_grant(self, **form: str) -> Grant:
        body = self._context.http.post_form(
            self._context.options.token_url, form | {"client_id": "acled"}, timeout=TIMEOUT
        )
        try:
            return msgspec.json.decode(body, type=Grant, strict=False)
        except JSON_ERRORS:
            raise FeedError("ACLED's reply holds no token", cure=_CHECK_ADDRESSES) from None

    def _error_message(self, page: Page) -> str:
        """Return ACLED's own words, without any credential that they repeat."""
        match page.error or page.message:
            case {"message": str(message)} | [{"message": str(message)}, *_] | str(message):
                for secret in filter(None, (self._token(), os.environ.get(PASSWORD), os.environ.get(EMAIL))):
                    message = message.replace(secret, "…")
                return " ".join(message.split())[:200]
        return "no reason given"


def missing_setup(_options: AcledOptions, _directory: Path) -> str | None:
    """Say which variables of the login are still to be set, if any."""
    if unset := [name for name in (EMAIL, PASSWORD) if not os.environ.get(name, "").strip()]:
        return f"Needs an account at acleddata.com. Set {' and '.join(unset)}, then start Tocsin again."
    return None


def poll(context: Poll) -> Iterator[Batch]:
    """Fetch the days that are wanted, then what ACLED has corrected or deleted since the last poll."""
    api, plan = Api(context), _plan(context)
    if plan.wanted.start >= plan.wanted.end:
        context.remark("The days under [sources.acled] lie in the future or before what is kept.")
        return
    keys, times = set[str](), list[int]()
    for query in plan.queries:
        for rows in api.rows("acled", query):
            batch = _normalise_page(rows)
            keys.update(batch.records["source_event_id"])
            times.extend(batch.records["ts_epoch_s"].top_k(1))
            yield batch
    newest = max(times, default=None)

    query = {"deleted_timestamp": str(plan.since), "deleted_timestamp_where": ">="}
    try:
        deletions = (row for rows in api.rows("deleted", query) for row in rows)
        deleted = {str(row.get("event_id_cnty")): _deleted_at(row, context) for row in deletions}
    except FeedError as error:
        yield _covered_days(plan.wanted, newest, Outcome.TRUNCATED)
        if isinstance(error, RateLimitError):
            raise
        raise PartialError(f"the list of deleted events did not load: {error}") from None
    outcome = Outcome.TRUNCATED if api.was_cut_short else Outcome.FETCHED
    # An event that was deleted and then entered again is still served.
    gone = {key: version for key, version in deleted.items() if key not in keys}
    yield _covered_days(plan.wanted, newest, outcome).withdrawing(NAME, gone)
    if remark := _warning(api, plan.wanted):
        context.remark(remark)


class _Plan(NamedTuple):
    wanted: Span  # whole days
    queries: list[dict[str, str]]
    since: int  # changes from this time on are asked for


def _plan(context: Poll) -> _Plan:
    """Choose the queries from the coverage, which says what days earlier polls finished, and when."""
    options, tomorrow = context.options, (context.now // DAY + 1) * DAY
    end = min(tomorrow, to_epoch(str(options.last_day)) + DAY) if options.last_day else tomorrow
    start = to_epoch(str(options.first_day)) if options.first_day else end - (options.days + 1) * DAY
    kept = (context.keep_since or 0) // DAY * DAY
    wanted = Span(max(start, kept), end)
    done = context.coverage.filter(pl.col("outcome") == Outcome.FETCHED)
    if done.is_empty():
        return _Plan(wanted, [_query(wanted)], context.now - options.days * DAY - RELEASE_LAG)

    first, last, checked = done.select(
        pl.min("start_epoch_s"), pl.max("end_epoch_s"), pl.max("checked_at_epoch_s")
    ).row(0)
    if not (options.first_day or options.last_day):  # go back over a long stop
        resumed = max(last, checked - options.days * DAY) // DAY * DAY
        wanted = Span(max(min(start, resumed), kept), end)
    containing = done.filter(pl.col("start_epoch_s") <= wanted.start, pl.col("end_epoch_s") > wanted.start)
    # Of a long range, only the last days are fetched whole again.
    settled = min(max(containing["end_epoch_s"], default=0), end - (options.days + 1) * DAY)
    fresh = Span(max(wanted.start, settled // DAY * DAY), end)
    since = checked - RELEASE_LAG
    changed = {"timestamp": str(since), "timestamp_where": ">="}
    older = Span(max(first, kept), fresh.start)
    return _Plan(
        wanted, [_query(fresh), *([_query(older) | changed] if older.start < older.end else [])], since
    )


def _query(days: Span) -> dict[str, str]:
    return {
        "event_date": f"{to_datetime(days.start).date()}|{to_datetime(days.end - 1).date()}",
        "event_date_where": "BETWEEN",
        # So that `notes` is not even sent.
        "fields": "|".join(name for name in codebook().columns if name != "iso3"),
    }


def _normalise_page(rows: list[json_rows.Row]) -> Batch:
    try:
        table = json_rows.table(rows)
        # A file may do without these, but here their loss would double or blur the stored events.
        if missing := [name for name in ("event_id_cnty", "geo_precision") if name not in table.header]:
            raise InputError(f"ACLED's reply lacks {', '.join(missing)}")
        return normalise(table, "dmy")
    except InputError as error:
        raise FeedError(str(error).partition(";")[0], cure="ACLED may have changed its API.") from None


def _deleted_at(row: json_rows.Row, context: Poll) -> int:
    """Return the time of a deletion in milliseconds, so that no older export brings the event back."""
    stamp = str(row.get("deleted_timestamp"))
    return (int(stamp) if stamp.isdecimal() and len(stamp) == 10 else context.now) * 1000


def _covered_days(wanted: Span, newest: int | None, outcome: Outcome) -> Batch:
    """Cover the days up to the newest event only. Those not released yet must not look calm."""
    if newest is None or newest < wanted.start:
        return Batch()
    end = min(wanted.end, (newest // DAY + 1) * DAY)
    return Batch(coverage=(Covered(NAME, NAME, wanted.start, end, outcome, polled=True),))


def _warning(api: Api, wanted: Span) -> str | None:
    if api.was_cut_short:
        return "ACLED sent the same page twice, so some rows may be missing. The next fetch asks again."
    allowed = api.newest_day_allowed
    if allowed and allowed < str(to_datetime(wanted.end - 1).date()):
        return (
            f"This ACLED account sees only events up to {allowed}. Set last_day = {allowed} under "
            "[sources.acled] in tocsin.toml, or ask ACLED for access to recent events."
        )
    return None


_FEED = Feed(
    NAME, "ACLED", poll, every=12 * HOUR, first_retry=MINUTE, longest_retry=HOUR, lacks=missing_setup
)
SOURCE = Source(NAME, "ACLED", read, feeds=(_FEED,), options=AcledOptions, revises=True, restricted=True)
