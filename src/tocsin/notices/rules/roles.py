"""The role of each place and time in a text: the disruption's own, a detour's, an office's and so on.

A sentence is cut into clauses. Within a clause a place belongs to the verb that directly follows it, or else
to the last cue before it. A clause with no cue goes on from the one before it, or from its heading.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby, pairwise

from msgspec import Struct

from tocsin.language.phrases import Cue
from tocsin.notices.rules.layout import Layout, Sentence
from tocsin.notices.rules.words import NoticeWords

AFFECTED = "effect"  # the role of the disruption's own places and times
# Every other role, with the reason that a reviewer is shown for a place that has it.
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
_FARTHEST = 400  # characters between two items that may still be neighbours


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


class MaskedText:
    """A text whose places and times are overwritten, with questions about the words that remain."""

    def __init__(self, text: str, view: str, language: NoticeWords) -> None:
        self.text, self._view, self._language = text, view, language

    def content_words(self, start: int, end: int) -> int:
        """Count the words of a span that do more than join others."""
        words = self._view[start + 1 : min(end, start + _FARTHEST) + 1].split()
        return len([word for word in words if word not in self._language.small_words])

    def are_close(self, first: Item, second: Item) -> bool:
        """Return whether only small words stand between two items."""
        return not self.content_words(first.end, second.start)

    def is_entry(self, sentence: Sentence) -> bool:
        """Return whether a sentence is hardly more than a place, as on a sign or in a bare list."""
        is_fragment = sentence.is_heading and ":" not in self.text[sentence.start : sentence.end]
        return self.content_words(sentence.start, sentence.end) < (4 if is_fragment else 1)

    def items(self, cues: list[Cue]) -> Iterator[Item]:
        """Yield an item for each punctuation mark, joining word and cue."""
        for mark in _PUNCTUATION.finditer(self.text):
            yield Item(*mark.span(), {"(": "(", ")": ")", ";": "break"}.get(mark[0], "joint"))
        for joint in self._language.joints.finditer(self._view):
            yield Item(joint.start(), joint.end() - 1, "joint")
        for cue in cues:
            yield Item(cue.start, cue.end, *_cue_meaning(cue.tags, self.text.startswith(":", cue.end)))


def assign_roles(items: Sequence[Item], cues: list[Cue], masked: MaskedText, layout: Layout) -> None:
    """Set the role of each place and time."""
    everything = sorted([*items, *masked.items(cues)], key=lambda item: item.start)
    by_sentence = {key: list(group) for key, group in groupby(everything, lambda i: layout.index(i.start))}
    heading, carried, previous = "", "", None
    for index, sentence in enumerate(layout.sentences):
        own = by_sentence.get(index, [])
        kinds = {item.kind for item in own}
        if not previous or previous.line != sentence.line:
            carried = heading = heading if previous and _is_under(sentence, previous) else ""
        elif carried not in ("detour", "directions") or "time" in kinds:
            carried = heading
        carried = _read_sentence(own, carried, masked)
        _find_bearings(own, masked)
        if "place" in kinds:
            is_listed = sentence.is_item or bool(previous and masked.text[previous.end - 1] == ":")
            _find_stated(own, masked, is_listed or masked.is_entry(sentence))
        if sentence.is_heading and (masked.text[sentence.end - 1] == ":" or (index and "place" not in kinds)):
            heading = carried if index or carried != "detour" else ""  # a title may well be "Bus detour"
        previous = sentence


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


def _read_sentence(items: list[Item], inherited: str, masked: MaskedText) -> str:
    """Set the roles in a sentence, and return the one that holds at its end."""
    _settle_by_neighbours(items, masked)
    if not inherited and all({item.lead, item.trail} <= {"", AFFECTED} for item in items):
        return ""
    leads = {role for item in items for role in (item.lead, item.trail)}
    if "directions" in leads and AFFECTED not in leads:  # a route begins before its first turn
        inherited = inherited or "directions"
    outer, brackets = _split_off_brackets(items)
    clauses, carried = list(_clauses(outer, masked)), inherited
    for clause in clauses:
        carried = _read_clause(clause, "" if "break" in clause[0].tags else carried, masked)
    if _spread_conditions(clauses):
        carried = "conditional"
    for before, bracket in brackets:
        _read_clause(bracket, before[-1].role if before else inherited, masked)
        if any(item.lead == "conditional" for item in bracket):
            _make_conditional(bracket if _has(bracket, "place") else bracket + before)
    return carried


def _settle_by_neighbours(items: list[Item], masked: MaskedText) -> None:
    """Give a role to the cues whose meaning depends on what stands beside them."""
    for item, after in pairwise(items):
        is_before_place = "detour_close" in item.tags and after.kind == "place"
        if is_before_place and masked.content_words(item.end, after.start) < 4:
            item.lead = "detour"
    for before, item in pairwise(items):
        # Where buses will not run, or one may not park, is what is affected.
        if "negation" in before.tags and item.lead in ("detour", "relief") and masked.are_close(before, item):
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


def _clauses(items: list[Item], masked: MaskedText) -> Iterator[list[Item]]:
    """Cut at each break, and between two cues at the last comma or "and" that is not part of a list."""
    clause: list[Item] = []
    cut, has_cue = 0, False
    for index, item in enumerate(items):
        is_colon = item.kind == "joint" and masked.text[item.start] == ":"
        if clause and (item.kind == "break" or (is_colon and clause[-1].trail and _has(clause, "place"))):
            yield clause
            clause, cut, has_cue = [], 0, False
        elif item.kind == "joint" and not _is_in_list(items[max(0, index - 1) : index + 2], masked):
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


def _is_in_list(around: list[Item], masked: MaskedText) -> bool:
    if len(around) < 3:
        return False
    before, joint, after = around
    if before.kind == "joint" and masked.are_close(before, joint):
        return True  # ", and": the comma has decided
    return before.kind == after.kind == "place" and masked.are_close(before, after)


def _read_clause(clause: list[Item], carried: str, masked: MaskedText) -> str:
    """Set the roles in a clause, and return the one that carries over to the next."""
    first = next((item for item in clause if item.lead or item.trail), None)
    role = (first and (first.trail or (first.lead == AFFECTED and AFFECTED))) or carried or AFFECTED
    last_place = max((item.start for item in clause if item.kind == "place"), default=-1)
    for index, item in enumerate(clause):
        before = clause[index - 1] if index else item
        if item.trail and before.kind == "place" and masked.are_close(before, item):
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


def _find_bearings(items: list[Item], masked: MaskedText) -> None:
    """Mark the places that only say where something is, as "near Oak Park" does."""
    for before, item in pairwise(items):
        if "bearing" in before.tags and item.kind == "place" and masked.are_close(before, item):
            item.role = "bearing"


def _find_stated(items: list[Item], masked: MaskedText, is_entry: bool) -> None:
    """Mark the places that are plainly said to be affected, alone or as one of a list."""
    words = [item for item in items if item.kind in ("place", "cue", "break")]
    has_own_time = {item.kind for item in items if item.is_stretch} == {"time"}
    is_governed = False
    for index, item in enumerate(words):
        is_governed = item.lead == AFFECTED or (is_governed and not item.lead and "break" not in item.tags)
        if item.kind == "place":
            before = words[index - 1] if index else item
            is_worked = "topic" in before.tags and masked.content_words(before.start, item.start) < 3
            item.is_stated = is_entry or has_own_time or is_governed or is_worked or item.is_stretch
            item.is_stated |= _is_added(item, words[max(0, index - 2) : index + 3], masked)
            item.is_stated |= _is_subject(words[index : index + 5], masked)
    for ordered in (words, words[::-1]):
        for first, second in pairwise(ordered):
            if first.kind == second.kind == "place" and first.is_stated:
                second.is_stated |= masked.are_close(*sorted((first, second), key=lambda item: item.start))


def _is_added(place: Item, around: list[Item], masked: MaskedText) -> bool:
    """Return whether a word such as "also" or "residents" stands near a place."""
    cues = (item for item in around if "subject" in item.tags)
    return any(masked.content_words(min(cue.end, place.end), max(cue.start, place.start)) < 3 for cue in cues)


def _is_subject(ahead: list[Item], masked: MaskedText) -> bool:
    """Return whether "is closed" follows a place, and not "will close" with another as its object."""
    place, *rest = (item for item in ahead if "topic" not in item.tags)
    if not rest or rest[0].trail != AFFECTED or not masked.are_close(place, rest[0]):
        return False
    return not (len(rest) > 1 and rest[1].kind == "place" and rest[1].start - rest[0].end < 2)


def _has(items: list[Item], kind: str) -> bool:
    return any(item.kind == kind for item in items)
