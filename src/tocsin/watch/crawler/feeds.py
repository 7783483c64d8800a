"""Reads RSS and Atom feeds as links."""

import io
import re
import time
from collections import Counter
from functools import partial
from typing import Any, NamedTuple

from httpx import codes

from tocsin._core.confinement import ResourceLimits, run_confined
from tocsin._core.http import Reply
from tocsin.errors import InputError, StatusError, TocsinError
from tocsin.formats import html
from tocsin.formats.text import tidy
from tocsin.watch.crawler import content
from tocsin.watch.crawler.content import Link
from tocsin.watch.crawler.session import Session

MAX_FEED = 8 * 2**20
CAP = ResourceLimits(seconds=30)
ACCEPT = {
    "Accept": "application/rss+xml, application/atom+xml, application/xml;q=0.9, text/xml;q=0.9, */*;q=0.5"
}

_MAX_UNCONFINED = 2**15  # characters; even the worst such feed parses about as fast as a process starts
_ROOT = re.compile(r"<(?:\w++:)?(?:rss|feed|RDF)[\s>]")
_ENTITY_DECLARATION = re.compile(r"""<!ENTITY\s++(\w++)\s++(["'])((?:&#\w++;|[^&<>"']){0,100}+)\2""")
_ENTITY = re.compile(r"&(\w++);")
_ENDING = re.compile(r"</(?:\w+:)?(?:rss|feed|RDF)\s*>")
_HIGH_CHARACTER = re.compile(r"&#(\d{5,}|[xX][0-9a-fA-F]{4,});?")
_TEASER_ENDING = re.compile(r"(?im)(?:…|\.\.\.)\]?$|\[(?:…|\.\.\.)\]|\b(?:read more|continue reading)\b")


class Feed(NamedTuple):
    """The entries of a feed, as links by their ids."""

    links: dict[str, Link]
    next_page: str  # its `rel=next`
    fault: str = ""  # why one of its further pages could not be read


def open_feed(session: Session, first: Reply, *, are_pages_read: bool) -> Feed:
    """Gather the entries of a feed's first pages. Those beyond the limit are taken for its archive."""
    links, following, _ = feed = read_page(first, are_pages_read)
    for number in range(2, content.MAX_LIST_PAGES + 1):
        if not following:
            break
        try:
            more, following, _ = read_page(session.get(following, ACCEPT), are_pages_read)
        except TocsinError as error:
            # Some feeds name a next page on their last one too.
            is_end = isinstance(error, StatusError) and error.status == codes.NOT_FOUND
            fault = "" if is_end else f"page {number} of the feed could not be read: {error}"
            return Feed(links, feed.next_page, fault)
        fresh = {name: link for name, link in more.items() if name not in links}
        if not fresh or len(links) + len(fresh) > html.MAX_LINKS:
            break
        links = links | fresh
    return Feed(links, feed.next_page)


def read_page(reply: Reply, are_pages_read: bool) -> Feed:
    """Parse one page of a feed. With `are_pages_read`, an entry's text comes from the page it links to."""
    _check_size(len(reply.body))
    text = _HIGH_CHARACTER.sub(_valid_character, _without_prolog(content.text_of(reply)).strip())
    job = partial(_entries, text, reply.url, are_pages_read)
    is_short = len(text) <= _MAX_UNCONFINED
    return job() if is_short else run_confined(job, CAP, "the feed", "watch a shorter one")


def _check_size(size: int) -> None:
    if size > MAX_FEED:
        raise InputError(f"the feed is over the limit of {MAX_FEED // 2**20} MiB; watch a shorter one")


def _without_prolog(text: str) -> str:
    """Drop the prolog, so that the parser expands and fetches nothing, and spell out short entities."""
    if not (root := _ROOT.search(text)):
        return ""
    declared = {name: value for name, _, value in _ENTITY_DECLARATION.findall(text, 0, root.start())}
    body = text[root.start() :]
    _check_size(len(body) + sum(len(declared.get(name, "")) for name in _ENTITY.findall(body)))
    return _ENTITY.sub(lambda used: declared.get(used[1], used[0]), body)


def _entries(text: str, url: str, are_pages_read: bool) -> Feed:
    import feedparser  # slow to import

    # Anything but a stream would be taken for a file's name.
    stream, headers = io.BytesIO(text.encode()), {"content-type": "application/xml; charset=utf-8"}
    feed = feedparser.parse(stream, response_headers=headers, sanitize_html=False)
    if not feed.get("version") or (feed.bozo and not _ENDING.search(text)):
        raise InputError("this is not a whole RSS or Atom feed; if it stays so, check the address")
    links = [_link(entry, url, are_pages_read) for entry in feed.entries]
    names = [entry.get("id") or link.url for entry, link in zip(feed.entries, links, strict=True)]
    uses = Counter(names)
    named = {
        name if name and uses[name] == 1 else f"{name}#{link.title} {link.published}".strip(): link
        for name, link in zip(names, links, strict=True)
        if link.url or link.text
    }
    following = (each.get("href", "") for each in feed.feed.get("links", ()) if each.get("rel") == "next")
    return Feed(named, content.resolve_url(url, next(following, "")))


def _valid_character(found: re.Match[str]) -> str:
    """Drop a reference that the parser fails on, such as one half of an emoji's surrogate pair."""
    code = int(f"0{found[1]}", 16) if found[1][0] in "xX" else int(found[1][:12])
    return "" if 0xD800 <= code <= 0xDFFF or code > 0x10FFFF else found[0]


def _link(entry: Any, base: str, are_pages_read: bool) -> Link:
    """Return an entry as a link. A bare headline or a teaser gets no text, so its page is read."""
    href = entry.get("link", "")
    is_bare_id = href == entry.get("id") and not entry.get("links") and "://" not in href
    url = "" if is_bare_id else content.resolve_url(base, href)
    title = " ".join(_text(entry.get("title_detail")).split())
    body = _text(entry.content[0] if entry.get("content") else entry.get("summary_detail"))
    is_teaser = not entry.get("content") and (not body or _TEASER_ENDING.search(body))
    moment = entry.get("published_parsed") or dict.get(entry, "updated_parsed")
    published = time.strftime("%Y-%m-%dT%H:%M:%SZ", moment) if moment else ""
    text = "" if url and (are_pages_read or is_teaser) else f"{title}\n\n{body}".strip()
    return Link(url, title, published, text, (title,) if title and not text else ())


def _text(detail: Any) -> str:
    if not detail or not detail.value:
        return ""
    # Feeds call a text HTML even where its line breaks are all the layout it has.
    markup = detail.value if "<" in detail.value else detail.value.replace("\n", "<br>")
    return html.read(markup, "body").text if "html" in detail.type else tidy(detail.value)
