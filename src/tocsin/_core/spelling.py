"""The normal form in which names are compared, however they were typed."""

import re
import unicodedata

# Letters that Unicode does not take apart into a base and an accent.
_PLAIN = str.maketrans("đðħ\u0131łøə", "ddhiloa") | str.maketrans({"æ": "ae", "œ": "oe", "þ": "th"})
# Accents, full stops and the many apostrophes of transliteration stand inside words.
_SILENT = re.compile("[\u0300-\u036f.'`\u2018\u2019\u02b9-\u02bf]")
_WORD = re.compile(r"[^\W_]+")


def fold(name: str) -> str:
    """Reduce a name to lower-case words without accents or punctuation, one space apart."""
    text = unicodedata.normalize("NFKD", name).casefold().translate(_PLAIN).replace("&", " and ")
    return " ".join(_WORD.findall(_SILENT.sub("", text)))
