"""What one clause says of a notice: whether it is about the disruption itself, and what it changes."""

import re
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from tocsin.language.phrases import Span
from tocsin.notices.reader import Context
from tocsin.notices.rules.clauses import FINITE, Clause, Word, Words, any_has, up_to
from tocsin.notices.rules.scan import AFFECTED, EVENTS, UTILITIES, WORKS, Mention, Scan
from tocsin.notices.rules.words import NoticeWords
from tocsin.notices.times.statements import Statement
from tocsin.streets.places import Address, Crossing, Place, Section

Kind = Literal["cancelled", "postponed", "moved", "extended", "reopened", "reinstated", "unclear"]
Subject = Literal["itself", "other", "unknown"]  # the disruption, or a bus, a class or another street

_ORDINALS = {"first": 0, "second": 1, "third": 2, "final": -1}
_DISRUPTIONS = frozenset([WORKS, "closure", "outage", "road-block"])
_SERVICES = frozenset([*UTILITIES, "parking", "public-transport", "bicycles"])
# What any text about a disruption may say without naming a cause.
_GENERAL_TAGS = ("continuing", "itself", "road", "supply")
_GENERAL_TOPICS = frozenset([AFFECTED, "closure", "outage", "road-block", "traffic"])
_STEM = 5  # letters by which two forms of a word are known to be one


class Update(Struct, kw_only=True):
    """One change to a notice. With no `places`, `days` or `ordinal`, it applies to the whole notice."""

    kind: Kind
    span: Span  # its clause
    change_spans: list[Span] = []  # the words of the clause that do not describe what was planned
    places: list[Mention] = []
    names: frozenset[str] = frozenset()  # its other words, one of which may be a street's short name
    days: list[Statement] = []
    ordinal: int | None = None  # "the second date"
    new_times: list[Statement] = []
    new_places: list[Mention] = []
    is_earlier: bool = False  # brought forward, shortened or finished early
    is_later: bool = False  # put off; or reinstated in so many words, and not merely "going ahead"
    # "Repairs are complete" and a bare "rescheduled" may leave the notice's dates standing.
    is_inconclusive: bool = False
    is_said_undated: bool = False  # "until further notice", so a new date further down is an older one


class Announcement(Struct, frozen=True):
    """What a notice is about, as the sentences that name its places say. It is empty if none does."""

    stems: frozenset[str] = frozenset()
    topics: frozenset[str] = frozenset()
    places: tuple[Place, ...] = ()
    is_of_part_of_street: bool = False  # such as a lane or a sidewalk

    @classmethod
    def of(cls, words: list[Word]) -> "Announcement":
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


def update_of(clause: Clause, is_banner: bool) -> Update | None:
    """Return what a clause would change if it were a fact about the notice."""
    verb, core = clause.verb, clause.core
    if clause.promises_a_date:  # in "a new date will be set by Friday", Friday is no day of the work
        span = _span([verb, *clause.after])
        return Update(kind="postponed", span=span, change_spans=[span], is_later=True)
    before, after = core[: core.index(verb)], core[core.index(verb) + 1 :]
    new = _new_times(clause, before, after)
    moved_to = [] if new else _new_places(clause, after)
    kind = ("moved" if verb.has("moved") else "unclear") if moved_to else _kind(clause, new)
    if kind is None or (kind in ("cancelled", "postponed") and _gives_working_hours(verb, after)):
        return None
    is_title = any(word.has("place") or word.is_content for word in after)
    if is_banner and is_title and kind in ("cancelled", "postponed"):
        return Update(kind=kind, span=_span([verb]), change_spans=[_span([verb])])
    if clause.is_bracketed and not new:
        return _bracketed_update(kind, verb, before)
    old = [word for word in core if word not in new and word not in moved_to]
    stamps = [word for index, word in enumerate(before) if any_has(before[:index][-2:], "update")]
    described = [word for word in old if word.has("place", "time")]
    has_subject = any(word.can_be_subject for word in clause.before)
    news = [verb, *new, *(word for word in clause.after if has_subject and word not in described)]
    is_earlier = any_has([verb, *after], "earlier")
    is_undated = verb.has("undated") and not (new or clause.is_future or any_has(after, "no_date"))
    is_timeless = clause.is_ending and not (clause.is_past or any_has(core, "now")) and bool(clause.subject)
    is_unsure_end = (verb.has("completed") or is_timeless) and not is_earlier
    return Update(
        kind=kind,
        span=_span([*_update_label(clause.preceding), *clause.words, *new]),
        change_spans=[_span([word]) for word in news],
        places=_mentions(old),
        names=frozenset(word.text for word in old if word.is_content and not word.tags),
        days=[stmt for stmt in _statements([w for w in old if w not in stamps]) if stmt.days or stmt.clocks],
        ordinal=next((number for tag, number in _ORDINALS.items() if any_has(before, tag)), None),
        new_times=_statements(new) if kind != "postponed" else [],
        new_places=_mentions(moved_to),
        is_earlier=is_earlier,
        is_later=verb.has("postponed", "later", "resumed") or any_has(core, "after_all"),
        is_inconclusive=is_unsure_end or is_undated or any_has(after[:1], "origin"),
        is_said_undated=any(s.is_open_end for s in _statements(core)) or any_has(after, "no_date", "again"),
    )


