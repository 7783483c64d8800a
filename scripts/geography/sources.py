"""The readers of Natural Earth and of the corrections to it."""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import shapefile
import shapely
from shapely.geometry import shape

CORRECTIONS = tomllib.loads(Path(__file__).with_name("corrections.toml").read_text(encoding="utf-8"))

Row = dict[str, Any]


@dataclass
class Feature:
    fields: Row
    shape: shapely.Geometry


def read(folder: Path, layer: str) -> list[Feature]:
    with shapefile.Reader(folder / "cultural" / layer) as reader:
        return [
            Feature(item.record.as_dict(), shapely.make_valid(shape(item.shape), method="structure"))
            for item in reader.iterShapeRecords()
        ]


def iso3(country: Feature) -> str:
    return country.fields["ADM0_A3" if country.fields["ISO_A3"] == "-99" else "ISO_A3"]


def distinct(values: Iterable[str | None], but: str = "") -> list[str]:
    """Return the values in their order, without blanks, repeats and `but`."""
    return [
        value for value in dict.fromkeys((value or "").strip() for value in values) if value not in ("", but)
    ]
