"""The `targets` and `alerts` commands."""

import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from tocsin.cli import terminal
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
Watch = Annotated[bool | None, typer.Option(help="Tell it of changes to watched sources.")]
Health = Annotated[bool | None, typer.Option(help="Tell it of sources that stay broken.")]
Burst = Annotated[
    int | None,
    typer.Option(metavar="N", help="Messages in 15 minutes; more are summarised. Default: 10. 0: no limit."),
]


def open_zones(context: typer.Context) -> "Zones":
    from tocsin.app.zones import Zones

    return Zones(context.obj)


def print_rows(rows: Sequence[Mapping[str, Any]], table: list[dict[str, Any]], style: str) -> None:
    """Print the rows in a machine format, or else `table`, which has the same rows by heading for people."""
    import msgspec
    import polars as pl

    if style == "jsonl":
        terminal.emit([msgspec.json.Encoder().encode_lines(rows)])
    elif not rows:
        terminal.say("Nothing to list.")
    elif style == "csv":
        flat = [
            {
                name: msgspec.json.encode(value).decode() if isinstance(value, dict | list | tuple) else value
                for name, value in row.items()
            }
            for row in msgspec.to_builtins(rows)
        ]
        terminal.write([pl.DataFrame(flat, infer_schema_length=None)], style)
    else:
        terminal.table(pl.DataFrame(table, infer_schema_length=None), {name: name for name in table[0]})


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
    with open_zones(context) as zones:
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
    """Change the options that are given. Alerts that wait go to the new address."""
    with open_zones(context) as zones:
        zones.targets.edit(
            name, _given(name=rename, url=url, secret=secret, watch=watch, health=health, burst=burst)
        )


@targets.command("list")
def list_targets(context: typer.Context, style: Format = Style.TABLE) -> None:
    """List the targets, without their secrets."""
    with open_zones(context) as zones:
        rows = zones.targets.rows()
    table = [
        {
            "Id": row["id"],
            "Name": row["name"],
            "Service": row["service"],
            "Zones": len(row["zones"]),
            "Waiting": row["pending"],
            "Also told of": ", ".join(name for name in ("watch", "health") if row.get(name)),
            "Last fault": row["last_error"],
        }
        for row in rows
    ]
    print_rows(rows, table, style)


@targets.command()
def remove(context: typer.Context, name: Name) -> None:
    """Remove a target, and whatever waits for it."""
    with open_zones(context) as zones:
        zones.targets.remove(name)


@targets.command()
def test(context: typer.Context, name: Name) -> None:
    """Send a test message now."""
    with open_zones(context) as zones:
        if error := zones.targets.test(name):
            raise FeedError(f"{name}: {error}; check its URL, and that the service is up")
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
    if context.invoked_subcommand:
        return
    from tocsin.app.alerts import raise_alerts

    with open_zones(context) as zones:
        raise_alerts(zones)
        rows = zones.alerts(zone, state, limit or (50 if style is Style.TABLE else -1))
    table = [
        {
            "Time (UTC)": row["created_at"],
            "Zones": ", ".join(each["name"] for each in row["zones"][:3]),
            "Delivery": ", ".join(f"{each['target']}: {each['state']}" for each in row["deliveries"]),
            "Alert": ". ".join([row["title"], *row["changes"][:1]]),
        }
        for row in rows
    ]
    print_rows(rows, table, style)


@alerts.command()
def send(context: typer.Context) -> None:
    """Raise the alerts that are due and send them, once. For cron; `serve` does it all the time."""
    from tocsin.app.alerts import raise_alerts

    with open_zones(context) as zones:
        raise_alerts(zones)
        _send_all(zones)


@alerts.command()
def retry(
    context: typer.Context,
    ids: Annotated[list[str] | None, typer.Argument(metavar="ID...", help="Default: all unsent.")] = None,
) -> None:
    """Send alerts now, under the same ids, without waiting for their next attempt."""
    with open_zones(context) as zones:
        for id in ids or ():
            zones.retry(id)
        if not ids:
            zones.retry_all()
        _send_all(zones)


def _send_all(zones: "Zones") -> None:
    sent, error = zones.targets.send_all()
    if sent:
        terminal.say(f"Sent {sent:,}.")
    if error:
        raise error


def _given(**fields: object) -> dict[str, object]:
    """Return the options that were given.

    A secret of `-` is read from stdin, to keep it out of the history.
    """
    for name in ("url", "secret"):
        if fields[name] == "-":
            fields[name] = sys.stdin.readline().strip()
    return {name: value for name, value in fields.items() if value is not None}
