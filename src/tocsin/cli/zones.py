"""Commands on the places that the user cares about."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from tocsin.cli import alerts, terminal, zone_output
from tocsin.cli.alerts import opened
from tocsin.cli.notices import Style
from tocsin.errors import InputError, TocsinError
from tocsin.formats.text import split_commas

if TYPE_CHECKING:
    from tocsin.app.zones import Zones

commands = typer.Typer()
zones = typer.Typer(help="Places to be alerted about.", no_args_is_help=True)
commands.add_typer(zones, name="zones")
commands.add_typer(alerts.targets, name="targets")
commands.add_typer(alerts.alerts, name="alerts")


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


Several = list[str] | None
Name = Annotated[str, typer.Argument(metavar="NAME")]
Format = Annotated[Style, typer.Option("--format", case_sensitive=False, help="A table is for people.")]
Topics = Annotated[Several, _option("NAME", "incidents, hotspots or events. Default: all.")]
Categories = Annotated[Several, _option("NAME", "Only incidents of this category, such as water.")]
Kinds = Annotated[Several, _option("NAME", "Only events and hotspots of this kind, such as protest.")]
Sources = Annotated[Several, _option("NAME", "Only from this source or publisher.")]
Severity = Annotated[float | None, _option("0-1", "What an event must reach. Default: 0.7.")]
Reports = Annotated[int | None, _option("N", "What a hotspot must reach.")]
Quiet = Annotated[str | None, _option("22:00-07:00", "Alerts wait until these hours end.")]
Timezone = Annotated[str | None, _option("ZONE", "Of the quiet hours. Default: its city's.")]
Colour = Annotated[str | None, _option("#RRGGBB", "On the map.")]
Targets = Annotated[Several, _option("NAME", "Send its alerts to this target, or to this URL.")]


@zones.command()
def add(
    context: typer.Context,
    name: Name,
    lat: Annotated[float | None, _option("DEGREES", "With --lon, the middle of a circle.")] = None,
    lon: Annotated[float | None, _option("DEGREES", "East of Greenwich.")] = None,
    address: Annotated[str | None, _option("TEXT", "With --city, the middle of a circle.")] = None,
    radius: Annotated[float, _option("METRES", "Of a circle.")] = 500,
    geojson: Annotated[Path | None, _option("FILE", "Polygons, or the lines of a route.")] = None,
    width: Annotated[float, _option("METRES", "Of a route.")] = 100,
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
    from tocsin.alerts import definitions
    from tocsin.alerts.zones import Area, Circle, City, Country
    from tocsin.app import nearby

    is_point = lat is not None or lon is not None
    if sum(map(bool, (is_point, address, geojson, country))) > 1:
        raise InputError("a zone has one area; give only one of --lat, --address, --geojson and --country")
    with opened(context) as every:
        area: Area
        if address and city:
            lat, lon, found = nearby.locate(every.cities.get(city), address)
            terminal.say(f"Found {found}.")
        if lat is not None and lon is not None:
            area = Circle(lat, lon, radius)
        elif geojson:
            area = definitions.read_area(geojson, radius, width)
        elif country:
            area = Country(country)
        elif city and not is_point:
            area = City(city)
        else:
            raise InputError(
                "say where: --lat and --lon, --address and --city, --geojson, --country or --city"
            )
        _save(context, every, {"name": name, "area": area}, None, style)


@zones.command()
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
    """Change what is given. An empty value, as in --category "", clears it."""
    with opened(context) as every:
        _save(context, every, {} if rename is None else {"name": rename}, name, style)


@zones.command("list")
def list_zones(context: typer.Context, style: Format = Style.TABLE) -> None:
    """List the zones. The machine formats have their feeds' addresses."""
    with opened(context) as every:
        _show(every, every.features(zone_output.root(context.obj)), style)


@zones.command()
def remove(context: typer.Context, name: Name) -> None:
    """Remove a zone and its feeds."""
    with opened(context) as every:
        every.remove(name)


@zones.command()
def feeds(
    context: typer.Context,
    name: Name,
    renew: Annotated[bool, typer.Option("--renew", help="New addresses; the old ones stop working.")] = False,
    write: Annotated[
        Literal["atom", "ics"] | None, typer.Option(help="Write that feed itself to stdout.")
    ] = None,
) -> None:
    """Show the secret addresses of a zone's Atom feed and calendar."""
    root = zone_output.root(context.obj)
    with opened(context) as every:
        zone = every.renew(name) if renew else every.get(name)
        if write:
            terminal.emit([every.feed(zone.feed_key, write, root)])
        else:
            print(*every.feature(zone.id, root)["properties"]["feeds"].values(), sep="\n")


def _save(
    context: typer.Context, every: "Zones", fields: dict[str, Any], old: str | None, style: Style
) -> None:
    given = {name: value for name, value in context.params.items() if value not in (None, ())}
    lists = {"topic": "topics", "category": "categories", "kind": "kinds", "source": "sources"}
    fields |= {field: split_commas(given[option]) for option, field in lists.items() if option in given}
    singles = ("min_severity", "min_reports", "quiet_hours", "timezone", "colour")
    fields |= {field: given[field] for field in singles if field in given}
    before = {row["id"] for row in every.targets.rows()}
    try:
        if "target" in given:
            fields["targets"] = [_target(every, each) for each in given["target"] if each]
        zone = every.edit(old, fields) if old else every.add(fields)
    except TocsinError:
        for id in {row["id"] for row in every.targets.rows()} - before:
            every.targets.remove(id)
        raise
    if "source" in given:
        known = {source.casefold() for source in every.choices()["sources"]}
        for source in (each for each in zone.sources if each.casefold() not in known):
            terminal.say(f"No source or publisher is called {source!r} yet; check the spelling.")
    feature = every.feature(zone.id, zone_output.root(context.obj))
    _show(every, [feature], style)
    if style is Style.TABLE and not old:
        for kind, address in feature["properties"]["feeds"].items():
            terminal.say(f"{kind.capitalize()}: {address}")
        if not zone.targets:
            terminal.say("It has no target, so its alerts reach only these feeds and `tocsin alerts`.")


def _target(every: "Zones", given: str) -> str:
    return every.targets.at(given).id if "://" in given else given


def _show(every: "Zones", features: list[dict[str, Any]], style: Style) -> None:
    zone_output.zones(features, {row["id"]: row["name"] for row in every.targets.rows()}, style)
