"""The steps that put a notice on the map."""

from collections.abc import Sequence

import shapely
from msgspec.structs import replace

from tocsin.notices import incidents, shapes
from tocsin.notices.document import Ready
from tocsin.notices.notice import Notice, Unplaced
from tocsin.notices.pipeline.text_steps import Summary
from tocsin.notices.pipeline.tools import Tools
from tocsin.notices.shapes import Shape
from tocsin.streets.places import Coordinates, Place, Result

TRUSTED = 0.9  # from here on, a source's own geometry counts as surveyed


def reuse(notice: Notice, tools: Tools) -> Summary:
    """Take the shapes of a similar notice, but only on a first reading, or stale shapes would return."""
    notice.periods = notice.timed(notice.stated_periods, tools.city.timezone)
    notice.shapes = notice.unplaced = ()
    lasts_as_one = all(
        notice.timed(site.periods, tools.city.timezone) in ((), notice.periods)
        for site in notice.sites
        if site.periods
    )
    if notice.finalized_at or not notice.sites or not lasts_as_one:
        return None
    similar = incidents.reusable_notice(notice, tools.with_same_places(notice))
    if similar is None:
        return None
    notice.shapes = tuple(
        replace(shape, periods=notice.periods, notice_id=notice.id) for shape in similar.shapes
    )
    return {"from_notice": similar.id, "shapes": len(notice.shapes)}


def geocode(notice: Notice, tools: Tools) -> Summary:
    """Place the notice's sites with the city's data and then the outside geocoders."""
    if notice.shapes:
        return None
    if notice.ready and notice.correction.places is None:
        notice.shapes = _as_drawn(notice, notice.ready)
        return {"ready": len(notice.shapes)}
    sites = notice.sites
    places = [site.place for site in sites]
    results = tools.city.resolve(places)
    if tools.fallbacks:
        results = tools.fallbacks.complete(tools.city, places, results)
    results = [_trusting_correction(notice, *pair) for pair in zip(places, results, strict=True)]
    wanted = [(site, result) for site, result in zip(sites, results, strict=True) if not result.is_setting]
    found = [
        Shape(
            label=shapes.title_of(site.place, tools.city),
            geometry=result.geometry,
            quality=result.quality,
            uncertain=result.uncertain,
            reason=result.reason,
            properties={"provider": "local"} | result.properties,
            periods=notice.timed(site.periods, tools.city.timezone) if site.periods else notice.periods,
            notice_id=notice.id,
        )
        for site, result in wanted
        if result.geometry
    ]
    notice.shapes = tuple(shapes.without_repeats(found, tools.plane))
    missed = (Unplaced(site.place.label, result.reason) for site, result in wanted if not result.geometry)
    notice.unplaced = tuple(dict.fromkeys(missed))
    if notice.unplaced:
        notice.add_problem("warning", f"Not placed: {'; '.join(each.place for each in notice.unplaced)}")
    return {"placed": len(found), "merged": len(found) - len(notice.shapes), "unplaced": len(notice.unplaced)}


def drop_outliers(notice: Notice, tools: Tools) -> Summary:
    outliers = [] if notice.correction.places else shapes.outliers(notice.shapes, tools.plane)
    _drop(notice, outliers, "an uncertain match, over 1 km from all of the notice's other places")
    return {"dropped": [shape.label for shape in outliers]} if outliers else None


def keep_within_boundary(notice: Notice, tools: Tools) -> Summary:
    if tools.city.boundary is None or not notice.shapes:
        return None
    shapely.prepare(tools.city.boundary)
    touches = shapely.intersects(tools.city.boundary, shapes.in_degrees(notice.shapes))
    outside = [shape for shape, is_in in zip(notice.shapes, touches, strict=True) if not is_in]
    _drop(notice, outside, "outside the city's boundary")
    if not notice.shapes:
        notice.add_problem("error", "All of it lies outside the city's boundary.")
    return {"kept": len(notice.shapes), "outside": len(outside)}


def _trusting_correction(notice: Notice, place: Place, result: Result) -> Result:
    """Raise the quality of a position that the operator gave, since it is not an approximation."""
    is_given = isinstance(place, Coordinates) and result.geometry and notice.correction.places
    return replace(result, quality=2, reason="") if is_given else result


def _drop(notice: Notice, dropped: Sequence[Shape], reason: str) -> None:
    gone = set(map(id, dropped))
    notice.shapes = tuple(shape for shape in notice.shapes if id(shape) not in gone)
    notice.unplaced += tuple(Unplaced(shape.label, reason) for shape in dropped)


def _as_drawn(notice: Notice, ready: Ready) -> tuple[Shape, ...]:
    return tuple(
        Shape(
            label=f"shape {number} from {notice.source}",
            geometry=feature["geometry"],
            quality=3 if notice.trust >= TRUSTED else 2,
            properties={"feature_type": "ready", "provider": notice.source},
            periods=notice.periods,
            notice_id=notice.id,
        )
        for number, feature in enumerate(ready.features, 1)
    )
