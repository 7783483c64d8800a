"""The subject of a clause: the notice's own disruption and places, or a bus, a class or another street."""

import re
from typing import Literal

from msgspec import Struct

from tocsin.notices.reader import Context
from tocsin.notices.rules.clauses import Clause, Word, Words, any_has, up_to
from tocsin.notices.rules.roles import AFFECTED
from tocsin.notices.rules.scan import EVENTS, UTILITIES, WORKS, Scan
from tocsin.notices.rules.words import NoticeWords
from tocsin.streets.places import Address, Crossing, Place, Section

Subject = Literal["itself", "other", "unknown"]

_DISRUPTIONS = frozenset([WORKS, "closure", "outage", "road-block"])
_SERVICES = frozenset([*UTILITIES, "parking", "public-transport", "bicycles"])
# What any text about a disruption may say without naming a cause.
_GENERAL_TAGS = ("continuing", "itself", "road", "supply")
_GENERAL_TOPICS = frozenset([AFFECTED, "closure", "outage", "road-block", "traffic"])
_STEM = 5  # letters by which two forms of a word are known to be one


class Announcement(Struct, frozen=True):
    """What a notice is about, as the sentences that name its places say. It is empty if none does."""

    stems: frozenset[str] = frozenset()
    topics: frozenset[str] = frozenset()
    places: tuple[Place, ...] = ()
    is_of_part_of_street: bool = False  # such as a lane or a sidewalk

    @classmethod
    def of(cls, words: list[Word]) -> "Announcement":
        """Return what these words announce."""
        stems = frozenset(word.text[:_STEM] for word in words if word.is_content)
        topics = frozenset(topic for word in words for topic in word.topics)
        places = tuple(w.mention.place for w in words if w.mention and w.mention.role == AFFECTED)
        return cls(stems, topics, places, any_has(words, "part_of_street"))

    def is_about(self, *topics: str) -> bool:
        return not self.topics.isdisjoint(topics)

    def names(self, word: Word) -> bool:
        """Return whether the announcement has some form of this word."""
        return word.text[:_STEM] in self.stems

    def has_street_named(self, word: Word) -> bool:
        """Return whether a word is short for one of its streets, as "Oak" is."""
        streets = (getattr(place, "street", "") for place in self.places)
        return not word.topics and any(word.text in street.lower().split() for street in streets)


def subject_of(clause: Clause, announced: Announcement | None) -> Subject:
    """Return what a clause is about. If nothing else is announced, that is the disruption itself."""
    nouns = clause.subject
    if not nouns:
        is_number = any_has(clause.before, "number") and not any_has(clause.before, "place", "time")
        return "other" if announced and is_number else "itself"  # "the 15 is cancelled" is about a bus
    head = nouns[-1]
    if head.has("pronoun") or (head.has("intention") and clause.verb.has("cancelled", "postponed")):
        return "itself"
    if clause.verb.has("of_work") and not head.has("itself"):  # "the pavement has dropped"
        return "unknown" if WORKS in head.topics else "other"
    if announced and not head.tags and announced.has_street_named(head):
        return "itself"
    if clause.verb.has("paused", "completed") and not (head.has("itself") or WORKS in head.topics):
        return "other"
    if clause.is_ending and not _is_disruption(head) and not any_has(nouns, "other"):
        return _subject_of_reopening(nouns, announced or Announcement())
    is_consequence = any_has(clause.core, "consequence")
    if announced is None:
        is_lost_service = clause.verb.has("cancelled") and head.has("regular_service")
        return "other" if is_lost_service or (is_consequence and not _is_disruption(head)) else "itself"
    subject = _compare_with_announcement(clause, announced)
    return "other" if subject == "unknown" and is_consequence else subject


def is_partial(clause: Clause, announced: Announcement | None) -> bool:
    """Return whether a clause is about "some of the work", or "the night work" among other work."""
    for index, word in enumerate(clause.core):
        is_part = word.has("partial") or (word.has("variant") and announced and not announced.names(word))
        if is_part and not any_has(clause.core[:index][-1:], "place"):  # "the Oak Street part" says which
            return True
    return False


