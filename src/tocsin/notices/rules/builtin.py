"""The reader that needs no model: language packs, and the city's own names."""

from functools import lru_cache

from msgspec.structs import replace

from tocsin.notices.reader import Category, Context, Extraction, Part
from tocsin.notices.rules import amendments, layout, relevance
from tocsin.notices.rules import parts as headings
from tocsin.notices.rules import parts as splitting
from tocsin.notices.rules.analysis import Analysis
from tocsin.notices.rules.relevance import categories
from tocsin.notices.rules.words import language_of

MAX_PARTS = 500  # once a document has given so many, its further pieces are left whole

_REMEMBERED = 16  # texts, so that the three steps share one study


class BuiltinReader:
    """Never raises on any text. Threads may share one."""

    def __init__(self) -> None:
        self._study = lru_cache(_REMEMBERED)(Analysis)

    def split(self, text: str, context: Context) -> list[Part]:
        markdown, has_links = layout.tidy_markdown(text, language_of(text, context.city.language))
        parts: list[Part] = []
        notices = headings.notices(markdown, lambda section: Analysis(section, context))
        for piece in (piece for notice in notices for piece in splitting.pieces(notice)):
            whole = layout.plain_text(piece)
            several = self._disruptions(whole, context) if len(parts) < MAX_PARTS else []
            texts = [(one, one) for one in several] or [(whole, piece)]
            parts += (self._part(*pair, context, has_links) for pair in texts)
        return parts if len(parts) == 1 else [replace(part, one_of_many=True) for part in parts]

    def categorise(self, part: Part, context: Context) -> list[Category]:
        return categories(self._study(part.text, context))

    def extract(self, part: Part, context: Context) -> Extraction:
        read = amendments.extract_current(self._study(part.text, context))
        return replace(read, problems=(part.doubt, *read.problems)) if part.doubt else read

    def _disruptions(self, text: str, context: Context) -> list[str]:
        """Nothing if the text is one disruption, or if its parts would lose times that they share."""
        whole = self._study(text, context)
        texts = splitting.disruptions(whole)
        stated, kept = whole.periods, set()
        for one in texts:
            kept |= self._study(one, context).periods
            if not kept <= stated:
                break
        return texts if kept == stated else []

    def _part(self, text: str, markdown: str, context: Context, has_links: bool) -> Part:
        study = self._study(text, context)
        informative = relevance.is_informative(study)
        points_away = has_links or bool(study.signs.sentences("attachment"))
        is_relevant = informative and relevance.is_relevant(study)
        return Part(
            text=text,
            markdown=markdown,
            issuer=relevance.issuer(study),
            relevant=is_relevant,
            informative=informative,
            unreadable=points_away and not informative,
            doubt=relevance.legibility_doubt(study, is_relevant),
            follow_up=amendments.is_follow_up(study),
        )
