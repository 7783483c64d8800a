"""The number of reports to expect in each place and step, learnt a day at a time from the days before.

expected = the place's rate x its time of day x its weekday x the stream's volume x the share covered
"""

from dataclasses import dataclass

import numpy as np

from tocsin.signals.hotspots.counts import Floats, StreamCounts

HALF_LIFE_DAYS = 14
# A place that has always been silent is taken to have had this many reports in all its history.
UNSEEN_REPORTS = 0.5
# Prior weights, in reports: of a place's long history against its last weeks, and of the stream's daily and
# weekly patterns against the place's own.
LONG_RUN_WEIGHT = 8
TIME_OF_DAY_WEIGHT = 3
WEEKDAY_WEIGHT = 10
# A place with this many reports in its history votes on the stream's volume, with one vote at most.
ESTABLISHED_REPORTS = 5
# With this many votes, a change of volume gets half its weight. It gets all of it if a quorum votes and a
# majority of those rise.
HALF_WEIGHT_VOTES = 30
QUORUM = 6
MAJORITY = 0.7
# In a stream's first days, too little is known to cap a count as a burst.
SETTLING_DAYS = 2


@dataclass(frozen=True)
class Baseline:
    """The expected reports of a stream, and what they were derived from."""

    expected: Floats  # by step and place; zero where nothing was covered or known
    rates: Floats  # by day and place: the first factor of `expected`
    covered: Floats  # by step; less the times when a busy stream fell silent
    days_known: Floats  # by day: the covered days before it


def learn(counts: StreamCounts) -> Baseline:
    """Forecast each day of a stream from the days before it."""
    steps = counts.steps_a_day
    reports = counts.reports.reshape(-1, steps, len(counts.places))
    covered = counts.covered.reshape(-1, steps).copy()
    expected = np.zeros_like(reports)
    rates = np.zeros_like(reports[:, 0])
    history = _History(steps, len(counts.places), is_feed=not counts.stream.data_set)
    for day in range(len(covered)):
        rates[day] = history.rate
        if covered[day].any():
            expected[day], covered[day] = history.forecast_and_learn(day % 7, reports[day], covered[day])
    by_day = covered.mean(axis=1)
    return Baseline(expected.reshape(counts.reports.shape), rates, covered.ravel(), by_day.cumsum() - by_day)


class _Cycle:
    """The reports and the exposure seen in each phase of a day or a week."""

    def __init__(self, phases: int, places: int) -> None:
        self.reports = np.zeros((phases, places))
        self.exposure = np.zeros((phases, 1))

    def factor(self, phase: slice, rate: Floats, overall: float, weight: Floats | float) -> Floats:
        """Return each place's factor for these phases, shrunk towards that of the whole stream."""
        reports, exposure = self.reports[phase], self.exposure[phase]
        shared = (reports.sum(axis=1, keepdims=True) + WEEKDAY_WEIGHT) / (overall * exposure + WEEKDAY_WEIGHT)
        factor: Floats = (reports + weight * shared) / (rate * exposure + weight)
        return factor


