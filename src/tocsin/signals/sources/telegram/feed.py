"""The Telegram feed, which reads each listed channel's new posts. What it knows of them stays in memory."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated

import msgspec

from tocsin._core.clock import DAY
from tocsin.errors import FeedError, MissingError, PartialError, RateLimitError
from tocsin.signals.batch import Batch, Covered, Outcome
from tocsin.signals.chatter import rollup
from tocsin.signals.chatter.rollup import Accumulator, ChatterOptions
from tocsin.signals.source import Poll
from tocsin.signals.sources.telegram import login

if TYPE_CHECKING:
    from tocsin.signals.sources.telegram.client import Account

NAME = "telegram"

# A public name. Phone numbers and invitation links do not fit.
ChannelName = Annotated[str, msgspec.Meta(pattern=r"^(@|(https://)?t\.me/)?[A-Za-z][A-Za-z0-9_]{3,31}$")]

FIRST_PAGE = 30
PAGE = 100
PAGES_PER_POLL = 2
# Telegram allows about ten requests for history in 30 seconds.
SECONDS_BETWEEN_REQUESTS = 3.0
# A quiet channel's newest posts can be years old, and would pass for the start of the store's history.
MAX_POST_AGE = DAY


class TelegramOptions(ChatterOptions, frozen=True):
    # Telegram bans an account for hours once it has looked up about 50 names.
    channels: Annotated[tuple[ChannelName, ...], msgspec.Meta(min_length=1, max_length=40)] = (
        "AMK_Mapping",
        "borderlandbeat",
        "ClashReport",
        "DVBTV",
        "liveuamap",
        "osintdefender",
        "osintsahel",
        "Osinttechnical",
    )

    @property
    def usernames(self) -> list[str]:
        """The channels' bare names, in lower case and each once."""
        return list(
            dict.fromkeys(each.rpartition("/")[2].removeprefix("@").lower() for each in self.channels)
        )


@dataclass
class _Channel:
    peer: object | None = None
    unknown_until: int = 0  # a name that did not resolve is not asked for before this
    last_id: int | None = None  # the highest message id seen


@dataclass
class _State:
    accumulator: Accumulator
    channels: dict[str, _Channel]
    complete_from: int = 0  # the first page of some channel reached back only this far
    blocked_until: int = 0
    unstored: list[Batch] = field(default_factory=list)


class _Stopping(Exception):
    """The server is shutting down."""


def poll(context: Poll) -> Iterator[Batch]:
    """Count the new posts of every channel, and yield the windows that have closed."""
    state: _State = context.memory.get("state") or context.memory.setdefault("state", _first_state(context))
    # A flood wait may be far longer than the scheduler's longest pause.
    if (wait := state.blocked_until - context.now) > 0:
        raise RateLimitError(f"Telegram asks for a wait of {wait:,} seconds", wait)
    began = time.monotonic()
    try:
        read_until, problems = _read_channels(context, state)
    except _Stopping:
        return
    except RateLimitError as error:
        state.blocked_until = context.now + int(time.monotonic() - began + (error.retry_after or 0))
        raise
    if len(problems) == len(state.channels):
        raise FeedError(f"no channel can be read; {problems[0]}", cure="Check `channels` in tocsin.toml.")

    accumulator = state.accumulator
    context.remark(f"{accumulator.scanned:,} posts read, {accumulator.matched:,} matched.")
    state.unstored.append(_drain(state, read_until, Outcome.TRUNCATED if problems else Outcome.FETCHED))
    yield Batch.join(state.unstored)
    state.unstored.clear()
    if problems:
        raise PartialError("; ".join(problems), cure="The other channels are read.")


def _first_state(context: Poll) -> _State:
    start = max([context.now - MAX_POST_AGE, *context.coverage["end_epoch_s"]])
    return _State(
        Accumulator(context.options, start), {name: _Channel() for name in context.options.usernames}
    )


def _read_channels(context: Poll, state: _State) -> tuple[int, list[str]]:
    """Return the time up to which all channels have been read, and what went wrong with any."""
    from tocsin.signals.sources.telegram import client

    read_until, problems = context.now, []
    with client.connected(login.read(context.directory)) as account:
        for number, (name, channel) in enumerate(state.channels.items(), 1):
            try:
                _resolve(context, account, name, channel)
                read_until = min(read_until, _read_channel(context, account, state, channel))
            except (MissingError, PartialError) as error:
                # By number, because this sentence is stored.
                problems.append(f"channel {number} of the allowlist: {error}")
    return read_until, problems


def _resolve(context: Poll, account: "Account", name: str, channel: _Channel) -> None:
    if channel.peer:
        return
    if context.now < channel.unknown_until:
        raise MissingError("no public channel has that name")
    _pause(context)
    try:
        channel.peer = account.resolve(name)
    except MissingError:
        channel.unknown_until = context.now + DAY
        raise


def _read_channel(context: Poll, account: "Account", state: _State, channel: _Channel) -> int:
    """Count a channel's new posts, and return the time up to which it has now been read."""
    for _ in range(PAGES_PER_POLL):
        _pause(context)
        is_first, before = channel.last_id is None, channel.last_id or 0
        posts = account.history(channel.peer, channel.last_id, FIRST_PAGE if is_first else PAGE)
        for post in posts:
            if post.id > (channel.last_id or 0):
                channel.last_id = post.id
                state.accumulator.add(post.text, post.time)
        times = [post.time for post in posts if post.time] or [context.now]
        if is_first and len(posts) == FIRST_PAGE:
            state.complete_from = max(state.complete_from, times[0])
        # A page lacks the posts that are withheld, so only one that moves the id little is the last.
        if is_first or (channel.last_id or 0) - before <= PAGE // 2:
            return context.now
    return times[-1]


def _pause(context: Poll) -> None:
    if not context.rest(SECONDS_BETWEEN_REQUESTS):
        raise _Stopping


def _drain(state: _State, until: int, outcome: Outcome) -> Batch:
    accumulator = state.accumulator
    start = max(accumulator.open_from, accumulator.next_window(state.complete_from))
    batch, end = rollup.normalise(NAME, accumulator.drain(until)), accumulator.open_from
    return replace(
        batch, coverage=(Covered(NAME, NAME, start, end, outcome, polled=True),) if start < end else ()
    )
