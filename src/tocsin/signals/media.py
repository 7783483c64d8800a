"""The search for videos of a place on GDELT, Bluesky and Telegram.

It runs only when a person asks. Neither the query nor a hit is ever stored or logged.
"""

import re
import threading
import time
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import chain
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, Self
from urllib.parse import urlsplit

from msgspec import Struct, field

from tocsin._core.clock import DAY, MINUTE, Span, to_datetime, to_epoch
from tocsin._core.http import Http
from tocsin._core.retry import Pacer
from tocsin.errors import (
    FeedError,
    InputError,
    MissingError,
    PartialError,
    RateLimitError,
    RefusedError,
    RejectedError,
)
from tocsin.signals import videos
from tocsin.signals.sources import replies
from tocsin.signals.sources.bluesky import BlueskyOptions
from tocsin.signals.sources.bluesky_search import PostSearch
from tocsin.signals.sources.gdelt import articles
from tocsin.signals.sources.gdelt.articles import Article
from tocsin.signals.sources.gdelt.streams import GdeltOptions
from tocsin.signals.sources.telegram import login
from tocsin.signals.sources.telegram.feed import TelegramOptions

if TYPE_CHECKING:
    from tocsin.signals.sources.telegram.client import Account

WINDOWS = {"24h": DAY, "3d": 3 * DAY, "7d": 7 * DAY, "30d": 30 * DAY}
MAX_WORDS = 6
MAX_TITLE = 160

_MAX_TEXT = 300  # characters of a place or a topic that are looked at
# The last two ranges change the direction of text, which can make a title show other words than it holds.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

DEADLINE = 30.0  # seconds; GDELT often takes 10 to 20, after up to 5 for its turn
HITS_PER_PROVIDER = 25
HITS_PER_CHANNEL = 5

State = Literal["answered", "partial", "not_configured", "needs_login", "rate_limited", "failed"]

_STATES: dict[type, State] = {
    PartialError: "partial",
    RefusedError: "needs_login",
    RateLimitError: "rate_limited",
}
_ADVICE = {"rate_limited": "Search again later.", "failed": "Check the network, and search again."}

SHORTEST_WORD = 3  # GDELT rejects a whole query for a shorter one, as in La Paz
_VIDEO_DOMAINS = f"({' OR '.join(f'domain:{host}' for host in videos.HOSTS)})"

# Bluesky's labels. `gore` is the older name of the first, and the last two are set by moderators.
_HIDDEN_LABELS = frozenset(
    {"graphic-media", "nudity", "porn", "sexual", "sexual-figurative", "gore", "!hide", "!takedown"}
)
MEMBERS_ONLY = "!no-unauthenticated"  # an author's wish not to be shown to those who are logged out

_POST_URI = re.compile(r"at://(did:[\w.:%-]+)/app\.bsky\.feed\.post/([\w~:-][\w.~:-]*)", re.ASCII)


class Query(NamedTuple):
    """A search. It holds bare words, so that no operator such as `from:` can aim it at a person."""

    place: tuple[str, ...]
    topic: tuple[str, ...]
    span: Span

    @classmethod
    def parse(cls, place: str, topic: str, window: str, now: int) -> Self:
        """Make a query from what the user typed. `window` is a key of `WINDOWS`."""
        if not (place_words := _plain_words(place)):
            raise InputError("a search needs a place; give its name, such as Nairobi")
        if window not in WINDOWS:
            raise InputError(f"a search reaches back {', '.join(WINDOWS)}; choose one of those")
        return cls(place_words, _plain_words(topic), Span(now - WINDOWS[window], now))

    @property
    def text(self) -> str:
        return " ".join((*self.place, *self.topic))


class Hit(Struct, frozen=True):
    url: str
    title: str
    provider: str
    ts_utc: datetime
    origin: str  # a domain, handle or channel
    unverified: bool  # anyone may have posted it

    @classmethod
    def of(cls, provider: str, url: str, title: str, time: int, origin: str, *, is_social: bool) -> Self:
        title = _one_line(title) or "Untitled video"
        return cls(url, title, provider, to_datetime(time), _one_line(origin), is_social)


class Provider(Protocol):
    name: str
    title: str

    def search(self, query: Query, deadline: float) -> Iterator[Hit]:
        """Yield hits until `deadline`, on the monotonic clock. May raise FeedError, even after some hits."""


class ProviderResult(Struct):
    provider: str
    title: str
    state: State
    hits: int = 0
    detail: str = ""


class Results(Struct):
    """The hits of all providers, newest first, and how each provider fared."""

    hits: list[Hit]
    providers: list[ProviderResult]

    @property
    def is_failure(self) -> bool:
        """Whether no provider answered, in which case finding nothing means nothing."""
        return not self.hits and not any(each.state in ("answered", "partial") for each in self.providers)


