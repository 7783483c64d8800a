"""Finds videos of a place when a person asks. Neither the question nor a hit is ever stored or logged."""

import re
import threading
import time
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from math import ceil
from typing import Any, Literal, NamedTuple, Protocol, Self
from urllib.parse import urlsplit

from msgspec import Struct, field

from tocsin._core.clock import DAY, MINUTE, Span, to_datetime, to_epoch
from tocsin._core.http import Http
from tocsin.errors import FeedError, InputError, PartialError, RateLimitError, RefusedError, RejectedError
from tocsin.signals import videos
from tocsin.signals.sources import replies
from tocsin.signals.sources.bluesky.frames import NAME, BlueskyOptions
from tocsin.signals.sources.bluesky.search import PostSearch
from tocsin.signals.sources.gdelt import doc_api
from tocsin.signals.sources.gdelt.articles import Article
from tocsin.signals.sources.gdelt.streams import GdeltOptions

# JOINED: What is asked of the providers, and what they give back.


WINDOWS = {"24h": DAY, "3d": 3 * DAY, "7d": 7 * DAY, "30d": 30 * DAY}
MAX_WORDS = 6
MAX_TITLE = 160

_MAX_TEXT = 300  # characters of a place or a topic that are looked at
# The last two ranges turn the direction of the text, so that a title would show other words than it holds.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class Query(NamedTuple):
    """Bare words, so that no provider's operators, such as `from:`, can aim a search at a person."""

    place: tuple[str, ...]
    topic: tuple[str, ...]
    span: Span

    @classmethod
    def parse(cls, place: str, topic: str, window: str, now: int) -> Self:
        if not (place_words := _words(place)):
            raise InputError("a search needs a place; give its name, such as Nairobi")
        if window not in WINDOWS:
            raise InputError(f"a search reaches back {', '.join(WINDOWS)}; choose one of those")
        return cls(place_words, _words(topic), Span(now - WINDOWS[window], now))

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
        return cls(
            url, _line(title) or "Untitled video", provider, to_datetime(time), _line(origin), is_social
        )


def _words(text: str) -> tuple[str, ...]:
    # Marks count as letters: they are the vowels of Hindi and Thai.
    letters = unicodedata.normalize("NFKC", text.strip()[:_MAX_TEXT]).replace("İ", "i").lower()
    spaced = "".join(each if unicodedata.category(each)[0] in "LNM" else " " for each in letters)
    return tuple(word for word in spaced.split() if any(map(str.isalnum, word)))[:MAX_WORDS]


def _line(text: str) -> str:
    line = " ".join(_CONTROLS.sub(" ", text[:4096]).split())
    return line if len(line) <= MAX_TITLE else f"{line[:MAX_TITLE]}…"


# JOINED: Asks the providers at once, and keeps whatever has come by the deadline.


DEADLINE = 30.0  # seconds; GDELT often takes 10 to 20, after up to 5 for its turn
HITS_PER_PROVIDER = 25

State = Literal["answered", "partial", "not_configured", "needs_login", "rate_limited", "failed"]

_STATES: dict[type, State] = {
    PartialError: "partial",
    RefusedError: "needs_login",
    RateLimitError: "rate_limited",
}
_ADVICE = {"rate_limited": "Search again later.", "failed": "Check the network, and search again."}


class Provider(Protocol):
    name: str
    title: str

    def lacks(self) -> str | None:
        """What the user must still set up, as a sentence."""

    def search(self, query: Query, deadline: float) -> Iterator[Hit]:
        """Raises FeedError, maybe after some hits. `deadline` is on the monotonic clock."""


class ProviderResult(Struct):
    provider: str
    title: str
    state: State
    hits: int = 0
    detail: str = ""


class Results(Struct):
    hits: list[Hit]
    providers: list[ProviderResult]

    @property
    def is_failure(self) -> bool:
        """Nobody answered, so finding nothing says nothing."""
        return not self.hits and not any(each.state in ("answered", "partial") for each in self.providers)


def search(providers: Sequence[Provider], query: Query) -> Results:
    deadline = time.monotonic() + DEADLINE
    errands = [_SearchThread(provider, query, deadline) for provider in providers]
    for errand in errands:
        errand.start()
    for errand in errands:
        errand.join(max(0, deadline - time.monotonic()))
    reports = [errand.report() for errand in errands]
    return Results(
        merge_hits(hit for hits, _ in reports for hit in hits), [outcome for _, outcome in reports]
    )


def merge_hits(hits: Iterable[Hit]) -> list[Hit]:
    by_url: dict[str, Hit] = {}
    for hit in sorted(hits, key=lambda hit: hit.ts_utc, reverse=True):
        by_url.setdefault(hit.url.casefold(), hit)
    return list(by_url.values())


