"""The media search. It opens no store and writes no file."""

from functools import cache
from pathlib import Path

import httpx
import msgspec

from tocsin import config
from tocsin._core import clock
from tocsin.app import access, rpc
from tocsin.app.workspace import source_options
from tocsin.errors import InputError, StoreError
from tocsin.signals import media
from tocsin.signals.media import Bluesky, Gdelt, Provider, Query, Results, Telegram

OFFLINE = (
    "Tocsin is offline, so no provider is asked; run it without `--offline` or `offline = true` to search"
)


@cache
def providers(directory: Path) -> tuple[Provider, ...]:
    """Kept for the life of the process, for their logins and their waits. They remember no search."""
    options = source_options(directory)
    return Gdelt(options["gdelt"]), Bluesky(options["bluesky"]), Telegram(options["telegram"], directory)


def search(directory: Path, query: Query, *, offline: bool) -> Results:
    if offline:
        raise InputError(OFFLINE)
    return media.search(providers(directory), query)


def search_from_command(directory: Path, place: str, topic: str, window: str) -> Results:
    """A running server does it, since it knows when its poller last asked GDELT."""
    query = Query.parse(place, topic, window, clock.now())
    if server := access.running_server(directory):
        return _ask(server, {"place": " ".join(query.place), "topic": " ".join(query.topic), "last": window})
    return search(directory, query, offline=config.load(directory).offline)


def _ask(server: access.ServerAddress, body: dict[str, str]) -> Results:
    """Not by `Remote`, which passes its replies through a temporary file."""
    try:
        reply = httpx.post(
            f"{server.url}api/v1/media",
            json=body,
            headers={rpc.KEY_HEADER: server.key},
            trust_env=False,
            timeout=2 * media.DEADLINE,
        )
        if reply.is_error:
            raise InputError(reply.json()["error"])
        return msgspec.json.decode(reply.content, type=Results)
    except (httpx.HTTPError, ValueError, msgspec.DecodeError):
        raise StoreError(f"the server at {server.url} stopped answering; run the command again") from None
