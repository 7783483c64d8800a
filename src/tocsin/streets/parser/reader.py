"""The parser's main loop, which joins each extent ("between A and B") to the street that it is about."""

from dataclasses import dataclass

from msgspec.structs import replace

from tocsin.streets.graph import Network, Sites
from tocsin.streets.parser.extents import Extent, Extents
from tocsin.streets.parser.identifiers import identified_places, stop_named_first
from tocsin.streets.parser.lists import Lists
from tocsin.streets.parser.mentions import Mention, Mentions
from tocsin.streets.parser.text import Read, Text
from tocsin.streets.places import Block, Crossing, District, FoundPlace, Landmark, Place, Section, Street

_REACH = 80  # tokens from a street to an extent of it
_CLOSE = 8  # the same, for a form that could be something else


def find_places(source: str, network: Network, sites: Sites) -> list[FoundPlace]:
    """Return every place that a text names, in the text's order."""
    return _Reader(Text(source, network.names), network, sites).read()


@dataclass
class _Subject:
    """Streets named together, which a later extent may narrow."""

    streets: list[Mention]
    slots: list[int | None]  # the index of each among the found places, if it was kept as a whole street
    is_open: bool = True  # no extent has narrowed it yet

    @property
    def after(self) -> int:
        return self.streets[-1].after


