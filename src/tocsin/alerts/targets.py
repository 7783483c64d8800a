"""A target, which is somewhere that alerts are sent."""

from typing import Annotated

from msgspec import Meta, Struct

Name = Annotated[str, Meta(max_length=100)]


class Target(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A webhook, a chat, an inbox or the like. Its URL is a secret, since most hold a token."""

    name: Name
    url: Annotated[str, Meta(max_length=4000)]  # decides which of the `channels` reaches it
    secret: Annotated[str, Meta(max_length=1000)] = ""  # signs a webhook's messages
    watch: bool = False  # whether it is told of changes to watched sources
    health: bool = False  # whether it is told of sources that stay broken
    burst: Annotated[int, Meta(ge=0, le=10_000)] = 10  # messages in 15 minutes; 0 allows any number

    # Tocsin sets these.
    id: str = ""
    service: str = ""
    has_raw_secret: bool = False  # its receiver is known to use the secret's own bytes as the key

    def __repr__(self) -> str:
        return f"Target({self.name!r}, {self.scheme}://…)"

    @property
    def scheme(self) -> str:
        return self.url.partition("://")[0].lower()