class _SearchThread(threading.Thread):
    """A daemon, so that a provider that hangs does not keep a command from ending."""

    def __init__(self, provider: Provider, query: Query, deadline: float) -> None:
        super().__init__(name=f"media-{provider.name}", daemon=True)
        self._provider, self._query, self._deadline = provider, query, deadline
        self._hits: list[Hit] = []
        self._ending: tuple[State, str] = ("failed", f"No answer came in {DEADLINE:g} seconds. Search again.")

    def run(self) -> None:
        try:
            if lack := self._provider.lacks():
                self._ending = ("not_configured", lack)
                return
            for hit in self._provider.search(self._query, self._deadline):
                self._hits.append(hit)
            self._ending = ("answered", "")
        except FeedError as error:
            state = _STATES.get(type(error), "failed")
            self._ending = (
                state,
                f"{str(error).rstrip('.')}. {error.cure or _ADVICE.get(state, '')}".strip(),
            )
        except Exception as error:  # a traceback in the log could quote the search or a post
            self._ending = ("failed", f"Unexpected {type(error).__name__}. Please report it.")

    def report(self) -> tuple[list[Hit], ProviderResult]:
        (state, detail), hits = self._ending, merge_hits(self._hits[:])[:HITS_PER_PROVIDER]
        return hits, ProviderResult(
            self._provider.name,
            self._provider.title,
            "partial" if hits and detail else state,
            len(hits),
            detail,
        )


# JOINED: Videos among the articles that GDELT has indexed.


SHORTEST_WORD = 3  # GDELT rejects a whole query for a shorter one, as in La Paz

_DOMAINS = f"({' OR '.join(f'domain:{host}' for host in videos.HOSTS)})"


class Gdelt:
    name, title = "gdelt", "GDELT"

    def __init__(self, options: GdeltOptions) -> None:
        self._url = options.doc_url

    def lacks(self) -> None:
        return None

    def search(self, query: Query, deadline: float) -> Iterator[Hit]:
        words = [*(_long_words(query.place) or query.place), *_long_words(query.topic)]
        self._wait_for_turn(deadline)
        try:
            with Http() as http:
                found = doc_api.fetch(
                    http, self._url, " ".join([*words, _DOMAINS]), query.span, deadline - time.monotonic()
                )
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
        pace, now = doc_api.pace(self._url), time.monotonic()
        if (barred := pace.refused_until - now) > 0:
            raise RateLimitError(
                f"GDELT's search is overloaded, and is left alone for {ceil(barred / MINUTE)} min"
            )
        if (wait := pace.book(patience=(deadline - now) / 2)) is None:
            raise RateLimitError("GDELT takes one request in five seconds, and others are waiting")
        time.sleep(wait)


def _long_words(words: tuple[str, ...]) -> list[str]:
    return [word for word in words if len(word.encode()) >= SHORTEST_WORD]


# JOINED: Videos in Bluesky's posts and in the posts that they quote: its own, and link cards to other sites.


# `gore` is the older name of the first, and the last two are a moderator's.
_HIDDEN_LABELS = frozenset(
    {"graphic-media", "nudity", "porn", "sexual", "sexual-figurative", "gore", "!hide", "!takedown"}
)
MEMBERS_ONLY = "!no-unauthenticated"  # an author's wish not to be shown to those who are logged out

_URI = re.compile(r"at://(did:[\w.:%-]+)/app\.bsky\.feed\.post/([\w~:-][\w.~:-]*)", re.ASCII)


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
    """A quoted post has `value` and `embeds` in place of `record` and `embed`."""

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
        return {
            each.val
            for each in (*self.labels, *self.author.labels, *self.content.labels.values)
            if not each.neg
        }


class Bluesky:
    name, title = NAME, "Bluesky"

    def __init__(self, options: BlueskyOptions) -> None:
        self._search = PostSearch(options)

    def lacks(self) -> None:
        return None

    def search(self, query: Query, deadline: float) -> Iterator[Hit]:
        posts, is_logged_in = self._search.latest(query.text, query.span, deadline)
        for item in posts:
            with suppress(InputError):
                yield from _hits(
                    replies.validate(item, _Post),
                    _HIDDEN_LABELS if is_logged_in else _HIDDEN_LABELS | {MEMBERS_ONLY},
                )


def _hits(post: _Post, hidden: frozenset[str]) -> Iterator[Hit]:
    posts = [post, *_quoted(post.embed)]
    if any(each.label_names & hidden for each in posts):
        return
    time = to_epoch(post.indexed_at)
    for each in posts:
        for url, caption in (video for embed in (each.embed, *each.embeds) for video in _videos(each, embed)):
            title = each.content.text.strip() or (caption if isinstance(caption, str) else "")
            yield Hit.of(NAME, url, title, time, f"@{each.author.handle}", is_social=True)


def _quoted(embed: Any) -> list[_Post]:
    """A quoted post that is deleted or blocked has another type, as has a list or a feed."""
    match embed:
        case {"record": {"record": {"value": _} as quoted} | ({"value": _} as quoted)}:
            return [replies.validate(quoted, _Post)]
    return []


def _videos(post: _Post, embed: Any) -> Iterator[tuple[str, Any]]:
    match embed:
        case {"$type": "app.bsky.embed.recordWithMedia#view", "media": media}:
            yield from _videos(post, media)
        case {"$type": "app.bsky.embed.video#view"} if found := _URI.fullmatch(post.uri):
            yield f"https://bsky.app/profile/{found[1]}/post/{found[2]}", embed.get("alt")
        case {"external": {"uri": str(url)} as card} if videos.is_video(url):
            yield url, card.get("title")
