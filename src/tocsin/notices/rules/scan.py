"""What stands in a text: its places, its statements of time and its cues, none of them weighed yet."""

from collections import defaultdict
from datetime import datetime, timedelta

from msgspec import Struct

from tocsin.language.phrases import Cue, letters, overwrite
from tocsin.notices.reader import Category, Context
from tocsin.notices.rules.layout import Layout
from tocsin.notices.rules.roles import AFFECTED
from tocsin.notices.rules.words import language_of
from tocsin.notices.times import grammar
from tocsin.notices.times.statements import statements
from tocsin.notices.times.tokens import Token
from tocsin.streets.places import Place

UTILITIES: tuple[Category, ...] = ("heating", "water", "electricity", "waste")
EVENTS: tuple[Category, ...] = ("sports", "art", "culture")
WORKS: Category = "construction-and-repairs"
_TAKEN = "\0"
_LONG_AGO = timedelta(days=30)
_YEAR_SIGN = 3  # characters that may follow a date


class Mention(Struct, eq=False):
    place: Place
    spans: tuple[tuple[int, int], ...]
    sentence: int
    role: str = AFFECTED

    @property
    def start(self) -> int:
        return self.spans[0][0]


class Cues:
    """The phrases of one table of the language pack that a text holds."""

    def __init__(self, found: list[Cue], layout: Layout) -> None:
        self.all = found
        self._sentences: dict[str, set[int]] = defaultdict(set)
        for cue in found:
            index = layout.index(cue.start)
            for tag in cue.tags:
                self._sentences[tag].add(index)

    def tagged(self, *tags: str) -> list[Cue]:
        return [cue for cue in self.all if not cue.tags.isdisjoint(tags)]

    def sentences(self, *tags: str) -> set[int]:
        found: set[int] = set()
        for tag in self._sentences.keys() & tags:
            found |= self._sentences[tag]
        return found


class Scan:
    def __init__(self, text: str, context: Context) -> None:
        self.text, self.context = text, context
        self.published = context.published.astimezone(context.city.timezone)
        self.language = language = language_of(text, context.city.language)
        self.layout = layout = Layout(text, language)
        is_month_first = context.city.timezone.key.startswith(language.time.month_first_zones)
        tokens = language.time.tokens(text, layout.starts, is_month_first)
        tokens = grammar.parse(tokens, language.time.has_twelve_hours)
        # Sure times go first, lest "on March 3 Oak Street closes" be read as an address.
        sure = [(token.start, token.end) for token in tokens if self._is_sure(token)]
        places = context.city.find_places(overwrite(text, sure, "~"))
        spans = [found.spans or ((found.start, found.end),) for found in places]
        rest = overwrite(text, (span for own in spans for span in own), _TAKEN)
        # The dot of an abbreviation inside a name ends no sentence.
        if inside := {start for start in layout.starts[1:] if rest[start - 1] == _TAKEN}:
            self.layout = layout = Layout(text, language, inside)
        self.mentions = [
            Mention(found.place, own, layout.index(found.start))
            for found, own in zip(places, spans, strict=True)
        ]
        for token in tokens:
            if rest.startswith(_TAKEN, token.start) and token.symbol != "." and not self._is_sure(token):
                token.symbol = "x"
        self.statements = statements(tokens, rest)
        self.published = self._written_long_ago() or self.published
        self.rest = overwrite(rest, sure, _TAKEN)
        self.view = letters(self.rest)
        self.roles = Cues(language.roles.find(self.view), layout)
        self.topics = Cues(language.topics.find(self.view), layout)
        self.signs = Cues(language.signs.find(self.view), layout)
        # The sentences that say that something is closed, cut or changed.
        self.effects = self.roles.sentences(AFFECTED, "effect_after")

    def words(self, start: int, end: int) -> list[str]:
        """In lower case, and without those of places and sure times."""
        return self.view[start + 1 : end + 1].split()

    def _written_long_ago(self) -> datetime | None:
        """An old notice that is added with no date of publication is read as of the date under it."""
        dated = [said for said in self.statements if said.days]
        if len(dated) < 2 or dated[-1].clocks:
            return None
        last, day = dated[-1], dated[-1].days[0][0]
        line = self.text[self.layout.starts[-1] :]
        if last.start != self.layout.starts[-1] or len(line) > last.end - last.start + _YEAR_SIGN:
            return None
        try:
            written = datetime(day.year, day.month, day.day, tzinfo=self.published.tzinfo)
        except ValueError:
            return None
        return written if self.published - written > _LONG_AGO else None

    def _is_sure(self, token: Token) -> bool:
        return token.symbol in "DC" and not self.text[token.start : token.end].isalpha()