def implied_update(words: list[Word]) -> Update | None:
    """Return the update in words that have a time and no verb of change, such as "Until Friday"."""
    at = next((index for index, word in enumerate(words) if word.statement), None)
    if at is None:
        return None
    clause = Clause(words, at)
    nouns, core = clause.subject, clause.core
    times = _statements(core)
    new = [stmt for stmt in times if not stmt.is_superseded] or times
    is_plain = not any(word.is_content for word in core) or any(AFFECTED in word.topics for word in core)
    goes_on = any_has(core, "continuing", "prolonging") and gives_only_a_last_day(core)
    is_named = not nouns or any_has(nouns, "supply", "road") or AFFECTED in nouns[-1].topics
    is_own = any_has(nouns, "itself", "pronoun") or (is_named and (is_plain or new[0].is_ending))
    is_own |= goes_on and any_has(core, "itself", "supply", "road", "place")
    is_unsure = any_has(clause.before, "negation") or (any_has(core, "modal") and not new[0].is_ending)
    if not is_own or is_unsure or any_has(core, "other", "condition") or new[0].is_past:
        return None
    return Update(
        kind="extended" if new[0].role == "end" or new[0].is_open_end else "moved",
        span=_span(words),
        change_spans=[(stmt.start, stmt.end) for stmt in new],
        places=_mentions(core),
        days=[stmt for stmt in times if stmt not in new],
        new_times=new,
    )


def gives_only_a_last_day(words: list[Word]) -> bool:
    """Return whether the words say until which day something lasts, and not when it begins."""
    times = [stmt for stmt in _statements(words) if not stmt.length]
    return any(s.days for s in times) and times[0].role == "end" and all(s.role != "start" for s in times)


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


def _kind(clause: Clause, new: list[Word]) -> Kind | None:
    verb, times = clause.verb, _statements(new)
    if clause.is_ending:
        return "reopened"
    if verb.has("cancelled"):
        return "moved" if times else "cancelled"
    if verb.has("reinstated", "resumed"):
        return "reinstated"
    if verb.has("paused") and any(not stmt.is_open_end for stmt in _statements(clause.after)):
        return "unclear" if clause.is_past and any_has(clause.subject[-1:], "itself") else None
    if not times:
        is_undated = verb.has("undated") and not clause.is_label
        is_moved_to_no_date = verb.has("moved") and any_has(clause.core, "no_date")
        if verb.has("postponed", "paused") or is_undated or is_moved_to_no_date:
            return "postponed"
        is_stated = clause.is_past or verb.has("later")
        is_vague = verb.has("moved", "extended") and is_stated and any_has(clause.subject[-1:], "itself")
        return "unclear" if is_vague else None
    first = times[0]
    is_open = first.is_open_end
    if verb.has("extended") or any_has([verb, *clause.subject], "end"):
        return "extended"
    if verb.has("redated") and (first.role == "end" or is_open):
        return "postponed" if is_open and verb.has("noun") else "extended"
    is_a_month = any(last.is_month_end for _, last in first.days)  # "until April" names no day
    return "postponed" if is_open or is_a_month else "moved"


