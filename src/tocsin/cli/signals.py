"""The command that says what is unusual."""

from typing import Annotated

import typer

from tocsin.cli import options, terminal
from tocsin.cli.terminal import ShapeStyle

commands = typer.Typer()

_HEADINGS = {
    "start": "Start (UTC)",
    "end": "End",
    "class": "Class",
    "p_value": "p",
    "country_iso": "In",
    "sources": "Sources",
    "summary": "Hotspot",
}


@commands.command()
def hotspots(
    context: typer.Context,
    start: options.Start = None,
    end: options.End = None,
    kind: options.Kind = None,
    source: options.Source = None,
    theme: options.Theme = None,
    country: options.Country = None,
    bbox: options.Bbox = None,
    fdr: Annotated[float, typer.Option(metavar="RATE", help="The false discovery rate.")] = 0.05,
    limit: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help=f"Only the first N. Default: {options.TABLE_ROWS} in a table."),
    ] = None,
    style: options.ShapeFormat = ShapeStyle.TABLE,
) -> None:
    """List what is unusual, most surprising first: by default in the last week, or in all of old data."""
    import polars as pl

    from tocsin.app import access
    from tocsin.app.hotspots import Question, answer, ask
    from tocsin.signals.hotspots.hotspot import GEOMETRY, as_frame
    from tocsin.signals.selection import Selection

    question = Question(Selection.parse(start, end, kind, source, theme, country, bbox), fdr)
    with access.connect(context.obj) as backend, terminal.progress("Scanning"):
        scan = answer(backend.run(ask, question))
    shown = scan.hotspots[: limit or (options.TABLE_ROWS if style is ShapeStyle.TABLE else None)]
    if style is not ShapeStyle.TABLE:
        terminal.write([as_frame(shown)], style, GEOMETRY)
    elif shown:
        p_values = pl.Series("p_value", [f"{hotspot.p_value:.0e}" for hotspot in shown])
        terminal.table(as_frame(shown).with_columns(p_values, pl.col("sources").list.join(", ")), _HEADINGS)

    found = len(scan.hotspots)
    if scan.start < scan.end:
        span = f"from {scan.start:%Y-%m-%d %H:%M} to {scan.end:%Y-%m-%d %H:%M} UTC"
        rest = f" These are the first {len(shown):,}; --limit shows more." if len(shown) < found else ""
        terminal.say(f"{found or 'No'} hotspot{'s' * (found != 1)} {span}.{rest}")
    for remark in scan.remarks:
        terminal.say(remark)