def search(providers: Sequence[Provider], query: Query) -> Results:
    """Ask all providers at once, and return whatever has come within `DEADLINE`."""
    deadline = time.monotonic() + DEADLINE
    threads = [_SearchThread(provider, query, deadline) for provider in providers]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
    hits, results = zip(*(thread.report() for thread in threads), strict=True)
    return Results(_merge_hits(chain(*hits)), list(results))


class Gdelt:
    """The search for video links among the articles that GDELT has indexed."""

    name, title = "gdelt", "GDELT"

    def __init__(self, options: GdeltOptions) -> None:
        self._url = options.doc_url

    def search(self, query: Query, deadline: float) -> Iterator[Hit]:
        place = _long_words(query.place) or query.place
        words = " ".join([*place, *_long_words(query.topic), _VIDEO_DOMAINS])
        self._wait_for_turn(deadline)
        try:
            with Http() as http:
                found = articles.fetch(http, self._url, words, query.span, deadline - time.monotonic())
        except RejectedError as error:
            raise FeedError(str(error), cure="Try other words.") from None
        except RefusedError as error:  # there is no login to offer
            raise FeedError(str(error), cure="Search again later.") from None
        for item in found:
            with suppress(InputError):
                article = replies.validate(item, Article)
                if videos.is_video(url := article.url.strip()):
                    origin = (urlsplit(url).hostname or "").removeprefix("www.")
                    seen = to_epoch(article.seendate)
                    yield Hit.of(self.name, url, article.title or "", seen, origin, is_social=False)

    def _wait_for_turn(self, deadline: float) -> None:
        if barred := articles.PACER.paused_for(self._url):
            raise RateLimitError(
                f"GDELT's search is overloaded, and is left alone for {ceil(barred / MINUTE)} min"
            )
        longest = (deadline - time.monotonic()) / 2
        if (wait := articles.PACER.reserve(self._url, articles.SECONDS_BETWEEN_REQUESTS, longest)) is None:
            raise RateLimitError("GDELT takes one request in five seconds, and others are waiting")
        time.sleep(wait)


class _Label(Struct):
    val: str
    neg: bool = False


class _Author(Struct):
    handle: str
    labels: list[_Label] = []


class _SelfLabels(Struct):
    values: list[_Label] = []


class _Record(Struct):
    text: str = ""
    labels: _SelfLabels = field(default_factory=_SelfLabels)


class _Post(Struct):
    """A Bluesky post. A quoted one has `value` and `embeds` in place of `record` and `embed`."""

    uri: str
    author: _Author
    indexed_at: str = field(name="indexedAt")
    record: _Record | None = None
    value: _Record | None = None
    embed: Any = None
    embeds: list[Any] = []
    labels: list[_Label] = []

    @property
    def content(self) -> _Record:
        return self.record or self.value or _Record()

    @property
    def label_names(self) -> set[str]:
        labels = (*self.labels, *self.author.labels, *self.content.labels.values)
        return {each.val for each in labels if not each.neg}


class Bluesky:
    """The search for videos and video links in Bluesky's posts, and in the posts that they quote."""

    name, title = "bluesky", "Bluesky"

    def __init__(self, options: BlueskyOptions) -> None:
        self._search = PostSearch(options)

    def search(self, query: Query, deadline: float) -> Iterator[Hit]:
        posts, is_logged_in = self._search.latest(query.text, query.span, deadline)
        hidden = _HIDDEN_LABELS if is_logged_in else _HIDDEN_LABELS | {MEMBERS_ONLY}
        for item in posts:
            with suppress(InputError):
                yield from _hits(replies.validate(item, _Post), hidden)


class Telegram:
    """The search for videos in the channels of Telegram's allowlist."""

    name, title = "telegram", "Telegram"

    def __init__(self, options: TelegramOptions, directory: Path) -> None:
        self._options, self._directory = options, directory
        # Telegram punishes looking names up again and again. None is a name that no channel has.
        self._peers: dict[str, object | None] = {}
        self._pacer = Pacer()

    def search(self, query: Query, deadline: float) -> Iterator[Hit]:
        if lack := login.missing_setup(self._options, self._directory):
            raise _NotConfiguredError(lack)
        from tocsin.signals.sources.telegram import client

        if wait := round(self._pacer.paused_for(self.name)):
            raise RateLimitError(f"Telegram asks for a wait of {wait:,} seconds")
        names, faults = self._options.usernames, []
        with client.connected(login.read(self._directory)) as account:
            for name in names:
                if time.monotonic() >= deadline:
                    raise FeedError("Not every channel answered in time")
                try:
                    peer = self._peer(account, name)
                    for post in account.videos(peer, query.text, query.span, HITS_PER_CHANNEL):
                        url = f"https://t.me/{name}/{post.id}"
                        yield Hit.of(self.name, url, post.text, post.time, f"@{name}", is_social=True)
                except (MissingError, PartialError) as error:
                    faults.append(f"@{name}: {error}")
                except RateLimitError as error:
                    self._pacer.pause(self.name, error.retry_after or 0)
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


