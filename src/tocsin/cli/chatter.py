"""The commands `chatter explain` and `telegram login`."""

import os
import sys
from typing import Annotated

import typer

from tocsin.cli import terminal
from tocsin.cli.options import Format
from tocsin.cli.terminal import Style

commands = typer.Typer()
chatter = typer.Typer(help="Social posts, counted by place and topic.", no_args_is_help=True)
telegram = typer.Typer(help="Set up the Telegram source.", no_args_is_help=True)
commands.add_typer(chatter, name="chatter")
commands.add_typer(telegram, name="telegram")


@chatter.command()
def explain(context: typer.Context, style: Format = Style.TABLE) -> None:
    """Say how each line of standard input would be counted. Nothing is stored."""
    from tocsin import documents
    from tocsin.app.chatter import explain_posts

    if sys.stdin.isatty():
        terminal.say("Type one post a line, then Ctrl+D.")
    posts = (line.decode(errors="replace") for line in documents.read_lines(sys.stdin.buffer))
    rows = explain_posts(context.obj, posts)
    if style is Style.TABLE:
        terminal.table(rows, {name: name.removesuffix("_iso").title() for name in rows.columns})
    else:
        terminal.write([rows], style)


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
    from tocsin.app.chatter import log_in_to_telegram

    def ask(question: str, is_secret: bool) -> str:
        return str(typer.prompt(question, hide_input=is_secret, err=True))

    path = log_in_to_telegram(context.obj, api_id, os.environ.get("TOCSIN_TELEGRAM_API_HASH"), ask)
    terminal.say(
        f"Logged in. {path} gives access to your account: keep it private, and use it on one machine."
    )
