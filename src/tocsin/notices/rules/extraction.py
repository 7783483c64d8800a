"""The places, times and marks of an analysed text, before any update in it is applied."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from msgspec.structs import replace

from tocsin.notices.reader import Extraction, Mark, Period, Periods, Site, ordered
from tocsin.notices.rules.analysis import Analysis
from tocsin.notices.rules.layout import Layout
from tocsin.notices.rules.roles import REASONS
from tocsin.notices.rules.scan import Mention
from tocsin.notices.times.periods import Timing
from tocsin.streets.places import Place

NO_PLACE = "The notice names no affected place that could be recognised."
NO_TIME = "The notice gives no time that could be recognised."

_Item = Mention | Timing


def extract_planned(analysis: Analysis) -> Extraction:
    """Return each affected place with its periods, as the text first announces them."""
    problems: list[str] = []
    checked = (replace(t, periods=tuple(_plausible(t, analysis, problems))) for t in analysis.timings)
    timings = [timing for timing in checked if timing.periods]
    every = ordered(period for timing in timings for period in timing.periods)
    # Places share their tuples of periods, so each tuple is taken once and not sorted again for each place.
    by_place: dict[Place, dict[int, Periods]] = {mention.place: {} for mention in analysis.affected}
    for mention, periods in _attach_periods(analysis.affected, timings, analysis.layout).items():
        by_place[mention.place][id(periods)] = periods
    if not analysis.is_placed:
        problems.append(NO_PLACE)
    if not every:
        problems.append(NO_TIME)
    return Extraction(
        sites=tuple(Site(place, _joined(list(found.values())) or every) for place, found in by_place.items()),
        periods=every,
        city_wide=analysis.is_city_wide,
        until_further_notice=any(t.is_open for t in timings) and any(not period.end for period in every),
        marks=_marks(analysis, timings),
        problems=tuple(dict.fromkeys(analysis.problems + problems)),
    )


def without_overlaps(marks: list[Mark]) -> tuple[Mark, ...]:
    """Return the marks in order. Of two that overlap, the later is cut short."""
    kept, reached = [], 0
    for mark in sorted(marks, key=lambda mark: (mark.start, -mark.end)):
        if mark.end > reached:
            kept.append(mark if mark.start >= reached else replace(mark, start=reached))
            reached = mark.end
    return tuple(kept)


def _attach_periods(mentions: list[Mention], timings: list[Timing], layout: Layout) -> dict[Mention, Periods]:
    """Pair places with times within a sentence, then a line, a passage and the whole text."""
    if len(timings) < 2:
        return {}
    scopes = [(index, each.line, each.passage, 0) for index, each in enumerate(layout.sentences)]
    attached: dict[Mention, Periods] = {}
    free: list[_Item] = sorted([*mentions, *timings], key=lambda item: item.spans[0][0])
    for scope in zip(*scopes, strict=True):
        groups = defaultdict(list)
        for item in free:
            groups[scope[item.sentence]].append(item)
        free = [item for group in groups.values() for item in _pair(group, attached, layout)]
    return attached


def _pair(items: list[_Item], attached: dict[Mention, Periods], layout: Layout) -> list[_Item]:
    """Pair alternating runs of places and of times, working back from the last. Return the unpaired items."""
    runs = [list(run) for _, run in groupby(items, type)]
    if len(runs) < 2:
        return items
    left = runs.pop(0) if len(runs) % 2 else []
    if left and isinstance(left[0], Timing):  # a time on either side of the places: both are theirs
        runs[1] = left + runs[1]
        left = []
    for first, second in zip(runs[::2], runs[1::2], strict=True):
        attached |= _together(first + second)
    last = items[-1]
    if layout.sentences[last.sentence].is_heading and last.sentence == items[0].sentence:
        return [*left, *(item for run in runs[-2:] for item in run if isinstance(item, Timing))]
    if left and left[0].sentence == last.sentence:  # "A is closed on Monday, and so is B"
        attached |= _together(left + runs[0])
        return []
    return left


def _together(items: list[_Item]) -> dict[Mention, Periods]:
    periods = ordered(period for item in items if isinstance(item, Timing) for period in item.periods)
    return {item: periods for item in items if isinstance(item, Mention)}


def _joined(found: list[Periods]) -> Periods:
    return found[0] if len(found) == 1 else ordered(period for periods in found for period in periods)


def _plausible(timing: Timing, analysis: Analysis, problems: list[str]) -> Iterator[Period]:
    minimum = analysis.context.minimum_date
    for period in timing.periods:
        if period.start.date() < minimum:
            problems.append(f"A date before {minimum} was taken for a mistake and left out.")
        elif period.end and period.end <= period.start:
            end = f"{period.end:%Y-%m-%d %H:%M}"
            problems.append(f"The end, {end}, is not after the start, so it is left open.")
            yield Period(period.start)
        else:
            yield period


def _marks(analysis: Analysis, timings: list[Timing]) -> tuple[Mark, ...]:
    marks = [Mark(*span, "time") for timing in timings for span in timing.spans]
    for mention in analysis.mentions:
        reason = REASONS.get(mention.role, "")
        marks += (Mark(*span, "aside" if reason else "place", reason) for span in mention.spans)
    return without_overlaps(marks)
