"""ACLED (Armed Conflict Location & Event Data). `events` reads its rows, and `client` polls its API."""

from tocsin._core.clock import HOUR, MINUTE
from tocsin.signals.source import Feed, Source
from tocsin.signals.sources.acled.client import AcledOptions, missing_setup, poll
from tocsin.signals.sources.acled.events import NAME, read

_FEED = Feed(
    NAME, "ACLED", poll, every=12 * HOUR, first_retry=MINUTE, longest_retry=HOUR, lacks=missing_setup
)
SOURCE = Source(NAME, "ACLED", read, feeds=(_FEED,), options=AcledOptions, revises=True, restricted=True)
