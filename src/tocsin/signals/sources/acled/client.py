"""The client of ACLED's API, and the poll that fetches new, corrected and deleted events."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
import polars as pl
from msgspec import UNSET, UnsetType

from tocsin._core.clock import DAY, Span, to_datetime, to_epoch
from tocsin.config import Options, Url
from tocsin.documents import JSON_ERRORS
from tocsin.errors import FeedError, InputError, PartialError, RateLimitError, RefusedError, RejectedError
from tocsin.formats.tables import json_rows
from tocsin.signals.batch import Batch, Covered, Outcome
from tocsin.signals.source import Poll
from tocsin.signals.sources.acled.events import NAME, codebook, normalise

EMAIL = "TOCSIN_ACLED_EMAIL"
PASSWORD = "TOCSIN_ACLED_PASSWORD"

TIMEOUT = 60
RENEWAL_MARGIN = 300

# A row's timestamp is when it was entered, which can be days before the weekly release shows it.
RELEASE_LAG = 7 * DAY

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
