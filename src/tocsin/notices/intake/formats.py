"""Tells a file's format by its content, and finds its rows. A whole text is one row."""

import re
from collections.abc import Iterable, Iterator

from tocsin.documents import Document
from tocsin.errors import InputError
from tocsin.formats.text import Article
from tocsin.notices.intake import json_rows
from tocsin.notices.intake.rows import Row, as_text, fields_of

_BLOCKS = "html|head|body|meta|title|main|article|section|header|nav|div|p|h[1-6]|table|ul|ol"
_HTML = re.compile(rf"(?is)\s*+(?:<\?xml[^>]*+>\s*+|<!--.*?-->\s*+)*+<(?:!doctype html|{_BLOCKS})[\s>]")
_MARKUP = re.compile(r"(?i)<br ?/?>|</(?:p|div|li|b|strong|a)>")
_FRONT_MATTER = re.compile(r"(---|\+\+\+)\n((?:[\w-]+ ?[:=].*\n)(?:.*\n){0,50}?)\1\n")
_SETTING = re.compile(r"^([\w-]+) ?[:=] *[\"']?(.*?)[\"']?$", re.MULTILINE)
# What comes along with JSON that was copied from a chat or a program.
_FENCE = re.compile(r"\A(?:```(?:(?:geo|nd)?jsonl?)?|//[^\n]*)(\s*[\[{].*?)(?:```\s{0,9})?\Z", re.DOTALL)
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_COLUMNS_READ = 40  # the others hold no field of a notice
_FORMATS = "save the notice as text, markdown, HTML, PDF, JSON or GeoJSON"


def rows(document: Document) -> Iterable[Row]:
    name, head = document.name.lower().removesuffix(".gz"), document.data[:1024]
    if re.search(rb"(?m)^\W*%PDF-\d", head):
        from tocsin.formats import pdf

        return [_whole(pdf.read(document.data))]
    if head.startswith(_WORKBOOKS) and not name.endswith(".doc"):
        return _of_tables(document)
    text = _FENCE.sub(r"\1", document.text)
    if not text or text.count("\0", 0, 1024) > 3 or text.startswith("{\\rtf"):
        raise InputError(f"this is not a text that can be read; {_FORMATS}")
    if name.endswith((".json", ".jsonl", ".ndjson", ".geojson")) or json_rows.is_json(text):
        return json_rows.rows(text)
    if name.endswith(".pdf"):
        raise InputError("this is not a PDF (a failed download?); download it again")
    if _HTML.match(text) or (name.endswith((".html", ".htm")) and _MARKUP.search(text)):
        from tocsin.formats import html

        return [_whole(html.read(text))]
    if text.lstrip().startswith("<?xml"):
        raise InputError(f"XML is not read; {_FORMATS}")
    return _of_tables(document) if name.endswith((".csv", ".tsv")) else [_of_text(as_text(text, "text"))]


def without_markup(text: str) -> str:
    """A row's text may be a piece of HTML, as in a feed."""
    if _HTML.match(text) or ("\n" not in text and _MARKUP.search(text)):
        from tocsin.formats import html

        return html.read(text, "body").text
    return text


def _whole(article: Article) -> Row:
    if not article.text:
        raise InputError("the page has no text (do scripts draw it?); copy the notice into a text file")
    fields = {
        "text": article.text,
        "title": article.title,
        "published": article.published,
        "url": article.url,
    }
    return Row("", fields, is_page=True)


def _of_text(text: str) -> Row:
    if front := _FRONT_MATTER.match(text):
        settings = fields_of(dict(_SETTING.findall(front[2])))
        stated = {name: settings.get(name) for name in ("id", "title", "published", "source", "url")}
        return Row("", stated | {"text": text[front.end() :]})
    return Row("", {"text": text})


def _of_tables(document: Document) -> Iterator[Row]:
    from tocsin.formats.tables import detection

    def rate(header: list[str]) -> int:
        known = fields_of(dict.fromkeys(header, 1))
        return len(known) if "text" in known else 0

    if not (tables := detection.find_tables(document, lambda table: rate(table.header))):
        raise InputError("no column holds the notices; put them under the heading `text`")
    for table in tables:
        known_first = sorted(enumerate(table.header), key=lambda column: not fields_of({column[1]: 1}))
        columns = known_first[:_COLUMNS_READ]
        for record in table.read({str(place): place for place, _ in columns}).iter_rows(named=True):
            named = {name: record[str(place)] for place, name in columns}
            if (
                "".join(filter(None, named.values())).strip() == "```"
            ):  # the end of a table copied from a chat
                continue
            row = json_rows.of_fields(named, f"row {record['row']}")
            if record["excess"] > 0:
                row.fault = "it has more cells than the header; put its text in quotation marks"
            yield row
