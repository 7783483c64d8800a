"""Commands that load files, and list or remove the data sets of the user's own tables."""

from dataclasses import asdict, astuple
from typing import Annotated, Literal

import typer

from tocsin.cli import terminal
from tocsin.cli.options import Format, print_listing
from tocsin.cli.terminal import Style

commands = typer.Typer()
tables = typer.Typer(help="List and remove the data sets that your own tables made.")
commands.add_typer(tables, name="tables")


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
        listed = data_sets.listing(backend)
    print_listing(lambda _: [listed], style, listed.height, headings)


@tables.command("remove")
def remove_table(context: typer.Context, name: Annotated[str, typer.Argument(metavar="NAME")]) -> None:
    """Delete a data set with all of its records."""
    from tocsin.app import access, data_sets

    with access.connect(context.obj) as backend:
        name, removed = astuple(data_sets.remove(backend, name))
    print(f"Removed {name}, with {removed:,} {'record' if removed == 1 else 'records'}.")
