"""The first pass over a text, which finds its places, times and phrases without judging them."""

from datetime import datetime, timedelta

from msgspec import Struct

from tocsin.language.phrases import Cue, Span, letters, overwrite
from tocsin.notices.reader import Category, Context
from tocsin.notices.rules.layout import Layout
from tocsin.notices.rules.words import language_of
from tocsin.notices.times import grammar
from tocsin.notices.times.statements import find_statements
from tocsin.notices.times.tokens import Symbol, Token
from tocsin.streets.places import Place

AFFECTED = "effect"  # the role of the disruption's own places and times
UTILITIES: tuple[Category, ...] = ("heating", "water", "electricity", "waste")
EVENTS: tuple[Category, ...] = ("sports", "art", "culture")
WORKS: Category = "construction-and-repairs"
_TAKEN = "\0"  # fills the spans that were read as a place or a time
_LONG_AGO = timedelta(days=30)
_FARTHEST = 400  # characters between two words that may still be neighbours
_YEAR_SIGN = 3  # characters that may follow a date, such as an abbreviation of "year"


class Mention(Struct, eq=False):
    """A place that a text names. Its `role` is `AFFECTED`, or else a key of `roles.REASONS`."""

    place: Place
    spans: tuple[Span, ...]
    sentence: int
    role: str = AFFECTED

    @property
    def start(self) -> int:
        return self.spans[0][0]


class Cues:
    """The phrases of one table of the language pack that occur in a text."""

    def __init__(self, found: list[Cue], layout: Layout) -> None:
        self.all, self._layout = found, layout

    def tagged(self, *tags: str) -> list[Cue]:
        return [cue for cue in self.all if not cue.tags.isdisjoint(tags)]

    def sentences(self, *tags: str) -> set[int]:
        """Return the numbers of the sentences that have a cue with any of the tags."""
        return {self._layout.index(cue.start) for cue in self.tagged(*tags)}


class Scan:
    """All that was found in a text.

    `rest` is the text with its places and sure times overwritten, and `view` is the `letters` of that.
    """

    def __init__(self, text: str, context: Context) -> None:
        self.text, self.context = text, context
        self.published = context.published.astimezone(context.city.timezone)
        self.language = language = language_of(text, context.city)
        self.layout = layout = Layout(text, language)
        is_month_first = context.city.timezone.key.startswith(language.time.month_first_zones)
        tokens = language.time.tokens(text, layout.starts, is_month_first)
        tokens = grammar.parse(tokens, language.time.has_twelve_hours)
        # Sure times are hidden first, or "on March 3 Oak Street closes" would be read as an address.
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
            is_in_place = rest.startswith(_TAKEN, token.start) and token.symbol != Symbol.STOP
            if is_in_place and not self._is_sure(token):
                token.symbol = Symbol.WORD
        self.statements = find_statements(tokens, rest)
        for stmt in self.statements:
            stmt.sentence = layout.index(stmt.start)
        self.published = self._written_long_ago() or self.published
        self.rest = overwrite(rest, sure, _TAKEN)
        self.view = letters(self.rest)
        self.roles = Cues(language.find("roles", self.view), layout)
        self.topics = Cues(language.find("topics", self.view), layout)
        self.signs = Cues(language.find("signs", self.view), layout)
        # The sentences that say that something is closed, cut or changed.
        self.effects = self.roles.sentences(AFFECTED, "effect_after")

    @property
    def affected(self) -> list[Mention]:
        return [mention for mention in self.mentions if mention.role == AFFECTED]

    def words(self, start: int, end: int) -> list[str]:
        """Return the words of a span in lower case, without those of places and sure times."""
        return self.view[start + 1 : end + 1].split()

    def content_words(self, start: int, end: int) -> int:
        """Count the words of a span that do more than join others."""
        words = self.words(start, min(end, start + _FARTHEST))
        return len([word for word in words if word not in self.language.small_words])

    def _written_long_ago(self) -> datetime | None:
        """Return the date under an old notice, which is then read as of that day."""
        dated = [stmt for stmt in self.statements if stmt.days]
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
        """Return whether a token is a day or a clock with figures in it, which cannot be a name."""
        return token.symbol in (Symbol.DAY, Symbol.CLOCK) and not self.text[token.start : token.end].isalpha()
