"""The ways in which a message reaches a target.

To add a channel, write a module here that has the members of `Channel`, and list it in `CHANNELS`.
The outbox does the queueing, the retries and the quiet hours for every channel.
"""

import logging
from typing import Protocol

from tocsin.alerts.channels import apprise, webhook
from tocsin.alerts.messages import Message
from tocsin.alerts.zones import Target


class Channel(Protocol):
    """What a channel's module provides. Its errors must never repeat the target's URL or secret."""

    NAME: str  # shown as the target's `type`

    def accepts(self, target: Target) -> bool:
        """Tell whether the target's URL is of this channel's kind."""

    def check(self, target: Target) -> str:
        """Return the name of the service that the target leads to. Raise InputError if it is unusable."""

    def redact(self, target: Target) -> str:
        """Return as much of the target's URL as may be shown."""

    def send(self, target: Target, message: Message, now: int) -> None:
        """Make one attempt to deliver. Raise FeedError unless the target has taken the message."""


# The first that accepts a target is used. Apprise accepts all, so it stays last.
CHANNELS: tuple[Channel, ...] = (webhook, apprise)

# These libraries write the URLs that they call to the log.
for _library in map(logging.getLogger, ("apprise", "httpx", "urllib3")):
    _library.setLevel(logging.WARNING)
    _library.propagate = False
    _library.addHandler(logging.NullHandler())


def channel_of(target: Target) -> Channel:
    return next(channel for channel in CHANNELS if channel.accepts(target))
