"""A notice as it stands after its updates, whether they are in its own text or in a follow-up."""

from collections.abc import Callable, Iterable
from datetime import timedelta
from functools import cache
from itertools import pairwise

from msgspec.structs import replace

from tocsin.language.phrases import Span, overwrite
from tocsin.notices.reader import Context, Extraction, Mark, Period, Periods, Site, ordered
from tocsin.notices.rules.analysis import NO_PLACE, NO_TIME, Analysis, extract_planned, without_overlaps
from tocsin.notices.rules.scan import WORKS, Scan
from tocsin.notices.rules.update import Announcement, Update, is_same_place, street_name
from tocsin.notices.rules.update_finder import UpdateFinder
from tocsin.notices.times.rescheduler import Rescheduler
from tocsin.notices.times.statements import Statement
from tocsin.streets.places import Address, Crossing, District, Section, Street

_LONGEST_QUOTE = 120
_MOST_WORK = 20_000  # periods of places, summed over the updates of one text
_LONGEST_FRAGMENT = 1000  # characters; a longer text is a notice in its own right
_MOVED_AWAY = "It moves something to another place, so a notice for the old place may need correcting."


def extract_current(analysis: Analysis) -> Extraction:
    """Read what was planned from the text without its updates, and then apply them."""
    updates, asides = analysis.updates.found, analysis.updates.asides
    rest = _without(analysis, asides)
    if analysis.is_dated and not rest.is_dated:  # hours that have no other day keep the one beside them
        hours = {timing.sentence for timing in rest.timings}
        asides = [span for span in asides if analysis.layout.index(span[0]) not in hours]
        rest = _without(analysis, asides)
    if not updates:
        return _with_former_days(rest)
    changing = [update for update in updates if update.kind not in ("unclear", "reinstated")]
    planned = _without(analysis, [*asides, *(update.span for update in changing)]) if changing else rest
    is_only_updates = not _is_complete_notice(planned, analysis)
    if is_only_updates:
        # The updates themselves say what was planned: "Monday's closure of Oak Street is cancelled".
        if len(changing) == 1 and not _announces(planned):
            updates = [replace(update, places=[], days=[], names=frozenset()) for update in updates]
        if any(not stmt.length for u in updates if u.kind == "extended" for stmt in u.new_times):
            updates = [u for u in updates if u.kind != "extended"]  # the new end is already among the times
        redating = [u for u in updates if u.kind in ("moved", "postponed", "extended", "reopened")]
        news = [span for update in redating for span in update.change_spans]
        planned = _without(analysis, [*asides, *news])
    amender = _Amender(extract_planned(planned), analysis, is_follow_up=False)
    read = _with_current_problems(amender.apply(_oldest_first(updates, planned)))
    if not planned.is_dated and read.rescheduled:
        read = replace(read, replaced_periods=())  # hours with no day were only lent today's
    if is_only_updates and any(update.new_places for update in updates):
        read = replace(read, problems=(*read.problems, _MOVED_AWAY))
    new = [Mark(stmt.start, stmt.end, "time") for update in updates for stmt in update.new_times]
    new += (Mark(*span, "place") for u in updates for mention in u.new_places for span in mention.spans)
    return replace(read, marks=without_overlaps([*read.marks, *new]))


def apply_follow_up(old: Extraction, text: str, context: Context, earlier: str = "") -> Extraction:
    """Return the `old` reading with only what a follow-up changes. `earlier` is the text before it."""
    analysis = Analysis(text, context)
    announced = Analysis(earlier, context).updates.announcement() if earlier.strip() else None
    updates = UpdateFinder(analysis, announced or Announcement())
    amender = _Amender(replace(old, marks=()), analysis, is_follow_up=True)
    if analysis.affected and not any(update.kind != "moved" or update.days for update in updates.found):
        if updates.has("also") and analysis.effects:
            return _with_places(amender.current, analysis, kept=old.sites)
        if updates.opens_with("correction"):
            return _with_places(amender.current, analysis, kept=())
    return _with_current_problems(amender.apply(updates.found))


