"""The steps that read a notice's text: its embedding, summary, categories, places, times and updates."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import numpy as np
from msgspec.structs import replace

from tocsin.errors import ModelError
from tocsin.notices import corrections
from tocsin.notices.document import Ready
from tocsin.notices.notice import Notice, Update
from tocsin.notices.periods import coincide, in_zone
from tocsin.notices.pipeline.tools import DeferredError, Tools
from tocsin.notices.reader import Category, Extraction, Part, Period, Site
from tocsin.notices.rules import amendments

SUMMARISED_FROM = 1000  # characters
MAX_PLACE_TIMES = 20_000  # places times periods, since each shape carries its own

_TIME_KEPT = "The newer text gives no time, so the earlier one is kept."

Summary = dict[str, Any] | None  # for the audit trail; None if the step had nothing to do


def embed(notice: Notice, tools: Tools) -> Summary:
    if not tools.session.has_model:
        return None
    try:
        vector = tools.session.ask("embedding", lambda model: model.embed(notice.part.text))
    except ModelError as error:
        notice.is_waiting |= isinstance(error, DeferredError)
        notice.embedding = b""
        return {"success": False, "reason": str(error)}
    notice.embedding = np.array(vector or [], np.float32).tobytes()
    return {"success": True, "dimensions": len(vector)} if vector else None


def summarise(notice: Notice, tools: Tools) -> Summary:
    text, city = notice.part.text, tools.city
    if not tools.session.has_model or notice.is_waiting or notice.ready or len(text) < SUMMARISED_FROM:
        return None
    from tocsin.notices.llm import reader

    try:
        notice.summary = tools.session.ask("summary", lambda model: reader.summarise(model, text, city))
    except ModelError as error:
        return {"success": False, "reason": str(error)}
    return {"success": True, "length": len(notice.summary)}


def categorise(notice: Notice, tools: Tools) -> Summary:
    if notice.is_amendment:
        found: Sequence[Category] = notice.read_categories
    elif notice.ready:
        found = notice.ready.categories or tools.built_in.categorise(notice.part, tools.context(notice))
    else:
        found = tools.read(notice, lambda reader: reader.categorise(notice.part, tools.context(notice)))
    if (
        notice.before
        and notice.revised_by == "publisher"
        and found
        and set(found) != set(notice.read_categories)
    ):
        _drop_correction(notice, "categories")
    # A text that is cut down to "This is called off" keeps the categories that it had.
    notice.read_categories = tuple(found) or (notice.read_categories if notice.before else ())
    return {"categories": list(notice.read_categories)}


def extract(notice: Notice, tools: Tools) -> Summary:
    old = notice.extraction
    if ready := notice.ready:
        new = _from_ready(ready, notice, tools)
    elif notice.is_amendment:
        new = old
    else:
        new = tools.read(notice, lambda reader: reader.extract(notice.part, tools.context(notice)))
    if len(ready.features if ready else new.sites) * len(new.periods) > MAX_PLACE_TIMES:
        new = _without_pauses(new)
    is_revised = notice.before or _TIME_KEPT in old.problems
    if is_revised and old.periods and not new.periods and new.status == "active":
        new = replace(
            new, periods=old.periods, until_further_notice=old.until_further_notice, problems=(_TIME_KEPT,)
        )
    if new.postponed:
        new = replace(new, sites=new.sites or tuple(Site(site.place) for site in old.sites))
        new = replace(new, replaced_periods=new.replaced_periods or old.periods or old.replaced_periods)
    if new.cancelled:  # a cancellation need not repeat what it cancels
        new = replace(new, sites=new.sites or old.sites, periods=new.periods or old.periods)
    if notice.before and notice.revised_by == "publisher":
        _drop_outdated_corrections(notice, old, new, tools)
    notice.extraction = new
    kinds = Counter(str(site.place.__struct_config__.tag) for site in new.sites)
    return dict(kinds) | {"periods": len(new.periods), "city_wide": new.city_wide}


def _from_ready(ready: Ready, notice: Notice, tools: Tools) -> Extraction:
    """Use the publisher's own fields, unless the description cancels, postpones or moves the notice."""
    context = tools.context(notice)
    said = tools.built_in.extract(notice.part, context)
    periods = ready.periods or said.periods
    stated = Extraction(
        periods=() if ready.postponed else periods,
        replaced_periods=periods if ready.postponed else (),
        city_wide=ready.city_wide,
        cancelled=ready.cancelled,
        postponed=ready.postponed,
        reopened=ready.reopened,
        problems=ready.problems,
    )
    # "All lanes are open" describes work on the shoulder, so a description ends nothing.
    if stated.status != "active" or said.status in ("active", "reopened"):
        return stated
    # The description is read as an update to the fields, so "Bus 15 is cancelled" cancels nothing.
    amended = amendments.apply_follow_up(stated, notice.part.text, context)
    if amended.status == "rescheduled":  # the fields may have the new date already
        is_later = periods and amended.periods and not coincide(amended.periods, periods)
        if not (is_later and amended.periods[0].start > periods[0].start):
            return stated
    if amended.status in ("active", "reopened"):
        return replace(stated, problems=amended.problems)
    return replace(amended, sites=(), marks=())


