"""The channel that reaches ntfy, mail, chat and many other services through the Apprise library."""

import json
import logging
import re
from typing import Any

from tocsin.alerts.messages import Message
from tocsin.alerts.zones import Target
from tocsin.errors import FeedError, InputError

NAME = "apprise"
TIMEOUT = 15  # seconds

MIN_SPLIT = 500  # characters; a service that takes fewer, as SMS does, would need too many messages
# ntfy takes a message of 4,096 bytes in a request of 8,192, where JSON spends six on a Cyrillic letter.
NTFY_MESSAGE, NTFY_REQUEST = 3800, 7600

# Chat services act on @everyone, <!channel> and <@123> even in plain text.
_MENTION = re.compile(r"(?<![\w/])@(?=\w)|@(?=everyone|here|room)|<(?=[!@#])")
# Apprise escapes a text body for services that take markup, but hands most of them the title as it is.
_WITHOUT_MARKUP = str.maketrans("<>[]`", "\u2039\u203a()'")
_LOGGED_STATUS = re.compile(r"error=(\d{3})")


def accepts(target: Target) -> bool:
    return True


def check(target: Target) -> str:
    try:
        services = _services(target)
    except ValueError:
        services = None
    if not services:
        raise InputError("the target's URL is neither a webhook's nor one that Apprise knows; check it")
    if target.secret:
        raise InputError("only a webhook can be signed; leave the secret out")
    return str(services[0].service_name)


def redact(target: Target) -> str:
    return f"{target.scheme}://…"  # where other URLs have a host, many of Apprise's have the token


def send(target: Target, message: Message, now: int) -> None:
    texts = message.title.translate(_WITHOUT_MARKUP), message.body
    title, body = (_MENTION.sub("\\g<0>\u200b", text) for text in texts)
    services = _services(target)
    if services and services[0].service_name == "ntfy":
        services[0].body_maxlen = _ntfy_length(title, body)
    kind = "success" if message.is_good_news else "warning"
    result = services.notify(body, title, kind, "text", timeout=TIMEOUT, log_level=logging.WARNING)
    if not result:
        status = _LOGGED_STATUS.search(" ".join(entry.message for entry in result.logs()))
        cause = f"it answered {status[1]}" if status else "it cannot be reached, or refused the message"
        raise FeedError(cause)


def _ntfy_length(title: str, body: str) -> int:
    """Return the characters that fit in one ntfy message, for which Apprise's own figure is too high."""
    by_message = NTFY_MESSAGE * len(body) // len(body.encode())
    by_request = NTFY_REQUEST * len(body) // len(json.dumps(title + body))
    return min(by_message, by_request)


def _services(target: Target) -> Any:
    import apprise  # slow to import, and a webhook never needs it

    asset = apprise.AppriseAsset(app_id="Tocsin", app_desc="Tocsin", async_mode=False)
    services = apprise.Apprise(asset=asset)
    if service := apprise.Apprise.instantiate(target.url, asset=asset):
        # Left alone, Apprise sends a body of any length, and the service refuses it on every attempt.
        if "overflow=" not in target.url:
            can_split = service.body_maxlen >= MIN_SPLIT
            service.overflow_mode = apprise.OverflowMode.SPLIT if can_split else apprise.OverflowMode.TRUNCATE
        services.add(service)
    return services
