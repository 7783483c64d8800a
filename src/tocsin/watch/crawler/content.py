"""Reads a page or a list as a browser would: through meta refreshes, with frames, and on to next pages."""

import re
from collections.abc import Callable, Iterator, Mapping
from email.message import Message
from functools import partial
from typing import NamedTuple, TypeVar
from urllib.parse import parse_qsl, urljoin, urlsplit

from httpx import URL, InvalidURL, codes
from msgspec.structs import replace

from tocsin._core.http import Reply
from tocsin.documents import decode
from tocsin.errors import FeedError, InputError, StatusError, TocsinError
from tocsin.formats import html
from tocsin.formats.text import Article, tidy
from tocsin.watch.crawler.session import Session

MAX_REFRESHES = 3
MAX_FRAMES = 5  # of one page, those within frames included
MAX_LIST_PAGES = 5

Parsed = TypeVar("Parsed", html.Page, html.IndexPage)
Parse = Callable[[Reply], Parsed]

_DECLARED_CHARSET = re.compile(
    rb"""<(?:meta|\?xml)[^<>]*?(?:charset|encoding)\s*=\s*["']?([\w-]+)""", re.IGNORECASE
)
_SERVER_DEFAULTS = ("", "iso-8859-1", "us-ascii", "utf-8")  # servers state these whatever the bytes are
_OTHER_MEDIA = re.compile(
    r"(?i)\.(jpe?g|png|gif|webp|svg|mp[34]|zip|rar|docx?|xlsx?|pptx?|od[ts]|ics|rss|xml)$"
)
_PAGE_NUMBER = re.compile(r"(?i)[?&](?:paged?|start|offset)=(\d{1,9})|/page/(\d{1,9})")
_TRACKING = re.compile(r"(?i)(utm_\w+|[fg]b?clid|phpsessid|jsessionid)=")
_FORWARD_ARROW = re.compile("[>\u00bb\u203a\u2192]")


class Link(NamedTuple):
    """An entry of a list or a feed."""

    url: str
    title: str = ""
    published: str = ""
    text: str = ""  # the whole document, if the entry has it and its page need not be read
    labels: tuple[str, ...] = ()  # its words and the lines beside it, which may give the page's status


class OpenedPage(NamedTuple):
    reply: Reply  # the last one, after redirects and refreshes
    page: html.Page | None  # None if it is not modified
    is_single: bool = True  # one reply gave all of it, so that reply's validators hold


class OpenedList(NamedTuple):
    links: dict[str, Link]
    first: html.IndexPage
    is_single: bool
    fault: str  # why one of its further pages could not be read


def open_page(session: Session, url: str, conditions: Mapping[str, str], selector: str) -> OpenedPage:
    """Fetch a page, and add the text of its frames to its own."""
    first = session.get(url, conditions)
    if first.status == codes.NOT_MODIFIED:
        return OpenedPage(first, None)
    parse = partial(_read_page, selector=selector)
    reply, page = _follow_refreshes(session, first, parse)
    framed = [each.article for _, each in _frames(session, reply, page, parse)]
    if framed:
        text = "\n\n".join(filter(None, (each.text for each in (page.article, *framed))))
        titles = (each.title for each in (page.article, *framed) if each.title and each.title in text)
        page = replace(page, article=replace(page.article, text=text, title=next(titles, page.article.title)))
    return OpenedPage(reply, page, reply is first and not framed)


def open_list(session: Session, first: Reply, selector: str) -> OpenedList:
    """Gather the links of a list's first pages. Those beyond the limit are taken for its archive."""

    def parse(reply: Reply) -> html.IndexPage:
        return html.read_index(text_of(reply), selector)

    links, shown, asked, fault = dict[str, Link](), list[html.IndexPage](), {first.url}, ""
    reply, index = _follow_refreshes(session, first, parse)
    home, is_single = reply.url, reply is first
    for number in range(1, MAX_LIST_PAGES + 1):
        parts = [(reply, index), *_frames(session, reply, index, parse)]
        shown += (each for _, each in parts)
        following = next(filter(None, (_next_page(each, at.url, number) for at, each in parts)), "")
        asked |= {reply.url}
        found = {k: v for at, each in parts for k, v in _list_links(each, at.url, selector).items()}
        fresh = {url: link for url, link in found.items() if url not in {*links, *asked, following}}
        if number > 1:  # links to the list's other pages are no documents on a later page either
            fresh = {url: link for url, link in fresh.items() if not _pages_between(home, url)}
        if number == 1 and len(fresh) > html.MAX_LINKS:
            raise html.too_many_links()
        if len(links) + len(fresh) > html.MAX_LINKS:
            break
        links |= fresh
        if not fresh or not following or following in asked or number == MAX_LIST_PAGES:
            break
        asked.add(following)
        is_single = False
        try:
            reply = session.get(following)
            index = parse(reply)
        except TocsinError as error:
            fault = f"page {number + 1} of the list could not be read: {error}"
            break
    return OpenedList(links, shown[0], is_single and len(shown) == 1, fault)


def text_of(reply: Reply) -> str:
    """Decode a reply in the charset that its header or its markup declares."""
    header = Message()
    header["Content-Type"] = reply.headers.get("Content-Type", "")
    in_markup = map(bytes.decode, _DECLARED_CHARSET.findall(reply.body[:4096]))
    stated = [header.get_content_charset(""), *in_markup]
    return decode(reply.body, min(stated, key=lambda charset: charset.lower() in _SERVER_DEFAULTS))


