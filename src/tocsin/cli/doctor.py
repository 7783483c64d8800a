"""The command that says what is wrong, and how to mend it."""

from typing import Annotated

import typer

from tocsin.cli import terminal

commands = typer.Typer()


@commands.command()
def doctor(
    context: typer.Context,
    offline: Annotated[bool, typer.Option("--offline", help="Ask no outside service.")] = False,
    style: Annotated[terminal.Style, typer.Option("--format")] = terminal.Style.TABLE,
) -> None:
    """Check the configuration, the data directory and each service, and name the cure."""
    import polars as pl

    from tocsin.app.doctor import Finding, examine
    from tocsin.web import readiness

    found = list(examine(context.obj, readiness.checks(context.obj), offline=offline))
    findings = pl.DataFrame(found, Finding._fields, orient="row").with_columns(
        pl.col("detail").str.strip_suffix(".")
    )
    if style is terminal.Style.TABLE:
        terminal.table(findings, {"verdict": "", "subject": "What", "detail": "Finding"})
    else:
        terminal.write([findings], style)
    if faults := [each.subject for each in found if each.verdict == "fault"]:
        terminal.complain(f"to mend: {', '.join(faults)}")
        raise typer.Exit(1)
