"""Whether residents need a studied text, and who issued it."""

import re
from functools import cache
from typing import Any

from tocsin.language.phrases import letters, lower, overwrite
from tocsin.notices.reader import MAX_CATEGORIES, Category
from tocsin.notices.rules.analysis import Analysis
from tocsin.notices.rules.scan import EVENTS, UTILITIES, WORKS, Scan
from tocsin.notices.rules.words import NoticeWords, languages
from tocsin.notices.times.periods import Timing
from tocsin.streets.places import Crossing, District, Landmark, School, Section, Stop, Street

# JOINED: The second step: what a studied text is about.


_MOST_SPECIFIC_FIRST: tuple[Category, ...] = (
    *UTILITIES,
    *("air-quality", "weather", "health", "parking", "public-transport", "bicycles"),
    *EVENTS,
    *("road-block", WORKS, "traffic", "vehicles"),
)


def categories(study: Analysis) -> list[Category]:
    contacts = study.roles.sentences("contact") - study.effects
    cues = [cue for cue in study.topics.all if study.layout.index(cue.start) not in contacts]
    tags = {tag for cue in cues or study.topics.all for tag in cue.tags}
    tags |= _of_the_street(study, tags)
    if tags.isdisjoint(UTILITIES):
        tags |= _unnamed_utility(study, tags)
    named = [category for category in _MOST_SPECIFIC_FIRST if category in tags]
    return named[:MAX_CATEGORIES] or _by_place_alone(study)


def _of_the_street(study: Analysis, tags: set[str]) -> set[str]:
    named = [mention.place for mention in study.affected]
    places = [place for place in named if not isinstance(place, District)] or named
    is_closure = "closure" in tags or ("shut" in tags and tags.isdisjoint(UTILITIES))
    is_blocked = "road-block" in tags or (
        is_closure and not all(isinstance(p, Stop | School) for p in places)
    )
    has_route = any(study.text[cue.end + 1 : cue.end + 2].isdigit() for cue in study.topics.tagged("route"))
    found = {"road-block", "traffic"} if is_blocked else set()
    return found | {"public-transport"} if has_route or any(isinstance(p, Stop) for p in places) else found


def _unnamed_utility(study: Analysis, tags: set[str]) -> set[str]:
    """A utility does not say what it supplies; its name does."""
    if study.context.publisher and ("outage" in tags or tags.isdisjoint(("traffic", "parking"))):
        cues = study.language.topics.find(letters(study.context.publisher))
        if supplied := {tag for cue in cues for tag in cue.tags}.intersection(UTILITIES):
            return supplied
    return {name for name in UTILITIES if f"likely_{name}" in tags}


def _by_place_alone(study: Analysis) -> list[Category]:
    """What takes up a stretch of street bears on traffic, and what is on in a park is an event."""
    kinds = {type(mention.place) for mention in study.affected}
    is_reopened = any(update.kind == "reopened" for update in study.updates.found)
    if (study.timings and kinds & {Section, Crossing}) or (
        is_reopened and kinds & {Section, Crossing, Street}
    ):
        return ["traffic"]
    return ["culture"] if Landmark in kinds and any(timing.has_hours for timing in study.timings) else []


_ISSUER_REACH = 400  # characters from either end


def is_informative(study: Analysis) -> bool:
    return bool(study.affected or study.timings or study.is_city_wide)


def is_relevant(study: Analysis) -> bool:
    """Whether the text announces something, and is neither the town hall's business nor old news."""
    if not (about := categories(study)):
        return False
    if _is_update(study):
        return True
    if _is_business(study) or _is_story(study):
        return False
    is_dated = any(timing.is_dated for timing in study.timings)
    is_disruption = bool(study.effects or study.topics.sentences("outage", "closure"))
    if study.affected:
        is_works = bool(study.topics.sentences(WORKS))
        is_from_utility = not study.topics.all and about[0] in UTILITIES
        is_hazard = bool(study.signs.sentences("hazard"))
        return is_dated or is_disruption or is_works or is_from_utility or is_hazard
    if study.is_city_wide:
        return bool(study.timings or is_disruption or study.signs.sentences("warning"))
    return is_dated and (is_disruption or bool(study.mentions) or not {*UTILITIES, *EVENTS}.isdisjoint(about))


def _is_update(study: Analysis) -> bool:
    """That a disruption is off or over is news too, though it is told in the past tense."""
    spans = [update.span for update in study.updates.found if update.kind != "unclear"]
    signs = study.signs.tagged("business")
    is_plain = all(any(start <= cue.start < end for start, end in spans) for cue in signs)
    return bool(spans and (study.affected or study.is_city_wide)) and is_plain


