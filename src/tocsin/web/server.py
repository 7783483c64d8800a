"""Starts the pages, on the data directory or on the demo's."""

import logging
import secrets
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from tocsin import config
from tocsin._core.storage import open_storage
from tocsin.app import access, signals
from tocsin.app.demo import demo_workspace
from tocsin.app.publisher import keep_published
from tocsin.app.scheduler import Scheduler
from tocsin.app.snapshots import Destination
from tocsin.errors import StoreError
from tocsin.signals.snapshots.layout import LATEST, Manifest
from tocsin.signals.sources import fixtures
from tocsin.web.app import create_app
from tocsin.web.auth import Policy
from tocsin.web.listener import listen, run, url_of
from tocsin.web.site import Site

log = logging.getLogger(__name__)


def serve(
    directory: Path, host: str | None, port: int | None, *, offline: bool, on_ready: Callable[[str], None]
) -> None:
    options = config.load(directory).server
    policy = Policy.of(options, host)
    with (
        access.open_for_serving(directory) as workspace,
        listen(policy.host, options.port if port is None else port) as listener,
    ):
        workspace.offline |= offline
        if policy.weakness:
            log.warning(policy.weakness)
        if removed := signals.remove_source(workspace, fixtures.NAME):
            log.warning("Removed %d synthetic records; they belong in `tocsin demo`.", removed)
        with access.announce(directory, access.ServerAddress(url_of(listener), policy.local_key)):
            run(create_app(Site(workspace, Scheduler(workspace), policy)), listener, on_ready)


def demo(port: int | None, on_ready: Callable[[str], None]) -> None:
    policy = Policy()
    with (
        listen(policy.host, config.ServerOptions().port if port is None else port) as listener,
        demo_workspace() as workspace,
    ):
        run(create_app(Site(workspace, Scheduler(workspace), policy, is_demo=True)), listener, on_ready)


# JOINED: `tocsin worker`: all that `serve` does in the background, a publisher, and no pages.


# Only a bucket that does not answer takes longer. What is left then is cleared at the next start.
_SECONDS_TO_STOP = 10


def work(directory: Path, to: Destination, *, offline: bool, say: Callable[[str], None]) -> None:
    with suppress(StoreError):  # a root may come back, while missing keys never do
        open_storage(to.location).read(LATEST)

    def on_published(manifest: Manifest) -> None:
        say(f"Published {manifest.version} with {manifest.events:,} events.")

    # Nobody is told the token, so the socket serves only the commands that can read the data directory.
    policy = Policy(token=secrets.token_urlsafe())
    with access.open_for_serving(directory) as workspace, listen(policy.host, 0) as listener:
        workspace.offline |= offline
        scheduler = Scheduler(workspace)
        publish = partial(keep_published, workspace, to, on_published, scheduler.stopping)
        scheduler.add("publisher", publish, grace=_SECONDS_TO_STOP)
        app = create_app(Site(workspace, scheduler, policy))
        with access.announce(directory, access.ServerAddress(url_of(listener), policy.local_key)):
            run(app, listener, lambda _: say(f"Publishing {directory} to {to.location}. Ctrl+C stops it."))
