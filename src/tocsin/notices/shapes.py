"""What a notice puts on the map, and the clean-up of it."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import numpy as np
import shapely
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from tocsin.notices.periods import Timespan, union
from tocsin.streets.geometry import Plane
from tocsin.streets.places import Geometry

SAME_PIN = 50  # metres
SAME_PLACE = 30
OUTLIER = 1000


class Shape(Struct, frozen=True, kw_only=True):
    label: str
    geometry: Geometry
    quality: int
    uncertain: bool = False
    reason: str = ""  # why it is only approximate
    properties: dict[str, Any] = {}
    periods: tuple[Timespan, ...] = ()
    notice_id: str = ""

    @property
    def digest(self) -> str:
        return hashlib.blake2b(msgspec.json.encode(self.geometry), digest_size=8).hexdigest()


def in_degrees(shapes: Iterable[Shape]) -> NDArray[np.object_]:
    return np.array([shapely.geometry.shape(shape.geometry) for shape in shapes], object)


def in_metres(shapes: Iterable[Shape], plane: Plane) -> NDArray[np.object_]:
    return shapely.transform(in_degrees(shapes), plane.to_metres)


def quality_of(shapes: Iterable[Shape]) -> int:
    return min((shape.quality for shape in shapes), default=0)


def without_repeats(shapes: Sequence[Shape], plane: Plane) -> list[Shape]:
    """A shape drawn before, or a pin beside an earlier one, only adds its times to that one."""
    first_of: dict[str, int] = {}
    homes = [first_of.setdefault(shape.digest, n) for n, shape in enumerate(shapes)]
    pins = [n for n in first_of.values() if shapes[n].properties.get("feature_type") == "pin"]
    if len(pins) > 1:
        points = in_metres((shapes[n] for n in pins), plane)
        for one, other in sorted(shapely.STRtree(points).query(points, "dwithin", SAME_PIN).T.tolist()):
            if one < other and homes[pins[one]] == pins[one] and homes[pins[other]] == pins[other]:
                homes[pins[other]] = pins[one]
    groups: dict[int, list[Shape]] = {}
    for shape, home in zip(shapes, homes, strict=True):
        groups.setdefault(homes[home], []).append(shape)
    return [group[0] if len(group) == 1 else _as_one(group) for group in groups.values()]


def covered(shapes: Sequence[Shape], others: Sequence[Shape], plane: Plane) -> list[bool]:
    """For each shape, whether most of it lies on the others. A street that only crosses them does not."""
    if not (shapes and others):
        return [False] * len(shapes)
    ground = shapely.union_all(shapely.buffer(in_metres(others, plane), SAME_PLACE))
    own = shapely.buffer(in_metres(shapes, plane), 1)
    return list(shapely.area(shapely.intersection(own, ground)) >= 0.7 * shapely.area(own))


def outliers(shapes: Sequence[Shape], plane: Plane) -> list[Shape]:
    """Uncertain matches far from all the others, where at least two of those agree."""
    if len(shapes) < 3 or not any(shape.uncertain for shape in shapes):
        return []
    flat = in_metres(shapes, plane)
    ones, others = shapely.STRtree(flat).query(flat, "dwithin", OUTLIER)
    with_company = set(ones[ones != others].tolist())
    lone = [shape for n, shape in enumerate(shapes) if with_company and n not in with_company]
    return [s for s in lone if s.uncertain and s.properties.get("feature_type") != "cadastral_property"]


def _as_one(group: list[Shape]) -> Shape:
    return replace(
        group[0],
        label="; ".join(dict.fromkeys(shape.label for shape in group)),
        periods=union(period for shape in group for period in shape.periods),
    )
