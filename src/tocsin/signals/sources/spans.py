"""What a polled feed has covered, and what it missed while the server was stopped."""

from dataclasses import replace

import polars as pl

from tocsin._core.clock import Span
from tocsin.signals.batch import Batch, Covered, Outcome
from tocsin.signals.source import Poll


def covering(batch: Batch, source: str, feed: str, span: Span, outcome: Outcome = Outcome.FETCHED) -> Batch:
    return replace(batch, coverage=(Covered(source, feed, *span, outcome, polled=True),))


def missed(turn: Poll, *, before: int, history: int = 0, reach: int) -> list[Span]:
    """The gaps since the first poll or in the last `history` seconds, newest first.

    None is more than `reach` seconds old. A loaded file closes no gap, since it may be a selection.
    """
    polled = turn.coverage.filter("polled", pl.col("outcome").is_in([Outcome.FETCHED, Outcome.TRUNCATED]))
    spans = polled.select("start_epoch_s", "end_epoch_s").sort("start_epoch_s").rows()
    wanted_from = min([turn.now - history, *(start for start, _ in spans[:1])])
    reached = max(wanted_from, turn.now - reach, turn.keep_since or 0)
    gaps = []
    for start, end in [*spans, (before, before)]:
        if reached < min(start, before):
            gaps.append(Span(reached, min(start, before)))
        reached = max(reached, end)
    return gaps[::-1]
