"""Somewhere that alerts are sent. Its address is a secret: most hold a token."""

from typing import Annotated
from urllib.parse import urlsplit

from msgspec import Meta, Struct

from tocsin.alerts.zones import Name

# Their own addresses look like webhooks, but they take only their own format.
_CHAT_HOSTS = ("discord.com", "discordapp.com", "hooks.slack.com", "chat.googleapis.com", "ntfy.sh")


class Target(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: Name
    url: Annotated[str, Meta(max_length=4000)]
    secret: Annotated[str, Meta(max_length=1000)] = ""  # signs a webhook
    watch: bool = False  # told of the monitor's changes
    health: bool = False  # told of sources that stay broken
    burst: Annotated[int, Meta(ge=0, le=10_000)] = 10  # messages in a quarter of an hour; 0 is any number

    # Given by Tocsin.
    id: str = ""
    service: str = ""
    has_raw_secret: bool = False  # its receiver is known to use the secret's own bytes as the key

    def __repr__(self) -> str:
        return f"Target({self.name!r}, {self.redacted})"

    @property
    def is_webhook(self) -> bool:
        if not self.url.lower().startswith(("http://", "https://")):
            return False
        return urlsplit(self.url).hostname not in _CHAT_HOSTS

    @property
    def redacted(self) -> str:
        """Where other services have a host, many of Apprise's have the token."""
        scheme = self.url.partition("://")[0].lower()
        return f"{scheme}://{urlsplit(self.url).hostname}/…" if self.is_webhook else f"{scheme}://…"
