"""How many reports to expect in each place and step, learnt a day at a time from the days before.

expected = the place's rate x its time of day x its weekday x the stream's volume x the share covered
"""

from dataclasses import dataclass

import numpy as np

from tocsin.signals.hotspots.counts import Floats, StreamCounts

HALF_LIFE_DAYS = 14
# What a place that has been silent is taken to have had in all its history.
UNSEEN_REPORTS = 0.5
# How many reports the long history counts for against the last weeks, and the stream's rhythms against
# a place's own.
LONG_RUN_WEIGHT = 8
RHYTHM_WEIGHT = 3
WEEKDAY_WEIGHT = 10
# Only places with this many reports behind them have a say in the stream's volume, one voice each at most.
ESTABLISHED_REPORTS = 5
# With this many voices a change of volume is half believed. With a quorum, if most agree, it is believed.
HALF_BELIEVED = 30
QUORUM = 6
MAJORITY = 0.7
# Before this nothing is known well enough to call it a burst.
SETTLING_DAYS = 2


@dataclass(frozen=True)
class Baseline:
    expected: Floats  # by step and place; zero where nothing was covered or known
    rates: Floats  # by day and place: the first factor of `expected`
    covered: Floats  # by step; less the times when a busy stream fell silent
    days_known: Floats  # by day: the covered days before it


def learn(tally: StreamCounts) -> Baseline:
    steps = tally.steps_a_day
    reports = tally.reports.reshape(-1, steps, len(tally.places))
    covered = tally.covered.reshape(-1, steps).copy()
    expected = np.zeros_like(reports)
    rates = np.zeros_like(reports[:, 0])
    past = _History(steps, len(tally.places), is_feed=not tally.stream.data_set)
    for day in range(len(covered)):
        rates[day] = past.rate
        if covered[day].any():
            expected[day], covered[day] = past.live_through(day % 7, reports[day], covered[day])
    by_day = covered.mean(axis=1)
    return Baseline(expected.reshape(tally.reports.shape), rates, covered.ravel(), by_day.cumsum() - by_day)


class _Cycle:
    """Reports and exposure in each phase of a day or a week."""

    def __init__(self, phases: int, places: int) -> None:
        self.reports = np.zeros((phases, places))
        self.exposure = np.zeros((phases, 1))

    def factor(self, phase: slice, rate: Floats, overall: float, weight: Floats | float) -> Floats:
        """A place's own factor, drawn toward the stream's."""
        reports, exposure = self.reports[phase], self.exposure[phase]
        shared = (reports.sum(axis=1, keepdims=True) + WEEKDAY_WEIGHT) / (overall * exposure + WEEKDAY_WEIGHT)
        factor: Floats = (reports + weight * shared) / (rate * exposure + weight)
        return factor


