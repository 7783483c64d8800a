"""How far above its expected count a place can go by chance, learnt from how earlier forecasts fared.

A count is modelled as a negative binomial number of stories. Each story brings a clump of reports: one, and a
negative binomial number more. Now and then a window follows a heavier-tailed distribution in both respects. A
fixed grid of parameters gives about 800 candidate distributions.

Each candidate is weighted by how well it explains the counts that exceeded their forecasts, and a p-value is
the weighted mean over the candidates. Places are sorted into tiers, from steady to erratic, and the tiers get
weights of their own if the counts show that they differ.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse, special

from tocsin.signals.hotspots.counts import Floats, Integers

# Means are rounded to these steps. Counts go in bins, which hold one count up to 17 and then grow by 6%.
_STEPS_A_DOUBLING = 8
_EDGES = np.unique(np.round(2 ** (np.arange(-24, 22 * 12) / 12)))

# A clump's mean size, in steps above one report.
_CLUMPS = np.array([0, 1, 2, 3, 4, 6, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40, 48])
# The variance of the rate, over its square.
_RATE_VARIANCES = np.array([0.002, 0.01, 0.025, 0.05, 0.1, 0.2, 0.4, 0.8])
# Each row has the share of stories that can bring a clump, the `size` of the clump's negative binomial, and
# the share of heavy-tailed windows. Those follow a distribution with larger clumps and rate variance, and
# seldom one larger still.
_SHAPES = np.array(
    [
        (1, 6, 0.002),  # clumps that are much alike
        (1, 1, 0.002),  # geometric ones
        (1, 1, 0.05),  # and two heavier tails
        (1, 0.3, 0.05),
        (0.15, 2, 0.01),  # single reports, and some stories that many take up
        (0.03, 3, 0.002),
    ]
)
_CLUMP_SHARES, _SIZES, _HEAVY_SHARES = _SHAPES.T
_HEAVIER = np.ix_(
    *(np.minimum(np.arange(len(axis)) + n, len(axis) - 1) for axis, n in ((_CLUMPS, 3), (_RATE_VARIANCES, 2)))
)

_EXTRA = np.maximum(2 ** (_CLUMPS / _STEPS_A_DOUBLING) - 1, 0.01)
# By clump and shape: the variance of one story's reports.
_STORY_VARIANCE = _EXTRA[:, None] + _EXTRA[:, None] ** 2 * ((1 + 1 / _SIZES) / _CLUMP_SHARES - 1)

# Real bursts must not widen the distribution, so a count that is rarer than this may be put down to a burst.
BURST_RARITY = 0.0005
# The prior share of bursts among the exceedances. Bursts last, so they fill more of the longer windows.
BURST_SHARE_OF_STEPS = 0.005
BURST_SHARE_OF_WINDOWS = 0.05
# A place's tier goes by the mean surprise of its exceedances, which is 1 for a typical place. That prior
# weighs as much as this many counts, and the cap keeps one burst from marking a place as erratic.
_TIER_PRIOR_WEIGHT = 10
MOST_SURPRISE = 4
TIER_LIMITS = (0.85, 1.15, 1.5)
TIERS = len(TIER_LIMITS) + 1
DRAWS = 16


def _by_distribution(values: Floats) -> Floats:
    return np.broadcast_to(values, (len(_CLUMPS), len(_RATE_VARIANCES), len(_SHAPES))).ravel()


# Heavy-tailed windows apart, a count's variance is `_CLUMPING x mean + _RATE_VARIANCE x mean^2`.
_CLUMPING = _by_distribution((1 + _EXTRA[:, None] + _STORY_VARIANCE / (1 + _EXTRA[:, None]))[:, None])
_RATE_VARIANCE = _by_distribution(_RATE_VARIANCES[:, None])
# The prior favours small clumps, steady rates and ordinary shapes.
_LOG_PRIOR: Floats = special.log_softmax(
    -2 * np.log(_CLUMPING)
    - 4 * _RATE_VARIANCE
    + np.log(_by_distribution(np.minimum(_SIZES * _CLUMP_SHARES, 1)))
)


class Exceedances(NamedTuple):
    """The counts that came out above their forecasts."""

    day: Integers
    place: Integers
    observed: Floats
    expected: Floats
    last_day: Integers  # as evidence: on that day it turned out to be part of a burst
    weight: float  # under 1 where windows overlap, and so repeat the same evidence

    def changes(self, among: Integers | slice) -> tuple[Integers, Floats]:
        """Return the days on which counts enter the evidence and then leave it, with signed weights."""
        days = np.r_[self.day[among], self.last_day[among]] + 1
        return days, np.repeat([self.weight, -self.weight], len(days) // 2)


@dataclass(frozen=True)
class Dispersion:
    """The distributions that apply to each place on each day."""

    tiers: Integers  # by day and place
    drawn: Integers  # by day and tier: a sample of the distributions, in proportion to their weights

    @classmethod
    def learn(cls, exceedances: Exceedances, days: int, places: int, tiers: Integers | None = None) -> Self:
        """Weigh the distributions for each day by the exceedances of the days before it.

        Pass no `tiers` for windows of one step: the tiers are learnt from those.
        """
        bins, steps, pair = _pairs(exceedances.observed, exceedances.expected)
        fits, rarities = _fits(bins, steps, BURST_SHARE_OF_STEPS if tiers is None else BURST_SHARE_OF_WINDOWS)

        def evidence(among: Integers | slice) -> Floats:
            """Return the log likelihood of the earlier days, by day and distribution."""
            day, change = exceedances.changes(among)
            seen = sparse.csr_array((change, (day, np.tile(pair[among], 2))), shape=(days + 1, len(bins)))
            logs: Floats = (seen @ fits).cumsum(axis=0)[:-1]
            return logs

        if tiers is None:
            drawn = _draw(_weigh(evidence(slice(None)))[0])
            rarity = rarities[pair[:, None], drawn[exceedances.day]].mean(axis=1)
            tiers = _tiers(exceedances, rarity, days, places)
        tier = tiers[exceedances.day, exceedances.place]
        by_tier = [evidence(np.flatnonzero(tier == each)) for each in range(TIERS)]
        shared, fit_if_alike = _weigh(np.sum(by_tier, axis=0))
        own, fits_if_not = zip(*map(_weigh, by_tier), strict=True)
        alike = special.expit(fit_if_alike - np.sum(fits_if_not, axis=0))
        return cls(tiers, np.stack([_draw(alike * shared + (1 - alike) * each) for each in own], axis=1))

    def p_value(self, day: Integers, place: Integers, observed: Floats, expected: Floats) -> Floats:
        """Return the chance of the observed count or more."""
        bins, steps, pair = _pairs(observed, expected)
        chances = _tail_probability(bins, steps)[pair[:, None], self._distributions(day, place)]
        return np.asarray(chances.mean(axis=1))

    def variance(self, day: Integers, place: Integers, expected: Floats) -> Floats:
        clumping, rate_variance = (
            part[self._distributions(day, place)].mean(axis=-1) for part in (_CLUMPING, _RATE_VARIANCE)
        )
        variance: Floats = clumping * expected + rate_variance * expected**2
        return variance

    def _distributions(self, day: Integers, place: Integers) -> Integers:
        return self.drawn[day, self.tiers[day, place]]


def _bin_of(count: Floats) -> Integers:
    return np.minimum(_EDGES.searchsorted(count, "right") - 1, len(_EDGES) - 2)


def _step_of(mean: Floats) -> Integers:
    """Round each mean to its step on the logarithmic grid."""
    steps: Integers = np.round(np.log2(np.maximum(mean, 1e-4)) * _STEPS_A_DOUBLING).astype(int)
    return steps


def _mean_at(step: Integers) -> Floats:
    return 2 ** (step / _STEPS_A_DOUBLING)


def _tail_probability(bin: Integers, step: Integers) -> Floats:
    """Return, by pair and distribution, the chance of a count in `bin` or above with the mean at `step`."""
    chances = np.empty((len(bin), len(_LOG_PRIOR)))
    for each in np.unique(step).tolist():
        bins, which = np.unique(bin[step == each], return_inverse=True)
        # The sum is over the number of stories. Each has a report, so this many are sure to reach the count.
        last_bin = bins[-1]
        more = np.array([_stories_at_least(each - clump)[:, : last_bin + 1] for clump in _CLUMPS.tolist()])
        stories = -np.diff(more, append=0)
        reach = np.array([_reports_at_least(n)[:, : last_bin + 1] for n in bins.tolist()])
        ordinary = stories @ reach
        heavy = ordinary[:, *_HEAVIER]
        heavy += 2 * _HEAVY_SHARES * (heavy[:, *_HEAVIER] - heavy)
        mixed = ordinary + _HEAVY_SHARES * (heavy - ordinary)
        chances[step == each] = mixed.reshape(len(bins), -1)[which]
    return chances


@cache
def _stories_at_least(step: int) -> Floats:
    """Return the chance of at least so many stories, by rate variance and bin."""
    return _negative_binomial_tail(_EDGES, 2 ** (step / _STEPS_A_DOUBLING), 1 / _RATE_VARIANCES[:, None])


@cache
def _reports_at_least(bin: int) -> Floats:
    """Return the chance that the reports reach a bin, by clump size, bin of stories and shape."""
    chances = np.ones((len(_CLUMPS), len(_EDGES), len(_SHAPES)))
    stories = (_EDGES[1:bin] + _EDGES[2 : bin + 1] - 1)[:, None] / 2
    # If any story brings a clump, the further reports are one negative binomial of the right variance.
    any_clump = 1 - (1 - _CLUMP_SHARES) ** stories
    mean = stories * _EXTRA[:, None, None] / any_clump
    variance = stories * _STORY_VARIANCE[:, None] / any_clump - mean**2 * (1 - any_clump)
    size = mean**2 / (variance - mean)
    chances[:, 1:bin] = any_clump * _negative_binomial_tail(_EDGES[bin] - stories, mean, size)
    chances[:, 0] = 0
    return chances


def _negative_binomial_tail(count: Floats, mean: Floats | float, size: Floats) -> Floats:
    return np.where(count > 0, special.betainc(np.maximum(count, 1), size, mean / (mean + size)), 1)


def _pairs(observed: Floats, expected: Floats) -> tuple[Integers, Integers, Integers]:
    """Round counts and means. Return the distinct bins and steps, and each pair's index among them."""
    distinct, which = np.unique(_step_of(expected) * 1024 + _bin_of(observed), return_inverse=True)
    return distinct % 1024, distinct // 1024, which