def resolve_url(base: str, href: str) -> str:
    """Return a link as an absolute address without tracking or fragment, or "" if it is not http(s)."""
    if not href:
        return ""
    try:
        url = urlsplit(str(URL(urljoin(base, href))))
    except (ValueError, InvalidURL):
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


def _follow_refreshes(session: Session, reply: Reply, parse: Parse[Parsed]) -> tuple[Reply, Parsed]:
    for _ in range(MAX_REFRESHES + 1):
        parsed = parse(reply)
        target = resolve_url(reply.url, parsed.refresh)
        if target in ("", resolve_url(reply.url, reply.url)):
            return reply, parsed
        reply = session.get(target)
    raise FeedError(f"the page refreshes to another over {MAX_REFRESHES} times; watch the last one")


def _frames(
    session: Session, reply: Reply, parsed: Parsed, parse: Parse[Parsed]
) -> Iterator[tuple[Reply, Parsed]]:
    """Yield a page's frames. A forbidden or missing one is skipped, and any other error is raised."""
    waiting, seen = [resolve_url(reply.url, each) for each in parsed.frames], {reply.url, ""}
    for url in waiting:
        if url in seen or not _is_same_site(url, reply.url) or len(seen) - 2 >= MAX_FRAMES:
            continue
        seen.add(url)
        if not _may_be_document(url) or not session.allows(url):
            continue
        try:
            at, inner = _follow_refreshes(session, session.get(url), parse)
        except StatusError as error:
            if error.status in (codes.UNAUTHORIZED, codes.FORBIDDEN, codes.NOT_FOUND, codes.GONE):
                continue
            raise
        waiting += (resolve_url(at.url, each) for each in inner.frames)
        yield at, inner


def _next_page(index: html.IndexPage, url: str, number: int) -> str:
    """Find the page after page `number` by its markup, its number or its address, in any language."""
    if named := resolve_url(url, index.next_page):
        return named if _is_same_site(named, url) else ""
    links = [(resolve_url(url, href), words) for href, words in index.all_links]
    links = [(to, words) for to, words in links if to and to != url and _is_same_site(to, url)]
    paging = {resolve_url(url, href) for href in index.pager_links}
    stem = re.sub(r"[\W\d]*(\.\w+)?$", "", urlsplit(url).path[:200])  # /news/1.html gives /news
    below = {to for to, _ in links if to in paging or urlsplit(to).path.startswith(stem)}
    numbered = (to for to, words in links if words == str(number + 1) and to in below)
    forward = (to for to, words in links if to in paging and _FORWARD_ARROW.search(words))
    counted = sorted((step, to) for to, _ in links if (step := _pages_between(url, to)) > 0)
    # A lone link such as `?seite=2`, where `?id=2` would have others like it.
    same_path = {to for to, _ in links if urlsplit(to).path == urlsplit(url).path}
    queried = [to for to in same_path if parse_qsl(urlsplit(to).query) and not _query_has_number(to, 1)]
    lone = [to for to in queried if len(queried) == 1 and _query_has_number(to, number + 1)]
    return next(numbered, "") or next(forward, "") or next((to for _, to in counted), "") or "".join(lone)


def _query_has_number(url: str, number: int) -> bool:
    """Tell whether the query has this number other than as an id."""
    pairs = parse_qsl(urlsplit(url).query)
    return any(value == str(number) and "id" not in name.lower() for name, value in pairs)


def _is_same_site(url: str, other: str) -> bool:
    host, site = urlsplit(url).hostname or "", (urlsplit(other).hostname or "").removeprefix("www.")
    return f".{host}".endswith(f".{site}")


def _read_page(reply: Reply, selector: str) -> html.Page:
    """Read a reply as a web page, a PDF or a plain text."""
    if b"%PDF-" in reply.body[:1024]:
        from tocsin.formats import pdf

        return html.Page(pdf.read(reply.body))
    if "\0" in (text := text_of(reply))[:1024]:
        raise InputError("this is not a page, a text or a PDF; watch one of those")
    if selector or re.search(r"<[a-zA-Z!]", text[:1024]):
        return html.read_page(text, selector)
    return html.Page(Article(tidy(text)))


def _list_links(index: html.IndexPage, base: str, selector: str) -> dict[str, Link]:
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
        if url and _may_be_document(url) and not is_own and (selector or not is_navigation):
            first = found.get(url, Link(url))
            labels = tuple(filter(None, dict.fromkeys([*first.labels, words[: html.LONGEST_LABEL], *beside])))
            found[url] = Link(url, first.title or words, labels=labels[: html.MAX_LABELS])
    return found


def _may_be_document(url: str) -> bool:
    """Tell whether an address may be a page or a PDF, and is not an image, an archive or the like."""
    return not _OTHER_MEDIA.search(urlsplit(url).path)


def _pages_between(url: str, other: str) -> int:
    """Return how far the other address's page number is ahead, or 0 if it belongs to another list."""
    bare = [re.sub(r"[/?&]", "", _PAGE_NUMBER.sub("", each)) for each in (url, other)]
    here, there = (int("".join(next(iter(_PAGE_NUMBER.findall(each)), "0"))) for each in (url, other))
    return there - here if bare[0] == bare[1] else 0
