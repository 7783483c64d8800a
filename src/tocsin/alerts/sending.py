"""One attempt to give one alert to one target. No fault repeats the target's address."""

import base64
import hmac
import json
import logging
import re
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from typing import Any
from urllib.parse import urlsplit

import httpx
import msgspec

from tocsin.alerts.messages import Alert
from tocsin.alerts.targets import Target
from tocsin.errors import FeedError, InputError, RateLimitError

TIMEOUT = 15  # seconds

MIN_SPLIT = 500  # characters; a service that takes fewer, as SMS does, would need too many messages
# ntfy takes a message of 4,096 bytes in a request of 8,192, where JSON spends six on a Cyrillic letter.
NTFY_MESSAGE, NTFY_REQUEST = 3800, 7600

_RELIEFS = (
    "cancelled",
    "partly_cancelled",
    "postponed",
    "reopened",
    "withdrawn",
    "recovered",
    "shortened",
    "reduced",
)
_KEY_PREFIX = "whsec_"
# Chat services act on @everyone, <!channel> and <@123> even in plain text.
_MENTION = re.compile(r"(?<![\w/])@(?=\w)|@(?=everyone|here|room)|<(?=[!@#])")
# Apprise escapes the body for services that take markup, but hands most of them the title as it is.
_UNMARKED = str.maketrans("<>[]`", "\u2039\u203a()'")
_STATUS = re.compile(r"error=(\d{3})")
_trusted = cache(httpx.create_ssl_context)  # loading the certificates takes far longer than a POST

# These write the addresses that they call to the log.
for _name in ("apprise", "httpx", "urllib3"):
    logging.getLogger(_name).setLevel(logging.WARNING)
    logging.getLogger(_name).propagate = False
    logging.getLogger(_name).addHandler(logging.NullHandler())


def service_of(target: Target) -> str:
    """The name of what its address leads to. Raises InputError if that cannot be told."""
    if re.search(r"\s", target.url) or "://" not in target.url:
        raise InputError("a target is one URL, such as https://example.org/hook or ntfy://my-topic")
    try:
        if target.is_webhook and httpx.URL(target.url).host and urlsplit(target.url).port != 0:
            _keys(target)
            return "Webhook"
        service = _apprise(target)
    except (httpx.InvalidURL, ValueError):
        service = None
    if not service:
        raise InputError("the target's URL is neither a webhook's nor one that Apprise knows; check it")
    if target.secret:
        raise InputError("only a webhook can be signed; leave the secret out")
    return str(service[0].service_name)


def send(target: Target, alert: Alert, root: str, now: int) -> None:
    """Raises FeedError unless the target has taken it."""
    if target.is_webhook:
        _post(target, alert, root, now)
    else:
        _notify(target, alert, root)


def payload(alert: Alert, root: str) -> dict[str, Any]:
    members = {"alerts": [payload(member, root) for member in alert.members]} if alert.members else {}
    return alert.row() | {"message": alert.body(root), "link": alert.link(root) or None} | members


def _post(target: Target, alert: Alert, root: str, now: int) -> None:
    """With the headers of the Standard Webhooks convention."""
    body = msgspec.json.encode(payload(alert, root))
    headers = {
        "Content-Type": "application/json",
        "User-Agent": f"Tocsin/{version('tocsin')}",
        "Webhook-Id": alert.id,
        "Webhook-Timestamp": str(now),
    }
    if target.secret:
        digests = (hmac.digest(key, f"{alert.id}.{now}.".encode() + body, "sha256") for key in _keys(target))
        headers["Webhook-Signature"] = " ".join(f"v1,{base64.b64encode(each).decode()}" for each in digests)
    try:
        # A redirect is not followed: it would turn the POST into a GET, and the alert would be lost.
        with httpx.stream(
            "POST", target.url, content=body, headers=headers, timeout=TIMEOUT, verify=_trusted()
        ) as response:
            status, wait = response.status_code, response.headers.get("Retry-After", "")
    except httpx.TimeoutException:
        raise FeedError(f"it did not answer in {TIMEOUT} seconds") from None
    except (httpx.HTTPError, OSError) as error:
        cause = f" ({error})" if isinstance(error, httpx.ConnectError) else ""
        raise FeedError(f"it cannot be reached{cause}") from None
    message = f"it answered {status} {httpx.codes.get_reason_phrase(status)}".strip()
    if httpx.codes.is_redirect(status):
        raise FeedError(f"{message}; give the address that it redirects to")
    if not httpx.codes.is_success(status):
        raise RateLimitError(message, int(wait)) if re.fullmatch("[0-9]{1,6}", wait) else FeedError(message)


def _keys(target: Target) -> list[bytes]:
    """Give the keys to sign with.

    Standard Webhooks libraries read any secret as base64, prefix or not, while a receiver written by hand
    takes a plain one as it is. The header may hold several signatures, so such a secret gets both.
    """
    secret, decoded = target.secret, b""
    with suppress(ValueError):
        decoded = base64.b64decode(secret.removeprefix(_KEY_PREFIX) + "==")
    if not secret.startswith(_KEY_PREFIX):
        return [secret.encode(), decoded] if decoded and not target.has_raw_secret else [secret.encode()]
    if not decoded:
        raise InputError(f"a secret that begins with {_KEY_PREFIX} must go on in base64")
    return [decoded]


def _notify(target: Target, alert: Alert, root: str) -> None:
    """Told that the body is text, Apprise escapes it for services that take HTML or markdown."""
    texts = alert.title.translate(_UNMARKED), alert.body(root)
    title, body = (_MENTION.sub("\\g<0>\u200b", text) for text in texts)
    is_relief = alert.reason in _RELIEFS
    services = _apprise(target)
    if services and services[0].service_name == "ntfy":
        services[0].body_maxlen = _ntfy_length(title, body)
    result = services.notify(
        body, title, "success" if is_relief else "warning", "text", timeout=TIMEOUT, log_level=logging.WARNING
    )
    if not result:
        status = _STATUS.search(" ".join(entry.message for entry in result.logs()))
        raise FeedError(
            f"it answered {status[1]}" if status else "it cannot be reached, or refused the message"
        )


def _ntfy_length(title: str, body: str) -> int:
    """Give the characters that fit in one ntfy message, for which Apprise's own figure is too high."""
    by_message = NTFY_MESSAGE * len(body) // len(body.encode())
    by_request = NTFY_REQUEST * len(body) // len(json.dumps(title + body))
    return min(by_message, by_request)


def _apprise(target: Target) -> Any:
    import apprise  # slow, and a webhook never needs it

    asset = apprise.AppriseAsset(app_id="Tocsin", app_desc="Tocsin", async_mode=False)
    services = apprise.Apprise(asset=asset)
    if service := apprise.Apprise.instantiate(target.url, asset=asset):
        # Left alone, Apprise sends a body of any length, and the service refuses it on every attempt.
        if "overflow=" not in target.url:
            can_split = service.body_maxlen >= MIN_SPLIT
            service.overflow_mode = apprise.OverflowMode.SPLIT if can_split else apprise.OverflowMode.TRUNCATE
        services.add(service)
    return services
