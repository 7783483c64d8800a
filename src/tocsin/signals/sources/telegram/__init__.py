"""Telegram: the posts of listed public channels are read through a user's account and counted."""

from tocsin._core.clock import MINUTE
from tocsin.signals.source import Feed, Source
from tocsin.signals.sources.telegram import feed, login
from tocsin.signals.sources.telegram.feed import NAME, TelegramOptions

SOURCE = Source(
    name=NAME,
    title="Telegram",
    options=TelegramOptions,
    feeds=(
        Feed(
            name=NAME, title="Telegram chatter", poll=feed.poll, every=15 * MINUTE, lacks=login.missing_setup
        ),
    ),
)