class _Reader:
    def __init__(self, text: Text, network: Network, sites: Sites) -> None:
        self._text, self._network, self._sites = text, network, sites
        self._mentions = Mentions(text, network.names)
        self._extents = Extents(text, self._mentions)
        self._lists = Lists(text, self._mentions, network)
        self._found: list[FoundPlace | None] = []
        self._recent: list[_Subject] = []  # the last three, any of which an extent may be about

    @property
    def _latest(self) -> _Subject | None:
        return self._recent[-1] if self._recent else None

    def read(self) -> list[FoundPlace]:
        text, language, vocabulary = self._text, self._text.language, self._network.names.vocabulary
        at = 0
        while at < text.length:
            token, key = text.tokens[at], text.keys[at]
            may_name = token.kind != "word" or token.is_capital or text.has_no_capitals or key in vocabulary
            if key not in language.openers and (not may_name or (token.kind == "mark" and key != '"')):
                at += 1
            else:
                at = self._step(at) or at + 1
        in_order = sorted(filter(None, self._found), key=lambda found: found.start)
        return _with_block_districts(in_order, text.source)

    def _step(self, at: int) -> int:
        """Try each rule at a position, and return the position after what was read, or 0."""
        text = self._text
        if read := identified_places(text, self._sites, at) or self._lists.introduced(at):
            return self._keep(read)
        if after := self._read_extent(at) or self._read_bare_ends(at):
            return after
        if text.tokens[at].is_capital and (read := stop_named_first(text, self._sites, at)):
            return self._keep(read)
        if mention := self._mentions.at(at):
            return self._read_names(mention)
        return self._keep(read) if (read := self._lists.numbers_then_street(at)) else 0

    def _keep(self, read: Read) -> int:
        self._found += read[0]
        return read[1]

    def _read_names(self, mention: Mention) -> int:
        if read := self._lists.street_then_numbers(mention):
            return self._keep(read)
        members = self._lists.starting_with(mention)
        if read := self._lists.as_one_place(members):
            return self._keep(read)
        slots: list[int | None] = []
        for member in members:
            is_place = self._lists.stands_alone(member, members)
            slots.append(len(self._found) if is_place else None)
            if is_place:
                self._found.append(self._text.found(_whole(member), (member.first, member.after)))
        last = members[-1]
        is_street = last.is_marked and last.family in ("street", "square")
        may_be_street = last.is_known or self._text.word(last.after, "between", "from", "with", "at")
        if is_street or (may_be_street and not last.is_marked):
            self._recent = [*self._recent[-2:], _Subject(members, slots)]
            at = self._text.past_mark(self._text.past_mark(last.after, ",:-"), "(")
            return self._read_extent(at, is_adjacent=True) or last.after
        return last.after

    def _read_extent(self, at: int, *, is_adjacent: bool = False) -> int:
        if not (extent := self._extents.at(at, is_adjacent=is_adjacent)):
            return 0
        if subject := self._subject_of(at, extent, is_adjacent):
            return self._narrow(subject, at, extent)
        if extent.is_pair:
            return self._keep_without_street(at, extent) if _is_introduced(self._text, at) else 0
        start = extent.limits[0]
        if start.end.metres and start.is_firm and not self._lists.opens_crossing(start.mention):
            return self._keep(self._text.read(_part_of("", extent), at, extent.after))
        return 0

    def _read_bare_ends(self, at: int) -> int:
        """Read "Oak Street closed 1st Avenue to 2nd Avenue". Two streets that meet would be a route."""
        subject = self._latest
        if not (subject and self._is_waiting(at) and self._mentions.at(at)):
            return 0
        extent = self._extents.at(at, is_adjacent=True)
        if not extent or not extent.is_pair or not self._meets(subject.streets[-1], extent):
            return 0
        is_route = self._network.meet(*(limit.end.street for limit in extent.limits))
        return 0 if is_route else self._narrow(subject, at, extent)

    def _keep_without_street(self, at: int, extent: Extent) -> int:
        """Keep two ends whose street is unknown, so that they do not pass for whole streets."""
        start, end = (limit.end for limit in extent.limits)
        is_enough = any if self._text.word(at, "between") else all
        if not is_enough(limit.is_firm for limit in extent.limits) or (start.number and not end.street):
            return 0
        if (start.number or end.number) and start.street not in ("", end.street):
            return 0
        latest = self._latest
        if latest and latest.after == at and latest.after - latest.streets[-1].first > 1:
            return self._narrow(latest, at, extent)
        street = end.street if start.number else ""
        return self._keep(self._text.read(_part_of(street, extent), at, extent.after))

    def _narrow(self, subject: _Subject, at: int, extent: Extent) -> int:
        """Keep the part of the streets that an extent gives, in place of the whole streets."""
        text, last = self._text, subject.streets[-1]
        is_own = subject.is_open and (last.first > at or text.same_sentence(at, last.after - 1))
        for street, slot in zip(subject.streets, subject.slots, strict=True):
            if street is last or (extent.is_pair and self._meets(street, extent)):
                ranges = [(street.first, street.after)] if is_own else []
                self._found.append(text.found(_part_of(street.name, extent), *ranges, (at, extent.after)))
                if slot is not None and is_own:
                    self._found[slot] = None
        subject.is_open = False
        return self._more_crossings(last, extent) if extent.is_point else max(extent.after, last.after)

    def _more_crossings(self, street: Mention, extent: Extent) -> int:
        """Read the further crossings of "Oak Street at 1st, 2nd and 3rd"."""
        text, after = self._text, max(extent.after, street.after)
        while (at := text.next_in_list(after)) and (cross := self._mentions.at(text.skip(at, "at"))):
            has_own_extent = self._extents.at(cross.after, is_adjacent=True)
            if has_own_extent or not self._network.meet(street.name, cross.name):
                break
            after = self._keep(text.read(Crossing(street.name, cross.name), cross.first, cross.after))
        return after

    def _subject_of(self, at: int, extent: Extent, is_adjacent: bool) -> _Subject | None:
        """Return the street that an extent is about: first by the map, then by the wording alone."""
        following, is_explicit = self._street_after(extent)
        later = _Subject([following], [None]) if following else None
        if following and is_explicit:
            is_plain = extent.is_pair and following.is_marked and not self._is_waiting(at)
            if is_plain or self._meets(following, extent):
                return later
        for subject in reversed(self._recent):
            if self._fits(subject, at, extent, is_adjacent and subject is self._latest):
                return subject
        if not extent.is_pair or not _is_introduced(self._text, at):
            return None
        if following and self._meets(following, extent):
            return later
        return next((each for each in reversed(self._recent) if self._is_presumed(each, at, extent)), None)

    def _is_waiting(self, at: int) -> bool:
        """Return whether a street was named just before a position, and has no extent yet."""
        latest = self._latest
        return bool(latest and latest.is_open and latest.streets[-1].is_marked and self._is_close(latest, at))

    def _meets(self, street: Mention, extent: Extent) -> bool:
        """Return whether the map has the street meet each cross street of an extent."""
        crosses = [limit.end.street for limit in extent.limits if limit.mention]
        return bool(crosses) and all(self._network.meet(street.name, cross) for cross in crosses)

    def _fits(self, subject: _Subject, at: int, extent: Extent, is_adjacent: bool) -> bool:
        """Return whether the map says that the street is the extent's, or nothing stands between them."""
        street, limits = subject.streets[-1], extent.limits
        if at - subject.after > _REACH:
            return False
        if extent.is_pair:
            is_firm = _is_introduced(self._text, at) and all(limit.is_firm for limit in limits)
            is_plain = is_firm or any(limit.end.metres for limit in limits)
            return (is_plain and is_adjacent and street.is_marked) or self._meets(street, extent)
        if not subject.is_open or not (is_adjacent or self._is_close(subject, at)):
            return False
        if extent.is_point and self._lists.opens_crossing(limits[0].mention) and not is_adjacent:
            return False
        is_aside = extent.is_point and self._text.keys[subject.after] == ","
        is_plain = is_adjacent and street.is_marked and limits[0].is_firm and not is_aside
        return is_plain or self._meets(street, extent)

    def _is_presumed(self, subject: _Subject, at: int, extent: Extent) -> bool:
        """Return whether the wording alone makes it so, though the map does not bear it out."""
        text, street = self._text, subject.streets[-1]
        sentences = text.sentences[at] - text.sentences[subject.after - 1]
        is_next_line = subject.is_open and sentences == 1 and at - subject.after < _CLOSE
        if not street.is_marked or at - subject.after > _REACH or (sentences and not is_next_line):
            return False
        if any(limit.is_firm or (limit.mention and limit.mention.is_known) for limit in extent.limits):
            return True
        return subject.is_open and bool(text.word(at, "between")) and self._is_close(subject, at)

    def _is_close(self, subject: _Subject, at: int) -> bool:
        text = self._text
        if at - subject.after > _CLOSE or not text.same_sentence(at, subject.after - 1):
            return False
        return not any(text.next_in_list(between) for between in range(subject.after, at))

    def _street_after(self, extent: Extent) -> tuple[Mention | None, bool]:
        """Find the street in "between A and B on Oak Street", and say whether it had the "on"."""
        text = self._text
        start = text.word(text.past_mark(extent.after, ","), "on")
        for at in [start] if start else range(extent.after, extent.after + _CLOSE):
            if not text.same_sentence(at, extent.after - 1):
                break
            mention = self._mentions.at(at)
            if mention and mention.family == "street" and (mention.is_marked or mention.is_known):
                own = self._extents.at(mention.after, is_adjacent=True)
                return (None, False) if own and own.is_pair else (mention, bool(start))
        return None, False


