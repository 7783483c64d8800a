"""The search for videos of a place. It opens no store and writes no file."""

from functools import cache
from pathlib import Path

from tocsin import config
from tocsin._core import clock
from tocsin.app import access
from tocsin.app.rpc import operation
from tocsin.app.workspace import Workspace, source_options
from tocsin.errors import InputError
from tocsin.signals import media
from tocsin.signals.media import Bluesky, Gdelt, Provider, Query, Results, Telegram

OFFLINE = (
    "Tocsin is offline, so no provider is asked; run it without `--offline` or `offline = true` to search"
)


@operation
def search(workspace: Workspace, place: str, topic: str, window: str) -> Results:
    """Search for videos from the process that has the workspace open."""
    query = Query.parse(place, topic, window, workspace.clock())
    return ask_providers(workspace.directory, query, offline=workspace.offline)


def search_without_store(directory: Path, place: str, topic: str, window: str) -> Results:
    """Search for a command. A running server does it, since it knows when its poller last asked GDELT."""
    if server := access.running_server(directory):
        with server:
            return search(server, place, topic, window)
    query = Query.parse(place, topic, window, clock.now())
    return ask_providers(directory, query, offline=config.load(directory).offline)


def ask_providers(directory: Path, query: Query, *, offline: bool) -> Results:
    """Ask the providers as the data directory configures them. Raises InputError when offline."""
    if offline:
        raise InputError(OFFLINE)
    return media.search(_providers(directory), query)


@cache
def _providers(directory: Path) -> tuple[Provider, ...]:
    """Make the providers once, so that they keep their logins and their waits. They remember no search."""
    options = source_options(directory)
    return Gdelt(options["gdelt"]), Bluesky(options["bluesky"]), Telegram(options["telegram"], directory)