class _History:
    """Exposure is in days at the stream's first volume, and rates are per such day."""

    def __init__(self, steps: int, places: int, *, is_feed: bool) -> None:
        self.is_feed = is_feed
        self.days = 0.0
        self.volume = 1.0
        self.rate: Floats = np.zeros(places)
        self.reports, self.exposure = np.zeros(places), 0.0
        self.recent_reports, self.recent_exposure = np.zeros(places), np.zeros(places)
        self.rhythm, self.week = _Cycle(steps, places), _Cycle(7, places)
        # Of reports in quiet places: how many there were, and in how many steps.
        self.clumped, self.clumps = 1.0, 1.0

    @property
    def clump(self) -> float:
        """How many reports come at once."""
        return self.clumped / self.clumps

    def live_through(self, weekday: int, reports: Floats, covered: Floats) -> tuple[Floats, Floats]:
        """What was expected of the day, and what was covered. A step looks at no later one."""
        exposure = covered[:, None] / len(covered) * self.volume
        pattern = self._pattern(weekday)
        usual = self.rate * pattern * exposure
        voices = (self.reports >= ESTABLISHED_REPORTS * self.clump) / (1 + usual)
        swell, drift = self._volume_change(reports, usual, voices)
        exposure, expected, covered = exposure * swell, usual * swell, covered * (swell[:, 0] > 0)

        if self.days >= SETTLING_DAYS:
            quiet = reports[(reports > 0) & (expected < 0.5)]
            self.clumped += float(np.minimum(quiet, 4 * self.clump).sum())
            self.clumps += len(quiet)
            reports = reports * np.minimum(1, self._most(expected.sum(axis=0)) / (reports.sum(axis=0) + 1e-9))
        self._remember(weekday, reports, exposure, pattern, float(covered.mean()))
        self.volume *= drift
        return expected, covered

    @property
    def _seen(self) -> Floats:
        return np.maximum(self.reports, UNSEEN_REPORTS * self.clump)

    def _pattern(self, weekday: int) -> Floats:
        """By step and place: the factors for the weekday and the time of day."""
        if not self.exposure:
            return np.ones_like(self.rhythm.reports)
        long_run, overall = self._seen / self.exposure, self.reports.sum() / self.exposure
        # However busy a place is, one Monday is thin evidence for the next.
        doubt = WEEKDAY_WEIGHT * self.clump + long_run * self.volume
        pattern = self.week.factor(slice(weekday, weekday + 1), long_run, overall, doubt)
        return pattern * self.rhythm.factor(slice(None), long_run, overall, RHYTHM_WEIGHT * self.clump)

    def _most(self, expected: Floats) -> Floats:
        """More than this is a burst, which must not hide the next by becoming the habit."""
        most: Floats = 2 * expected + 3 * np.sqrt(self.clump * expected) + 2 * self.clump
        return most

    def _volume_change(self, reports: Floats, usual: Floats, voices: Floats) -> tuple[Floats, float]:
        """How far the whole stream is from usual in each step, and how much of that will last."""
        say = voices * usual
        present = say.sum(axis=1, keepdims=True)

        def ratio(guess: Floats | float) -> Floats:
            heard = (voices * np.minimum(reports, self._most(usual * guess))).sum(axis=1, keepdims=True)
            found: Floats = (heard + 1) / (present + 1)
            return found

        change = ratio(1)
        rising = (say * (reports > usual)).sum(axis=1, keepdims=True)
        # A feed's publisher may change how much it sends. In a user's table, a rise everywhere is the news.
        is_broad = (present >= QUORUM) & (rising > MAJORITY * present) & self.is_feed
        if is_broad.any():
            change = np.where(is_broad, ratio(ratio(ratio(change))), change)
        belief = np.where(is_broad, 1, present**2 / (present**2 + HALF_BELIEVED**2))
        # A busy stream with nothing at all has a hole that its coverage does not show.
        is_alive = (present < 2 * QUORUM) | reports.any(axis=1, keepdims=True)
        weight = present * is_alive
        lasting = (weight * (np.minimum(change, 3) - 1)).sum() / (2 * weight.sum() + 2 * HALF_BELIEVED)
        return change**belief * is_alive, 1 + float(lasting)

    def _remember(
        self, weekday: int, reports: Floats, exposure: Floats, pattern: Floats, days: float
    ) -> None:
        total = reports.sum(axis=0)
        fading = 0.5 ** (days / HALF_LIFE_DAYS)
        self.days += days
        self.reports += total
        self.exposure += float(exposure.sum())
        self.recent_reports = self.recent_reports * fading + total
        self.recent_exposure = self.recent_exposure * fading + (exposure * pattern).sum(axis=0)
        self.rhythm.reports += reports
        self.rhythm.exposure += exposure
        self.week.reports[weekday] += total
        self.week.exposure[weekday] += exposure.sum()
        if self.exposure:
            weight = np.minimum(self._seen, LONG_RUN_WEIGHT * self.clump)
            lent_exposure = weight / self._seen * self.exposure
            self.rate = (self.recent_reports + weight) / (self.recent_exposure + lent_exposure)
