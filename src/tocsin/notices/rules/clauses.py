"""The clause around a verb such as "cancelled": where it begins and ends, and what its subject is.

Nothing here knows a language. The `[status]` table of a language pack gives each word its tags, such as
"modal" or "itself". The English pack has examples of each.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from itertools import dropwhile, takewhile

from msgspec import Struct

from tocsin.language.phrases import letters, overwrite
from tocsin.notices.rules.scan import AFFECTED, Mention, Scan
from tocsin.notices.times.statements import Statement

# The tags of the verbs that change a notice.
VERBS = frozenset({
    "cancelled", "postponed", "paused", "moved", "redated", "extended", "reopened", "completed", "reinstated"
})  # fmt: skip
# The tags of the verbs that can carry a clause, such as "is", "has", "will" and "may".
FINITE = ("auxiliary", "perfect", "future", "modal")
_GRAMMAR = VERBS | {
    *(*FINITE, "negation", "condition", "filler", "determiner", "update"),
    *("preposition", "towards", "reason", "consequence", "relative", "break", "joint", "exception"),
    *("number", "mark", "place", "time"),
}
# Punctuation and numbers. The name of each group is the tag that it gets.
_NOT_WORD = re.compile(
    r"(?P<joint>,)|(?P<mark>[;:()\[\]|!\u2013\u2014]|(?<!\w)-|-(?!\w))"
    r"|(?P<partial>\b\d+ ?%)|(?P<number>\b\d+\b)"
)
_WORD = re.compile(r"\w+")
_REACH = 80  # words on either side of a verb, which keeps the work linear in an endless sentence


class Word(Struct, eq=False):
    """A word, a phrase of the language pack, a punctuation mark, a whole place or a statement of time."""

    start: int
    end: int
    text: str
    tags: frozenset[str] = frozenset()
    topics: frozenset[str] = frozenset()
    mention: Mention | None = None
    statement: Statement | None = None

    def has(self, *tags: str) -> bool:
        return not self.tags.isdisjoint(tags)

    @property
    def is_content(self) -> bool:
        """Whether it is a noun, an adjective or an unknown word, and no part of the grammar."""
        return self.tags.isdisjoint(_GRAMMAR)

    @property
    def can_be_subject(self) -> bool:
        return self.is_content or self.has("place", "time")


def any_has(words: Iterable[Word], *tags: str) -> bool:
    return any(not word.tags.isdisjoint(tags) for word in words)


def up_to(words: Iterable[Word], *tags: str) -> list[Word]:
    """Return the words before the first that has any of the tags."""
    return list(takewhile(lambda word: not word.has(*tags), words))


class Words:
    """A scanned text as words. A sentence is only cut into words when it is asked for."""

    def __init__(self, scan: Scan) -> None:
        self._scan = scan
        self.between = cache(self._between)
        known = [Word(s.start, s.end, "", frozenset(["time"]), statement=s) for s in scan.statements]
        known += (Word(*span, "", frozenset(["place"]), mention=m) for m in scan.mentions for span in m.spans)
        self._rest = overwrite(scan.text, ((word.start, word.end) for word in known), "\0")
        view = letters(self._rest)
        self.phrases = [
            Word(cue.start, cue.end, view[cue.start + 1 : cue.end + 1], cue.tags)
            for cue in scan.language.find("status", view)
        ]
        self._known = sorted(known + self.phrases, key=lambda word: word.start)
        self._view = overwrite(view[1:-1], ((word.start, word.end) for word in self.phrases), " ")

    def _between(self, start: int, end: int) -> list[Word]:
        """Return the words of a span of the text, in order."""
        first, last = (bisect_left(self._known, at, key=lambda word: word.start) for at in (start, end))
        words = self._known[first:last]
        words += (Word(*found.span(), found[0]) for found in _WORD.finditer(self._view, start, end))
        for found in _NOT_WORD.finditer(self._rest, start, end):
            words.append(Word(*found.span(), found[0], frozenset([found.lastgroup or ""])))
        for word in words:
            word.topics = self._topics.get(word.end, frozenset())
        words.sort(key=lambda word: word.start)
        # An unknown word within "has not actually been" or "could well be" is an adverb, and no subject.
        for before, word, after in zip(words, words[1:], words[2:], strict=False):
            is_within = before.has(*FINITE, "negation") and after.has(*FINITE, *VERBS)
            if is_within and not (word.tags or word.topics):
                word.tags = frozenset(["filler"])
        return words

    @cached_property
    def _topics(self) -> dict[int, frozenset[str]]:
        """Each word's topics, by the offset of its end. One that closes or cuts something has `effect`."""
        topics = {cue.end: cue.tags for cue in self._scan.topics.all}
        for cue in self._scan.roles.tagged(AFFECTED, "effect_after"):
            topics[cue.end] = topics.get(cue.end, frozenset()) | {AFFECTED}
        return topics


