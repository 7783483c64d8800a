"""Commands for social chatter."""

import sys
from typing import Annotated

import typer

from tocsin.cli import terminal
from tocsin.cli.terminal import Style

commands = typer.Typer()
chatter = typer.Typer(help="Social posts, counted by place and topic.", no_args_is_help=True)
telegram = typer.Typer(help="Set up the Telegram source.", no_args_is_help=True)
commands.add_typer(chatter, name="chatter")
commands.add_typer(telegram, name="telegram")


@chatter.command()
def explain(
    context: typer.Context,
    style: Annotated[
        Style, typer.Option("--format", help="A table for people, or a machine format.")
    ] = Style.TABLE,
) -> None:
    """Say how each line of standard input would be counted. Nothing is stored."""
    import polars as pl

    from tocsin import documents
    from tocsin.signals.chatter import matcher

    match = matcher.load(context.obj).match
    texts = dict.fromkeys(("place", "country_iso", "precision", "topic"), pl.String)
    schema = {"line": pl.Int64, **texts, "counted": pl.Boolean}

    def row(number: int, line: bytes) -> tuple[object, ...]:
        place, topic = match(line.decode(errors="replace"))
        where = (place.name, place.country, place.precision) if place else (None, None, None)
        return number, *where, topic, bool(place and topic)

    if sys.stdin.isatty():
        terminal.say("Type one post a line, then Ctrl+D.")
    frame = pl.DataFrame(
        [row(*line) for line in enumerate(documents.read_lines(sys.stdin.buffer), 1)], schema, orient="row"
    )
    if style is Style.TABLE:
        terminal.table(frame, {name: name.removesuffix("_iso").title() for name in schema})
    else:
        terminal.write([frame], style)


@telegram.command()
def login(
    context: typer.Context,
    api_id: Annotated[
        int,
        typer.Option(
            envvar="TOCSIN_TELEGRAM_API_ID", prompt="API id (from my.telegram.org)", min=1, max=2**31 - 1
        ),
    ],
) -> None:
    """Log in once with your phone. The API hash is asked for, or read from TOCSIN_TELEGRAM_API_HASH."""
    import os

    from tocsin.signals.sources.telegram import login as telegram_login

    def ask(question: str, is_secret: bool) -> str:
        return str(typer.prompt(question, hide_input=is_secret, err=True))

    path = telegram_login.log_in(context.obj, api_id, os.environ.get("TOCSIN_TELEGRAM_API_HASH"), ask)
    terminal.say(
        f"Logged in. {path} gives access to your account: keep it private, and use it on one machine."
    )
