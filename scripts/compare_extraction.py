"""Compares Tocsin's main-text extraction with trafilatura's on notice pages.

    python scripts/compare_extraction.py PAGES NOTICES.jsonl...

PAGES is a folder of real web pages, and each line of NOTICES has the `text` of a real notice. A page's own
article is replaced by a notice, so that the site around it is real and the right words are known. Every other
notice also gets a list of streets and a table of hours. trafilatura must be installed.
The heading is not scored, since both can give it apart from the text.
"""

import json
import random
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from html import escape
from pathlib import Path

import trafilatura
from selectolax.lexbor import LexborHTMLParser

from tocsin.documents import decode
from tocsin.formats import html

NOTICES_A_PAGE = 4
HEADING = "Cancelled: planned works"
DETAILS = """<ul><li>Quarry Lane</li><li>Tanner Street</li></ul>
    <table><tr><th>Weekday</th><th>Hours</th></tr><tr><td>Thursday</td><td>0915 to 1745</td></tr></table>"""

EXTRACTORS: dict[str, Callable[[str], str]] = {
    "tocsin": lambda page: html.read(page).text,
    "trafilatura": lambda page: trafilatura.extract(page, include_comments=False) or "",
    "trafilatura, precise": lambda page: (
        trafilatura.extract(page, include_comments=False, favor_precision=True) or ""
    ),
}


def words(text: str) -> Counter[str]:
    return Counter(re.findall(r"\w+", text.lower()))


def with_notice(markup: str, notice: str) -> str | None:
    """The article is the element whose own paragraphs are longest. None if there is none, or no heading."""
    page = LexborHTMLParser(markup)
    lengths, parents = Counter[int](), {}
    for paragraph in page.css("p"):
        if parent := paragraph.parent:
            lengths[parent.mem_id] += len(paragraph.text(strip=True))
            parents[parent.mem_id] = parent
    if not lengths or not page.css("h1") or max(lengths.values()) < 500:
        return None
    article = parents[lengths.most_common(1)[0][0]]
    inside = article.css_first("h1")
    if not inside:
        page.css("h1")[-1].inner_html = HEADING
    article.inner_html = f"<h1>{HEADING}</h1>" * bool(inside) + notice
    return page.html


def cases(folder: Path, texts: list[str]) -> Iterator[tuple[str, str]]:
    chance = random.Random(1)
    for path in sorted(folder.glob("*.html")):
        for number, text in enumerate(chance.sample(texts, NOTICES_A_PAGE)):
            notice = "".join(f"<p>{escape(line)}</p>" for line in text.split("\n")) + DETAILS * (number % 2)
            if page := with_notice(decode(path.read_bytes()), notice):
                yield page, LexborHTMLParser(notice).text(separator=" ")


def main(folder: str, *files: str) -> None:
    lines = (line for file in files for line in Path(file).read_text("utf-8").splitlines())
    pages = list(cases(Path(folder), [json.loads(line)["text"] for line in lines]))
    print(f"{len(pages)} pages, of {len(pages) // NOTICES_A_PAGE} sites")
    for name, extract in EXTRACTORS.items():
        precision = recall = whole = 0.0
        for page, notice in pages:
            found, right = words(extract(page).replace(HEADING, "")), words(notice)
            precision += (found & right).total() / (found.total() or 1) / len(pages)
            recall += (found & right).total() / right.total() / len(pages)
            whole += (right <= found) / len(pages)
        score = 2 * precision * recall / (precision + recall)
        print(f"{name}: precision {precision:.2f}, recall {recall:.2f}, F {score:.2f}, whole {whole:.0%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
