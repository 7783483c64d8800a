"""The matcher, which finds the place and the topic of a post."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from ahocorasick_rs import AhoCorasick, Implementation

from tocsin.signals.chatter import vocabulary, words
from tocsin.signals.chatter.gazetteer import LARGE, Doubt, Gazetteer, Name
from tocsin.signals.chatter.vocabulary import Vocabulary, context, keys, spellings
from tocsin.signals.chatter.words import Found, Hashtags, Phrases, Word, key_of
from tocsin.signals.places import NamedPlace

# Naming Pakistan makes Hyderabad the smaller one; naming Canada does not move London to Ontario.
NAMESAKE_RATIO = 10

# Telegram allows 4,096 characters and Bluesky fewer.
MAX_POST = 5000

_NO_WORD = Word("", ".", ".")

_MAX_HASHTAG = 100


class Match(NamedTuple):
    place: NamedPlace | None
    topic: str | None


class Matcher:
    """A matcher for one set of vocabulary files."""

    def __init__(self, vocabularies: Sequence[Vocabulary]) -> None:
        self._topics, self._places = TopicFinder(vocabularies), PlaceFinder(vocabularies)
        self._idioms = Phrases(dict.fromkeys(context(vocabularies, "idioms"), True))
        self._hashtags = Hashtags(
            (key for key, name in self._places.gazetteer.names.values.items() if name.doubt <= Doubt.SLIGHT),
            context(vocabularies, "in_hashtags") | self._topics.keywords.values.keys(),
            context(vocabularies, "named_storms"),
        )
        # A quick test that lets nearly every post skip `match`.
        self.may_match = self._topics.filter.may_be_in

    def match(self, text: str) -> Match:
        """Return the post's first place and first topic. Either may be None."""
        post = self._without_idioms(words.split(text[:MAX_POST], self._hashtags.split))
        keywords = list(self._topics.keywords.scan(post))
        sure = {
            at for start, end, each in keywords if each.sense is not Sense.LOOSE for at in range(start, end)
        }
        places = self._places.find(post, sure)
        topic = next(self._topics.find(post, keywords, places), None)
        return Match(places[0].value if places else None, topic)

    def _without_idioms(self, post: list[Word]) -> list[Word]:
        for start, end, _ in list(self._idioms.scan(post)):
            if not any(word.starts_sentence or "," in word.gap for word in post[start + 1 : end]):
                post[start:end] = [word._replace(key="") for word in post[start:end]]
        return post


def load(directory: Path | None = None) -> Matcher:
    """Return the matcher for a data directory's vocabulary. It is rebuilt only when a file has changed."""
    return _build(tuple((path, path.stat().st_mtime_ns) for path in vocabulary.files(directory)))


@lru_cache(maxsize=2)
def _build(versions: tuple[tuple[Path, int], ...]) -> Matcher:
    return Matcher([vocabulary.read(path) for path, _ in versions])


class _Post(NamedTuple):
    words: Sequence[Word]
    keywords: set[int]  # positions of words that name a topic beyond much doubt
    areas: set[str]  # ids of the countries and regions that it names
    is_headline: bool  # nearly every word has a capital, so capitals say nothing

    def word(self, at: int) -> Word:
        return self.words[at] if 0 <= at < len(self.words) else _NO_WORD


