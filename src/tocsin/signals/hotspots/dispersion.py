"""How far above the expected count chance can carry a place, learnt from how earlier forecasts fared.

Each of the `laws` is weighed by how well it explains the counts that came out above their forecasts, and a
p-value is the weighted mean over the laws. Places are sorted into tiers, from placid to erratic, and the
tiers get weights of their own if the counts say that they differ.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse, special

from tocsin.signals.hotspots.counts import Floats, Integers

# JOINED: The laws that a count of reports may follow, as a fixed grid.
# JOINED: Under each, stories arrive at a rate that sways, so that their number is negative binomial. A story brings a
# JOINED: clump: one report, and a negative binomial number more. Now and then a window is wilder in both respects.


# Means are rounded to these steps. Counts go in bins, which hold one count up to 17 and then grow by 6%.
_STEPS_A_DOUBLING = 8
_EDGES = np.unique(np.round(2 ** (np.arange(-24, 22 * 12) / 12)))

# A clump's mean size, in steps above one report.
_CLUMPS = np.array([0, 1, 2, 3, 4, 6, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40, 48])
# The variance of the rate, over its square.
_RATE_VARIANCES = np.array([0.002, 0.01, 0.025, 0.05, 0.1, 0.2, 0.4, 0.8])
# The share of stories that can have a clump, the `size` of its negative binomial, and how often a window
# is wilder: it then follows a law further along the clumps and the sways, and seldom one further still.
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


def _by_distribution(values: Floats) -> Floats:
    return np.broadcast_to(values, (len(_CLUMPS), len(_RATE_VARIANCES), len(_SHAPES))).ravel()


# Wild windows apart, the variance is `CLUMPING x mean + SWAY x mean^2`.
_CLUMPING = _by_distribution((1 + _EXTRA[:, None] + _STORY_VARIANCE / (1 + _EXTRA[:, None]))[:, None])
_RATE_VARIANCE = _by_distribution(_RATE_VARIANCES[:, None])
# Large clumps, strong sway and odd shapes are believed only on evidence.
_LOG_PRIOR: Floats = (
    -2 * np.log(_CLUMPING)
    - 4 * _RATE_VARIANCE
    + np.log(_by_distribution(np.minimum(_SIZES * _CLUMP_SHARES, 1)))
)


def bin_of(count: Floats) -> Integers:
    return np.minimum(_EDGES.searchsorted(count, "right") - 1, len(_EDGES) - 2)


def step_of(mean: Floats) -> Integers:
    steps: Integers = np.round(np.log2(np.maximum(mean, 1e-4)) * _STEPS_A_DOUBLING).astype(int)
    return steps


def mean_at(step: Integers) -> Floats:
    return 2 ** (step / _STEPS_A_DOUBLING)


def count_at(bin: Integers) -> Floats:
    """The least in the bin."""
    counts: Floats = _EDGES[bin]
    return counts


def tail_probability(bin: Integers, step: Integers) -> Floats:
    """By pair and law: the chance of a count in that bin or above, given the mean at that step."""
    chances = np.empty((len(bin), len(_LOG_PRIOR)))
    for each in np.unique(step).tolist():
        bins, which = np.unique(bin[step == each], return_inverse=True)
        # The sum is over the number of stories. So many stories or more are sure to reach the count.
        enough = bins[-1]
        more = np.array([_stories_at_least(each - clump)[:, : enough + 1] for clump in _CLUMPS.tolist()])
        stories = -np.diff(more, append=0)
        reach = np.array([_reports_at_least(n)[:, : enough + 1] for n in bins.tolist()])
        tame = stories @ reach
        wild = tame[:, *_HEAVIER]
        wild += 2 * _HEAVY_SHARES * (wild[:, *_HEAVIER] - wild)
        mixed = tame + _HEAVY_SHARES * (wild - tame)
        chances[step == each] = mixed.reshape(len(bins), -1)[which]
    return chances


@cache
def _stories_at_least(step: int) -> Floats:
    """By sway and bin."""
    return _negative_binomial_tail(_EDGES, 2 ** (step / _STEPS_A_DOUBLING), 1 / _RATE_VARIANCES[:, None])


@cache
def _reports_at_least(bin: int) -> Floats:
    """By clump, bin of stories and shape."""
    chances = np.ones((len(_CLUMPS), len(_EDGES), len(_SHAPES)))
    stories = (_EDGES[1:bin] + _EDGES[2 : bin + 1] - 1)[:, None] / 2
    # Given that any story is taken up, their further reports are one negative binomial of the right variance.
    any_is = 1 - (1 - _CLUMP_SHARES) ** stories
    mean = stories * _EXTRA[:, None, None] / any_is
    variance = stories * _STORY_VARIANCE[:, None] / any_is - mean**2 * (1 - any_is)
    size = mean**2 / (variance - mean)
    chances[:, 1:bin] = any_is * _negative_binomial_tail(_EDGES[bin] - stories, mean, size)
    chances[:, 0] = 0
    return chances


def _negative_binomial_tail(count: Floats, mean: Floats | float, size: Floats) -> Floats:
    return np.where(count > 0, special.betainc(np.maximum(count, 1), size, mean / (mean + size)), 1)


# Real bursts must not widen the law, so a count rarer than this may be put down to one.
BURST_RARITY = 0.0005
# So may this share of the high counts. Bursts last, and so make up far more of the longer windows.
BURST_SHARE_OF_STEPS = 0.005
BURST_SHARE_OF_WINDOWS = 0.05
# A place's temper is the mean surprise of its high counts: 1 if it is like the others. That belief weighs as
# much as so many counts, and one burst must not pass for a habit.
_TIER_PRIOR_WEIGHT = 10
MOST_SURPRISE = 4
TIER_LIMITS = (0.85, 1.15, 1.5)
TIERS = len(TIER_LIMITS) + 1
DRAWS = 16


class Exceedances(NamedTuple):
    """Counts that came out above their forecasts."""

    day: Integers
    place: Integers
    observed: Floats
    expected: Floats
    last_day: Integers  # after which it is no longer evidence, because it turned out to be part of a burst
    weight: float  # under 1 where windows overlap, and so tell the same story several times

    def changes(self, among: Integers | slice) -> tuple[Integers, Floats]:
        """The days on which they enter the evidence, then those on which they leave it, with weights."""
        days = np.r_[self.day[among], self.last_day[among]] + 1
        return days, np.repeat([self.weight, -self.weight], len(days) // 2)


@dataclass(frozen=True)
class Dispersion:
    tiers: Integers  # by day and place
    drawn: Integers  # by day and tier: some laws that stand for all, in proportion to their weights

    @classmethod
    def learn(cls, highs: Exceedances, days: int, places: int, tiers: Integers | None = None) -> Self:
        """A count informs only later days. Single steps come without `tiers`, which are learnt from them."""
        bins, steps, pair = _pairs(highs.observed, highs.expected)
        fits, rarities = _fits(bins, steps, BURST_SHARE_OF_STEPS if tiers is None else BURST_SHARE_OF_WINDOWS)

        def evidence(among: Integers | slice) -> Floats:
            """By day and law, the log likelihood of the earlier days."""
            day, change = highs.changes(among)
            seen = sparse.csr_array((change, (day, np.tile(pair[among], 2))), shape=(days + 1, len(bins)))
            logs: Floats = (seen @ fits).cumsum(axis=0)[:-1]
            return logs

        if tiers is None:
            drawn = _draw(_weigh(evidence(slice(None)))[0])
            tiers = _tiers(highs, rarities[pair[:, None], drawn[highs.day]].mean(axis=1), days, places)
        tier = tiers[highs.day, highs.place]
        by_tier = [evidence(np.flatnonzero(tier == each)) for each in range(TIERS)]
        shared, fit_if_alike = _weigh(np.sum(by_tier, axis=0))
        own, fits_if_not = zip(*map(_weigh, by_tier), strict=True)
        alike = special.expit(fit_if_alike - np.sum(fits_if_not, axis=0))
        return cls(tiers, np.stack([_draw(alike * shared + (1 - alike) * each) for each in own], axis=1))

    def p_value(self, day: Integers, place: Integers, observed: Floats, expected: Floats) -> Floats:
        """The chance of so many or more."""
        bins, steps, pair = _pairs(observed, expected)
        chances: Floats = tail_probability(bins, steps)[pair[:, None], self._laws(day, place)].mean(axis=1)
        return chances

    def variance(self, day: Integers, place: Integers, expected: Floats) -> Floats:
        clumping, sway = (part[self._laws(day, place)].mean(axis=-1) for part in (_CLUMPING, _RATE_VARIANCE))
        variance: Floats = clumping * expected + sway * expected**2
        return variance

    def _laws(self, day: Integers, place: Integers) -> Integers:
        return self.drawn[day, self.tiers[day, place]]


def _pairs(observed: Floats, expected: Floats) -> tuple[Integers, Integers, Integers]:
    """Rounded, many pairs are alike. Gives the distinct bins and steps, and which of them each pair is."""
    distinct, which = np.unique(step_of(expected) * 1024 + bin_of(observed), return_inverse=True)
    return distinct % 1024, distinct // 1024, which


def _fits(bins: Integers, steps: Integers, burst_share: float) -> tuple[Floats, Floats]:
    """By pair and law, given that the count is above its forecast: log likelihood and mid p-value."""
    lowest = bin_of(mean_at(steps)) + 1
    bins = np.maximum(bins, lowest)
    high, reached, passed = np.split(tail_probability(np.r_[lowest, bins, bins + 1], np.tile(steps, 3)), 3)
    rarity = (reached + passed) / 2 / high
    # A burst is as likely to be of one order of magnitude as of the next.
    width = np.log(count_at(bins + 1) / count_at(bins))[:, None]
    burst = (rarity < BURST_RARITY) * (burst_share * width / np.log(100))
    return np.log(np.maximum((reached - passed) / high + burst, 1e-30)), rarity


def _weigh(log_likelihoods: Floats) -> tuple[Floats, Floats]:
    """By day: the laws' weights, and the log likelihood of them all together."""
    logs = log_likelihoods + special.log_softmax(_LOG_PRIOR)
    best = logs.max(axis=1, keepdims=True)
    weights = np.exp(np.maximum(logs - best, -50), dtype=np.float32)
    total = weights.sum(axis=1, keepdims=True)
    return weights / total, best + np.log(total)


def _draw(weights: Floats) -> Integers:
    marks = (np.arange(DRAWS) + 0.5) / DRAWS
    return np.array([day.searchsorted(marks) for day in weights.cumsum(axis=1)], np.int16)


def _tiers(highs: Exceedances, rarity: Floats, days: int, places: int) -> Integers:
    surprise = -np.log(np.maximum(rarity, np.exp(-MOST_SURPRISE)))
    day, change = highs.changes(slice(None))
    total, tries = (
        sparse.coo_array((each, (day, np.tile(highs.place, 2))), (days + 1, places), np.float32).toarray()
        for each in (change * np.tile(surprise, 2), change)
    )
    temper = (total.cumsum(axis=0) + _TIER_PRIOR_WEIGHT) / (tries.cumsum(axis=0) + _TIER_PRIOR_WEIGHT)
    tiers: Integers = np.digitize(temper[:-1], TIER_LIMITS).astype(np.int8)
    return tiers
