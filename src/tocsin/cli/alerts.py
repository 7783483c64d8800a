"""Commands on alerts and on where they are sent."""

import sys
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from tocsin.cli import terminal, zone_output
from tocsin.cli.options import Format
from tocsin.cli.terminal import Style
from tocsin.errors import FeedError

if TYPE_CHECKING:
    from tocsin.app.zones import Zones

targets = typer.Typer(help="Where alerts are sent: webhooks and Apprise's services.", no_args_is_help=True)
alerts = typer.Typer(invoke_without_command=True)

_URL = "http(s) for a JSON webhook, else an Apprise URL. With -, it is read from stdin."

Name = Annotated[str, typer.Argument(metavar="NAME")]
Secret = Annotated[str | None, typer.Option(metavar="TEXT", help="Signs a webhook. With -, from stdin.")]
Watch = Annotated[bool | None, typer.Option(help="Tell it of the changes of watched sources.")]
Health = Annotated[bool | None, typer.Option(help="Tell it of sources that stay broken.")]
Burst = Annotated[
    int | None,
    typer.Option(metavar="N", help="Messages in 15 minutes; more are summarised. Default: 10. 0: no limit."),
]


def opened(context: typer.Context) -> "Zones":
    from tocsin.app.zones import Zones

    return Zones(context.obj)


@targets.command()
def add(
    context: typer.Context,
    name: Name,
    url: Annotated[str, typer.Argument(metavar="URL", help=_URL)],
    secret: Secret = None,
    watch: Watch = None,
    health: Health = None,
    burst: Burst = None,
) -> None:
    """Add a target. A zone names it with --target."""
    with opened(context) as zones:
        target = zones.targets.add(
            _given(name=name, url=url, secret=secret, watch=watch, health=health, burst=burst)
        )
    terminal.say(f"Added {target.name} ({target.service}). `tocsin targets test` sends it a message.")


@targets.command()
def edit(
    context: typer.Context,
    name: Name,
    rename: Annotated[str | None, typer.Option(metavar="NAME", help="Its new name.")] = None,
    url: Annotated[str | None, typer.Option("--url", metavar="URL", help=_URL)] = None,
    secret: Secret = None,
    watch: Watch = None,
    health: Health = None,
    burst: Burst = None,
) -> None:
    """Change what is given. Alerts that wait go to the new address."""
    with opened(context) as zones:
        zones.targets.edit(
            name, _given(name=rename, url=url, secret=secret, watch=watch, health=health, burst=burst)
        )


@targets.command("list")
def list_targets(context: typer.Context, style: Format = Style.TABLE) -> None:
    """List the targets, without their secrets."""
    with opened(context) as zones:
        zone_output.targets(zones.targets.rows(), style)


@targets.command()
def remove(context: typer.Context, name: Name) -> None:
    """Remove a target, and whatever waits for it."""
    with opened(context) as zones:
        zones.targets.remove(name)


@targets.command()
def test(context: typer.Context, name: Name) -> None:
    """Send a test message now."""
    with opened(context) as zones:
        if fault := zones.targets.test(name):
            raise FeedError(f"{name}: {fault}; check its URL, and that the service is up")
    terminal.say(f"{name} has taken the message.")


@alerts.callback()
def list_alerts(
    context: typer.Context,
    zone: Annotated[str | None, typer.Option(metavar="NAME", help="Only this zone's.")] = None,
    state: Annotated[
        Literal["pending", "held", "sent", "failed"] | None, typer.Option(help="Only with such a delivery.")
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, max=10**9, metavar="N", help="Default: 50 in a table, else all.")
    ] = None,
    style: Format = Style.TABLE,
) -> None:
    """List the alerts, newest first, and what became of them."""
    if context.invoked_subcommand is None:
        with opened(context) as zones:
            _look(context, zones)
            zone_output.alerts(
                zones.alerts(zone, state, limit or (50 if style is Style.TABLE else -1)), style
            )


@alerts.command()
def send(context: typer.Context) -> None:
    """Raise the alerts that are due and send them, once. For cron; `serve` does it all the time."""
    with opened(context) as zones:
        _look(context, zones)
        _deliver(zones)


@alerts.command()
def retry(
    context: typer.Context,
    ids: Annotated[list[str] | None, typer.Argument(metavar="ID...", help="Default: all unsent.")] = None,
) -> None:
    """Send alerts now, under the same ids, without waiting for their next turn."""
    with opened(context) as zones:
        for id in ids or ():
            zones.retry(id)
        if not ids:
            zones.retry_all()
        _deliver(zones)


def _look(context: typer.Context, zones: "Zones") -> None:
    from tocsin.app import access
    from tocsin.app import alerts as alerting

    zones.detector.look()
    if (context.obj / "signals.duckdb").exists():
        with access.connect(context.obj) as backend:
            backend.run(alerting.look, True)


def _deliver(zones: "Zones") -> None:
    outcomes = zones.targets.send_all()
    if sent := sum(count for count, _ in outcomes.values()):
        terminal.say(f"Sent {sent:,}.")
    if faults := [f"{name}: {fault}" for name, (_, fault) in outcomes.items() if fault]:
        raise FeedError(f"{'; '.join(faults)}; its alerts are kept, and the next run tries again")


def _given(**fields: object) -> dict[str, object]:
    """A secret on the command line stays in the shell's history, so it may come on a line of stdin."""
    for name in ("url", "secret"):
        if fields[name] == "-":
            fields[name] = sys.stdin.readline().strip()
    return {name: value for name, value in fields.items() if value is not None}
