"""Types for GeoJSON objects, named once so that every layer can say what properties its features have."""

from typing import Any, Generic, Literal, NotRequired, TypedDict, TypeVar

Properties = TypeVar("Properties")

Geometry = dict[str, Any]


class Feature(TypedDict, Generic[Properties]):
    type: Literal["Feature"]
    id: NotRequired[str]
    geometry: Geometry | None
    properties: Properties


class FeatureCollection(TypedDict, Generic[Properties]):
    type: Literal["FeatureCollection"]
    features: list[Feature[Properties]]