class _History:
    """What has been learnt of a stream so far.

    Exposure is measured in days at the stream's first volume, and rates are per such day.
    """

    def __init__(self, steps: int, places: int, *, is_feed: bool) -> None:
        self.is_feed = is_feed
        self.days = 0.0
        self.volume = 1.0
        self.rate: Floats = np.zeros(places)
        self.reports, self.exposure = np.zeros(places), 0.0
        self.recent_reports, self.recent_exposure = np.zeros(places), np.zeros(places)
        self.time_of_day, self.week = _Cycle(steps, places), _Cycle(7, places)
        # The reports seen in quiet places, and the number of steps that they came in.
        self.clumped, self.clumps = 1.0, 1.0

    @property
    def clump(self) -> float:
        """The mean number of reports that arrive together."""
        return self.clumped / self.clumps

    def forecast_and_learn(self, weekday: int, reports: Floats, covered: Floats) -> tuple[Floats, Floats]:
        """Return a day's expected reports and coverage, then learn from it. No step looks at a later one."""
        exposure = covered[:, None] / len(covered) * self.volume
        pattern = self._pattern(weekday)
        usual = self.rate * pattern * exposure
        votes = (self.reports >= ESTABLISHED_REPORTS * self.clump) / (1 + usual)
        volume_factor, drift = self._volume_change(reports, usual, votes)
        exposure, expected = exposure * volume_factor, usual * volume_factor
        covered = covered * (volume_factor[:, 0] > 0)

        if self.days >= SETTLING_DAYS:
            quiet = reports[(reports > 0) & (expected < 0.5)]
            self.clumped += float(np.minimum(quiet, 4 * self.clump).sum())
            self.clumps += len(quiet)
            limit = self._burst_limit(expected.sum(axis=0))
            reports = reports * np.minimum(1, limit / (reports.sum(axis=0) + 1e-9))
        self._learn_day(weekday, reports, exposure, pattern, float(covered.mean()))
        self.volume *= drift
        return expected, covered

    @property
    def _reports_or_floor(self) -> Floats:
        return np.maximum(self.reports, UNSEEN_REPORTS * self.clump)

    def _pattern(self, weekday: int) -> Floats:
        """Return the product of the weekday and time-of-day factors, by step and place."""
        if not self.exposure:
            return np.ones_like(self.time_of_day.reports)
        long_run, overall = self._reports_or_floor / self.exposure, self.reports.sum() / self.exposure
        # However busy a place is, one Monday is thin evidence for the next.
        prior_weight = WEEKDAY_WEIGHT * self.clump + long_run * self.volume
        pattern = self.week.factor(slice(weekday, weekday + 1), long_run, overall, prior_weight)
        by_step = self.time_of_day.factor(slice(None), long_run, overall, TIME_OF_DAY_WEIGHT * self.clump)
        return pattern * by_step

    def _burst_limit(self, expected: Floats) -> Floats:
        """Return the most reports that are learnt from, so that one burst does not hide the next."""
        limit: Floats = 2 * expected + 3 * np.sqrt(self.clump * expected) + 2 * self.clump
        return limit

    def _volume_change(self, reports: Floats, usual: Floats, votes: Floats) -> tuple[Floats, float]:
        """Return the whole stream's volume against the usual in each step, and the lasting part of that."""
        weighted = votes * usual
        turnout = weighted.sum(axis=1, keepdims=True)

        def ratio(guess: Floats | float) -> Floats:
            capped = np.minimum(reports, self._burst_limit(usual * guess))
            found: Floats = ((votes * capped).sum(axis=1, keepdims=True) + 1) / (turnout + 1)
            return found

        change = ratio(1)
        rising = (weighted * (reports > usual)).sum(axis=1, keepdims=True)
        # A feed's publisher may change how much it sends. In a user's table, a rise everywhere is the news.
        is_broad = (turnout >= QUORUM) & (rising > MAJORITY * turnout) & self.is_feed
        if is_broad.any():
            change = np.where(is_broad, ratio(ratio(ratio(change))), change)
        confidence = np.where(is_broad, 1, turnout**2 / (turnout**2 + HALF_WEIGHT_VOTES**2))
        # A step in which a busy stream has nothing at all is an outage that its coverage does not show.
        is_alive = (turnout < 2 * QUORUM) | reports.any(axis=1, keepdims=True)
        weight = turnout * is_alive
        lasting = (weight * (np.minimum(change, 3) - 1)).sum() / (2 * weight.sum() + 2 * HALF_WEIGHT_VOTES)
        return change**confidence * is_alive, 1 + float(lasting)

    def _learn_day(
        self, weekday: int, reports: Floats, exposure: Floats, pattern: Floats, days: float
    ) -> None:
        total = reports.sum(axis=0)
        decay = 0.5 ** (days / HALF_LIFE_DAYS)
        self.days += days
        self.reports += total
        self.exposure += float(exposure.sum())
        self.recent_reports = self.recent_reports * decay + total
        self.recent_exposure = self.recent_exposure * decay + (exposure * pattern).sum(axis=0)
        self.time_of_day.reports += reports
        self.time_of_day.exposure += exposure
        self.week.reports[weekday] += total
        self.week.exposure[weekday] += exposure.sum()
        if self.exposure:
            weight = np.minimum(self._reports_or_floor, LONG_RUN_WEIGHT * self.clump)
            prior_exposure = weight / self._reports_or_floor * self.exposure
            self.rate = (self.recent_reports + weight) / (self.recent_exposure + prior_exposure)