def is_side_effect(clause: Clause, announced: Announcement | None) -> bool:
    """Return whether a banner names only a side effect: "Cancelled: garbage pickup"."""
    if announced is None or any(word.has("place") or _is_disruption(word) for word in clause.after):
        return False
    is_event_beside_works = announced.is_about(WORKS) and not announced.is_about(*EVENTS)
    has_event = any(not word.topics.isdisjoint(EVENTS) for word in clause.after)
    return any_has(clause.after, "other") or (has_event and is_event_beside_works)


def denies(clause: Clause, announced: Announcement) -> bool:
    """Return whether "is open" or "will not be shut off" is the opposite of what the notice announces."""
    if not announced.stems:
        return True
    if clause.verb.has("of_supply"):
        return announced.is_about("outage", "shut", AFFECTED) and not announced.is_about("closure")
    return announced.is_about("closure", "road-block")


def _compare_with_announcement(clause: Clause, announced: Announcement) -> Subject:
    nouns, verb = clause.subject, clause.verb
    head = nouns[-1]
    is_named = all(announced.names(noun) for noun in nouns if noun is head or noun.has("other"))
    if any_has(nouns, "other"):
        has_effect = announced.is_about(AFFECTED, *_DISRUPTIONS)
        return "itself" if is_named and (_is_disruption(head) or not has_effect) else "other"
    if _is_disruption(head):
        services = _services(nouns)
        is_other_service = announced.stems and services and not announced.is_about(*services)
        is_the_work = head.has("itself") and all(noun.tags or noun.topics for noun in nouns)
        is_other_step = verb.has("completed") and not (is_named or is_the_work)
        qualifier = clause.before[len(up_to(clause.before, "preposition")) :]  # "work on the library"
        is_other_work = any(w.has("other") and w in clause.core and not announced.names(w) for w in qualifier)
        return "unknown" if is_other_service or is_other_step or is_other_work else "itself"
    if head.has("supply", "road"):
        return "itself" if verb.has("redated", "extended", "denial") else "other"
    if not announced.stems or any_has(clause.before[-1:], "place"):
        return "itself"
    is_the_event = head.has("event") and announced.is_about(*EVENTS)
    # Road works may well put off a market that the notice mentions.
    return "itself" if is_the_event or (is_named and WORKS not in announced.topics) else "unknown"


def _subject_of_reopening(nouns: list[Word], announced: Announcement) -> Subject:
    """Decide whether the street or the supply that is back is what the notice closed or cut."""
    is_closed, is_cut = announced.is_about("closure"), announced.is_about(*UTILITIES)
    if nouns[-1].has("road"):
        return "other" if is_cut and not is_closed else "itself"
    if not nouns[-1].has("supply"):
        return "other"
    services = _services(nouns)
    is_other_service = services and is_cut and not announced.is_about(*services)
    return "unknown" if is_closed or is_other_service else "itself"


def _is_disruption(noun: Word) -> bool:
    return noun.has("itself") or not (noun.has("other") or _DISRUPTIONS.isdisjoint(noun.topics))


def _services(nouns: list[Word]) -> frozenset[str]:
    return _SERVICES.intersection(topic for noun in nouns for topic in noun.topics)


def names_another_cause(later: str, earlier: str, context: Context) -> bool:
    """Return whether the later text speaks of something that the earlier does not, such as a parade."""
    known = earlier.casefold()
    return any(
        word.is_content
        and not word.has(*_GENERAL_TAGS)
        and word.topics.isdisjoint(_GENERAL_TOPICS)
        and word.text[:_STEM] not in known
        for word in Words(Scan(later, context)).between(0, len(later))
    )


def is_same_place(named: Place, planned: Place, language: NoticeWords) -> bool:
    """Return whether two places are one, however they are spelt. A street stands for any part of it."""
    if isinstance(named, Crossing) and isinstance(planned, Crossing):
        one, other = (_name_words(f"{each.street} {each.cross}", language) for each in (named, planned))
        return one == other
    one, other = street_name(named, language), street_name(planned, language)
    if not (one and other and (one <= other or other <= one)):
        return False
    if type(named) is type(planned) and isinstance(named, Section | Address):
        return _name_words(named.label, language) == _name_words(planned.label, language)
    return True


def street_name(place: Place, language: NoticeWords) -> frozenset[str]:
    """Return the words that tell a place's street from others: "oak" for "Oak Street at 1st Avenue"."""
    return _name_words(getattr(place, "street", "") or place.label, language)


def _name_words(text: str, language: NoticeWords) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", text.lower())) - language.street_words