def is_follow_up(analysis: Analysis) -> bool:
    """Return whether a text changes, or adds to, something that was announced before."""
    has_update = any(u.kind not in ("unclear", "reinstated") or u.is_later for u in analysis.updates.found)
    times = analysis.statements
    is_only_an_end = bool(times) and times[0].is_ending and all(each.role == "end" for each in times)
    is_marked = analysis.updates.opens_with("update", "correction") or bool(_former_days(analysis))
    is_short_note = is_only_an_end and not analysis.effects and len(analysis.layout.starts) < 3
    return has_update or is_marked or is_short_note or analysis.updates.says_it_goes_on()


def is_fragment(text: str, context: Context) -> bool:
    """Return whether a text that revises a notice only adds to it, and cannot take its place."""
    analysis = Analysis(text, context)
    if not analysis.is_placed:
        return len(text) <= _LONGEST_FRAGMENT or is_follow_up(analysis)
    if analysis.updates.says_it_goes_on():
        return True
    rest = _without(analysis, [*analysis.updates.asides, *(update.span for update in analysis.updates.found)])
    if rest.is_dated and rest.is_placed and _announces(rest):
        is_partial = analysis.updates.has("also") or bool(_former_days(analysis))
        is_partial = is_partial or (is_follow_up(analysis) and not rest.effects)
        return is_partial and len(analysis.layout.sentences) == 1
    is_addition = bool(analysis.updates.found) or is_follow_up(analysis) or analysis.updates.has("also")
    return is_addition or not (analysis.effects or analysis.timings)


def as_postponed(old: Extraction, named: Periods) -> Extraction:
    """Return the reading with no periods. `named` are the former ones, if it had none of its own."""
    return replace(
        old,
        sites=tuple(Site(site.place) for site in old.sites),
        periods=(),
        until_further_notice=False,
        cancelled=False,
        postponed=True,
        replaced_periods=old.periods or old.replaced_periods or named,
    )


