"""The three ways to run the server: `tocsin serve`, `tocsin demo` and `tocsin worker`."""

import logging
import secrets
from collections.abc import Callable
from pathlib import Path

from tocsin import config
from tocsin.app import access, signals
from tocsin.app.scheduler import Scheduler
from tocsin.app.snapshots import Destination
from tocsin.signals.sources import synthetic
from tocsin.web.app import create_app
from tocsin.web.auth import Policy
from tocsin.web.dependencies import Site
from tocsin.web.listener import listen, run, url_of

log = logging.getLogger(__name__)


def serve(
    directory: Path, host: str | None, port: int | None, *, offline: bool, on_ready: Callable[[str], None]
) -> None:
    """Serve the pages and run the background jobs until a signal comes. `on_ready` gets the URL."""
    options = config.load(directory).server
    policy = Policy.from_options(options, host)
    with (
        access.open_for_serving(directory) as workspace,
        listen(policy.host, options.port if port is None else port) as listener,
    ):
        workspace.offline |= offline
        if policy.weakness:
            log.warning(policy.weakness)
        if removed := signals.remove_source(workspace, synthetic.NAME):
            log.warning("Removed %d synthetic records; they belong in `tocsin demo`.", removed)
        with access.announce(directory, access.ServerAddress(url_of(listener), policy.local_key)):
            run(create_app(Site(workspace, Scheduler(workspace), policy)), listener, on_ready)


def demo(port: int | None, on_ready: Callable[[str], None]) -> None:
    """Serve the pages on a throwaway workspace of synthetic data."""
    from tocsin.app.demo.workspace import demo_workspace

    policy = Policy()
    with (
        listen(policy.host, config.ServerOptions().port if port is None else port) as listener,
        demo_workspace() as workspace,
    ):
        run(create_app(Site(workspace, Scheduler(workspace), policy, is_demo=True)), listener, on_ready)


def work(directory: Path, to: Destination, *, offline: bool, say: Callable[[str], None]) -> None:
    """Run the background jobs and a publisher, and serve only the commands on this machine."""
    policy = Policy(token=secrets.token_urlsafe())  # nobody is told this token, so no page can be opened
    with access.open_for_serving(directory) as workspace, listen(policy.host, 0) as listener:
        workspace.offline |= offline
        scheduler = Scheduler(workspace)
        scheduler.add_publisher(to, lambda new: say(f"Published {new.version} with {new.events:,} events."))
        app = create_app(Site(workspace, scheduler, policy))
        with access.announce(directory, access.ServerAddress(url_of(listener), policy.local_key)):
            run(app, listener, lambda _: say(f"Publishing {directory} to {to.location}. Ctrl+C stops it."))
