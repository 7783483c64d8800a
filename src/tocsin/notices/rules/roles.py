"""The role of each place and time in a text: the disruption's own, a detour's, an office's and so on.

A sentence is cut into clauses. Within a clause a place belongs to the verb that directly follows it, or else
to the last cue before it. A clause with no cue goes on from the one before it, or from its heading.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache
from itertools import groupby, pairwise

from msgspec import Struct

from tocsin.language.phrases import Cue, Span
from tocsin.notices.rules.layout import Sentence
from tocsin.notices.rules.scan import AFFECTED, EVENTS, UTILITIES, Mention, Scan
from tocsin.notices.times.statements import Statement
from tocsin.streets.places import Address, Area, Crossing, District, Landmark, Place, Section, Stop, Street

# Every role but `AFFECTED`, with the reason that a reviewer is shown for a place that has it.
REASONS = {
    "detour": "part of a detour",
    "directions": "part of a route",
    "contact": "a contact address",
    "relief": "where a substitute is offered",
    "open": "not affected",
    "conditional": "restricted only if needed",
    "advice": "part of the advice",
    "background": "only background",
    "bearing": "only a point of reference",
    "cause": "where the fault is, not what is cut off",
    "unstated": "not said to be affected",
}
_LASTING = ("detour", "directions", "contact", "relief", "open", "conditional")  # they hold for later clauses
# The roles that a cue can give to what follows it, and to what stands before it, the strongest first.
_LEADING = (*_LASTING, "advice", "background", AFFECTED)
_TRAILING = ("open", "detour", "relief", "background", AFFECTED)
_PUNCTUATION = re.compile(r"[,;():]| [-\u2013\u2014] ")
_NEAR = 20  # characters
_GETTING_AROUND = frozenset(["traffic", "bicycles", "public-transport", "parking", "vehicles", "none"])
_STRETCH = Section | Crossing | Area
_IN_PASSING = Street | Address | Landmark | Stop


class Item(Struct, eq=False):
    """A span of a sentence. Its `kind` is "place", "time", "cue", "joint", "break", "(" or ")".

    A cue is a phrase of the pack. A joint, such as "and", may end a clause, and a break, such as "but", does.
    """

    start: int
    end: int
    kind: str
    tags: frozenset[str] = frozenset()
    lead: str = ""  # the role that a cue gives to what follows it
    trail: str = ""  # and to what stands before it
    role: str = AFFECTED
    is_stretch: bool = False  # a section, a crossing, an area, a day or hours: nobody names these in passing
    is_stated: bool = False  # the text says in so many words that it is affected


def assign_roles(scan: Scan) -> list[tuple[Statement, str]]:
    """Set each mention's role, and return each statement of time with its role."""
    places = [
        Item(*_first_words(mention, scan.roles.all), "place", is_stretch=isinstance(mention.place, _STRETCH))
        for mention in scan.mentions
    ]
    times = [Item(s.start, s.end, "time", is_stretch=bool(s.days or s.clocks[1:])) for s in scan.statements]
    _read_text(places + times, scan)
    _set_aside_unstated(scan, places)
    if len(scan.affected) > 1:
        _set_aside_signatures(scan)
        _set_aside_venues(scan)
        _set_aside_causes(scan)
    _restore_if_none_left(scan)
    # A sentence about nothing but places that are set aside does not give the disruption's time.
    aside = {m.sentence for m in scan.mentions if m.role in ("unstated", "bearing")} - scan.effects
    aside -= {mention.sentence for mention in scan.affected}
    pairs = zip(scan.statements, times, strict=True)
    return [(s, "background" if t.role == AFFECTED and s.sentence in aside else t.role) for s, t in pairs]


def _read_text(items: list[Item], scan: Scan) -> None:
    """Set the role of each item by its clause, its sentence and its heading."""
    layout, everything = scan.layout, sorted([*items, *_other_items(scan)], key=lambda item: item.start)
    by_sentence = {key: list(group) for key, group in groupby(everything, lambda i: layout.index(i.start))}
    heading, carried, previous = "", "", None
    for index, sentence in enumerate(layout.sentences):
        own = by_sentence.get(index, [])
        kinds = {item.kind for item in own}
        if not previous or previous.line != sentence.line:
            carried = heading = heading if previous and _is_under(sentence, previous) else ""
        elif carried not in ("detour", "directions") or "time" in kinds:
            carried = heading
        carried = _read_sentence(own, carried, scan)
        _find_bearings(own, scan)
        if "place" in kinds:
            is_listed = sentence.is_item or bool(previous and scan.rest[previous.end - 1] == ":")
            _find_stated(own, scan, is_listed or _is_entry(sentence, scan))
        if sentence.is_heading and (scan.rest[sentence.end - 1] == ":" or (index and "place" not in kinds)):
            heading = carried if index or carried != "detour" else ""  # a title may well be "Bus detour"
        previous = sentence