class _Amender:
    """Applies the updates of the text in `scan` to an extraction, one by one. `current` is the result.

    A follow-up can only change what was planned. A whole notice may also tell of things that were planned
    elsewhere: "Monday's closure is cancelled. Tuesday's goes ahead."
    """

    def __init__(self, planned: Extraction, scan: Scan, is_follow_up: bool) -> None:
        self.current, self._scan, self._is_follow_up = planned, scan, is_follow_up
        self._times = Rescheduler(scan.published)

    def apply(self, updates: list[Update]) -> Extraction:
        """Apply the updates, which are ordered oldest first, and return the result."""
        steps: dict[str, Callable[[Update], None]] = {
            "cancelled": self._call_off,
            "postponed": self._call_off,
            "moved": self._move,
            "extended": self._extend,
            "reopened": self._reopen,
            "reinstated": self._reinstate,
            "unclear": self._report_unclear,
        }
        work = 0
        for update in updates:
            if work > _MOST_WORK:
                self._add_problems("It has too many changes to follow, so the later ones were left out.")
                break
            work += len(self.current.periods) + sum(len(site.periods) for site in self.current.sites)
            steps[update.kind](update)
        self._add_problems(*self._times.problems)
        return self.current

    def _add_problems(self, *problems: str) -> None:
        self._set(problems=tuple(dict.fromkeys((*self.current.problems, *problems))))

    def _set(self, **fields: object) -> None:
        self.current = replace(self.current, **fields)

    def _call_off(self, update: Update) -> None:
        """Cancel or postpone the places and days that the update names, or else the whole notice."""
        old = self.current
        chosen, named = self._sites_meant(update), self._periods_meant(update)
        is_outside = old.periods and not self._overlaps_plan(named)
        if update.is_inconclusive and is_outside and (named or not self._is_follow_up):
            # "Postponed from February 3"
            self._set(rescheduled=True, replaced_periods=named)
            if not named:
                self._report_unclear(update)  # the notice's dates may be the old ones or the new
            return
        now = self._scan.published
        if named and named[-1].start <= now and not self._overlaps_plan(named):
            if all(stmt.start > update.change_spans[0][0] for stmt in update.days):
                named = ()  # the day on which it was called off
            elif all(period.end and period.end <= now for period in named):
                return  # an earlier occasion
        if chosen is None or (named and old.periods and not self._overlaps_plan(named, chosen)):
            self._call_off_another(update, named, is_known_place=chosen is not None)
            return
        if not named and any(stmt.clocks for stmt in update.days) and len(old.periods) > 1:
            self._report_unclear(update)
            return
        self._change(chosen, lambda periods: self._times.partition(periods, named)[1] if named else ())
        left = self.current
        if not (left.periods or left.sites) or (not old.periods and len(chosen) == len(old.sites)):
            is_postponed = update.kind == "postponed"
            self.current = as_postponed(old, named) if is_postponed else replace(old, cancelled=True)
            return
        lost = [Site(site.place, self._within(site.periods or old.periods, named)) for site in chosen]
        gone = (period for period in self._within(old.periods, named) if period not in left.periods)
        self._add_cancelled(lost, gone)

    def _call_off_another(self, update: Update, named: Periods, is_known_place: bool) -> None:
        """Handle a cancellation or a postponement of a place or a day that is not in the plan."""
        is_exact = any(isinstance(mention.place, Section | Crossing | Address) for mention in update.places)
        if self._is_follow_up or not (named or is_exact):
            self._report_unclear(update)
        elif update.kind == "postponed" and is_known_place:
            self._set(rescheduled=True, replaced_periods=named)
        else:
            gone = [period for period in named if not self._overlaps_plan((period,))]
            self._add_cancelled([Site(mention.place, named) for mention in update.places], gone)

    def _add_cancelled(self, sites: list[Site], periods: Iterable[Period]) -> None:
        self._set(cancelled_sites=(*self.current.cancelled_sites, *sites))
        self._set(cancelled_periods=ordered((*self.current.cancelled_periods, *periods)))

    def _move(self, update: Update) -> None:
        self._reinstate(update)
        old, chosen, named = self.current, self._sites_meant(update), self._periods_meant(update)
        if chosen is None:
            self._report_unclear(update)
            return
        if update.new_places:
            periods = ordered(period for site in chosen for period in site.periods)
            others = [site for site in old.sites if site not in chosen]
            self._set(sites=(*others, *(Site(m.place, periods) for m in update.new_places)))
            return
        direction = -1 if update.is_earlier else int(update.is_later)
        planned = self._periods_of(chosen)
        new = self._times.periods_named(update.new_times, planned)
        if named and planned and not self._overlaps_plan(named, chosen):
            if self._overlaps_plan(new, chosen):  # the plan already has the new day
                self._set(rescheduled=True, replaced_periods=old.replaced_periods or named)
            else:
                self._report_unclear(update)
            return
        going = self._periods_to_move(planned, named, new)
        zone = self._scan.published.tzinfo
        first = going[0].start.astimezone(zone).date() if going else None

        def move(periods: Periods) -> Periods:
            leaving, staying = self._times.partition(periods, going) if going != planned else (periods, ())
            if periods and not leaving:
                return periods
            if new and self._times.partition(staying, new)[0] and not any(s.clocks for s in update.new_times):
                return staying
            return ordered((*staying, *self._times.moved(leaving, update.new_times, first, direction)))

        self._change(chosen, move)
        replaced = tuple(p for p in going if p not in self.current.periods or chosen != list(old.sites))
        self._set(rescheduled=True, replaced_periods=replaced or old.replaced_periods)

    def _periods_to_move(self, planned: Periods, named: Periods, new: Periods) -> Periods:
        """Return the periods that a move is about."""
        if named:
            inside = self._within(planned, named)
            is_start = len(planned) == 1 and inside and inside[0].start == planned[0].start
            return planned if is_start else inside
        # The text may give the new day again, as a period of its own after the old one.
        for before, period in pairwise(planned):
            is_apart = period.start - before.start > timedelta(3)
            if is_apart and not self._is_follow_up and self._within((period,), new[:1]):
                return planned[: planned.index(period)]
        return planned

    def _extend(self, update: Update) -> None:
        chosen = self._sites_meant(update)
        if chosen is None or self.current.cancelled or self.current.postponed:
            self._report_unclear(update)
            return
        named = self._periods_meant(update) if not any(stmt.days for stmt in update.new_times) else ()
        last = self.current.periods[-1:]
        has_new_day = any(stmt.days or stmt.length or stmt.is_open_end for stmt in update.new_times)
        if has_new_day and len(chosen) == len(self.current.sites) and not update.places:
            # Of places that follow one another, it is the last that goes on.
            ends = {period.end for period in last}
            chosen = [s for s in chosen if not s.periods or s.periods[-1].end in ends] or chosen

        def extend(periods: Periods) -> Periods:
            inside = tuple(p for p in periods if self._within((p,), named)) or periods
            longer = self._times.extended(inside, update.new_times, update.is_earlier)
            return ordered((*(period for period in periods if period not in inside), *longer))

        self._change(chosen, extend)
        is_open = any(not period.end for period in self.current.periods)
        is_said_open = self.current.until_further_notice or any(s.is_open_end for s in update.new_times)
        self._set(reopened=False, until_further_notice=is_open and is_said_open)

    def _reopen(self, update: Update) -> None:
        old, chosen = self.current, self._sites_meant(update)
        if chosen is None:
            if self._is_follow_up:
                self._report_unclear(update)
            return
        moment = self._times.moment_named(update.new_times)
        is_before_start = not self._is_follow_up and old.periods and moment < old.periods[0].start
        if update.is_inconclusive and is_before_start:
            self._report_unclear(update)  # other work may be complete, and this still to come
            return
        named = self._periods_meant(update)
        is_earlier = is_before_start and update.new_times and moment < self._scan.published
        if is_earlier or (named and old.periods and not self._overlaps_plan(named)):
            return  # it tells of an earlier closure
        if named and (later := self._times.partition(old.periods, named)[1]) and later[-1].start > moment:
            kept = set(later)
            self._change(chosen, lambda own: ordered([*self._times.ended(own, moment), *kept & set(own)]))
            return
        self._change(chosen, lambda periods: self._times.ended(periods, moment))
        if len(chosen) == len(old.sites):
            sites = tuple(Site(s.place, self._times.ended(s.periods, moment)) for s in old.sites)
            self._set(sites=sites, reopened=True, until_further_notice=False)

    def _reinstate(self, update: Update) -> None:
        """Take back a cancellation or a postponement of the whole."""
        if update.kind == "reinstated" and (update.places or update.days) and not self._is_follow_up:
            return
        if self.current.postponed:
            self._set(periods=self.current.replaced_periods, replaced_periods=())
        self._set(cancelled=False, postponed=False)

    def _report_unclear(self, update: Update) -> None:
        words = " ".join(self._scan.text[slice(*update.span)].split())[:_LONGEST_QUOTE]
        self._add_problems(f"It is not clear what “{words}” changes, so nothing was changed for it.")

    def _change(self, chosen: list[Site], change: Callable[[Periods], Periods]) -> None:
        """Change the periods of some sites. A site that is left with none goes."""
        old, change = self.current, cache(change)  # many sites have the same periods
        sites = []
        for site in old.sites:
            periods = site.periods or old.periods
            if site not in chosen:
                sites.append(Site(site.place, periods))
            elif changed := change(periods):
                sites.append(Site(site.place, changed))
        placed = {period for site in old.sites for period in site.periods or old.periods}
        loose = tuple(period for period in old.periods if period not in placed)
        if len(chosen) == len(old.sites) and (loose or not old.sites):
            loose = change(loose)
        if loose and not sites:  # "Oak Street on Monday is cancelled. Tuesday goes ahead."
            sites = [Site(site.place, loose) for site in old.sites]
        periods = ordered([*loose, *(period for site in sites for period in site.periods)])
        self._set(sites=tuple(sites), periods=periods)

    def _sites_meant(self, update: Update) -> list[Site] | None:
        """Return the sites that an update is about. None if it names only places that are not among them."""
        sites, language = self.current.sites, self._scan.language
        places = [mention.place for mention in update.places]
        finer = [place for place in places if not isinstance(place, District)]
        for named in (finer, places):
            exact = [site for site in sites if site.place in named]
            rest = [place for place in named if all(place != site.place for site in exact)]
            found = [s for s in sites if s in exact or any(is_same_place(p, s.place, language) for p in rest)]
            if found:
                districts = [s for s in sites if isinstance(s.place, District) and s not in found]
                return list(sites) if len(found) + len(districts) == len(sites) and finer else found
        if sites and (finer or (places and all(isinstance(site.place, District) for site in sites))):
            return None
        by_name = [site for site in sites if street_name(site.place, language) & update.names]
        return by_name or list(sites)

    def _periods_meant(self, update: Update) -> Periods:
        """Return the periods that an update names. There are none if it is about all of them."""
        periods = self.current.periods or self.current.replaced_periods
        if update.ordinal is not None and not update.days and -len(periods) <= update.ordinal < len(periods):
            return (periods[update.ordinal],)
        # "Cancelled from Monday" runs on, but "postponed from Monday" names one day.
        days = [replace(stmt, role="") if stmt.role == "start" else stmt for stmt in update.days]
        return self._times.periods_named(update.days if update.kind == "cancelled" else days, periods)

    def _within(self, periods: Periods, named: Periods) -> Periods:
        return self._times.partition(periods, named)[0] if named else periods

    def _overlaps_plan(self, named: Periods, sites: Iterable[Site] = ()) -> bool:
        return bool(named and self._within(self._periods_of(sites), named))

    def _periods_of(self, sites: Iterable[Site]) -> Periods:
        every = self.current.periods
        return ordered(period for site in sites for period in site.periods or every) or every