class Clause:
    """The words that belong to one verb.

    A sentence is cut into `preceding`, `before`, `verb`, `after` and `following`, of which the middle three
    are the clause. `before` reaches back to the subject, even if that stands in an earlier clause.
    `is_label` says that the verb stands alone before a mark, as in "Cancelled: ...".
    """

    def __init__(self, sentence: list[Word], at: int) -> None:
        self.verb = sentence[at]
        earlier, later = sentence[max(0, at - _REACH) : at], sentence[at + 1 : at + 1 + _REACH]
        self.before = earlier[_beginning(earlier) :]
        self.is_label = any_has(later[:1], "mark") and not any(word.can_be_subject for word in self.before)
        is_titled = self.is_label and not any_has(later[1:2], *VERBS)  # and not "Postponed: new date"
        self.after = later if is_titled else later[: _ending(later)]
        self.preceding = earlier[: len(earlier) - len(self.before)]
        self.following = later[len(self.after) :]
        self.words = [*self.before, self.verb, *self.after]

    @cached_property
    def auxiliaries(self) -> list[Word]:
        """The small words right before the verb, such as "has not been"."""
        words = self.before
        if any_has(words[-1:], "joint") and any_has(words[-2:-1], *VERBS):
            words = words[:-2]  # "may be cancelled or postponed"
        ends = ("mark", "joint", "break")
        return list(takewhile(lambda w: not (w.can_be_subject or w.has(*ends)), reversed(words)))[::-1]

    @property
    def before_auxiliaries(self) -> list[Word]:
        return self.before[: len(self.before) - len(self.auxiliaries)]

    @property
    def is_bracketed(self) -> bool:
        """Whether the verb is a note on the place or the time before it: "March 9 (cancelled)"."""
        is_opened = bool(self.before) and self.before[-1].text in ("(", "[")
        return is_opened and any_has(self.before[-2:-1], "place", "time")

    @cached_property
    def subject(self) -> list[Word]:
        """The nouns that the verb is said of, the main one last. None in a bare "Cancelled"."""
        at = self.core.index(self.verb)
        before, after = _first_nouns(self.core[:at]), _first_nouns(self.core[at + 1 :], is_object=True)
        last = self.before_auxiliaries[-2:]
        if any_has(last[:1], "joint") and any_has(last[1:], "itself"):
            return last[1:]  # "the detour and closure"
        # In "the city has cancelled the work", the work is what is cancelled.
        has_object = any(word.can_be_subject or word.has("determiner") for word in self.after[:1])
        is_active = has_object and not any_has(self.auxiliaries, "auxiliary") and not self.verb.has("redated")
        if is_active and any_has(self.after[:1], "place") and not any_has(before[-1:], "other", "event"):
            return after  # "crews reopened Oak Street"
        return (after or before) if is_active or self.verb.has("noun") else (before or after)

    @property
    def promises_a_date(self) -> bool:
        """Whether the verb is "a new date will be announced" or the like."""
        return self.verb.has("no_date") and self.verb.has("postponed")

    @property
    def shares_subject(self) -> bool:
        """Whether its subject has another verb first: "Oak Street will be closed, but may be moved"."""
        return any_has(up_to(self.before_auxiliaries, "relative"), *FINITE)

    @property
    def is_ending(self) -> bool:
        """Whether it says that a disruption is over. "Back on" says so of water, but not of a closure."""
        is_resumed = self.verb.has("resumed") and any_has(self.subject[-1:], "itself", "event")
        return self.verb.has("reopened", "completed") and not is_resumed

    @cached_property
    def core(self) -> list[Word]:
        """Its words, without those that give a reason: "because of Monday's fire on Oak Street"."""
        before = list(_without_reasons(self.before))
        if any_has(self.before[:1], "reason", "consequence", "preposition") and not _first_nouns(before):
            before = _after_opening(self.before) or before
        return [*before, self.verb, *_without_reasons(self.after)]

    @property
    def is_negated(self) -> bool:
        return any_has([*self.before[:1], *self.auxiliaries], "negation")

    @property
    def is_future(self) -> bool:
        return any_has([*self.auxiliaries, self.verb], "future", "towards") and not self._is_compelled

    @property
    def _is_compelled(self) -> bool:
        """Whether an infinitive states a fact, as in "snow has forced the city to postpone it"."""
        is_forced = any_has(self.auxiliaries, "towards") and any_has(self.before, "compelled")
        return is_forced and not any_has(self.before, "modal", "future")

    @property
    def is_past(self) -> bool:
        return any_has([*self.auxiliaries, self.verb], "perfect") and not self.is_future

    @property
    def is_hypothetical(self) -> bool:
        """Whether it is only possible, wished for, or tied to a condition."""
        if self._is_wish or self._is_general_rule or any_has(self.auxiliaries, "modal"):
            return True
        is_possible_noun = self.verb.has("noun") and any_has(self.before + self.after, "modal")
        if is_possible_noun or any_has(up_to(reversed(self.before), "joint"), "condition"):
            return True
        if self.is_past or self.is_label:
            return False
        lead = list(takewhile(lambda word: not _is_stop(word), reversed(self.preceding)))
        trail = list(takewhile(lambda word: not _is_stop(word), self.following))
        is_in_bad_weather = any_has(self.core, "weather") and self.is_future
        return is_in_bad_weather or any_has([*lead, *self.before, *self.after, *trail], "condition")

    @property
    def _is_wish(self) -> bool:
        """Whether it is a request or an order: "asked for it to be moved", "that it be moved", "Cancel"."""
        finite = [word for word in self.auxiliaries if word.has(*FINITE)]
        if any_has(self.auxiliaries, "towards"):
            is_whole_sentence = finite and not (self.preceding or self.before_auxiliaries)  # "To be moved"
            return not (any_has(self.auxiliaries, "decided") or self._is_compelled or is_whole_sentence)
        if not finite:
            return self.verb.has("infinitive")
        return finite[0].has("subjunctive") and not any_has(self.before, "future")

    @property
    def _is_general_rule(self) -> bool:
        """Whether it says what always happens: "Rain cancels", "Work cancelled by rain will be moved"."""
        if self.verb.has("headline"):
            return any_has(self.before, "weather") or not any(word.can_be_subject for word in self.after)
        subject = self.before_auxiliaries
        is_one_phrase = not any_has(subject, "joint", "mark", "perfect", "place")
        is_of_changed_work = self.is_future and is_one_phrase and any_has(subject, *VERBS)
        return is_of_changed_work or (any_has(subject[:1], "generic") and not self.is_past)

    @property
    def is_awaited(self) -> bool:
        """Whether it has yet to happen: "will reopen", "until it is restored", "after it is restored"."""
        if self.is_future or any_has([*self.preceding[-1:], *self.before], "limit"):
            return True
        rest = list(dropwhile(lambda word: not word.has("afterwards", "meanwhile"), self.before))
        if not rest or (rest[0].has("meanwhile") and self.is_past):
            return False
        # In "after repairs, the street has reopened" the verb has a subject of its own.
        return not (any_has(rest, "joint", "mark", "place") or any_has(rest[2:], "determiner"))

    @property
    def is_descriptive(self) -> bool:
        """Whether the verb only describes a noun, as in "the postponed work starts on Monday"."""
        if self.is_label:
            return False
        if any_has(self.auxiliaries[-1:], "determiner") and not self.verb.has("noun", "redated"):
            return True
        is_governed = any_has(self.auxiliaries[-1:], "preposition") and not self.verb.has("noun")
        if is_governed and self.shares_subject:
            return True  # "is closed for deferred maintenance"
        phrase = up_to(self.after, "relative", "joint", "mark", "conjunction")
        if self.before and not self.auxiliaries and any_has(phrase, "future"):
            return True  # "work cancelled due to rain will be made up"
        is_main = any_has([*self.auxiliaries, self.verb], *FINITE) or any_has(self.after[:1], "reflexive")
        is_subordinate = any_has(self.auxiliaries, "relative") or not is_main
        rest = up_to(self.core[self.core.index(self.verb) + 1 :], "relative")
        after_joint = self.following[1:2] if any_has(self.following[:1], "joint") else []
        goes_on = any_has(rest + after_joint, *FINITE)
        return is_subordinate and goes_on and not self.verb.has("redated", "reinstated")