def _other_items(scan: Scan) -> Iterator[Item]:
    """Yield an item for each punctuation mark, joining word and cue."""
    for mark in _PUNCTUATION.finditer(scan.rest):
        yield Item(*mark.span(), {"(": "(", ")": ")", ";": "break"}.get(mark[0], "joint"))
    for joint in scan.language.joints.finditer(scan.view):
        yield Item(joint.start(), joint.end() - 1, "joint")
    for cue in scan.roles.all:
        yield Item(cue.start, cue.end, *_cue_meaning(cue.tags, scan.rest.startswith(":", cue.end)))
    for cue in scan.topics.all:
        if cue.tags - _GETTING_AROUND:
            yield Item(cue.start, cue.start, "cue", frozenset(["topic"]))


@cache
def _cue_meaning(tags: frozenset[str], is_label: bool) -> tuple[str, frozenset[str], str, str]:
    """Return the `kind`, `tags`, `lead` and `trail` of a cue's item."""
    lead = next((role for role in _LEADING if role in tags or (is_label and f"{role}_label" in tags)), "")
    trail = next((role for role in _TRAILING if f"{role}_after" in tags), "")
    return "break" if "break" in tags else "cue", tags, lead, trail


def _is_under(sentence: Sentence, previous: Sentence) -> bool:
    """Return whether a line still belongs to the heading that the line before it was, or stood under."""
    if previous.is_item and not sentence.is_item:
        return False
    return sentence.is_item or previous.is_heading or sentence.paragraph == previous.paragraph


def _is_entry(sentence: Sentence, scan: Scan) -> bool:
    """Return whether a sentence is hardly more than a place, as on a sign or in a bare list."""
    is_fragment = sentence.is_heading and ":" not in scan.rest[sentence.start : sentence.end]
    return scan.content_words(sentence.start, sentence.end) < (4 if is_fragment else 1)


def _read_sentence(items: list[Item], inherited: str, scan: Scan) -> str:
    """Set the roles in a sentence, and return the one that holds at its end."""
    _settle_by_neighbours(items, scan)
    if not inherited and all({item.lead, item.trail} <= {"", AFFECTED} for item in items):
        return ""
    leads = {role for item in items for role in (item.lead, item.trail)}
    if "directions" in leads and AFFECTED not in leads:  # a route begins before its first turn
        inherited = inherited or "directions"
    outer, brackets = _split_off_brackets(items)
    clauses, carried = list(_clauses(outer, scan)), inherited
    for clause in clauses:
        carried = _read_clause(clause, "" if "break" in clause[0].tags else carried, scan)
    if _spread_conditions(clauses):
        carried = "conditional"
    for before, bracket in brackets:
        _read_clause(bracket, before[-1].role if before else inherited, scan)
        if any(item.lead == "conditional" for item in bracket):
            _make_conditional(bracket if _has(bracket, "place") else bracket + before)
    return carried


def _settle_by_neighbours(items: list[Item], scan: Scan) -> None:
    """Give a role to the cues whose meaning depends on what stands beside them."""
    for item, after in pairwise(items):
        is_before_place = "detour_close" in item.tags and after.kind == "place"
        if is_before_place and scan.content_words(item.end, after.start) < 4:
            item.lead = "detour"
    for before, item in pairwise(items):
        # Where buses will not run, or one may not park, is what is affected.
        if "negation" in before.tags and item.lead in ("detour", "relief") and _are_close(before, item, scan):
            item.lead = AFFECTED


def _split_off_brackets(items: list[Item]) -> tuple[list[Item], list[tuple[list[Item], list[Item]]]]:
    """Return the items outside brackets, and each bracket's items with the item before it."""
    outer: list[Item] = []
    brackets: list[tuple[list[Item], list[Item]]] = []
    is_inside = False
    for item in items:
        if item.kind in "()":
            if item.kind == "(" and not is_inside:
                brackets.append((outer[-1:], []))
            is_inside = item.kind == "("
        else:
            (brackets[-1][1] if is_inside else outer).append(item)
    return outer, brackets


def _clauses(items: list[Item], scan: Scan) -> Iterator[list[Item]]:
    """Cut at each break, and between two cues at the last comma or "and" that is not part of a list."""
    clause: list[Item] = []
    cut, has_cue = 0, False
    for index, item in enumerate(items):
        is_colon = item.kind == "joint" and scan.rest[item.start] == ":"
        if clause and (item.kind == "break" or (is_colon and clause[-1].trail and _has(clause, "place"))):
            yield clause
            clause, cut, has_cue = [], 0, False
        elif item.kind == "joint" and not _is_in_list(items[max(0, index - 1) : index + 2], scan):
            cut = len(clause)
        elif item.lead or item.trail:
            is_inserted = item.lead == "conditional" and cut == len(clause) - 1
            if cut and (has_cue or is_inserted):
                yield clause[:cut]
                clause = clause[cut:]
            cut, has_cue = 0, True
        clause.append(item)
    if clause:
        yield clause


