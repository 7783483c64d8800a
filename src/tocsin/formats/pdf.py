"""The text of a PDF, with the lines that its margins broke joined again."""

import re
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import pypdfium2 as pdfium

from tocsin._core.confinement import ResourceLimits, run_confined
from tocsin.errors import InputError
from tocsin.formats.text import Article, tidy

MAX_PAGES = 200
MAX_CHARACTERS = 2**20
CAP = ResourceLimits(seconds=30)

_LIST_ITEM = re.compile(r"[-\u2013\u2014•*·▪●] |\d{1,2}[.)] \D")
_DATE = re.compile(r"D:(\d{8})(\d{6})?(Z|[+-]\d\d'?\d\d)?")


class _Line(NamedTuple):
    text: str
    left: float
    right: float
    top: float  # of its first character
    bottom: float  # of its last
    height: float


def read(data: bytes) -> Article:
    """Extract the text and the creation date. Raise InputError for a damaged, locked or scanned PDF."""
    return run_confined(partial(_read, data), CAP, "the PDF", "copy its text into a file")


def _read(data: bytes) -> Article:
    try:
        with closing(pdfium.PdfDocument(data)) as file:
            text = tidy(_join_lines(list(_pages(file))))
            created = _DATE.match(file.get_metadata_value("CreationDate"))
    except (pdfium.PdfiumError, UnicodeError) as error:
        if "password" in str(error).lower():
            raise InputError("the PDF needs a password; save a copy without one") from None
        raise InputError("the PDF is truncated or damaged; download it again") from None
    if not any(map(str.isalpha, text)):
        raise InputError(
            "the PDF has no text (is it a scan?); run OCR on it, such as ocrmypdf, or type it in"
        )
    day, time, zone = created.groups("") if created else ("", "", "")
    return Article(text, published=f"{day}T{time}" + zone.replace("'", "") if time else day)


def _pages(file: pdfium.PdfDocument) -> Iterator[list[_Line]]:
    if len(file) > MAX_PAGES:
        raise InputError(f"the PDF has {len(file):,} pages, over the limit of {MAX_PAGES}; split it")
    characters = 0
    for number in range(len(file)):
        with closing(file[number]) as page, closing(page.get_textpage()) as layer:
            characters += layer.count_chars()
            if characters > MAX_CHARACTERS:
                raise InputError(f"the PDF is over the limit of {MAX_CHARACTERS:,} characters; split it")
            yield list(_lines(layer))


def _lines(layer: pdfium.PdfTextPage) -> Iterator[_Line]:
    codes = (pdfium.raw.FPDFText_GetUnicode(layer.raw, index) for index in range(layer.count_chars()))
    for found in re.finditer(r"\S(?:[^\r\n]*\S)?", "".join(chr(min(code, 0x10FFFF)) for code in codes)):
        left, low, _, top = layer.get_charbox(found.start(), loose=True)
        _, bottom, right, _ = layer.get_charbox(found.end() - 1, loose=True)
        yield _Line(_replace_marks(found[0]), left, right, top, bottom, top - low)


def _replace_marks(text: str) -> str:
    """Replace U+0002, PDFium's mark for a hyphen at a line's end, and Word's private-use bullets."""
    text = re.sub("\x02(.?)", lambda found: found[1] if found[1].islower() else f"-{found[1]}", text)
    return re.sub(r"^[\uf000-\uf0ff]\s*", "- ", text)


def _join_lines(pages: list[list[_Line]]) -> str:
    lines = [line for page in pages for line in page]
    if not lines:
        return ""
    # Some lines overrun the margin, with a link or a wide table.
    ends = sorted(line.right for line in lines)
    margin = ends[-1 - len(ends) // 10]
    pairs = list(pairwise(lines))
    gaps = sorted(gap for above, below in pairs if (gap := above.bottom - below.top) > -above.height)
    usual_gap = min(gaps[len(gaps) // 4], lines[-1].height) if gaps else 0
    rest = (_separator(above, below, margin, usual_gap) + below.text for above, below in pairs)
    return lines[0].text + "".join(rest)


def _separator(above: _Line, below: _Line, margin: float, usual_gap: float) -> str:
    """Return what belongs between two lines: a space, a line break or a paragraph break."""
    if above.bottom - below.top > usual_gap + above.height / 3:
        return "\n\n"
    letter = above.height / 2
    is_full = above.right + letter * (len(below.text.split()[0]) + 2) > margin
    is_wide = len(above.text) > 55 or below.text[0].islower()  # else it is only the longest of short lines
    is_same_font = abs(above.height - below.height) < above.height / 6
    return " " if is_full and is_wide and is_same_font and not _LIST_ITEM.match(below.text) else "\n"
