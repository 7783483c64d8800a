"""Three weeks of steady records, and bursts to plant in them."""

from dataclasses import replace

import numpy as np

from tests.support.records import LYON, PARIS, batch, event
from tocsin._core.clock import DAY, HOUR, to_epoch
from tocsin.app import hotspots
from tocsin.signals.batch import Covered
from tocsin.signals.selection import Selection

FIRST = to_epoch("2025-02-03")
LAST = FIRST + 20 * DAY


def steady(start=FIRST, end=LAST + DAY, a_day=4, places=(PARIS, LYON), make=event, **fields):
    chance = np.random.default_rng(start)
    return [
        make(int(time), **place | fields)
        for place in places
        for time in chance.integers(start, end, chance.poisson(a_day * (end - start) / DAY))
    ]


def burst(size=30, start=LAST + 7 * HOUR, make=event, **fields):
    return [make(start + 60 * n, **fields) for n in range(size)]


def covered(rows, *spans, source="gdelt", feed=None):
    """A batch of the rows that covers these spans, or else all three weeks."""
    coverage = tuple(Covered(source, feed or source, *span) for span in spans or [(FIRST, LAST + DAY)])
    return replace(batch(*rows, source=source), coverage=coverage)


def add(workspace, rows, *spans, **feed):
    workspace.ingest(covered(rows, *spans, **feed))


def found(workspace, start=LAST, end=LAST + DAY, **filters):
    return hotspots.scan(workspace, Selection.parse(**filters).during(start, end)).hotspots