def _is_stop(word: Word) -> bool:
    return word.has("break") or word.text == ";"


def _beginning(words: list[Word]) -> int:
    """Return the index at which the clause of the verb after these words begins."""
    has_subject = False
    for index in range(len(words) - 1, -1, -1):
        word = words[index]
        if has_subject and (_is_stop(word) or word.text in (":", "!")):
            return index + 1
        is_joint = has_subject and word.has("mark", "joint") and word.text not in (")", "]")
        if is_joint and _is_clause(words[:index]) and not _is_in_list(words, index):
            return index + 1
        has_subject |= word.can_be_subject
    return 0


def _ending(words: list[Word]) -> int:
    """Return the index at which the clause of the verb before these words ends."""
    for index, word in enumerate(words):
        is_unopened = word.text in (")", "]") and not any(w.text in ("(", "[") for w in words[:index])
        if is_unopened or _is_stop(word):
            return index
        if word.has("mark", "joint"):
            following = up_to(words[index + 1 :], "mark", "joint", "relative")
            has_verb = any(w.has("continuing", *VERBS) and not w.has("instead") for w in following)
            if has_verb or any_has(following, *FINITE):
                return index
    return len(words)


def _is_clause(words: list[Word]) -> bool:
    """Return whether some words already say something, and are not just the beginning of a subject."""
    return any_has(up_to(words, "relative"), *FINITE, *VERBS, "shut")


