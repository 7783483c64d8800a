"""The Telegram client, built on Telethon. It only reads, and never posts or joins.

Its errors give only the kind of a failure, since Telethon's own messages may quote a name or a post.
"""

import asyncio
import logging
import struct
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from io import StringIO
from typing import Any, NamedTuple, TypeVar

from telethon import TelegramClient, errors, functions, types
from telethon.sessions import StringSession

from tocsin._core.clock import MINUTE, Span, to_datetime
from tocsin._core.http import CONNECT_TIMEOUT, OVERALL_TIMEOUT
from tocsin.errors import FeedError, MissingError, PartialError, RateLimitError, RefusedError
from tocsin.signals.sources.telegram.login import FILE, LOG_IN, Ask, Login

T = TypeVar("T")

_log = logging.getLogger(f"{__name__}.telethon")
_log.addHandler(logging.NullHandler())
_log.propagate = False


class Post(NamedTuple):
    id: int
    time: int
    text: str


class Account:
    """A connection to Telegram as the user who logged in."""

    def __init__(self, client: TelegramClient, runner: asyncio.Runner) -> None:
        self._client, self._runner = client, runner

    def resolve(self, username: str) -> object:
        """Look up a public channel by name, for `history` and `videos`. A person's name is refused."""
        found = self._send(functions.contacts.ResolveUsernameRequest(username))
        for chat in found.chats:
            if isinstance(chat, types.Channel) and chat.id == getattr(found.peer, "channel_id", None):
                return types.InputPeerChannel(chat.id, chat.access_hash)
        raise MissingError("it is not a public channel")

    def history(self, channel: object, after: int | None, limit: int) -> list[Post]:
        """Return the first posts after an id or, without one, the newest posts. They come oldest first."""
        offset_id, add_offset = (0, 0) if after is None else (after + 1, -limit)
        # Not by `min_id`: Telegram answers with nothing once that is over 100 behind the newest post.
        request = functions.messages.GetHistoryRequest(channel, offset_id, None, add_offset, limit, 0, 0, 0)
        return [post for post in self._posts(request) if post.id > (after or 0)]

    def videos(self, channel: object, words: str, span: Span, limit: int) -> list[Post]:
        """Return the span's newest videos whose captions have the words. Nothing is downloaded."""
        request = functions.messages.SearchRequest(
            channel, words, types.InputMessagesFilterVideo(), *map(to_datetime, span), 0, 0, limit, 0, 0, 0
        )
        return [post for post in self._posts(request) if span.start <= post.time < span.end][-limit:]

    def _posts(self, request: object) -> list[Post]:
        # Service messages have no text, and deleted ones no date either.
        return sorted(
            Post(each.id, int(each.date.timestamp()) if each.date else 0, each.message or "")
            for each in self._send(request).messages
        )

    def _send(self, request: object) -> Any:
        return _run(self._runner, lambda: self._client(request))


@contextmanager
def connected(login: Login) -> Iterator[Account]:
    """Connect with a saved login."""
    try:
        session = StringSession(login.session)
    except (ValueError, struct.error):
        session = None
    if not (session and session.auth_key and login.api_id):
        raise RefusedError(f"{FILE} is damaged", cure=LOG_IN)
    # Telethon insists on a hash, but sends it only when logging in.
    with _client(session, login.api_id, "unused") as (client, runner):
        yield Account(client, runner)


def sign_in(api_id: int, api_hash: str, ask: Ask) -> str:
    """Log in, asking the user for their phone number and code, and return the new session."""

    def phone() -> str:
        while ":" in (answer := ask("Phone number, with its country code", False)):
            pass  # a bot's token, and a bot cannot read channels
        return answer

    session = StringSession()
    # Telethon prints the account's name.
    with _client(session, api_id, api_hash) as (client, runner), redirect_stdout(StringIO()):
        try:
            _run(
                runner,
                lambda: client.start(
                    phone,
                    password=lambda: ask("Two-step password", True),
                    code_callback=lambda: ask("The code that Telegram sent", False),
                ),
                timeout=30 * MINUTE,
            )
        except (PartialError, RefusedError) as error:
            raise RefusedError(f"{error}; check the API id, hash, phone number and code") from None
    return str(session.save())


@contextmanager
def _client(
    session: StringSession, api_id: int, api_hash: str
) -> Iterator[tuple[TelegramClient, asyncio.Runner]]:
    with asyncio.Runner() as runner:
        runner.get_loop().set_exception_handler(lambda *_: None)
        client = TelegramClient(
            session,
            api_id,
            api_hash,
            timeout=CONNECT_TIMEOUT,
            connection_retries=0,
            request_retries=2,
            auto_reconnect=False,
            flood_sleep_threshold=0,
            raise_last_call_error=True,
            receive_updates=False,
            base_logger=_log,
        )
        try:
            _run(runner, client.connect)
            yield client, runner
        finally:
            _run(runner, client.disconnect)


def _run(runner: asyncio.Runner, call: Callable[[], Awaitable[T]], timeout: float = OVERALL_TIMEOUT) -> T:
    """Make one call. PartialError and MissingError concern that request, and other errors the connection."""

    async def in_time() -> T:
        return await asyncio.wait_for(call(), timeout)

    try:
        return runner.run(in_time())
    except errors.FloodError as error:
        wait = getattr(error, "seconds", 15 * MINUTE)
        raise RateLimitError(f"Telegram asks for a wait of {wait:,} seconds", wait) from None
    except (errors.UnauthorizedError, errors.AuthKeyDuplicatedError, errors.AuthKeyNotFound):
        raise RefusedError("Telegram does not accept the login", cure=LOG_IN) from None
    except (errors.UsernameNotOccupiedError, errors.UsernameInvalidError):
        raise MissingError("no channel has that name") from None
    except (errors.RPCError, errors.TypeNotFoundError, BufferError, ValueError, RuntimeError) as error:
        raise PartialError(f"the request to Telegram failed ({type(error).__name__})") from None
    except (OSError, EOFError, errors.InvalidBufferError, errors.InvalidChecksumError) as error:
        raise FeedError(f"cannot reach Telegram ({type(error).__name__})") from None