def _merge_hits(hits: Iterable[Hit]) -> list[Hit]:
    """Sort hits newest first, keeping one for each link."""
    by_url: dict[str, Hit] = {}
    for hit in sorted(hits, key=lambda hit: hit.ts_utc, reverse=True):
        by_url.setdefault(hit.url.casefold(), hit)
    return list(by_url.values())


def _plain_words(text: str) -> tuple[str, ...]:
    # Marks count as letters: they are the vowels of Hindi and Thai.
    letters = unicodedata.normalize("NFKC", text.strip()[:_MAX_TEXT]).replace("İ", "i").lower()
    spaced = "".join(each if unicodedata.category(each)[0] in "LNM" else " " for each in letters)
    return tuple(word for word in spaced.split() if any(map(str.isalnum, word)))[:MAX_WORDS]


def _one_line(text: str) -> str:
    line = " ".join(_CONTROLS.sub(" ", text[:4096]).split())
    return line if len(line) <= MAX_TITLE else f"{line[:MAX_TITLE]}…"


class _NotConfiguredError(Exception):
    """The user must still set something up for a provider. The message says what."""


class _SearchThread(threading.Thread):
    """One provider's search. It is a daemon thread, so a provider that hangs cannot block the exit."""

    def __init__(self, provider: Provider, query: Query, deadline: float) -> None:
        super().__init__(name=f"media-{provider.name}", daemon=True)
        self._provider, self._query, self._deadline = provider, query, deadline
        self._hits: list[Hit] = []
        self._result: tuple[State, str] = ("failed", f"No answer came in {DEADLINE:g} seconds. Search again.")

    def run(self) -> None:
        try:
            for hit in self._provider.search(self._query, self._deadline):
                self._hits.append(hit)
            self._result = ("answered", "")
        except _NotConfiguredError as error:
            self._result = ("not_configured", str(error))
        except FeedError as error:
            state = _STATES.get(type(error), "failed")
            advice = error.cure or _ADVICE.get(state, "")
            self._result = (state, f"{str(error).rstrip('.')}. {advice}".strip())
        except Exception as error:  # a traceback in the log could quote the search or a post
            self._result = ("failed", f"Unexpected {type(error).__name__}. Please report it.")

    def report(self) -> tuple[list[Hit], ProviderResult]:
        (state, detail), hits = self._result, _merge_hits(self._hits[:])[:HITS_PER_PROVIDER]
        state = "partial" if hits and detail else state
        return hits, ProviderResult(self._provider.name, self._provider.title, state, len(hits), detail)


def _long_words(words: tuple[str, ...]) -> list[str]:
    return [word for word in words if len(word.encode()) >= SHORTEST_WORD]


def _hits(post: _Post, hidden: frozenset[str]) -> Iterator[Hit]:
    posts = [post, *_quoted(post.embed)]
    if any(each.label_names & hidden for each in posts):
        return
    time = to_epoch(post.indexed_at)
    for each in posts:
        for url, caption in (video for embed in (each.embed, *each.embeds) for video in _videos(each, embed)):
            title = each.content.text.strip() or (caption if isinstance(caption, str) else "")
            yield Hit.of(Bluesky.name, url, title, time, f"@{each.author.handle}", is_social=True)


def _quoted(embed: Any) -> list[_Post]:
    """Return the post that an embed quotes. A deleted or blocked post, a list or a feed gives none."""
    match embed:
        case {"record": {"record": {"value": _} as quoted} | ({"value": _} as quoted)}:
            return [replies.validate(quoted, _Post)]
    return []


def _videos(post: _Post, embed: Any) -> Iterator[tuple[str, Any]]:
    match embed:
        case {"$type": "app.bsky.embed.recordWithMedia#view", "media": media}:
            yield from _videos(post, media)
        case {"$type": "app.bsky.embed.video#view"} if found := _POST_URI.fullmatch(post.uri):
            yield f"https://bsky.app/profile/{found[1]}/post/{found[2]}", embed.get("alt")
        case {"external": {"uri": str(url)} as card} if videos.is_video(url):
            yield url, card.get("title")