def _is_in_list(around: list[Item], scan: Scan) -> bool:
    if len(around) < 3:
        return False
    before, joint, after = around
    if before.kind == "joint" and _are_close(before, joint, scan):
        return True  # ", and": the comma has decided
    return before.kind == after.kind == "place" and _are_close(before, after, scan)


def _read_clause(clause: list[Item], carried: str, scan: Scan) -> str:
    """Set the roles in a clause, and return the one that carries over to the next."""
    first = next((item for item in clause if item.lead or item.trail), None)
    role = (first and (first.trail or (first.lead == AFFECTED and AFFECTED))) or carried or AFFECTED
    last_place = max((item.start for item in clause if item.kind == "place"), default=-1)
    for index, item in enumerate(clause):
        before = clause[index - 1] if index else item
        if item.trail and before.kind == "place" and _are_close(before, item, scan):
            role = before.role = item.trail
        elif item.lead and (item is first or not _is_overruled(item, role, item.start < last_place)):
            role = item.lead
        elif role == "contact" and item.kind == "place" and item.is_stretch:
            # The sentence may have gone on past the address.
            role = AFFECTED if _has(clause[max(0, index - 4) : index], "place") else role
        item.role = role
    return role if role in _LASTING else ""


def _is_overruled(cue: Item, role: str, has_object: bool) -> bool:
    """Return whether a clause keeps to its first cue: "our office is closed", "a shelter is open at"."""
    if cue.lead == AFFECTED:
        return role in ("contact", "advice") and not has_object
    return cue.lead == "open" and role in ("contact", "advice", "relief")


def _spread_conditions(clauses: list[list[Item]]) -> bool:
    """Apply each "if needed" to its clause or, if it stands alone, to those after or before it."""
    is_pending = False
    for index, clause in enumerate(clauses):
        if any(item.lead == "conditional" for item in clause):
            is_pending = not any(item.kind in ("place", "time") or item.trail for item in clause)
            if is_pending and index and not any(_has(c, "place") for c in clauses[index + 1 : index + 3]):
                earlier = clauses[max(0, index - 3) : index][::-1]
                _make_conditional(next((c for c in earlier if _has(c, "place")), earlier[0]))
            _make_conditional(clause)
        elif is_pending:
            _make_conditional(clause)
    return is_pending


def _make_conditional(items: list[Item]) -> None:
    for item in items:
        if item.role == AFFECTED:
            item.role = "conditional"


def _find_bearings(items: list[Item], scan: Scan) -> None:
    """Mark the places that only say where something is, as "near Oak Park" does."""
    for before, item in pairwise(items):
        if "bearing" in before.tags and item.kind == "place" and _are_close(before, item, scan):
            item.role = "bearing"


def _find_stated(items: list[Item], scan: Scan, is_entry: bool) -> None:
    """Mark the places that are plainly said to be affected, alone or as one of a list."""
    words = [item for item in items if item.kind in ("place", "cue", "break")]
    has_own_time = {item.kind for item in items if item.is_stretch} == {"time"}
    is_governed = False
    for index, item in enumerate(words):
        is_governed = item.lead == AFFECTED or (is_governed and not item.lead and "break" not in item.tags)
        if item.kind == "place":
            before = words[index - 1] if index else item
            is_worked = "topic" in before.tags and scan.content_words(before.start, item.start) < 3
            item.is_stated = is_entry or has_own_time or is_governed or is_worked or item.is_stretch
            item.is_stated |= _is_added(item, words[max(0, index - 2) : index + 3], scan)
            item.is_stated |= _is_subject(words[index : index + 5], scan)
    listed = [(a, b) for a, b in pairwise(words) if a.kind == b.kind == "place" and _are_close(a, b, scan)]
    for first, second in listed + listed[::-1]:
        first.is_stated = second.is_stated = first.is_stated or second.is_stated


def _is_added(place: Item, around: list[Item], scan: Scan) -> bool:
    """Return whether a word such as "also" or "residents" stands near a place."""
    cues = (item for item in around if "subject" in item.tags)
    return any(scan.content_words(min(cue.end, place.end), max(cue.start, place.start)) < 3 for cue in cues)


