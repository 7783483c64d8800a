"""Commands that are run only when someone asks: the daily digest and the media search."""

import textwrap
from typing import Annotated, Literal

import typer

from tocsin.cli import terminal
from tocsin.cli.options import Format
from tocsin.cli.terminal import Style
from tocsin.errors import FeedError

commands = typer.Typer()

LINE = 100  # characters


@commands.command()
def digest(
    context: typer.Context,
    day: Annotated[
        str | None,
        typer.Argument(help="A UTC date, today or yesterday. Default: the newest day that has records."),
    ] = None,
    regenerate: Annotated[bool, typer.Option("--regenerate", help="Replace the kept digest.")] = False,
    template: Annotated[bool, typer.Option("--template", help="Ask no model, even if there is one.")] = False,
    facts: Annotated[
        bool, typer.Option("--facts", help="Only print what a model would be sent, as JSON.")
    ] = False,
    style: Format = Style.TABLE,
) -> None:
    """Describe one day in two texts: media attention, and event data. The digest is kept."""
    from functools import partial

    import msgspec
    import polars as pl

    from tocsin import config
    from tocsin.app import access
    from tocsin.app import digest as app_digest

    connect = partial(access.connect, context.obj)
    if facts:
        material = app_digest.fetch(connect, app_digest.Wanted(day, is_sent=True, regenerate=True))
        for line in msgspec.json.format(msgspec.json.encode(material.facts).decode()).split("\n"):
            print(terminal.inert(line))
        return
    model = None if template else config.load(context.obj).model
    row = app_digest.write(connect, model, day, regenerate=regenerate).listed()
    if style is not Style.TABLE:
        terminal.write([pl.DataFrame([row], schema_overrides={"outdated": pl.String})], style)
    else:
        author = "from the template" if row["model"] == "template" else f"by the model {row['model']}"
        _print(f"{row['day_utc']} (UTC), written {author} at {row['generated_at']:%Y-%m-%d %H:%M} UTC")
        _print(f"\nMEDIA ATTENTION (records: {row['attention_records']:,})\n{row['media_attention']}")
        _print(f"\nEVENT DATA (records: {row['event_records']:,})\n{row['event_data']}")
    if row["outdated"]:
        terminal.say(f"{row['outdated']} --regenerate writes it again.")


@commands.command()
def media(
    context: typer.Context,
    place: Annotated[str, typer.Argument(help="A city, region or country.")],
    topic: Annotated[str, typer.Option(help="More words, such as flood.")] = "",
    last: Annotated[Literal["24h", "3d", "7d", "30d"], typer.Option(help="How far back to look.")] = "24h",
    style: Format = Style.TABLE,
) -> None:
    """Find videos of a place on GDELT, Bluesky and Telegram. Nothing is stored."""
    import msgspec
    import polars as pl

    from tocsin.app.media import search_from_command
    from tocsin.signals.media import Hit

    results = search_from_command(context.obj, place, topic, last)
    faults = [f"{each.title}: {each.detail}" for each in results.providers if each.detail]
    if results.is_failure:
        raise FeedError(f"no provider answered. {' '.join(faults)}")
    types = {"ts_utc": pl.Datetime("us", "UTC"), "unverified": pl.Boolean()}
    schema = {name: types.get(name, pl.String()) for name in Hit.__struct_fields__}
    if style is not Style.TABLE:
        terminal.write([pl.DataFrame([msgspec.structs.asdict(hit) for hit in results.hits], schema)], style)
    else:
        # Not in columns, which would break a link across lines.
        for hit in results.hits:
            caveat = "  unverified" if hit.unverified else ""
            heading = f"{hit.ts_utc:%Y-%m-%d %H:%M} UTC  {hit.provider}  {hit.origin}{caveat}"
            print(*map(terminal.inert, (heading, hit.title, hit.url)), sep="\n  ")
    if not results.hits:
        terminal.say("No videos were found. Try fewer words, or a longer --last.")
    for fault in faults:
        terminal.say(fault)


def _print(text: str) -> None:
    for paragraph in text.split("\n"):
        print(textwrap.fill(terminal.inert(paragraph), LINE, break_on_hyphens=False))
