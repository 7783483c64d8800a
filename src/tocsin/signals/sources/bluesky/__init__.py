"""Bluesky: every public post from its Jetstream service is counted, and none is kept."""

from tocsin._core.clock import MINUTE
from tocsin.signals.source import Feed, Source
from tocsin.signals.sources.bluesky import feed, frames
from tocsin.signals.sources.bluesky.frames import NAME, BlueskyOptions

SOURCE = Source(
    name=NAME,
    title="Bluesky",
    read=frames.read,
    join_key=frames.join_key,
    options=BlueskyOptions,
    feeds=(
        Feed(
            name=NAME,
            title="Bluesky chatter",
            poll=feed.poll,
            every=5 * MINUTE,
            on_by_default=False,  # gigabytes a day
            first_retry=2,
            longest_retry=256,
            is_stream=True,
        ),
    ),
)