def _is_subject(ahead: list[Item], scan: Scan) -> bool:
    """Return whether "is closed" follows a place, and not "will close" with another as its object."""
    place, *rest = (item for item in ahead if "topic" not in item.tags)
    if not rest or rest[0].trail != AFFECTED or not _are_close(place, rest[0], scan):
        return False
    return not (len(rest) > 1 and rest[1].kind == "place" and rest[1].start - rest[0].end < 2)


def _first_words(mention: Mention, cues: list[Cue]) -> Span:
    """Return the span of a place's first words, up to any verb that stands inside it."""
    (start, end), *others = mention.spans
    for next_start, next_end in others:
        index = bisect_left(cues, end, key=lambda cue: cue.start)
        if next_start - end > _NEAR or any(cue.start < next_start for cue in cues[index : index + 1]):
            break
        end = next_end
    return start, end


def _set_aside_unstated(scan: Scan, items: list[Item]) -> None:
    """Set aside a street that is merely named, if others are plainly said to be affected."""
    pairs = list(zip(scan.mentions, items, strict=True))
    stated = {_street(m.place) for m, item in pairs if item.is_stated and item.role == AFFECTED} - {""}
    has_others = stated or scan.signs.sentences("city_wide")
    for mention, item in pairs:
        is_in_passing = isinstance(mention.place, _IN_PASSING) and not item.is_stated
        is_other = not isinstance(mention.place, Street) or mention.place.name not in stated
        is_unstated = has_others and is_in_passing and is_other and item.role == AFFECTED
        mention.role = "unstated" if is_unstated else item.role


def _street(place: Place) -> str:
    return "" if isinstance(place, District) else getattr(place, "street", "") or place.label


def _set_aside_signatures(scan: Scan) -> None:
    """Set aside an address in a letterhead or under a signature."""
    affected = scan.affected
    busy = scan.effects | {stmt.sentence for stmt in scan.statements if stmt.days}
    offices = (scan.signs.sentences("office") | scan.roles.sentences("contact")) - busy
    body = range(min(busy, default=0), max(busy, default=len(scan.text)) + 1)
    signed = [
        mention
        for mention in affected
        if isinstance(mention.place, Address)
        and mention.sentence not in body
        and not scan.layout.sentences[mention.sentence].is_item
        and not offices.isdisjoint(range(mention.sentence - 1, mention.sentence + 2))
    ]
    if len(signed) < len(affected):
        for mention in signed:
            mention.role = "contact"


def _set_aside_venues(scan: Scan) -> None:
    """Set aside the park or square where an event is held, if streets are closed for it."""
    affected, sentences = scan.affected, scan.layout.sentences
    closed = {m.sentence for m in affected if not isinstance(m.place, Landmark | District)}
    events = scan.topics.tagged(*EVENTS)
    if not events or not any(index in scan.effects or sentences[index].is_item for index in closed):
        return
    lists = {sentence.passage for sentence in sentences if scan.text[sentence.end - 1] == ":"}
    ends = {scan.layout.index(cue.start): cue.end for cue in reversed(events)}
    for mention in affected:
        sentence, end = sentences[mention.sentence], ends.get(mention.sentence, mention.start)
        is_near = 0 < mention.start - end < _NEAR
        is_beside = is_near and scan.language.small_words.issuperset(scan.words(end, mention.start))
        is_closed = mention.sentence in scan.effects or sentence.is_item or sentence.passage in lists
        if isinstance(mention.place, Landmark) and (is_beside or not is_closed):
            mention.role = "bearing"


def _set_aside_causes(scan: Scan) -> None:
    """Set aside the site of a burst main, if the text goes on to say who is left without water."""
    causes = {cue.end + 1 for cue in scan.signs.tagged("cause")} if scan.topics.sentences(*UTILITIES) else ()
    affected = scan.affected
    for mention in affected:
        if mention.start in causes and not isinstance(mention.place, Section | District):
            others = (other for other in (affected[0], affected[-1]) if other is not mention)
            if any(o.role == AFFECTED and abs(o.start - mention.spans[0][1]) > _NEAR for o in others):
                mention.role = "cause"


def _restore_if_none_left(scan: Scan) -> None:
    """Restore places if none is left: "Oak Street stays open during paving" is about Oak Street."""
    route = () if scan.roles.tagged("detour") else ("directions",)  # with no detour, it is a race's route
    for role in ("bearing", "advice", "background", "open", *route):
        if any(role == "open" or not isinstance(mention.place, District) for mention in scan.affected):
            return
        for mention in scan.mentions:
            mention.role = AFFECTED if mention.role == role else mention.role


def _are_close(first: Item, second: Item, scan: Scan) -> bool:
    """Return whether only small words stand between two items."""
    return not scan.content_words(first.end, second.start)


def _has(items: list[Item], kind: str) -> bool:
    return any(item.kind == kind for item in items)