def _new_times(clause: Clause, before: list[Word], after: list[Word]) -> list[Word]:
    """Return the times that a verb leads to, with the word that introduces them."""
    verb = clause.verb
    if verb.has("cancelled"):  # "will not take place on Monday but on Friday"
        rest = clause.following
        says_more = any(word.is_content or word.has(*FINITE, "place", "negation") for word in rest)
        is_corrected = any_has(rest[:1], "break") and not says_more
        return [word for word in rest if word.statement] if is_corrected else []
    if verb.has("instead"):
        return [] if any_has(after, "time") else [word for word in before if word.statement]
    timed = [word for word in after if word.statement]
    # All of them are superseded where a later sentence moves the time again.
    current = [word for word in timed if word.statement and not word.statement.is_superseded] or timed
    is_free = verb.has("redated") or clause.is_ending or (verb.has("moved") and clause.is_label)
    for word in current:
        lead = [w for w in after[: after.index(word)] if not w.has("determiner", "pronoun", "mark")]
        lead = [w for w in lead if w in current or not w.statement]
        # "Rescheduled the work for Friday" gives a new day, and "the work planned for Friday" the old one.
        objects = [w for w in lead if w.can_be_subject]
        is_close = all(verb.has("moved") and (w.has("itself") or WORKS in w.topics) for w in objects)
        is_close &= not any_has(lead, "planned")
        is_led = any_has(lead[-1:], "towards") and (is_close or not clause.is_label)
        is_led |= is_close and any_has(lead[-1:], "towards_close", "now")
        (stmt,) = _statements([word])
        is_plain = bool(stmt.length) or stmt.is_open_end or (verb.has("extended") and len(stmt.clocks) == 2)
        if is_led or is_free or (is_close and is_plain):
            return lead[-1:] * is_led + current[current.index(word) :]
    return []


def _new_places(clause: Clause, after: list[Word]) -> list[Word]:
    is_led = any_has([word for word in after if not word.has("filler")][:1], "towards")
    is_moved = clause.verb.has("moved", "extended") and any_has(clause.subject[-1:], "itself")
    return [word for word in after if word.mention] if is_led and is_moved else []


def _gives_working_hours(verb: Word, after: list[Word]) -> bool:
    """Return whether a clause only limits the hours, as "will not take place on Sundays" does."""
    times = [stmt for stmt in _statements(after) if not stmt.is_open_end]
    is_limited = any_has(after, "limit") or any(s.weekdays or s.part or s.role == "end" for s in times)
    is_hourly = any(stmt.clocks for stmt in times) and not any(stmt.days for stmt in times)
    return verb.has("limitable", "paused") and (is_limited or is_hourly)


def _bracketed_update(kind: Kind, verb: Word, before: list[Word]) -> Update:
    """Read "(cancelled)", which is about the last place before it and any day after that."""
    nearer = _statements(up_to(reversed(before), "place"))
    days = [replace(stmt, days=stmt.days[-1:]) for stmt in nearer if stmt.days]
    span = _span([verb])
    return Update(kind=kind, span=span, change_spans=[span], places=_mentions(before)[-1:], days=days[:1])


def _update_label(lead: list[Word]) -> list[Word]:
    """Return the words before a clause if they are only a label such as "Update, March 5:"."""
    is_stamp = any_has(lead[-1:], "mark") and not any(word.is_content or word.has("place") for word in lead)
    return lead if is_stamp else []


def _span(words: list[Word]) -> Span:
    return min(word.start for word in words), max(word.end for word in words)


def _statements(words: list[Word]) -> list[Statement]:
    return [word.statement for word in words if word.statement]


def _mentions(words: list[Word]) -> list[Mention]:
    return list(dict.fromkeys(w.mention for w in words if w.mention and w.mention.role != "bearing"))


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


def _name_words(text: str, language: NoticeWords) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", text.lower())) - language.street_words
