"""Names and numbers in a row: lists of streets, crossings, areas and addresses."""

from itertools import combinations

from tocsin.streets.graph import Network
from tocsin.streets.names import DOUBTFUL
from tocsin.streets.parser.extents import share_type
from tocsin.streets.parser.identifiers import numbers
from tocsin.streets.parser.mentions import Mention, Mentions
from tocsin.streets.parser.text import Read, Text
from tocsin.streets.places import Address, Area, Crossing, FoundPlace

_LONGEST_LIST = 24
_GAP = 6  # tokens between the sides of an area: "Oak Street to the north, and"
_LOOKAHEAD = 25


class Lists:
    """Reads the places of one text that take several names or numbers."""

    def __init__(self, text: Text, mentions: Mentions, network: Network) -> None:
        self._text, self._mentions, self._network = text, mentions, network
        self._after_crossing = -1  # where a list of crossings would go on
        self._after_numbers = 0  # the end of a list of numbers that no street follows

    def starting_with(self, first: Mention) -> list[Mention]:
        """Return the names joined by commas and "and", each with the type and quadrant that they share."""
        text, members = self._text, [first]
        while len(members) < _LONGEST_LIST and (member := self._next_member(members)):
            members.append(member)
        is_plural = len(members) > 1 and any(map(text.is_plural, (first.first, members[-1].after - 1)))
        if not is_plural:  # a capital alone does not make a member
            belongs = [each.is_marked or each.is_known or text.keys[each.first] == '"' for each in members]
            members = members[: max(1, [*belongs, False].index(False))]
        return [self._with_shared_words(member, members, is_plural) for member in members]

    def _next_member(self, members: list[Mention]) -> Mention | None:
        text, head, last = self._text, members[0], members[-1]
        is_closed = len(members) > 1 and text.follows(last.first, "and") and text.keys[last.after] == ","
        if is_closed or not (at := text.next_in_list(last.after)):
            return None
        member = self._mentions.at(text.word(at, "on") or at)
        if not member or self.street_then_numbers(member) or self._opens_section(last, member):
            return None
        return None if member.is_marked and head.is_marked and member.family != head.family else member

    def _opens_section(self, street: Mention, cross: Mention) -> bool:
        """Return whether a list item begins a section, as in "Oak Street, 2nd Avenue to 4th Avenue"."""
        link = self._text.word(cross.after, "to") or self._text.past_mark(cross.after, "-")
        other = self._mentions.at(link) if link > cross.after else None
        return bool(other and all(self._network.meet(street.name, end.name) for end in (cross, other)))

    def stands_alone(self, mention: Mention, members: list[Mention]) -> bool:
        """Return whether a name is a place by itself. A bare street needs "on", or to be all the text."""
        text, start = self._text, members[0].first
        if mention.is_marked:
            return True
        if start == 0 and members[-1].after >= text.length:
            return bool(self._network.entries(mention.name))
        if not mention.is_known or text.direction(mention.after - 1):
            return False
        if mention.family == "street":
            is_date = text.keys[mention.after] in text.language.calendar or text.word(mention.after, "of")
            return text.follows(start, "on") and not is_date
        is_phrase = mention.family == "district" or mention.after > mention.first + 1
        return (is_phrase and text.tokens[mention.first].is_capital) or text.follows(start, "in", "at")

    def as_one_place(self, members: list[Mention]) -> Read | None:
        """Read a list as a crossing or a block, if it is written like one and the map agrees."""
        text, first, after = self._text, members[0].first, members[-1].after
        if len(members) < 2 or any(member.family != "street" and member.is_marked for member in members):
            return None
        if len(members) > 2:
            is_block = (
                self._is_heading(first, after) and text.keys[after] == ":" and self._form_a_ring(members)
            )
            return self._area(first, members) if is_block else None
        street, cross = members
        is_joined = text.word(street.after, "and") and not text.word(after, "between")
        if not (is_joined and self._is_crossing(street, cross)):
            return None
        self._after_crossing = text.next_in_list(after)
        return text.read(Crossing(street.name, cross.name), first, after)

    def _is_crossing(self, street: Mention, cross: Mention) -> bool:
        """Return whether something says that "Oak Street and 3rd Avenue" is one place, not two."""
        text, ahead = self._text, range(cross.after, cross.after + _LOOKAHEAD)
        is_beside = text.follows(street.first, "of") and text.direction(street.first - 2)
        has_noun = any(text.word(at, "crossing") and not text.word(at + 1, "of", "with") for at in ahead)
        has_sign = text.tokens[street.after].kind == "mark"  # "&" or "/"
        is_said = bool(is_beside) or text.follows(street.first, "at") or has_noun or has_sign
        if is_said and street.is_marked and cross.is_marked and not (street.is_known and cross.is_known):
            return True
        is_implied = street.first == self._after_crossing or self._is_heading(street.first, cross.after)
        return (is_said or is_implied) and self._network.meet(street.name, cross.name)

    def _is_heading(self, first: int, after: int) -> bool:
        text = self._text
        is_first = first == 0 or not text.same_sentence(first, first - 1)
        return is_first and (after >= text.length or text.keys[after] in (":", "-", "("))

    def opens_crossing(self, mention: Mention | None) -> bool:
        """Return whether a name is the first of a crossing or a block."""
        return bool(mention and self.as_one_place(self.starting_with(mention)))

    def introduced(self, at: int) -> Read | None:
        """Read "the corner of A and B" or "bounded by A, B, C and D"."""
        text = self._text
        if text.keys[at] not in text.language.phrases:
            return None
        if start := text.word(at, "crossing"):
            return self._crossing(at, text.past_mark(text.word(start, "of", "between", "at") or start, ":"))
        if start := text.word(at, "area"):
            sides = self._sides(start, _GAP)
            return self._area(at, sides) if len(sides) > 2 else None
        if start := text.word(at, "between"):
            sides = self._sides(start, 0)
            return self._area(at, sides) if len(sides) > 2 and self._form_a_ring(sides) else None
        return None

    def numbers_then_street(self, at: int) -> Read | None:
        """Read "12, 14 and 20-30 Oak Street" or "the 1200 block of Oak Street"."""
        text = self._text
        if text.language.pack.number_follows or at < self._after_numbers or not (items := numbers(text, at)):
            return None
        is_day = text.keys[at - 1] in text.language.months and text.is_date(at)
        if is_day or text.is_end_of_code(at) or text.follows(at, "counted"):
            return None
        end = items[-1][1] + 1
        hundred = text.word(end, "hundred")
        street = self._mentions.at(hundred or end)
        if not street or not _has_houses(street):
            self._after_numbers = end
            return None
        if not street.is_marked and not (at == 0 or hundred or text.follows(at, "at")):
            return None
        found = []
        for first, last in items:
            number, highest = text.keys[first], text.keys[last] if last > first else ""
            if hundred and text.keys[last].isdecimal():
                highest = str(int(text.keys[last]) + 99)
            address = Address(street.name, number, highest)
            found.append(text.found(address, (first, last + 1), (end, street.after)))
        return found, street.after

    def street_then_numbers(self, street: Mention) -> Read | None:
        """Read house numbers after their street, as in "ул. Рила № 5, 7-9"."""
        text = self._text
        at = text.past_mark(street.after, ",")
        if text.word(beside := text.word(at, "at") or at, "number"):  # "outside numbers 20 to 36"
            at = beside
        is_expected = street.is_marked or street.first == 0 or text.follows(street.first, "on", "of")
        may_go_unsigned = text.language.pack.number_follows and is_expected
        if text.skip(at, "number") == at and not (may_go_unsigned and at == street.after):
            return None
        items = numbers(text, at) if _has_houses(street) else []
        found: list[FoundPlace] = []
        for first, last in items:
            address = Address(street.name, text.keys[first], text.keys[last] if last > first else "")
            found.append(
                text.found(address, (street.first, street.after), (first if found else at, last + 1))
            )
        return (found, items[-1][1] + 1) if items else None

    def _crossing(self, at: int, start: int) -> Read | None:
        text = self._text
        if not (street := self._mentions.at(start)):
            return None
        link = text.word(street.after, "and", "with", "at") or text.past_mark(street.after, "-,")
        if link == street.after or not (cross := self._mentions.at(link)):
            return None
        if not any(each.is_marked or each.is_known for each in (street, cross)):
            return None
        place = Crossing(share_type(text, street, cross), share_type(text, cross, cross))
        return text.read(place, at, cross.after)

    def _sides(self, at: int, gap: int) -> list[Mention]:
        """Read an area's streets up to the one after "and", each after at most `gap` other tokens."""
        text, sides = self._text, list[Mention]()
        while len(sides) < _LONGEST_LIST and (side := self._side(at, gap)):
            sides.append(side)
            at = text.next_in_list(side.after) or (side.after if gap else 0)
            if not at or (len(sides) > 2 and text.follows(side.first, "and")):
                break
        return sides

    def _side(self, start: int, gap: int) -> Mention | None:
        text = self._text
        for at in range(start, start + gap + 1):
            if not text.same_sentence(at, start - 1):
                break
            side = self._mentions.at(at)
            if side and side.family != "district":
                is_bearing = text.direction(side.after - 1)  # "to the North"
                if side.is_marked or (not is_bearing and (side.is_known or at == start)):
                    return side
        return None

    def _area(self, at: int, sides: list[Mention]) -> Read:
        names = tuple(share_type(self._text, side, sides[-1]) for side in sides)
        return self._text.read(Area(names), at, sides[-1].after)

    def _form_a_ring(self, sides: list[Mention]) -> bool:
        if len(sides) > 8:
            return False
        corners = [pair for pair in combinations(sides, 2) if self._network.meet(pair[0].name, pair[1].name)]
        return all(sum(side in corner for corner in corners) >= 2 for side in sides)

    def _with_shared_words(self, member: Mention, members: list[Mention], is_plural: bool) -> Mention:
        text, language, head = self._text, self._text.language, members[0]
        name = share_type(text, member, members[-1])
        opening = text.keys[head.first]
        is_shared = opening in language.first_types or (text.direction(head.first) and language.last_types)
        has_own = text.keys[member.first] in language.first_types or text.direction(member.first)
        family, is_known = member.family, member.is_known
        if head.is_marked and is_shared and not has_own:
            fuller = f"{share_type(text, head, head).split()[0]} {name}"
            entries = self._network.entries(fuller)
            if opening in language.first_types or (entries and entries[0].cost < DOUBTFUL):
                name, family, is_known = fuller, head.family, bool(entries)
        marked = head if head.is_marked or not language.last_types else members[-1]
        is_marked = member.is_marked or is_plural or (marked.is_marked and family == marked.family)
        return member._replace(name=name, family=family, is_marked=is_marked, is_known=is_known)


def _has_houses(mention: Mention) -> bool:
    return mention.family in ("street", "square") and (mention.is_marked or mention.is_known)