class PlaceFinder:
    """The rules that decide which names in a post are places, and which namesake each one is."""

    def __init__(self, vocabularies: Sequence[Vocabulary]) -> None:
        self.gazetteer = Gazetteer([each.places for each in vocabularies])
        self._before_place = context(vocabularies, "before_place")
        self._before_name = context(vocabularies, "before_name")
        self._named_after = context(vocabularies, "named_after")
        self._after_place = context(vocabularies, "after_place")

    def find(self, words: Sequence[Word], keywords: set[int]) -> list[Found[NamedPlace]]:
        """Return the places in the order of the post, with demonyms last: they say who, not where."""
        names = sorted(self.gazetteer.names.scan(words), key=lambda name: name.value.is_demonym)
        areas = {area for *_, name in names if name.doubt <= Doubt.SLIGHT and (area := name.places[0].area)}
        is_headline = sum(word.written.islower() for word in words if not word.is_tagged) * 3 < len(words)
        post = _Post(words, keywords, areas, is_headline)
        return [Found(name.start, name.end, place) for name in names if (place := self._resolve(post, name))]

    def _resolve(self, post: _Post, found: Found[Name]) -> NamedPlace | None:
        name = found.value
        within = self._area_after(post, found.end)
        if addressed := _first_inside(name.places, within):
            is_address = name.doubt < Doubt.PERSONAL or post.word(found.start).is_capital
            if is_address or "," in post.word(found.end).gap:
                return addressed
        elif within and name.doubt and name.places[0].precision != "country":
            return None  # a namesake too small to be bundled; its area will stand for it

        likeliest = name.places[0]
        rivals = [each for each in name.places if each.population * NAMESAKE_RATIO >= likeliest.population]
        at_home = (
            None if likeliest.precision == "country" else _first_inside(rivals, post.areas - {likeliest.area})
        )
        return (at_home or likeliest) if self._fits_context(post, found, bool(at_home)) else None

    def _area_after(self, post: _Post, end: int) -> frozenset[str]:
        """Return the ids of the area that follows a name, as Texas does in "Paris, Texas"."""
        after = post.word(end)
        if after.gap.strip() not in ("", ","):
            return frozenset()
        code = self.gazetteer.region_codes.get(after.written)
        if code and ("," in after.gap or not post.is_headline):
            return frozenset([code])
        area = self.gazetteer.areas.at(post.words, end)
        # In "shelling in Kherson, Russia says", Russia begins a clause.
        is_address = area and ("," not in after.gap or post.word(area.end).gap.strip())
        return area.value if area and is_address else frozenset()

    def _fits_context(self, post: _Post, found: Found[Name], is_at_home: bool) -> bool:
        """Tell whether the words around a name are enough for how doubtful it is."""
        start, end, (places, doubt, _) = found
        if doubt is Doubt.NONE:
            return True
        first, before, after = post.word(start), post.word(start - 1), post.word(end)
        if after.key in self._named_after and after.gap == " " and not is_at_home:
            return False
        has_unit = after.key in self._after_place and not after.gap.strip()
        is_located = has_unit or (before.key in self._before_place and not first.starts_sentence)
        is_marked = first.is_tagged or (first.is_capital and post.word(end - 1).is_capital)
        if doubt is Doubt.SLIGHT:
            return is_located or is_marked

        if not has_unit and self._is_in_a_longer_name(post, start, end):
            return False
        is_by_topic = not post.keywords.isdisjoint((start - 1, end))
        if doubt is Doubt.OBSCURE:
            is_hinted = is_at_home or is_by_topic or before.key in self._before_name
            return (is_marked and (is_located or is_hinted)) or (is_located and len(first.key) > 5)
        if not is_marked or after.key == "s":
            return False
        if doubt is Doubt.PERSONAL:
            return is_located or is_at_home or (end in post.keywords and places[0].population >= LARGE)
        stands_out = first.is_capital and not (post.is_headline or first.starts_sentence)
        is_big = places[0].population >= LARGE // 5
        return first.is_capital and ((is_located and (stands_out or is_big)) or (is_at_home and stands_out))

    def _is_in_a_longer_name(self, post: _Post, start: int, end: int) -> bool:
        """Tell whether it is part of a name such as "Harrison Ford" or "Hurricane Florence"."""
        before, first, after = post.word(start - 1), post.word(start), post.word(end)
        if post.is_headline and not first.is_tagged:
            return False
        is_preceded = (
            first.gap in ("", " ")
            and before.written.istitle()
            and before.key not in self._before_place
            and before.key not in self._before_name
            and not before.starts_sentence
        )
        is_followed = after.gap in ("", " ") and after.written.istitle() and len(after.key) > 1
        is_new_hashtag = after.is_tagged and after.gap
        return (is_preceded and not (first.is_tagged and first.gap)) or (
            is_followed and not is_new_hashtag and end not in post.keywords
        )


class Sense(Enum):
    """How surely a keyword names its topic. The values are the lists in a vocabulary file."""

    FIRM = "words"
    FIGURATIVE = "figurative"
    LOOSE = "loose"