def _with_places(old: Extraction, analysis: Analysis, kept: tuple[Site, ...]) -> Extraction:
    """Add the places of a follow-up to those that are `kept`, with its times or else the notice's."""
    read = extract_planned(analysis)
    sites = (*kept, *(Site(s.place, s.periods or old.periods) for s in read.sites if s not in kept))
    periods = ordered(period for site in sites for period in site.periods or old.periods)
    return _with_current_problems(replace(old, sites=tuple(dict.fromkeys(sites)), periods=periods))


def _without(analysis: Analysis, spans: list[Span]) -> Analysis:
    """Analyse the text again with spaces in place of the spans, so that offsets still hold."""
    return Analysis(overwrite(analysis.text, spans, " "), analysis.context) if spans else analysis


def _former_days(analysis: Analysis) -> list[Statement]:
    return [stmt for stmt in analysis.statements if stmt.is_superseded and stmt.days and stmt.role != "end"]


def _with_former_days(analysis: Analysis) -> Extraction:
    """Extract from a text with no updates. "On March 11, not March 10" makes it rescheduled."""
    read = extract_planned(analysis)
    times = Rescheduler(analysis.published)
    named = times.periods_named(_former_days(analysis), ())
    former = tuple(period for period in named if not times.partition(read.periods, (period,))[0])
    return replace(read, rescheduled=True, replaced_periods=former) if former and read.periods else read


