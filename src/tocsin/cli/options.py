"""Commands on world signals."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from tocsin.cli import terminal
from tocsin.cli.terminal import ShapeStyle, Style

if TYPE_CHECKING:
    import polars as pl

commands = typer.Typer()
tables = typer.Typer(help="List and remove the data sets that your own tables made.")
commands.add_typer(tables, name="tables")

TABLE_ROWS = 40

Format = Annotated[Style, typer.Option("--format", case_sensitive=False, help="A table is for people.")]
ShapeFormat = Annotated[
    ShapeStyle, typer.Option("--format", case_sensitive=False, help="A table is for people.")
]
Limit = Annotated[
    int | None,
    typer.Option(
        min=1,
        max=10**12,
        metavar="N",
        help=f"Only the newest N rows. Default: {TABLE_ROWS} in a table, else all.",
    ),
]
Start = Annotated[
    str | None, typer.Option(metavar="TIME", help="From this ISO 8601 date or time; UTC unless it says.")
]
End = Annotated[str | None, typer.Option(metavar="TIME", help="Up to, and not including, this date or time.")]
Kind = Annotated[
    list[str] | None, typer.Option(help="protest, conflict, disruption, other or news_attention.")
]
Source = Annotated[list[str] | None, typer.Option(help="A source's name, such as gdelt.")]
Theme = Annotated[list[str] | None, typer.Option(help="A theme, such as flood.")]
Country = Annotated[list[str] | None, typer.Option(help="An ISO code or an English name.")]
Bbox = Annotated[str | None, typer.Option(metavar="W,S,E,N", help="A box, in degrees.")]


@commands.command()
def ingest(
    context: typer.Context,
    # As text, because Typer takes seconds to check thousands of paths.
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Files or folders.")],
    name: Annotated[
        str | None, typer.Option("--as", metavar="NAME", help="Read them as your own table of this name.")
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIELD=HEADER",
            help="Fields: time, hour, zone, lat, lon, city, region, country, "
            "id, kind, title, url, precision, updated.",
        ),
    ] = None,
    date_order: Annotated[
        Literal["dmy", "mdy"] | None,
        typer.Option(help="Whether 01/02/2024 begins with the day or the month."),
    ] = None,
    timezone: Annotated[
        str | None,
        typer.Option(
            metavar="ZONE", help="The zone of times that state none. Default: the header's, else the place's."
        ),
    ] = None,
    update: Annotated[
        bool, typer.Option("--update", help="Let a row overwrite the record with its id, whatever that says.")
    ] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Remove the data set's records that are not in these files.")
    ] = False,
    style: Format = Style.TABLE,
) -> None:
    """Load files or folders. The format is recognised, and a second load adds nothing."""
    import polars as pl

    from tocsin.app import access, retention
    from tocsin.app.ingest import choose_readers, ingest_files, parse_columns
    from tocsin.signals.loading import find_files

    readers = choose_readers(context.obj, name, parse_columns(column or []), date_order, timezone)
    files = find_files(paths)
    with access.connect(context.obj) as backend, terminal.progress("Loading") as on_progress:
        report = ingest_files(backend, files, readers, on_progress, update=update, replace=replace)
        held = retention.notice(backend)
    for note in filter(None, [*report.notes, held]):
        terminal.say(note)
    for error in report.errors:
        terminal.complain(error)
    counts = asdict(report.counts)
    if style is Style.TABLE:
        print(", ".join(f"{count:,} {name}" for name, count in counts.items()))
    else:
        terminal.write([pl.DataFrame([counts])], style)
    if report.counts.failed:
        terminal.say("`tocsin log` says why rows failed.")
    raise typer.Exit(1 if report.errors else 0)


@tables.callback(invoke_without_command=True)
def _tables(context: typer.Context, style: Format = Style.TABLE) -> None:
    if context.invoked_subcommand is None:
        list_tables(context, style)


@tables.command("list")
def list_tables(context: typer.Context, style: Format = Style.TABLE) -> None:
    """List the data sets. `tocsin ingest FILE --as NAME --replace` replaces one."""
    from tocsin.app import access, data_sets

    headings = {
        "name": "Name",
        "records": "Records",
        "first": "First (UTC)",
        "last": "Last (UTC)",
        "file": "File",
    }
    with access.connect(context.obj) as backend:
        listed = backend.run(data_sets.listing, None)
    _list(lambda _: [listed], style, listed.height, headings)


@tables.command("remove")
def remove_table(context: typer.Context, name: Annotated[str, typer.Argument(metavar="NAME")]) -> None:
    """Delete a data set with all of its records."""
    from tocsin.app import access, data_sets

    with access.connect(context.obj) as backend:
        name, removed = backend.run(data_sets.remove, name).row(0)
    print(f"Removed {name}, with {removed:,} {'record' if removed == 1 else 'records'}.")


@commands.command()
def events(
    context: typer.Context,
    start: Start = None,
    end: End = None,
    kind: Kind = None,
    source: Source = None,
    theme: Theme = None,
    country: Country = None,
    bbox: Bbox = None,
    limit: Limit = None,
    style: ShapeFormat = ShapeStyle.TABLE,
) -> None:
    """List records, oldest first. A filter may be repeated, or be a comma list."""
    from tocsin.app import access
    from tocsin.signals.selection import Selection
    from tocsin.signals.views.listings import RECORD_GEOMETRY

    selection = Selection.parse(start, end, kind, source, theme, country, bbox)
    headings = {
        "ts_utc": "Time (UTC)",
        "kind": "Kind",
        "country_iso": "In",
        "location_precision": "Precision",
        "source": "Source",
        "headline": "Headline",
    }
    with access.connect(context.obj) as backend:
        _list(lambda newest: backend.events(selection, newest), style, limit, headings, RECORD_GEOMETRY)


@commands.command()
def buckets(
    context: typer.Context,
    start: Start = None,
    end: End = None,
    kind: Kind = None,
    source: Source = None,
    theme: Theme = None,
    country: Country = None,
    bbox: Bbox = None,
    limit: Limit = None,
    style: ShapeFormat = ShapeStyle.TABLE,
) -> None:
    """List scores by cell and six hours. --kind, --source and --theme rescore from the matching records."""
    from tocsin.app import access
    from tocsin.signals.selection import Selection
    from tocsin.signals.views.listings import cell_geometry

    selection = Selection.parse(start, end, kind, source, theme, country, bbox)
    headings = {
        "bucket_start": "Start (UTC)",
        "h3_cell": "Cell",
        "event_count": "Events",
        "attention_score": "Attention",
        "unrest_score": "Unrest",
        "spike_score": "Spike",
        "combined_score": "Combined",
        "spike_cold_start": "Cold",
    }
    with access.connect(context.obj) as backend:
        _list(lambda newest: backend.buckets(selection, newest), style, limit, headings, cell_geometry())


@commands.command()
def log(context: typer.Context, limit: Limit = None, style: Format = Style.TABLE) -> None:
    """List the records and files that failed, and why."""
    from tocsin.app import access

    headings = {"time": "Time (UTC)", "source": "Source", "reason": "Reason", "raw_excerpt": "Excerpt"}
    with access.connect(context.obj) as backend:
        _list(lambda newest: [backend.log(newest)], style, limit, headings)


@commands.command()
def sources(context: typer.Context, style: Format = Style.TABLE) -> None:
    """Show each feed's health, and what to do about it."""
    from tocsin.app import access, retention

    headings = {
        "name": "Feed",
        "state": "State",
        "last_success": "Last success",
        "progress": "Progress",
        "detail": "Detail",
    }
    with access.connect(context.obj) as backend:
        _list(lambda _: [backend.health()], style, None, headings)
        if held := retention.notice(backend):
            terminal.say(held)


@commands.command()
def rescore(context: typer.Context, style: Format = Style.TABLE) -> None:
    """Score everything again from the stored records."""
    from tocsin.app import access

    with access.connect(context.obj) as backend, terminal.progress("Scoring"):
        sizes = backend.rescore()
    _list(lambda _: [sizes], style, None, {name: name.title() for name in sizes.columns})


def _list(
    read: Callable[[int | None], Iterable["pl.DataFrame"]],
    style: str,
    limit: int | None,
    headings: Mapping[str, str],
    geometry: "pl.Expr | None" = None,
) -> None:
    if style != Style.TABLE:
        terminal.write(read(limit), style, geometry)
        return
    limit = limit or TABLE_ROWS
    (rows,) = read(limit + 1)
    if rows.is_empty():
        terminal.say("Nothing to list.")
        return
    terminal.table(rows.tail(limit), headings)
    if rows.height > limit:
        terminal.say(
            f"These are the newest {limit}. --limit shows more, and --format csv or jsonl gives all."
        )
