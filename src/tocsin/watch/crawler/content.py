"""Reads a reply as a text or a page, and a list page as its links."""

import re
from email.message import Message
from typing import NamedTuple
from urllib.parse import urljoin, urlsplit

import httpx

from tocsin._core.http import Reply
from tocsin.documents import decode
from tocsin.errors import InputError
from tocsin.formats import html
from tocsin.formats.html import LONGEST_LABEL, MAX_LABELS
from tocsin.formats.text import Article, drop_lines, tidy

_DECLARED_CHARSET = re.compile(
    rb"""<(?:meta|\?xml)[^<>]*?(?:charset|encoding)\s*=\s*["']?([\w-]+)""", re.IGNORECASE
)
_SERVER_DEFAULTS = ("", "iso-8859-1", "us-ascii", "utf-8")  # servers state these whatever the bytes are
_OTHER_MEDIA = re.compile(
    r"(?i)\.(jpe?g|png|gif|webp|svg|mp[34]|zip|rar|docx?|xlsx?|pptx?|od[ts]|ics|rss|xml)$"
)
_PAGE_NUMBER = re.compile(r"(?i)[?&](?:paged?|start|offset)=(\d{1,9})|/page/(\d{1,9})")
_TRACKING = re.compile(r"(?i)(utm_\w+|[fg]b?clid|phpsessid|jsessionid)=")


class Link(NamedTuple):
    """An entry of a list or a feed."""

    url: str
    title: str = ""
    published: str = ""
    text: str = ""  # the whole document, if the entry has it and its page need not be read
    labels: tuple[str, ...] = ()  # its words and the lines beside it, which may give the page's status


def text_of(reply: Reply) -> str:
    """Decode a reply in the charset that its header or its markup declares."""
    header = Message()
    header["Content-Type"] = reply.headers.get("Content-Type", "")
    stated = [
        header.get_content_charset(""),
        *map(bytes.decode, _DECLARED_CHARSET.findall(reply.body[:4096])),
    ]
    return decode(reply.body, min(stated, key=lambda charset: charset.lower() in _SERVER_DEFAULTS))


def read_page(reply: Reply, selector: str) -> html.Page:
    """Read a reply as a web page, a PDF or a plain text."""
    if b"%PDF-" in reply.body[:1024]:
        from tocsin.formats import pdf

        return html.Page(pdf.read(reply.body))
    if "\0" in (text := text_of(reply))[:1024]:
        raise InputError("this is not a page, a text or a PDF; watch one of those")
    if selector or re.search(r"<[a-zA-Z!]", text[:1024]):
        return html.read_page(text, selector)
    return html.Page(Article(tidy(text)))


def checked_text(text: str, selector: str, ignored: list[re.Pattern[str]]) -> str:
    """Return a page's text without the ignored lines, or raise InputError if no words are left."""
    if any(map(str.isalnum, kept := drop_ignored(text, ignored))):
        return kept
    if selector:
        raise InputError(f"the selector {selector!r} finds no text; check it against the page")
    raise InputError("the page is blank (do scripts draw it?); if it stays so, watch its feed or its data")


def drop_ignored(text: str, ignored: list[re.Pattern[str]]) -> str:
    return drop_lines(text, lambda line: any(pattern.search(line) for pattern in ignored))


def list_links(index: html.IndexPage, base: str, selector: str) -> dict[str, Link]:
    """Return a list's links, except to its own further pages. Without a selector, only those on its site."""
    here, found = urlsplit(base), dict[str, Link]()
    pager = {resolve_url(base, href) for href in (*index.pager_links, index.next_page)}
    for href, words, beside in index.links:
        url = resolve_url(base, href)
        # Where the list itself is `?page=3`, such a number names any page of the site.
        unpaged = url if _PAGE_NUMBER.search(base) and not selector else _PAGE_NUMBER.sub("", url)
        is_own = url == base or url in pager or (unpaged != url and is_list_or_above(unpaged, base))
        is_navigation = (
            urlsplit(url).hostname != here.hostname or is_list_or_above(url, base) or words.isdecimal()
        )
        if url and may_be_document(url) and not is_own and (selector or not is_navigation):
            first = found.get(url, Link(url))
            labels = tuple(filter(None, dict.fromkeys([*first.labels, words[:LONGEST_LABEL], *beside])))
            found[url] = Link(url, first.title or words, labels=labels[:MAX_LABELS])
    return found


def may_be_document(url: str) -> bool:
    """Tell whether an address may be a page or a PDF, and is not an image, an archive or the like."""
    return not _OTHER_MEDIA.search(urlsplit(url).path)


def pages_between(url: str, other: str) -> int:
    """Return how far the other address's page number is ahead, or 0 if it belongs to another list."""
    bare = [re.sub(r"[/?&]", "", _PAGE_NUMBER.sub("", each)) for each in (url, other)]
    here, there = (int("".join(next(iter(_PAGE_NUMBER.findall(each)), "0"))) for each in (url, other))
    return there - here if bare[0] == bare[1] else 0


def resolve_url(base: str, href: str) -> str:
    """Return a link as an absolute address without tracking or fragment, or "" if it is not http(s)."""
    if not href:
        return ""
    try:
        url = urlsplit(str(httpx.URL(urljoin(base, href))))
    except (ValueError, httpx.InvalidURL):
        return ""
    query = "&".join(pair for pair in url.query.split("&") if not _TRACKING.match(pair))
    path = re.sub(r"(?i);jsessionid=.*", "", url.path)
    is_web = url.scheme in ("http", "https")
    return url._replace(path=path, query=query, fragment="").geturl() if is_web else ""


def is_list_or_above(url: str, listing: str) -> bool:
    """Tell whether an address is the list itself, or a page above it such as the front page."""
    there, here = urlsplit(url), urlsplit(listing)
    is_above = f"{here.path}/".startswith(f"{there.path.rstrip('/')}/")
    return there.netloc == here.netloc and is_above and there.query in ("", here.query)
