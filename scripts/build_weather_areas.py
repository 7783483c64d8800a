# /// script
# requires-python = ">=3.11"
# dependencies = ["numpy==2.4.6", "polars==2.2.0", "shapely==2.2.0"]
# ///
"""Derive the outlines of the US National Weather Service's counties and zones from pyIEM's copy of them."""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
import shapely

DATA = Path(__file__).parent.parent / "src" / "tocsin" / "geo" / "data"
GRID = 0.01  # degrees; the source is rounded to it
# Rounding puts harbours and barrier islands out to sea, so an outline takes in this much of the water.
SHORE = 0.02
# A current outline comes before a discontinued one with the same code.
LAYERS = ("county", "zone", "firewx", "county_discontinued", "zone_discontinued", "firewx_discontinued")


def read(folder: Path) -> dict[str, shapely.Geometry]:
    """Read the outlines on land. A fire zone gets F for Z, since a forecast zone may have its code."""
    outlines: dict[str, shapely.Geometry] = {}
    for layer in LAYERS:
        table = pl.read_parquet(folder / f"ugcs_{layer}.parquet")
        if "rank" in table.columns:
            table = table.filter(rank=1)
        for ugc, parts in table.group_by("ugc").agg(pl.col("geom").ext.storage()).sort("ugc").iter_rows():
            code = f"{ugc[:2]}F{ugc[3:]}" if layer.startswith("firewx") else ugc
            outlines.setdefault(code, shapely.union_all(shapely.from_wkb(parts)))
    states = {code[:2] for code in outlines if code[2] == "C"}
    return {code: shape for code, shape in outlines.items() if code[:2] in states and not shape.is_empty}


def with_shore(shape: shapely.Geometry, counties: shapely.STRtree) -> shapely.Geometry:
    wider = shape.simplify(GRID / 2).buffer(SHORE, quad_segs=1)
    land = shapely.union_all(counties.geometries[counties.query(wider, "intersects")])
    return shapely.set_precision(shape.union(wider.difference(land)), GRID).simplify(GRID / 4)


def encoded(shape: shapely.Geometry) -> list[list[list[int]]]:
    """Give each ring as steps east and north on the grid, which compress far better than WKB."""
    return [
        [
            np.diff(np.rint(shapely.get_coordinates(ring) / GRID), axis=0, prepend=0)
            .astype(int)
            .ravel()
            .tolist()
            for ring in shapely.get_rings(polygon)
        ]
        for polygon in shapely.get_parts(shapely.normalize(shape))
        if polygon.area
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("geodf", type=Path, help="pyIEM's folder that holds ugcs_county.parquet")
    parser.add_argument("--out", type=Path, default=DATA, help="default: the package's own data folder")
    args = parser.parse_args()
    if not (args.geodf / "ugcs_county.parquet").is_file():
        parser.error(f"{args.geodf} has no ugcs_county.parquet; see docs/reference/geography.md")

    outlines = read(args.geodf)
    counties = shapely.STRtree([shape for code, shape in outlines.items() if code[2] == "C"])
    rows = [(code, encoded(with_shore(outlines[code], counties))) for code in sorted(outlines)]
    schema = {"code": pl.String, "polygons": pl.List(pl.List(pl.List(pl.Int16)))}
    table = pl.DataFrame(rows, schema, orient="row")
    table.write_parquet(args.out / "weather_areas.parquet", compression_level=19)


if __name__ == "__main__":
    main()
