"""Commands that list world records, their scores and what is unusual."""

from typing import Annotated, Unpack

import typer

from tocsin.cli import ingest, reports, terminal
from tocsin.cli.options import TABLE_ROWS, Format, Limit, ShapeFormat, filter_options, print_listing
from tocsin.cli.terminal import ShapeStyle, Style
from tocsin.signals.selection import Filters, Selection

commands = typer.Typer()
commands.add_typer(ingest.commands)
commands.add_typer(reports.commands)

_HOTSPOT_HEADINGS = {
    "start": "Start (UTC)",
    "end": "End",
    "class": "Class",
    "p_value": "p",
    "country_iso": "In",
    "sources": "Sources",
    "summary": "Hotspot",
}


@commands.command()
@filter_options
def events(
    context: typer.Context,
    limit: Limit = None,
    style: ShapeFormat = ShapeStyle.TABLE,
    **filters: Unpack[Filters],
) -> None:
    """List records, oldest first."""
    from tocsin.app import access
    from tocsin.signals.views.listings import RECORD_GEOMETRY

    selection = Selection.parse(**filters)
    headings = {
        "ts_utc": "Time (UTC)",
        "kind": "Kind",
        "country_iso": "In",
        "location_precision": "Precision",
        "source": "Source",
        "headline": "Headline",
    }
    with access.connect(context.obj) as backend:
        print_listing(
            lambda newest: backend.events(selection, newest), style, limit, headings, RECORD_GEOMETRY
        )


@commands.command()
@filter_options
def buckets(
    context: typer.Context,
    limit: Limit = None,
    style: ShapeFormat = ShapeStyle.TABLE,
    **filters: Unpack[Filters],
) -> None:
    """List scores by cell and six hours. --kind, --source and --theme rescore from the matching records."""
    from tocsin.app import access
    from tocsin.signals.views.listings import cell_geometry

    selection = Selection.parse(**filters)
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
        print_listing(
            lambda newest: backend.buckets(selection, newest), style, limit, headings, cell_geometry()
        )


@commands.command()
def log(context: typer.Context, limit: Limit = None, style: Format = Style.TABLE) -> None:
    """List the records and files that failed, and why."""
    from tocsin.app import access

    headings = {"time": "Time (UTC)", "source": "Source", "reason": "Reason", "raw_excerpt": "Excerpt"}
    with access.connect(context.obj) as backend:
        print_listing(lambda newest: [backend.log(newest)], style, limit, headings)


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
        print_listing(lambda _: [backend.health()], style, None, headings)
        if held := retention.notice(backend):
            terminal.say(held)


@commands.command()
def rescore(context: typer.Context, style: Format = Style.TABLE) -> None:
    """Score everything again from the stored records."""
    from tocsin.app import access

    with access.connect(context.obj) as backend, terminal.progress("Scoring"):
        sizes = backend.rescore()
    print_listing(lambda _: [sizes], style, None, {name: name.title() for name in sizes.columns})


@commands.command()
@filter_options
def hotspots(
    context: typer.Context,
    fdr: Annotated[float, typer.Option(metavar="RATE", help="The false discovery rate.")] = 0.05,
    limit: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help=f"Only the first N. Default: {TABLE_ROWS} in a table."),
    ] = None,
    style: ShapeFormat = ShapeStyle.TABLE,
    **filters: Unpack[Filters],
) -> None:
    """List what is unusual, most surprising first: by default in the last week, or in all of old data."""
    import polars as pl

    from tocsin.app import access
    from tocsin.app.hotspots import Question, answer, ask
    from tocsin.signals.hotspots.hotspot import GEOMETRY, as_frame

    question = Question(Selection.parse(**filters), fdr)
    with access.connect(context.obj) as backend, terminal.progress("Scanning"):
        scan = answer(backend.run(ask, question))
    shown = scan.hotspots[: limit or (TABLE_ROWS if style is ShapeStyle.TABLE else None)]
    if style is not ShapeStyle.TABLE:
        terminal.write([as_frame(shown)], style, GEOMETRY)
    elif shown:
        p_values = pl.Series("p_value", [f"{hotspot.p_value:.0e}" for hotspot in shown])
        terminal.table(
            as_frame(shown).with_columns(p_values, pl.col("sources").list.join(", ")), _HOTSPOT_HEADINGS
        )

    found = len(scan.hotspots)
    if scan.start < scan.end:
        span = f"from {scan.start:%Y-%m-%d %H:%M} to {scan.end:%Y-%m-%d %H:%M} UTC"
        rest = f" These are the first {len(shown):,}; --limit shows more." if len(shown) < found else ""
        terminal.say(f"{found or 'No'} hotspot{'s' * (found != 1)} {span}.{rest}")
    for remark in scan.remarks:
        terminal.say(remark)