class Keyword(NamedTuple):
    topic: str
    sense: Sense


class TopicFinder:
    """The rules that decide which keywords in a post are meant literally."""

    def __init__(self, vocabularies: Sequence[Vocabulary]) -> None:
        topics = [pair for each in vocabularies for pair in each.topics.items()]
        written = {
            spelling: Keyword(name, sense)
            for name, topic in topics
            for sense in Sense
            for entry in getattr(topic, sense.value)
            for spelling in spellings(entry)
        }
        self.keywords = Phrases({key_of(spelling): keyword for spelling, keyword in written.items()})
        self._similes = context(vocabularies, "similes")
        self._off_topic = context(vocabularies, "off_topic")
        self._first_person = context(vocabularies, "first_person")
        self._links = context(vocabularies, "links") | context(vocabularies, "before_place")
        news = context(vocabularies, "news")
        self._cues = {name: set(news) for name, _ in topics}
        for name, topic in topics:
            self._cues[name] |= keys(topic.cues)

        self.filter = KeywordFilter(written)

    def find(
        self, words: Sequence[Word], keywords: Sequence[Found[Keyword]], places: Sequence[Found[Any]]
    ) -> Iterator[str]:
        """Yield the topics of the keywords that their context confirms, in the order of the post."""
        present = {word.key for word in words}
        is_off_topic = not self._off_topic.isdisjoint(present)
        by_places = self._positions_beside(words, places) if self._first_person.isdisjoint(present) else set()
        for start, end, (topic, sense) in keywords:
            before = [word.key for word in words[max(start - 2, 0) : start]]
            if " ".join(before) in self._similes or " ".join(before[-1:]) in self._similes:
                continue
            cues = len(self._cues[topic] & present)
            if sense is Sense.FIRM:
                yield topic
            elif is_off_topic:
                # Sport and markets borrow the words of the news, so one cue is not enough.
                if cues > 1:
                    yield topic
            elif sense is Sense.FIGURATIVE or cues or not by_places.isdisjoint((start, end - 1)):
                yield topic

    def _positions_beside(self, words: Sequence[Word], places: Sequence[Found[Any]]) -> set[int]:
        """Return where a headline has its keyword: "Kabul blast", "blast reported in central Kabul"."""
        positions = set[int]()
        for start, end, _ in places:
            while start > 0 and words[start - 1].key in self._links:
                start -= 1
            positions |= {start - 1, end}
        return positions


class KeywordFilter:
    """A fast test for whether a text may hold any keyword.

    It finds a phrase by its longest word, spelt as in the vocabulary or without accents.
    """

    def __init__(self, phrases: Iterable[str]) -> None:
        companions = defaultdict(set)
        for phrase in phrases:
            for spelling in (phrase.lower(), key_of(phrase)):
                *shorter, longest = sorted(re.findall(r"[^\W_]+", spelling), key=len)
                companions[longest].add(shorter[-1] if shorter else "")
        self._find = AhoCorasick(list(companions), implementation=Implementation.DFA).find_matches_as_indexes
        # "power" is worth a closer look only in a post that also has "cut".
        self._has_companion = [_any_of(words).search for words in companions.values()]

    def may_be_in(self, text: str) -> bool:
        lower = text.lower()
        for number, start, end in self._find(lower, True):
            if lower[start - 1 : start].isalpha() or lower[end : end + 1].isalpha():
                if "#" not in lower:
                    continue
                if "#" not in lower[max(start - _MAX_HASHTAG, 0) : start].rpartition(" ")[2]:
                    continue
            if self._has_companion[number](lower):
                return True
        return False


def _first_inside(
    places: Sequence[NamedPlace], areas: frozenset[str] | set[str | None] | set[str]
) -> NamedPlace | None:
    inner = (place for place in places if place.precision != "country")
    return next((place for place in inner if place.country in areas or place.region in areas), None)


def _any_of(words: set[str]) -> re.Pattern[str]:
    """Match any of the words, whole or inside a hashtag. The empty word matches every post."""
    either = "|".join(words)
    return re.compile("" if "" in words else rf"(?<![a-z])(?:{either})(?![a-z])|#\w*?(?:{either})")