def _is_complete_notice(rest: Analysis, whole: Analysis) -> bool:
    """Return whether a text still says where and when, and as exactly, once its updates are taken out."""
    affected = {mention.start for mention in whole.affected}
    places = [mention.place for mention in rest.affected if mention.start in affected]
    was_exact = not all(isinstance(mention.place, Street) for mention in whole.affected)
    is_only_title = was_exact and all(isinstance(place, Street) for place in places)
    is_placed = (bool(places) and not (is_only_title and not _announces(rest))) or rest.is_city_wide
    return is_placed and any(timing.is_dated or timing.is_open for timing in rest.timings)


def _announces(rest: Analysis) -> bool:
    """Return whether a place or a day is said to be affected, apart from in a title."""
    stating = {m.sentence for m in rest.affected} | {t.sentence for t in rest.timings if t.is_dated}
    effects = rest.effects | rest.topics.sentences("closure", "outage", WORKS)
    is_title = len(rest.layout.sentences) > 1 and rest.layout.sentences[0].is_heading and not rest.timings
    in_body = effects - {0} if is_title else effects
    return bool(stating & in_body or (stating and rest.updates.has("reinstated")))


def _oldest_first(updates: list[Update], planned: Analysis) -> list[Update]:
    """Order the updates by age. Under a notice the lowest is the newest, and above it the highest."""
    body = min((timing.spans[0][0] for timing in planned.timings), default=0)
    above = [update for update in updates if update.span[1] <= body]
    lines = sorted(above, key=lambda update: -planned.text.count("\n", 0, update.span[0]))
    in_order = [*updates[len(above) :], *lines]
    # "Will go ahead" in the old text does not undo a cancellation; only "reinstated" does.
    return [update for update in in_order if update.kind != "reinstated" or update.is_later]


def _with_current_problems(read: Extraction) -> Extraction:
    is_timed = bool(read.periods) or read.cancelled or read.postponed or read.reopened
    solved = {NO_TIME: is_timed, NO_PLACE: bool(read.sites)}
    return replace(read, problems=tuple(problem for problem in read.problems if not solved.get(problem)))
