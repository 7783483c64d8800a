"""The client of Bluesky's search, which mostly needs a login and uses one if an app password is set."""

import os
import time
from contextlib import suppress
from typing import Annotated, Any

import msgspec

from tocsin._core.clock import Span, to_datetime
from tocsin._core.http import Http
from tocsin.documents import JSON_ERRORS
from tocsin.errors import FeedError, RateLimitError, RefusedError, RejectedError, StatusError
from tocsin.signals.sources import replies
from tocsin.signals.sources.bluesky import HANDLE, PASSWORD, BlueskyOptions

PAGE_SIZE = 100  # the most that it gives, and without a login there is no second page

_MAX_REPLY = 8 * 2**20
_CHECK_LOGIN = f"Check {HANDLE} and {PASSWORD}."


class _Session(msgspec.Struct):
    token: Annotated[str, msgspec.Meta(pattern=r"\A[!-~]+\Z")] = msgspec.field(name="accessJwt")


class PostSearch:
    """A search of posts that keeps its login from one call to the next."""

    def __init__(self, options: BlueskyOptions) -> None:
        self._options = options
        self._token = ""  # kept in memory, since an account may log in only 300 times a day

    def latest(self, words: str, span: Span, deadline: float) -> tuple[list[Any], bool]:
        """Return the newest posts with these words, and whether a login was used to see them."""
        since, until = (f"{to_datetime(edge):%Y-%m-%dT%H:%M:%SZ}" for edge in span)
        params = {"q": words, "sort": "latest", "limit": str(PAGE_SIZE), "since": since, "until": until}
        with Http() as http:

            def search(token: str) -> tuple[list[Any], bool]:
                server = self._options.account_url if token else self._options.search_url
                body = http.get(
                    _xrpc_url(server, "app.bsky.feed.searchPosts"),
                    params=params,
                    headers={"Authorization": f"Bearer {token}"} if token else None,
                    limit=_MAX_REPLY,
                    timeout=_seconds_left(deadline),
                )
                return replies.read_list(body, "Bluesky", "posts"), bool(token)

            if not all(_credentials()):
                try:
                    return search("")
                except RefusedError:
                    cure = f"Set {HANDLE} and {PASSWORD}, then start Tocsin again."
                    raise RefusedError("Bluesky demands a login to search", cure=cure) from None
            if self._token:
                with suppress(RefusedError, RejectedError):  # an expired token gets 400
                    return search(self._token)
            self._token = self._log_in(http, deadline)
            try:
                return search(self._token)
            except RefusedError:
                raise RefusedError(
                    "Bluesky refuses the search even with a login", cure=_CHECK_LOGIN
                ) from None

    def _log_in(self, http: Http, deadline: float) -> str:
        handle, password = _credentials()
        url = _xrpc_url(self._options.account_url, "com.atproto.server.createSession")
        login = {"identifier": handle.removeprefix("@"), "password": password}
        try:
            body = http.post_json(url, login, headers={}, timeout=_seconds_left(deadline))
            return msgspec.json.decode(body, type=_Session).token
        except StatusError as error:
            if error.status == 429:
                raise RateLimitError("Bluesky limits the number of logins") from None
            if error.status in (400, 401, 403):
                raise RefusedError("Bluesky does not accept the app password", cure=_CHECK_LOGIN) from None
            raise
        except JSON_ERRORS:
            cure = "Check account_url under [sources.bluesky] in tocsin.toml."
            raise FeedError("Bluesky's answer to the login is of no use", cure=cure) from None


def _credentials() -> list[str]:
    return [os.environ.get(name, "").strip() for name in (HANDLE, PASSWORD)]


def _xrpc_url(server: str, name: str) -> str:
    return f"{server.rstrip('/')}/xrpc/{name}"


def _seconds_left(deadline: float) -> float:
    return max(deadline - time.monotonic(), 0.1)
