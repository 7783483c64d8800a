"""The channel that posts JSON to an http(s) URL, signed by the Standard Webhooks convention."""

import base64
import hmac
from contextlib import suppress
from importlib.metadata import version
from urllib.parse import urlsplit

import httpx
import msgspec

from tocsin._core.http import ssl_context
from tocsin._core.retry import parse_retry_after
from tocsin.alerts.messages import Message
from tocsin.alerts.zones import Target
from tocsin.errors import FeedError, InputError, RateLimitError

NAME = "webhook"
TIMEOUT = 15  # seconds

# These services' URLs look like webhooks, but they take only their own format, which Apprise writes.
_CHAT_HOSTS = ("discord.com", "discordapp.com", "hooks.slack.com", "chat.googleapis.com", "ntfy.sh")
_KEY_PREFIX = "whsec_"


def accepts(target: Target) -> bool:
    with suppress(httpx.InvalidURL, ValueError):
        url = urlsplit(target.url)
        is_sound = bool(httpx.URL(target.url).host) and url.port != 0
        return target.scheme in ("http", "https") and is_sound and url.hostname not in _CHAT_HOSTS
    return False


def check(target: Target) -> str:
    _signing_keys(target)
    return "Webhook"


def redact(target: Target) -> str:
    return f"{target.scheme}://{urlsplit(target.url).hostname}/…"


def send(target: Target, message: Message, now: int) -> None:
    body = msgspec.json.encode(message.fields)
    headers = {
        "Content-Type": "application/json",
        "User-Agent": f"Tocsin/{version('tocsin')}",
        "Webhook-Id": message.id,
        "Webhook-Timestamp": str(now),
    }
    if target.secret:
        signed = f"{message.id}.{now}.".encode() + body
        digests = (hmac.digest(key, signed, "sha256") for key in _signing_keys(target))
        headers["Webhook-Signature"] = " ".join(f"v1,{base64.b64encode(each).decode()}" for each in digests)
    try:
        # A redirect is not followed: it would turn the POST into a GET, and the alert would be lost.
        with httpx.stream(
            "POST", target.url, content=body, headers=headers, timeout=TIMEOUT, verify=ssl_context()
        ) as response:
            status, wait = response.status_code, parse_retry_after(response.headers.get("Retry-After", ""))
    except httpx.TimeoutException:
        raise FeedError(f"it did not answer in {TIMEOUT} seconds") from None
    except (httpx.HTTPError, OSError) as error:
        cause = f" ({error})" if isinstance(error, httpx.ConnectError) else ""
        raise FeedError(f"it cannot be reached{cause}") from None
    answer = f"it answered {status} {httpx.codes.get_reason_phrase(status)}".strip()
    if httpx.codes.is_redirect(status):
        raise FeedError(f"{answer}; give the address that it redirects to")
    if not httpx.codes.is_success(status):
        raise RateLimitError(answer, wait) if wait else FeedError(answer)


def _signing_keys(target: Target) -> list[bytes]:
    """Return the keys to sign with.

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
