"""Rollups: the counts that are all that is kept of posts, and the records made from them."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
import polars as pl

from tocsin._core.clock import HOUR, MINUTE
from tocsin.config import Options
from tocsin.signals.batch import Batch
from tocsin.signals.places import NamedPlace
from tocsin.signals.record import ATTENTION

CONFIDENCE = 0.5
THEME = "chatter"


class ChatterOptions(Options, frozen=True):
    """The options that the chatter sources share."""

    window_secs: Annotated[int, msgspec.Meta(ge=1, le=HOUR)] = 5 * MINUTE
    directory: str = ""  # filled in with the data directory, which holds the user's vocabulary


class Rollup(NamedTuple):
    """The number of posts on one place and topic in one window.

    Its strings come from the gazetteer and the vocabulary, never from a post.
    """

    place_name: str
    country_iso: str
    lat: float
    lon: float
    precision: str
    topic: str
    window_start_epoch_s: int
    window_secs: int
    post_count: int


class Segment(NamedTuple):
    """The part of a window that one saved capture holds, in epoch seconds, and a record's posts in it."""

    start: int
    end: int
    posts: int


class Accumulator:
    """Counts of posts, held in memory until their window closes. It never keeps a post's text."""

    def __init__(self, options: ChatterOptions, start: int = 0) -> None:
        from tocsin.signals.chatter import matcher  # slow to import, and most commands count no posts

        self.matcher = matcher.load(Path(options.directory) if options.directory else None)
        self.window = options.window_secs
        self.open_from = self.next_window(start)  # earlier windows are closed for good
        self.scanned = self.matched = 0
        self._counts = Counter[tuple[int, NamedPlace, str]]()

    def window_of(self, time: int) -> int:
        """Return the start of the window that holds this time."""
        return time - time % self.window

    def next_window(self, time: int) -> int:
        """Return the start of the first window that begins at or after this time."""
        return self.window_of(time + self.window - 1)

    def add(self, text: str, time: int) -> bool:
        """Count a post if it names a place and a topic, and return whether it did."""
        self.scanned += 1
        if time < self.open_from or not self.matcher.may_match(text):
            return False
        place, topic = self.matcher.match(text)
        if not (place and topic):
            return False
        self.matched += 1
        self._counts[self.window_of(time), place, topic] += 1
        return True

    def drain(self, now: int) -> list[Rollup]:
        """Close the windows before that of `now`, and return their counts by window, place and topic."""
        self.open_from = max(self.open_from, self.window_of(now))
        return [self._take(*key) for key in sorted(key for key in self._counts if key[0] < self.open_from)]

    def _take(self, start: int, place: NamedPlace, topic: str) -> Rollup:
        count = self._counts.pop((start, place, topic))
        return Rollup(
            place.name, place.country, place.lat, place.lon, place.precision, topic, start, self.window, count
        )


def normalise(source: str, rollups: Sequence[Rollup]) -> Batch:
    """Make an attention record of each rollup."""
    counted = [rollup for rollup in rollups if rollup.post_count]
    if not counted:
        return Batch()
    rows = pl.DataFrame(counted, Rollup._fields, orient="row").select(
        "country_iso",
        "lat",
        "lon",
        source_event_id=pl.format("{}-{}-{}", "place_name", "topic", "window_start_epoch_s"),
        kind=pl.lit(ATTENTION),
        themes=pl.concat_list(pl.lit(THEME), "topic"),
        ts_epoch_s="window_start_epoch_s",
        location_precision="precision",
        location_confidence=pl.lit(CONFIDENCE),
        article_count="post_count",
        headline=pl.format("{} on {}: {}", _post_count(pl.col("post_count")), "place_name", "topic"),
    )
    return Batch.of(source, rows, excerpt=pl.col("source_event_id"))


def with_segments(records: pl.DataFrame, segments: Sequence[list[Segment]]) -> pl.DataFrame:
    """Make each record the sum of its stretches. The count is its version, so a larger sum replaces it."""
    totals = pl.Series([sum(segment.posts for segment in each) for each in segments], dtype=pl.Int64)
    return records.with_columns(
        article_count=totals.cast(records["article_count"].dtype),
        version=totals,
        details=pl.Series([msgspec.json.encode(each).decode() for each in segments], dtype=pl.String),
    ).with_columns(headline=pl.col("headline").str.replace(r"^\d+ posts?", _post_count(pl.col("version"))))


def _post_count(count: pl.Expr) -> pl.Expr:
    return pl.format("{} {}", count, pl.when(count == 1).then(pl.lit("post")).otherwise(pl.lit("posts")))