def _is_business(study: Analysis) -> bool:
    """Minutes and adverts mention streets too. The more signs of them, the plainer the news must be."""
    times = overwrite(study.text, ((said.start, said.end) for said in study.statements), "\0")
    # "Until repairs are complete" is a time, and no report that they are.
    cues = [cue for cue in study.signs.tagged("business") if times[cue.start] != "\0"]
    signs = [study.layout.index(cue.start) for cue in cues]
    if not signs:
        return False
    placed = {mention.sentence for mention in study.affected}
    upcoming = _upcoming(study)
    dated = {timing.sentence for timing in upcoming if timing.is_dated or timing.is_open}
    hours = {timing.sentence for timing in upcoming if timing.has_hours}
    stretches = {m.sentence for m in study.affected if isinstance(m.place, Section | Crossing)}
    announced = (study.effects & placed) | (stretches & hours)
    if dated and (
        announced & (hours | dated.difference(signs)) or (len(signs) == 1 and announced - set(signs))
    ):
        return False
    # What follows a whole announcement is its small print.
    timed = [timing.sentence for timing in study.timings if timing.is_dated]
    is_placed_first = min(placed) < signs[0] if placed else study.is_city_wide
    return not (is_placed_first and timed and timed[0] < signs[0] and (dated or study.effects))


def _is_story(study: Analysis) -> bool:
    if not study.signs.sentences("past") or study.signs.sentences("future"):
        return False
    if study.timings and not _upcoming(study):
        return True
    return not study.effects and not any(timing.has_hours for timing in study.timings)


def _upcoming(study: Analysis) -> list[Timing]:
    return [t for t in study.timings if any(not p.end or p.end > study.published for p in t.periods)]


def issuer(study: Analysis) -> str:
    text = study.text
    ends = text if len(text) <= 2 * _ISSUER_REACH else f"{text[:_ISSUER_REACH]}\0\n\0{text[-_ISSUER_REACH:]}"
    found = (match for pattern in study.language.issuers if (match := pattern.search(ends)))
    return next((match[1].strip() for match in found), study.context.publisher)


# JOINED: Whether a text is one that the reader can read at all. One that it cannot is never called irrelevant.


GARBLED = "The text looks garbled, so it could not be read."
FOREIGN = "The text is not in a language that Tocsin reads for this city, or it is garbled."

_WORD = re.compile(r"[^\W\d_]+")
_DEBRIS = re.compile(r"[?\ufffd\u25a1]{2,}|[\ufffd\ue000-\uf8ff]|\(cid:\d+\)|[^\w\s.=*#|\0-]{4,}")
_LONGEST_SAMPLE = 4000  # characters
_FEWEST_WORDS = 8  # of a paragraph that is judged by itself


def legibility_doubt(scan: Scan, is_relevant: bool) -> str:
    """Why a person must read the text, or nothing. One that was understood gets the benefit of the doubt."""
    text = scan.rest[:_LONGEST_SAMPLE]
    debris = sum(len(found) for found in _DEBRIS.findall(text))
    if debris and 2 * debris > sum(map(len, _WORD.findall(text))):
        return GARBLED
    if is_relevant:
        return "" if _is_in(scan.language, _WORD.findall(lower(text)), known=0.4, odds=0.001) else FOREIGN
    own = languages().get(scan.context.city.language, scan.language)
    passages = _passages(text)
    unread = [words for words in passages if not _is_in(own, words, known=0.8, odds=0.5)]
    return FOREIGN if unread and 3 * sum(map(_length, unread)) >= sum(map(_length, passages)) else ""


def _passages(text: str) -> list[list[str]]:
    """The words of each paragraph, since a foreign notice may stand between a site's own menus."""
    paragraphs = [_WORD.findall(lower(paragraph)) for paragraph in text.split("\n\n")]
    short = [word for words in paragraphs if len(words) < _FEWEST_WORDS for word in words]
    return [short, *(words for words in paragraphs if len(words) >= _FEWEST_WORDS)]


def _is_in(language: NoticeWords, words: list[str], known: float, odds: float) -> bool:
    """Whether the pack has that share of the words, or else has those odds against the likeliest language."""
    if _length([word for word in words if language.knows(word)]) >= known * _length(words):
        return True
    ranking: list[tuple[str, float]] = _identifier().rank(" ".join(words))
    code = next(code for code, pack in languages().items() if pack is language)
    return dict(ranking).get(code, 0) >= odds * ranking[0][1]


def _length(words: list[str]) -> int:
    return sum(map(len, words))


@cache
def _identifier() -> Any:
    """Its model takes about 100 MB, so it is loaded only when a text needs it."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