def _is_introduced(text: Text, at: int) -> bool:
    return bool(text.word(at, "between", "from", "at", "for"))


def _whole(mention: Mention) -> Place:
    if mention.family == "street":
        return Street(mention.name)
    return District(mention.name) if mention.family == "district" else Landmark(mention.name)


def _part_of(street: str, extent: Extent) -> Place:
    start, end = (limit.end if limit else None for limit in (extent.start, extent.end))
    if extent.is_point and start:
        return Crossing(street, start.street, start.metres, start.direction)
    return Section(street, start, end)


def _with_block_districts(found: list[FoundPlace], source: str) -> list[FoundPlace]:
    """Put each block in the district named straight after it, or else in the last one before it."""
    district, blocks = "", dict[int, str]()
    for position, each in enumerate(found):
        if isinstance(each.place, Block):
            blocks[position] = each.place.number
            found[position] = replace(each, place=Block(each.place.number, district))
            continue
        if isinstance(each.place, District):
            between = source[found[position - 1].end : each.start] if blocks else ""
            is_theirs = blocks and len(between) < 12 and (not district or set(between).isdisjoint(",;.\n"))
            if is_theirs:
                for earlier, number in blocks.items():
                    found[earlier] = replace(found[earlier], place=Block(number, each.place.name))
            district = "" if is_theirs else each.place.name
        blocks = {}
    return found
