"""The `zones` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from tocsin.cli import alerts, terminal
from tocsin.cli.alerts import Name, open_zones, print_rows
from tocsin.cli.notices import Style
from tocsin.formats.text import split_commas

if TYPE_CHECKING:
    from tocsin.app.zones import ZoneProperties, Zones
    from tocsin.geo.geojson import Feature

commands = typer.Typer()
group = typer.Typer(help="Places to be alerted about.", no_args_is_help=True)
commands.add_typer(group, name="zones")
commands.add_typer(alerts.targets, name="targets")
commands.add_typer(alerts.alerts, name="alerts")


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


Repeated = list[str] | None
Format = Annotated[Style, typer.Option("--format", case_sensitive=False, help="A table is for people.")]
Topics = Annotated[Repeated, _option("NAME", "incidents, hotspots or events. Default: all.")]
Categories = Annotated[Repeated, _option("NAME", "Only incidents of this category, such as water.")]
Kinds = Annotated[Repeated, _option("NAME", "Only events and hotspots of this kind, such as protest.")]
Sources = Annotated[Repeated, _option("NAME", "Only from this source or publisher.")]
Severity = Annotated[float | None, _option("0-1", "The least severity of an event. Default: 0.7.")]
Reports = Annotated[int | None, _option("N", "The least number of reports in a hotspot.")]
Quiet = Annotated[str | None, _option("22:00-07:00", "Alerts wait until these hours end.")]
Timezone = Annotated[str | None, _option("ZONE", "The time zone of the quiet hours. Default: its city's.")]
Colour = Annotated[str | None, _option("#RRGGBB", "The zone's colour on the map.")]
Targets = Annotated[Repeated, _option("NAME", "Send its alerts to this target, or to this URL.")]


@group.command()
def add(
    context: typer.Context,
    name: Name,
    lat: Annotated[float | None, _option("DEGREES", "With --lon, the middle of a circle.")] = None,
    lon: Annotated[float | None, _option("DEGREES", "Longitude, east of Greenwich.")] = None,
    address: Annotated[str | None, _option("TEXT", "With --city, the middle of a circle.")] = None,
    radius: Annotated[float, _option("METRES", "The radius of a circle.")] = 500,
    geojson: Annotated[Path | None, _option("FILE", "Polygons, or the lines of a route.")] = None,
    width: Annotated[float, _option("METRES", "The width of a route.")] = 100,
    country: Annotated[str | None, _option("NAME", "A whole country, by name or code.")] = None,
    city: Annotated[str | None, _option("NAME", "By itself, the whole city.")] = None,
    topic: Topics = None,
    category: Categories = None,
    kind: Kinds = None,
    source: Sources = None,
    min_severity: Severity = None,
    min_reports: Reports = None,
    quiet_hours: Quiet = None,
    timezone: Timezone = None,
    colour: Colour = None,
    target: Targets = None,
    style: Format = Style.TABLE,
) -> None:
    """Add a circle, a polygon, a route, a country or a whole city."""
    with open_zones(context) as zones:
        area, found = zones.choose_area(
            lat=lat,
            lon=lon,
            address=address,
            radius=radius,
            geojson=geojson,
            width=width,
            country=country,
            city=city,
        )
        if found:
            terminal.say(f"Found {found}.")
        _save(context, zones, {"name": name, "area": area}, None, style)


@group.command()
def edit(
    context: typer.Context,
    name: Name,
    rename: Annotated[str | None, _option("NAME", "Its new name.")] = None,
    topic: Topics = None,
    category: Categories = None,
    kind: Kinds = None,
    source: Sources = None,
    min_severity: Severity = None,
    min_reports: Reports = None,
    quiet_hours: Quiet = None,
    timezone: Timezone = None,
    colour: Colour = None,
    target: Targets = None,
    style: Format = Style.TABLE,
) -> None:
    """Change the options that are given. An empty value, as in --category "", clears it."""
    with open_zones(context) as zones:
        _save(context, zones, {} if rename is None else {"name": rename}, name, style)


@group.command("list")
def list_zones(context: typer.Context, style: Format = Style.TABLE) -> None:
    """List the zones. The machine formats have their feeds' addresses."""
    with open_zones(context) as zones:
        _show(zones, zones.features(zones.server_url()), style)


@group.command()
def remove(context: typer.Context, name: Name) -> None:
    """Remove a zone and its feeds."""
    with open_zones(context) as zones:
        zones.remove(name)


@group.command()
def feeds(
    context: typer.Context,
    name: Name,
    renew: Annotated[
        bool, typer.Option("--renew", help="Make new addresses; the old ones stop working.")
    ] = False,
    write: Annotated[
        Literal["atom", "ics"] | None, typer.Option(help="Write that feed itself to stdout.")
    ] = None,
) -> None:
    """Show the secret addresses of a zone's Atom feed and calendar."""
    with open_zones(context) as zones:
        root = zones.server_url()
        zone = zones.renew(name) if renew else zones.get(name)
        if write:
            terminal.emit([zones.feed(zone.feed_key, write, root)])
        else:
            print(*zones.feature(zone.id, root)["properties"]["feeds"].values(), sep="\n")


def _save(
    context: typer.Context, zones: "Zones", fields: dict[str, Any], old: str | None, style: Style
) -> None:
    """Add a zone, or edit the one named `old`, with the options that `add` and `edit` share."""
    given = {name: value for name, value in context.params.items() if value not in (None, ())}
    lists = {"topic": "topics", "category": "categories", "kind": "kinds", "source": "sources"}
    fields |= {field: split_commas(given[option]) for option, field in lists.items() if option in given}
    singles = ("min_severity", "min_reports", "quiet_hours", "timezone", "colour")
    fields |= {field: given[field] for field in singles if field in given}
    if "target" in given:
        fields["targets"] = [*filter(None, given["target"])]  # not split, since a URL may hold commas
    zone = zones.edit(old, fields) if old else zones.add(fields)
    if "source" in given:
        known = {source.casefold() for source in zones.choices()["sources"]}
        for source in (each for each in zone.sources if each.casefold() not in known):
            terminal.say(f"No source or publisher is called {source!r} yet; check the spelling.")
    feature = zones.feature(zone.id, zones.server_url())
    _show(zones, [feature], style)
    if style is Style.TABLE and not old:
        for kind, address in feature["properties"]["feeds"].items():
            terminal.say(f"{kind.capitalize()}: {address}")
        if not zone.targets:
            terminal.say("It has no target, so its alerts reach only these feeds and `tocsin alerts`.")


def _show(zones: "Zones", features: list["Feature[ZoneProperties]"], style: Style) -> None:
    if style is Style.GEOJSON:
        return print_rows([{"type": "FeatureCollection", "features": features}], [], "jsonl")
    targets = {row["id"]: row["name"] for row in zones.targets.rows()}
    rows = [feature["properties"] for feature in features]
    table = [
        {
            "Id": row["id"],
            "Name": row["name"],
            "Area": row["description"],
            "Quiet": row["quiet_hours"],
            "Targets": ", ".join(targets[id] for id in row["targets"]),
            "About": ", ".join([*row["topics"], *row["categories"], *row["kinds"], *row["sources"]]),
        }
        for row in rows
    ]
    return print_rows(rows, table, style)