def _is_in_list(words: list[Word], index: int) -> bool:
    """Return whether a comma or an "and" stands between two places or two times of a subject."""
    before, after = words[index - 1 : index], words[index + 1 : index + 2]
    is_between = any(any_has(before, tag) and any_has(after, tag) for tag in ("place", "time"))
    return words[index].has("joint") and is_between and not any_has(words[:index][-4:], *FINITE)


def _first_nouns(words: list[Word], is_object: bool = False) -> list[Word]:
    """Return the first run of nouns that no preposition governs. After a verb, one ends the search."""
    nouns: list[Word] = []
    is_governed = has_object = False
    for word in words:
        if word.is_content and not is_governed:
            nouns.append(word)
        elif nouns and not word.has("place", "time", "number"):
            break
        elif word.has("preposition", "towards", "reason", "limit", "condition"):
            if is_object and word.has("reason", "limit", "towards"):
                break
            is_governed, has_object = True, False
        elif is_object and (word.has("consequence") or word.text == ","):
            break
        elif word.has("joint", "mark", "place", "time") or (has_object and word.has("determiner")):
            is_governed = False
        elif word.is_content:
            has_object = True
    return nouns


def _after_opening(words: list[Word]) -> list[Word]:
    """Skip an opening phrase that has no comma, such as that of "due to rain paving is cancelled"."""
    seconds = [n for n in range(1, len(words)) if words[n].is_content and words[n - 1].is_content]
    known = [n for n in seconds if words[n].has("itself", "other", "supply", "road", "event")]
    return words[(known or seconds)[0] :] if seconds else []


def _without_reasons(words: list[Word]) -> Iterator[Word]:
    is_reason = has_object = False
    for index, word in enumerate(words):
        is_new_time = word.has("towards") and any_has(words[index + 1 : index + 2], "time")
        is_new_subject = has_object and word.has("determiner") and words[index - 1].can_be_subject
        if word.has("reason"):
            is_reason, has_object = True, False
        elif word.has("joint", "mark") or is_new_time or is_new_subject:
            is_reason = is_reason and word.has("joint") and word.text != ","
        has_object |= word.can_be_subject
        if not is_reason:
            yield word
