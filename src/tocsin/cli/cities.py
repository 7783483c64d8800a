"""Commands on cities and their geocoder."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from tocsin.cli import terminal
from tocsin.cli.options import Format
from tocsin.cli.terminal import Style
from tocsin.errors import InputError

commands = typer.Typer()
city = typer.Typer(help="The cities whose notices are put on the map.", no_args_is_help=True)
commands.add_typer(city, name="city")

Name = Annotated[str, typer.Argument(metavar="NAME", help="A short name, such as sofia.")]


class Layer(StrEnum):
    BOUNDARY = "boundary"
    DISTRICTS = "districts"
    STOPS = "stops"
    PARCELS = "parcels"


def _file(text: str) -> object:
    return typer.Option(metavar="FILE", readable=False, help=text)


@city.command()
def add(
    context: typer.Context,
    name: Name,
    streets: Annotated[Path | None, _file("An OpenStreetMap extract (PBF or XML), or GeoJSON lines.")] = None,
    area: Annotated[
        str | None, typer.Option(help="Download the streets instead: a box as W,S,E,N, or an area's name.")
    ] = None,
    timezone: Annotated[str | None, typer.Option(metavar="ZONE", help="Such as Europe/Sofia.")] = None,
    language: Annotated[str | None, typer.Option(metavar="CODE", help="Of the notices: en or bg.")] = None,
    preset: Annotated[str | None, typer.Option(help="Ready settings for a city: sofia.")] = None,
    boundary: Annotated[Path | None, _file("The city's outline, as GeoJSON.")] = None,
    districts: Annotated[Path | None, _file("Named districts, as GeoJSON.")] = None,
    stops: Annotated[Path | None, _file("A GTFS zip, or its stops.txt.")] = None,
    parcels: Annotated[Path | None, _file("Parcels with their identifiers, as GeoJSON.")] = None,
    drop: Annotated[
        list[Layer] | None, typer.Option(help="Remove a layer that the city has from a file.")
    ] = None,
    name_property: Annotated[
        list[str] | None, typer.Option(metavar="KEY", help="The GeoJSON property that holds the name.")
    ] = None,
    crs: Annotated[
        str | None, typer.Option(help="Of GeoJSON that is not in degrees, such as EPSG:7801.")
    ] = None,
    overpass: Annotated[
        list[str] | None,
        typer.Option(metavar="URL", envvar="TOCSIN_OVERPASS", help="An Overpass endpoint to use for --area."),
    ] = None,
) -> None:
    """Import a city, or change one. It keeps whatever is not given again."""
    from msgspec.structs import replace

    from tocsin import config
    from tocsin.streets.importers import city as importing

    if streets and area:
        raise InputError("--streets and --area both give the streets; leave one out")
    given = {
        "streets": streets,
        "area": area,
        "timezone": timezone,
        "language": language,
        "boundary": boundary,
        "districts": districts,
        "stops": stops,
        "parcels": parcels,
        "name_properties": tuple(name_property or ()),
        "drop": tuple(dict.fromkeys(layer.value for layer in drop or ())),
        "crs": crs,
        "overpass": tuple(overpass or ()),
    }
    recipe = importing.preset(preset) if preset else importing.CitySpec()
    recipe = replace(recipe, **{key: value for key, value in given.items() if value})
    if recipe.area and not recipe.streets:
        if config.load(context.obj).offline:
            raise InputError("tocsin.toml says offline, so nothing is downloaded; give --streets FILE")
        terminal.say(
            "Downloading from Overpass, which can take minutes. Data © OpenStreetMap contributors, ODbL."
        )
    profile, kept = importing.add_city(context.obj, name, recipe)
    print(
        f"Added {profile.name}: " + ", ".join(f"{_plural(kind)} {n:,}" for kind, n in profile.counts.items())
    )
    if kept:
        terminal.say(f"Kept from before: {', '.join(kept)}. `--drop LAYER` removes a layer.")
    if not profile.counts.get("address"):
        terminal.say("Its data has no house numbers, so name a place by a street or a crossing.")
    terminal.say(f"Next: `tocsin notices add --city {profile.name} FILE`, or paste on the Notices page.")


@city.command("list")
def list_(context: typer.Context, style: Format = Style.TABLE) -> None:
    """List the cities and what each holds."""
    import polars as pl

    from tocsin.errors import StoreError
    from tocsin.streets import store

    profiles = []
    names = store.names(context.obj)
    for name in names:
        try:
            profiles.append(store.profile(context.obj, name))
        except StoreError as error:
            terminal.complain(str(error))
    kinds = ("street", "address", "district", "stop", "parcel")
    schema = dict.fromkeys(("name", "timezone", "language"), pl.String())
    counts = dict.fromkeys(map(_plural, kinds), pl.Int64())
    rows = [
        (each.name, each.timezone, each.language, *(each.counts.get(kind, 0) for kind in kinds), each.bounds)
        for each in profiles
    ]
    frame = pl.DataFrame(rows, {**schema, **counts, "bounds": pl.List(pl.Float64)}, orient="row")
    if style is not Style.TABLE:
        terminal.write([frame], style)
    elif profiles:
        terminal.table(frame, {column: column.capitalize() for column in (*schema, *counts)})
    elif not names:
        terminal.say("No cities yet; `tocsin city add` imports one.")
    if len(profiles) < len(names):
        raise typer.Exit(1)


@city.command()
def remove(context: typer.Context, name: Name) -> None:
    """Delete a city's streets. Its notices stay."""
    from tocsin.streets import store

    store.remove(context.obj, name)
    print(f"Removed {name}")


@commands.command()
def geocode(
    context: typer.Context,
    name: Annotated[str, typer.Option("--city", metavar="NAME", help="A city from `tocsin city list`.")],
    texts: Annotated[
        list[str] | None, typer.Argument(metavar="[TEXT]...", help="Default: stdin's lines.")
    ] = None,
) -> None:
    """Turn each line of text into one GeoJSON Feature, with its quality or the reason why not."""
    import msgspec

    from tocsin import config, documents
    from tocsin.streets.city import City
    from tocsin.streets.providers.fallbacks import Fallbacks

    opened = City.open(context.obj, name)
    options = config.load(context.obj)
    fallbacks = Fallbacks(context.obj, {} if options.offline else options.geocoders)
    lines = (
        [text.encode(errors="replace") for text in texts] if texts else documents.read_lines(sys.stdin.buffer)
    )
    for line in lines:
        feature = fallbacks.geocode(opened, line.decode("utf-8-sig", errors="replace").strip())
        terminal.emit([msgspec.json.encode(feature) + b"\n"])


def _plural(kind: str) -> str:
    return f"{kind}es" if kind.endswith("s") else f"{kind}s"
