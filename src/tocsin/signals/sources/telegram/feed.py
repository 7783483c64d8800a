"""A sweep of the allowlist. What it knows of channels stays in memory."""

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


# JOINED: The table `[sources.telegram]` of `tocsin.toml`.


NAME = "telegram"

# A public name. Phone numbers and invitation links do not fit.
ChannelName = Annotated[str, msgspec.Meta(pattern=r"^(@|(https://)?t\.me/)?[A-Za-z][A-Za-z0-9_]{3,31}$")]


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
        return list(
            dict.fromkeys(each.rpartition("/")[2].removeprefix("@").lower() for each in self.channels)
        )


FIRST_VISIT = 30
PAGE = 100
PAGES_PER_SWEEP = 2
# Telegram allows about ten requests for history in 30 seconds.
SECONDS_BETWEEN_REQUESTS = 3.0
# A quiet channel's newest posts can be years old, and would pass for the start of the store's history.
OLDEST_POST = DAY


@dataclass
class Channel:
    peer: object | None = None
    unknown_until: int = 0  # a name that did not resolve is not asked for before this
    mark: int | None = None  # the highest message id seen


@dataclass
class State:
    accumulator: Accumulator
    channels: dict[str, Channel]
    whole_from: int = 0  # first visits did not reach further back
    silent_until: int = 0
    unstored: list[Batch] = field(default_factory=list)


class _Stopping(Exception):
    """The server is shutting down."""


def poll(turn: Poll) -> Iterator[Batch]:
    state: State = turn.memory.get("state") or turn.memory.setdefault("state", _first_state(turn))
    # A flood wait may be far longer than the scheduler's longest pause.
    if (wait := state.silent_until - turn.now) > 0:
        raise RateLimitError(f"Telegram asks for a wait of {wait:,} seconds", wait)
    began = time.monotonic()
    try:
        read_until, faults = _sweep(turn, state)
    except _Stopping:
        return
    except RateLimitError as error:
        state.silent_until = turn.now + int(time.monotonic() - began + (error.retry_after or 0))
        raise
    if len(faults) == len(state.channels):
        raise FeedError(f"no channel can be read; {faults[0]}", cure="Check `channels` in tocsin.toml.")

    accumulator = state.accumulator
    turn.remark(f"{accumulator.scanned:,} posts read, {accumulator.matched:,} matched.")
    state.unstored.append(_drain(state, read_until, Outcome.TRUNCATED if faults else Outcome.FETCHED))
    yield Batch.join(state.unstored)
    state.unstored.clear()
    if faults:
        raise PartialError("; ".join(faults), cure="The other channels are read.")


def _first_state(turn: Poll) -> State:
    start = max([turn.now - OLDEST_POST, *turn.coverage["end_epoch_s"]])
    return State(Accumulator(turn.options, start), {name: Channel() for name in turn.options.usernames})


def _sweep(turn: Poll, state: State) -> tuple[int, list[str]]:
    """The time up to which the channels have been read, and what went wrong with any."""
    from tocsin.signals.sources.telegram import client

    read_until, faults = turn.now, []
    with client.connected(login.read(turn.directory)) as account:
        for number, (name, channel) in enumerate(state.channels.items(), 1):
            try:
                _resolve(turn, account, name, channel)
                read_until = min(read_until, _read(turn, account, state, channel))
            except (MissingError, PartialError) as error:
                # By number, because this sentence is stored.
                faults.append(f"channel {number} of the allowlist: {error}")
    return read_until, faults


def _resolve(turn: Poll, account: "Account", name: str, channel: Channel) -> None:
    if channel.peer:
        return
    if turn.now < channel.unknown_until:
        raise MissingError("no public channel has that name")
    _pause(turn)
    try:
        channel.peer = account.resolve(name)
    except MissingError:
        channel.unknown_until = turn.now + DAY
        raise


def _read(turn: Poll, account: "Account", state: State, channel: Channel) -> int:
    """Counts the channel's new posts, and gives the time up to which it has now been read."""
    for _ in range(PAGES_PER_SWEEP):
        _pause(turn)
        is_first_visit, before = channel.mark is None, channel.mark or 0
        posts = account.history(channel.peer, channel.mark, FIRST_VISIT if is_first_visit else PAGE)
        for post in posts:
            if post.id > (channel.mark or 0):
                channel.mark = post.id
                state.accumulator.add(post.text, post.time)
        times = [post.time for post in posts if post.time] or [turn.now]
        if is_first_visit and len(posts) == FIRST_VISIT:
            state.whole_from = max(state.whole_from, times[0])
        # A page lacks the posts that are withheld, so only one that moves the mark little is the last.
        if is_first_visit or (channel.mark or 0) - before <= PAGE // 2:
            return turn.now
    return times[-1]


def _pause(turn: Poll) -> None:
    if not turn.rest(SECONDS_BETWEEN_REQUESTS):
        raise _Stopping


def _drain(state: State, until: int, outcome: Outcome) -> Batch:
    accumulator = state.accumulator
    start = max(accumulator.open_from, accumulator.next_window(state.whole_from))
    batch, end = rollup.normalise(NAME, accumulator.drain(until)), accumulator.open_from
    return replace(
        batch, coverage=(Covered(NAME, NAME, start, end, outcome, polled=True),) if start < end else ()
    )
