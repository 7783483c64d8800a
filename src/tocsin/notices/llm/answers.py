"""The JSON schemas of the model's answers. They are sent to the model with these names and fields."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from tocsin._core.llm import Schema, schema_of
from tocsin.notices.reader import CATEGORIES, MAX_CATEGORIES
from tocsin.streets.places import Compass

Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]

T = TypeVar("T")

_LONGEST_BOUNDED_LIST = 12  # Gemini refuses a schema with large bounds on nested lists


def _listing(item: type[Struct], **limits: int) -> Meta:
    return Meta(extra_json_schema={"items": schema_of(item), **limits})


class Disruption(Struct, kw_only=True):
    sentences: list[int]
    issuer: str = ""
    is_informative: bool = False
    is_relevant: bool
    is_unreadable: bool = False
    is_follow_up: bool = False


class Split(Struct):
    parts: Annotated[list[Any], _listing(Disruption, minItems=1)]


def split_schema(numbers: list[int]) -> Schema:
    """Bound the sentence numbers, or a small model repeats one number until it is cut off."""
    schema = schema_of(Split)
    parts = schema["properties"]["parts"]
    sentences = parts["items"]["properties"]["sentences"]
    sentences["items"] |= {"minimum": min(numbers), "maximum": max(numbers)}
    if len(numbers) <= _LONGEST_BOUNDED_LIST:
        parts["maxItems"] = sentences["maxItems"] = len(numbers)
    return schema


class Categories(Struct):
    categories: Annotated[
        list[Any], Meta(extra_json_schema={"items": {"enum": [*CATEGORIES]}, "maxItems": MAX_CATEGORIES})
    ]


class Time(Struct):
    words: str = ""
    first_day: str = ""
    start_time: str = ""
    last_day: str = ""
    end_time: str = ""
    repeats_on: Annotated[list[Weekday], Meta(max_length=7)] = []
    until_further_notice: bool = False


class Limit(Struct):
    kind: Literal["street", "number", "coordinates", "dead_end"] = "street"
    name: str = ""
    distance: str = ""
    direction: Literal["none", "N", "NE", "E", "SE", "S", "SW", "W", "NW"] = "none"  # Gemini allows no ""

    @property
    def compass(self) -> Compass:
        return "" if self.direction == "none" else self.direction


class Mention(Struct):
    kind: Literal[
        "section", "street", "address", "crossing", "block", "area", "district", "landmark", "stop", "parcel",
        "school", "kindergarten", "coordinates",
    ]  # fmt: skip
    name: str = ""
    number: str = ""
    limits: list[Limit] = []
    times: Annotated[list[Any], _listing(Time)] = []


class Facts(Struct):
    places: Annotated[list[Any], _listing(Mention)] = []
    times: Annotated[list[Any], _listing(Time)] = []
    is_city_wide: bool = False
    cancellation: str = ""
    postponement: str = ""
    reopening: str = ""
    former_times: Annotated[list[Any], _listing(Time)] = []
    cancelled_times: Annotated[list[Any], _listing(Time)] = []
    cancelled_places: list[str] = []


def valid(items: list[Any], struct: type[T], problems: list[str]) -> Iterator[T]:
    """Yield the valid items of a list, and add a problem for each of the others."""
    for item in items:
        try:
            yield msgspec.convert(_without_nulls(item), struct)
        except msgspec.ValidationError:
            problems.append(
                f"A {struct.__name__.lower()} in the model's answer was invalid and was left out."
            )


def _without_nulls(item: object) -> object:
    """Drop the nulls that a model writes for empty values when it is not held to the schema."""
    return (
        {key: value for key, value in item.items() if value is not None} if isinstance(item, dict) else item
    )