def _fits(bins: Integers, steps: Integers, burst_share: float) -> tuple[Floats, Floats]:
    """Return the log likelihood and mid p-value, by pair and distribution, given an exceedance."""
    lowest = _bin_of(_mean_at(steps)) + 1
    bins = np.maximum(bins, lowest)
    high, reached, passed = np.split(_tail_probability(np.r_[lowest, bins, bins + 1], np.tile(steps, 3)), 3)
    rarity = (reached + passed) / 2 / high
    # A burst is as likely to be of one order of magnitude as of the next.
    width = np.log(_EDGES[bins + 1] / _EDGES[bins])[:, None]
    burst = (rarity < BURST_RARITY) * (burst_share * width / np.log(100))
    return np.log(np.maximum((reached - passed) / high + burst, 1e-30)), rarity


def _weigh(log_likelihoods: Floats) -> tuple[Floats, Floats]:
    """Return, by day, the distributions' weights and their joint log likelihood."""
    logs = log_likelihoods + _LOG_PRIOR
    best = logs.max(axis=1, keepdims=True)
    weights = np.exp(np.maximum(logs - best, -50), dtype=np.float32)
    total = weights.sum(axis=1, keepdims=True)
    return weights / total, best + np.log(total)


def _draw(weights: Floats) -> Integers:
    marks = (np.arange(DRAWS) + 0.5) / DRAWS
    return np.array([day.searchsorted(marks) for day in weights.cumsum(axis=1)], np.int16)


def _tiers(exceedances: Exceedances, rarity: Floats, days: int, places: int) -> Integers:
    surprise = -np.log(np.maximum(rarity, np.exp(-MOST_SURPRISE)))
    day, change = exceedances.changes(slice(None))
    at = (day, np.tile(exceedances.place, 2))
    total, tries = (
        sparse.coo_array((each, at), (days + 1, places), np.float32).toarray()
        for each in (change * np.tile(surprise, 2), change)
    )
    mean_surprise = (total.cumsum(axis=0) + _TIER_PRIOR_WEIGHT) / (tries.cumsum(axis=0) + _TIER_PRIOR_WEIGHT)
    tiers: Integers = np.digitize(mean_surprise[:-1], TIER_LIMITS).astype(np.int8)
    return tiers