def apply_updates(notice: Notice, tools: Tools) -> Summary:
    """Apply the updates in order of publication. A correction overrules only those that came before it."""

    def amended(read: Extraction, updates: Iterable[Update]) -> Extraction:
        for update in sorted(updates, key=lambda each: each.published):
            read = _amended(read, update, notice, tools)
        return read

    notice.updated = None
    if not notice.updates:
        return None
    corrected = notice.correction.applied_to(
        amended(notice.extraction, (each for each in notice.updates if each.precedes_correction))
    )
    notice.updated = amended(corrected, (each for each in notice.updates if not each.precedes_correction))
    return {"updates": len(notice.updates), "status": notice.updated.status}


def _amended(old: Extraction, update: Update, notice: Notice, tools: Tools) -> Extraction:
    """Apply one update. A follow-up that calls something off, yet changes nothing, is flagged for review."""
    context = tools.context(notice, update.published)
    new = amendments.apply_follow_up(old, update.text, context, notice.part.text)
    is_open = any(period.end is None for period in old.periods)
    if update.end and is_open and (new.periods == old.periods or new.status != old.status):
        return _with_end(old, update.end)  # "no water until six" reads as no change at all
    is_same = all(
        getattr(new, name) == getattr(old, name) for name in ("sites", "periods", "status", "problems")
    )
    if (
        update.notice_id
        and is_same
        and old.status == "active"
        and tools.built_in.extract(Part(text=update.text), context).status != "active"
    ):
        return replace(new, problems=(*new.problems, f"It is not clear what {update.notice_id} changes."))
    return new


def _with_end(read: Extraction, end: datetime) -> Extraction:
    """Give the open periods of an extraction that end."""

    def closed(periods: tuple[Period, ...]) -> tuple[Period, ...]:
        return tuple(Period(each.start, each.end or end) if each.start < end else each for each in periods)

    sites = tuple(Site(site.place, closed(site.periods)) for site in read.sites)
    return replace(read, sites=sites, periods=closed(read.periods))


def _without_pauses(read: Extraction) -> Extraction:
    """Replace each list of periods by one period from its first start to its last end."""

    def spanning(periods: tuple[Period, ...]) -> tuple[Period, ...]:
        ends = [period.end for period in periods if period.end]
        end = max(ends) if ends and len(ends) == len(periods) else None
        return tuple(Period(first.start, end) for first in periods[:1])

    problem = (
        "It has too many places and times to pair them, so each lasts from its first start to its last end."
    )
    return replace(
        read,
        sites=tuple(replace(site, periods=spanning(site.periods)) for site in read.sites),
        periods=spanning(read.periods),
        problems=(*read.problems, problem),
    )


def _drop_outdated_corrections(notice: Notice, old: Extraction, new: Extraction, tools: Tools) -> None:
    are_other_places = {site.place for site in new.sites} != {site.place for site in old.sites}
    are_other_times = in_zone(new.periods, tools.city.timezone) != in_zone(old.periods, tools.city.timezone)
    if are_other_places:
        _drop_correction(notice, "places")
    if are_other_times:
        _drop_correction(notice, "periods")
    if new.status != old.status or (are_other_times and notice.correction.status != "withdrawn"):
        _drop_correction(notice, "status")
        notice.correction = replace(notice.correction, reopened_at=None)
    if are_other_places or are_other_times:
        notice.correction = corrections.carried_over(notice.correction, new, tools.city.timezone)


def _drop_correction(notice: Notice, field: str) -> None:
    """Drop the correction of a field, so that it does not hide what the publisher now says."""
    if getattr(notice.correction, field) is not None:
        notice.correction = replace(notice.correction, **{field: None})
        notice.add_problem("error", f"The publisher changed the {field}, so that correction was dropped.")
