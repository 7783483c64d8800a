"""Videos in the channels of Telegram's allowlist."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from tocsin.errors import FeedError, MissingError, PartialError, RateLimitError
from tocsin.signals.media import Hit, Query
from tocsin.signals.sources.telegram import login
from tocsin.signals.sources.telegram.feed import NAME, TelegramOptions

if TYPE_CHECKING:
    from tocsin.signals.sources.telegram.client import Account

HITS_PER_CHANNEL = 5


class Telegram:
    name, title = NAME, "Telegram"

    def __init__(self, options: TelegramOptions, directory: Path) -> None:
        self._options, self._directory = options, directory
        # Telegram punishes looking names up again and again. None is a name that no channel has.
        self._peers: dict[str, object | None] = {}
        self._silent_until = 0.0

    def lacks(self) -> str | None:
        return login.missing_setup(self._options, self._directory)

    def search(self, query: Query, deadline: float) -> Iterator[Hit]:
        from tocsin.signals.sources.telegram import client

        if (wait := round(self._silent_until - time.monotonic())) > 0:
            raise RateLimitError(f"Telegram asks for a wait of {wait:,} seconds")
        names, faults = self._options.usernames, []
        with client.connected(login.read(self._directory)) as account:
            for name in names:
                if time.monotonic() >= deadline:
                    raise FeedError("Not every channel answered in time")
                try:
                    for post in account.videos(
                        self._peer(account, name), query.text, query.span, HITS_PER_CHANNEL
                    ):
                        url = f"https://t.me/{name}/{post.id}"
                        yield Hit.of(NAME, url, post.text, post.time, f"@{name}", is_social=True)
                except (MissingError, PartialError) as error:
                    faults.append(f"@{name}: {error}")
                except RateLimitError as error:
                    self._silent_until = time.monotonic() + (error.retry_after or 0)
                    raise
        if faults:
            fault = FeedError if len(faults) == len(names) else PartialError
            raise fault("; ".join(faults), cure="Check `channels` in tocsin.toml.")

    def _peer(self, account: "Account", name: str) -> object:
        if name not in self._peers:
            try:
                self._peers[name] = account.resolve(name)
            except MissingError:
                self._peers[name] = None
        if (peer := self._peers[name]) is None:
            raise MissingError("no public channel has that name")
        return peer
