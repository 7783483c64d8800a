"""The places, times and marks of an analysed text, before any update in it is applied."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import groupby

from msgspec.structs import replace

from tocsin.notices.reader import Extraction, Mark, Period, Periods, Site, ordered
from tocsin.notices.rules.analysis import Analysis
from tocsin.notices.rules.layout import Layout
from tocsin.notices.rules.roles import AFFECTED, REASONS
from tocsin.notices.rules.scan import Mention
from tocsin.notices.times.periods import Timing
from tocsin.streets.places import Place

NO_PLACE = "The notice names no affected place that could be recognised."
NO_TIME = "The notice gives no time that could be recognised."


def extract_planned(analysis: Analysis) -> Extraction:
    """Return each affected place with its periods, as the text first announces them."""
    problems: list[str] = []
    timings = [
        replace(timing, periods=tuple(_plausible(timing, analysis, problems))) for timing in analysis.timings
    ]
    timings = [timing for timing in timings if timing.periods]
    every = ordered(period for timing in timings for period in timing.periods)
    by_place: dict[Place, dict[int, Periods]] = defaultdict(dict)
    for mention, periods in _attach_periods(analysis.affected, timings, analysis.layout, every).items():
        by_place[mention.place][id(periods)] = periods
    sites = tuple(
        Site(place, _periods_of_place(list(found.values()), every)) for place, found in by_place.items()
    )
    city_wide = analysis.is_city_wide
    if not sites and not city_wide:
        problems.append(NO_PLACE)
    if not every:
        problems.append(NO_TIME)
    return Extraction(
        sites=sites,
        periods=every,
        city_wide=city_wide,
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


def _attach_periods(
    mentions: list[Mention], timings: list[Timing], layout: Layout, every: Periods
) -> dict[Mention, Periods]:
    """Pair places with times within a sentence, then a line, a passage and the whole text.

    A place that finds no time has `every` period.
    """
    if len(timings) < 2:
        return dict.fromkeys(mentions, every)
    sentences = layout.sentences
    scopes: list[Callable[[int], int]] = [
        lambda index: index,
        lambda index: sentences[index].line,
        lambda index: sentences[index].passage,
        lambda index: 0,
    ]
    attached: dict[Mention, Periods] = {}
    free: list[Mention | Timing] = sorted([*mentions, *timings], key=lambda item: item.spans[0][0])
    for scope in scopes:
        groups = defaultdict(list)
        for item in free:
            groups[scope(item.sentence)].append(item)
        free = [item for group in groups.values() for item in _pair(group, attached, layout)]
    return {mention: attached.get(mention, every) for mention in mentions}


def _pair(
    items: list[Mention | Timing], attached: dict[Mention, Periods], layout: Layout
) -> list[Mention | Timing]:
    """Pair alternating runs of places and of times, working back from the last. Return the unpaired items."""
    runs = [list(run) for _, run in groupby(items, type)]
    if len(runs) < 2:
        return items
    left = runs.pop(0) if len(runs) % 2 else []
    if left and isinstance(left[0], Timing):  # a time on either side of the places: both are theirs
        runs[1] = left + runs[1]
        left = []
    for first, second in zip(runs[::2], runs[1::2], strict=True):
        both = first + second
        periods = ordered(period for item in both if isinstance(item, Timing) for period in item.periods)
        attached.update((item, periods) for item in both if isinstance(item, Mention))
    last = items[-1]
    if layout.sentences[last.sentence].is_heading and last.sentence == items[0].sentence:
        return [*left, *(item for run in runs[-2:] for item in run if isinstance(item, Timing))]
    if left and left[0].sentence == last.sentence:  # "A is closed on Monday, and so is B"
        periods = ordered(period for item in runs[0] if isinstance(item, Timing) for period in item.periods)
        attached.update((item, periods) for item in left if isinstance(item, Mention))
        return []
    return left


def _periods_of_place(found: list[Periods], every: Periods) -> Periods:
    """Join the periods of a place's mentions, leaving out a mention that had none of its own."""
    own = [periods for periods in found if periods is not every] or [every]
    return own[0] if len(own) == 1 else ordered(period for periods in own for period in periods)


def _plausible(timing: Timing, analysis: Analysis, problems: list[str]) -> Iterator[Period]:
    minimum = analysis.context.minimum_date
    for period in timing.periods:
        if period.start.date() < minimum:
            problems.append(f"A date before {minimum} was taken for a mistake and left out.")
        elif period.end and period.end <= period.start:
            problems.append(
                f"The end, {period.end:%Y-%m-%d %H:%M}, is not after the start, so it is left open."
            )
            yield Period(period.start)
        else:
            yield period


def _marks(analysis: Analysis, timings: list[Timing]) -> tuple[Mark, ...]:
    marks = [Mark(*span, "time") for timing in timings for span in timing.spans]
    for mention in analysis.mentions:
        is_affected = mention.role == AFFECTED
        marks += (
            Mark(*span, "place") if is_affected else Mark(*span, "aside", REASONS[mention.role])
            for span in mention.spans
        )
    return without_overlaps(marks)
