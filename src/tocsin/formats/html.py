"""Reads a web page as an article or as a list of links, within limits. Nothing here depends on language."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from hashlib import sha256
from itertools import product, takewhile
from typing import TypeVar
from urllib.parse import urljoin

from msgspec import Struct
from selectolax.lexbor import LexborHTMLParser, LexborNode

from tocsin._core.confinement import ResourceLimits, run_confined
from tocsin.errors import InputError
from tocsin.formats import html_text
from tocsin.formats.html_text import render
from tocsin.formats.text import Article

MAX_PAGE = 8 * 2**20  # characters
MAX_TAGS = 100_000
MAX_DEPTH = 1_000
MAX_LINKS = 500
CAP = ResourceLimits(seconds=10)
LONGEST_LABEL = 300  # characters of a banner, or of what a list says of a link
MAX_LABELS = 12
MAX_FOOTER = 6  # lines
LONGEST_REFRESH = 30  # seconds; a later one ends a session or reloads the page

_DATE_NAMES = """
    article:published_time datePublished dcterms.issued dc.date.issued dcterms.date dc.date pubdate
    publish_date publish-date date
"""
_LAST_ELEMENTS = 100  # among which a footer's are looked for
_REFRESH = re.compile(r"""(?i)\s*(\d{1,9})[\d.]*\s*(?:[;,]\s*(?:url\s*=\s*)?["']?([^"']*))?""")
_OBSTACLES = """
    input[type=password], [aria-busy=true], [role=progressbar], progress, [class*=spinner i],
    [class*=captcha i], [id*=captcha i], [class*=turnstile i], [id*=challenge i], script[src*=challenge i]
"""
_SMALL_PRINT = 'small, .small, font[size="1"], font[size^="-"], address, hr ~ *'
_CONTACT = ", ".join(f"[class*={name} i], [id*={name} i]" for name in ("contact", "office", "foot"))
_NO_BANNER = "nav, footer, dialog, form, [role=navigation], [role=dialog], [class*=cookie i], [id*=cookie i]"
_PAGERS = "[class*=pagin i], [class*=pager i], [class*=paging i], [id*=pagin i], [id*=pager i], .nav-links"
_SITE_PARTS = "header, nav, aside, footer, dialog, noscript"

T = TypeVar("T")

# Below both of these, even the worst markup takes little longer than starting a confined process would.
_FEW_TAGS = 2_000
_FEW_CHARACTERS = 2**15

_SVG = re.compile(r"(?is)<svg\b[^<>]*+(?<!/)>(?:(?!<svg\b).)*?</svg>")
_TAG = re.compile(r"<(/?)([a-zA-Z][^\s/<>]*+)")
# Elements that need no closing tag, and so add no depth.
_SELF_CLOSING = re.compile("p|li|t[dhr]|tbody|option|[bh]r|img|input|meta|link|col|area|source|wbr")


class Page(Struct, frozen=True):
    """An article, with what the markup around it says. Addresses may be relative."""

    article: Article
    refresh: str = ""  # where a meta refresh leads
    frames: list[str] = []
    banners: list[str] = []  # short lines above the heading that are no part of the article's text
    margins: list[str] = []  # lines of the text that lie outside the element of its heading
    footer: list[list[str]] = []  # its last lines, by element, if they may be the site's
    layout: str = ""  # a digest of the elements around the heading
    has_obstacle: bool = False  # it asks for a password, sets a challenge or is still loading
    is_unindexed: bool = False  # it tells robots "noindex"

    @property
    def footer_lines(self) -> list[str]:
        return [line for element in self.footer for line in element]


class IndexPage(Struct, frozen=True):
    """A page that lists others. Addresses may be relative."""

    links: list[tuple[str, str, list[str]]]  # in the content: each address, its words and the lines beside it
    all_links: list[tuple[str, str]]  # anywhere: each address with its words
    pager_links: list[str]
    next_page: str
    refresh: str
    frames: list[str]
    heading: str
    lines: list[str]  # all that is visible
    scripts: int
    has_obstacle: bool


def read(markup: str, selector: str = "") -> Article:
    """Read a page's article. With a CSS `selector`, the text is what it matches, and may be empty."""
    return _within_limits(_read_article, markup, selector)


def read_page(markup: str, selector: str = "") -> Page:
    """Read a page's article as `read` does, with what the markup around it says."""
    return _within_limits(_read_page, markup, selector)


def read_index(markup: str, selector: str = "") -> IndexPage:
    """Read a page's links. With a CSS `selector`, they are the links in the elements that it matches."""
    return _within_limits(_read_index, markup, selector)


def too_many_links() -> InputError:
    return InputError(f"the page has over {MAX_LINKS} links; choose some with a selector")


def _stated_date(page: LexborHTMLParser) -> str:
    scripts = " ".join(script.text() for script in page.css('script[type="application/ld+json"]'))
    if structured := re.search(r'"date(?:Published|Posted)"\s*:\s*"([^"]+)"', scripts):
        return structured[1]
    marked = _attribute(page, "time[itemprop=datePublished]", "datetime")
    return marked or next(filter(None, (_meta(page, name) for name in _DATE_NAMES.split())), "")


def _meta(page: LexborHTMLParser, name: str) -> str:
    return _attribute(page, f'[property="{name}" i], [name="{name}" i], [itemprop="{name}" i]', "content")


def _attribute(page: LexborHTMLParser, selector: str, name: str) -> str:
    return next(filter(None, (node.attributes.get(name) for node in page.css(selector))), "").strip()


def _refresh_and_frames(page: LexborHTMLParser) -> tuple[str, list[str]]:
    """Return where a meta refresh soon leads, and the frames outside the site's header, menu and the like."""
    base = _attribute(page, "base", "href")
    found = _REFRESH.match(_attribute(page, "meta[http-equiv=refresh i]:not(noscript *)", "content"))
    refresh = found[2] if found and int(found[1]) <= LONGEST_REFRESH else ""
    frames = page.css(f":is(frame, iframe)[src]:not({_inside(_SITE_PARTS, '*')}, [hidden])")
    return _resolve(base, refresh), [_resolve(base, frame.attributes["src"]) for frame in frames]


def _has_obstacle(page: LexborHTMLParser) -> bool:
    """Tell whether the page asks for a password, sets a challenge or shows that it is still loading."""
    around = {node.mem_id for node in page.css(_inside(_SITE_PARTS, "*"))}
    return any(node.mem_id not in around for node in page.css(_OBSTACLES))


def _banners(page: LexborHTMLParser) -> list[str]:
    """Return the short lines above and beside the main heading that are not merely links, nearest first."""
    heading = page.css_first("main h1, article h1") or page.css_first("article, h1, main, h2")
    if heading is None:
        return []
    skipped = {node.mem_id for node in page.css(_NO_BANNER)}
    blocks = page.css("main aside, article aside")
    for node in (heading, *_ancestors(heading)):
        before = node.prev
        while before is not None and len(blocks) < 10 * MAX_LABELS:
            if before.mem_id not in skipped and before.tag != "head":
                blocks.append(before)
            before = before.prev
    lines: list[str] = []
    for block in blocks:
        links = set() if block.is_text_node else {render([link]) for link in block.css("a")}
        lines += (line for line in reversed(_short_lines(block)) if line.removeprefix("- ") not in links)
    return list(dict.fromkeys(lines))[:MAX_LABELS]


def _layout(content: Sequence[LexborNode]) -> str:
    """Return a digest of the elements around the heading, which an edit of the text leaves alone."""
    start = _heading(content) or next(iter(content), None)
    names = [
        (node.tag, re.sub(r"\d", "", node.id or ""), (node.attributes.get("class") or "").split()[:1])
        for node in (_ancestors(start) if start else ())
    ]
    return sha256(str(names).encode()).hexdigest()[:8]


def _margins(content: Sequence[LexborNode]) -> list[str]:
    """Return the content's lines outside the element that holds both its heading and the paragraph below."""
    if (block := _own_block(content)) is None:
        return []
    own = set(_lines([block]))
    return [line for line in _lines(content) if line not in own] + _lines(block.css(_SMALL_PRINT))


def _footer(content: Sequence[LexborNode], has_footer: bool) -> list[list[str]]:
    """Return the content's last lines, by element, if they are small print or may be an unmarked footer."""
    lines = _lines(content)
    apart = {line for node in content for line in _lines(node.css(f"{_SMALL_PRINT}, {_CONTACT}"))}
    if not has_footer and content and content[-1].tag == "body":
        apart.update(_margins(content))
    last = list(takewhile(apart.__contains__, reversed(lines)))
    return _by_element(content, last[::-1]) if 0 < len(last) <= MAX_FOOTER and len(last) < len(lines) else []


def _by_element(content: Sequence[LexborNode], lines: list[str]) -> list[list[str]]:
    """Group lines by the largest elements that hold nothing else."""
    size = sum(map(len, lines))
    elements = [each for node in content for each in node.css("div, section, td, p, address")]
    held = [_lines([each]) for each in elements[-_LAST_ELEMENTS:] if len(each.text(strip=True)) <= 2 * size]
    groups: list[list[str]] = []
    while lines:
        count = max((len(each) for each in held if each and each == lines[: len(each)]), default=1)
        groups.append(lines[:count])
        lines = lines[count:]
    return groups


def _lines_beside(link: LexborNode) -> list[str]:
    """Return the short lines of the list item, row or card that holds a link, without its words."""
    item, address = link, link.attributes["href"]
    for node in _ancestors(link):
        if node.tag in ("ul", "ol", "table", "tbody", "main", "body") or node.css_first("h1"):
            break
        if any(other.attributes["href"] != address for other in node.css("a[href]")):
            break
        item = node
    cells = (cell for line in _short_lines(item) for cell in line.removeprefix("- ").split(" | "))
    words = render([link])
    return list(filter(None, (cell.replace(words, "").strip() for cell in cells)))[:MAX_LABELS]


def _next_page(page: LexborHTMLParser) -> str:
    """Return the address that the markup names as the list's next page, if it names one."""
    named = ":is(link, a)[rel~=next i], a.next, .next > a, a[class*=next i][class*=page i]"
    in_pager = _inside(_PAGERS, "a[class*=next i], [class*=next i] > a, .next a")
    return _attribute(page, f"{named}, {in_pager}", "href")


def _inside(ancestors: str, descendants: str) -> str:
    """Return a selector for each pair, since Lexbor takes `:is(a, b) c` to mean children only."""
    return ", ".join(map(" ".join, product(ancestors.split(", "), descendants.split(", "))))


def _heading(content: Sequence[LexborNode]) -> LexborNode | None:
    """Return the content's heading. On old sites it is merely bold, and the page's title repeats it."""
    headings = (node.css_first(tag) for tag in ("h1", "h2") for node in content)
    if (heading := next(filter(None, headings), None)) or not content:
        return heading
    title = render(content[0].parser.css("title")[:1])
    stressed = [each for node in content for each in node.css("h3, h4, b, strong, big, font")[:MAX_LABELS]]
    repeated = [each for each in stressed if (words := render([each])) and words in title]
    return repeated[-1] if repeated else None


def _own_block(content: Sequence[LexborNode]) -> LexborNode | None:
    if (heading := _heading(content)) is None:
        return None
    around, title = list(_ancestors(heading)), render([heading])
    blocks = [node for node in around if node.tag == "article"] or [n for n in around if n.tag != "header"]
    return next((b for b in blocks if any(len(line) >= 40 and line != title for line in _lines([b]))), None)


def _lines(nodes: Sequence[LexborNode]) -> list[str]:
    return list(filter(None, render(nodes).split("\n")))


def _short_lines(node: LexborNode) -> list[str]:
    return [line for line in _lines([node]) if len(line) <= LONGEST_LABEL]


def _ancestors(node: LexborNode) -> Iterator[LexborNode]:
    return takewhile(lambda each: each.tag != "html", html_text.ancestors(node))


def _within_limits(parse: Callable[[str, str], T], markup: str, selector: str) -> T:
    if len(markup) > MAX_PAGE:
        raise InputError(f"the page is over the limit of {MAX_PAGE:,} characters; save only its text")
    markup = _SVG.sub("", markup)  # its tags close themselves, as those of HTML cannot
    _check_tags(markup)
    if len(markup) <= _FEW_CHARACTERS and markup.count("<") <= _FEW_TAGS:
        return parse(markup, selector)
    return run_confined(partial(parse, markup, selector), CAP, "the page", "save only its text")


def _read_article(markup: str, selector: str) -> Article:
    return _article(LexborHTMLParser(markup), selector)[0]


def _article(page: LexborHTMLParser, selector: str) -> tuple[Article, list[LexborNode]]:
    stated = _stated_date(page)
    html_text.remove_unread(page)
    published = stated or _attribute(page, "time[pubdate], time.published, time.entry-date", "datetime")
    url = _attribute(page, "link[rel=canonical]", "href") or _meta(page, "og:url")
    nodes = html_text.selected_nodes(page, selector) if selector else html_text.article_nodes(page)
    heading = next(filter(None, (node.css_first("h1") for node in nodes)), None) or page.css_first("h1")
    title = render([heading]) if heading else _meta(page, "og:title") or render(page.css("title")[:1])
    return Article(render(nodes), " ".join(title.split()), published, url), nodes


def _read_page(markup: str, selector: str) -> Page:
    # Finding the article takes the rest of the page apart, so that is read from a copy.
    article, nodes = _article(LexborHTMLParser(markup), selector)
    page = LexborHTMLParser(markup)
    refresh, frames = _refresh_and_frames(page)
    has_obstacle, lines = _has_obstacle(page), set(article.text.split("\n"))
    html_text.remove_unread(page)
    return Page(
        article,
        refresh,
        [] if selector and article.text else frames,
        banners=[line for line in _banners(page) if line not in lines],
        margins=_margins(nodes),
        footer=_footer(nodes, page.css_first("footer, [role=contentinfo]") is not None),
        layout=_layout(nodes),
        has_obstacle=has_obstacle,
        is_unindexed="noindex" in _meta(page, "robots").lower(),
    )


def _read_index(markup: str, selector: str) -> IndexPage:
    def address_and_words(link: LexborNode) -> tuple[str, str]:
        return _resolve(base, link.attributes["href"]), " ".join(link.text(separator=" ").split())

    page = LexborHTMLParser(markup)
    base, (refresh, frames) = _attribute(page, "base", "href"), _refresh_and_frames(page)
    scripts, has_obstacle = len(page.css("script:not([type*=json i])")), _has_obstacle(page)
    html_text.remove_unread(page)
    headings = page.css("main h1, [role=main] h1")[:1] or page.css("h1")[-1:] or page.css("title")[:1]
    heading, lines = render(headings), render(page.css("body")).split("\n")
    all_links = list(map(address_and_words, page.css("a[href]")))
    pager = [_resolve(base, link.attributes["href"]) for link in page.css(_inside(_PAGERS, "a[href]"))]
    next_page = _resolve(base, _next_page(page))
    nodes = html_text.selected_nodes(page, selector) if selector else html_text.index_nodes(page)
    found = [link for node in nodes for link in node.css("a[href]")]
    if len({(link.attributes["href"] or "").strip() for link in found}) > 4 * MAX_LINKS:
        raise too_many_links()
    links = [(*address_and_words(link), _lines_beside(link)) for link in found]
    return IndexPage(
        links, all_links, pager, next_page, refresh, frames, heading, lines, scripts, has_obstacle
    )


def _resolve(base: str, address: str | None) -> str:
    address = (address or "").strip()
    try:
        return address and urljoin(base, address)
    except ValueError:
        return ""


def _check_tags(markup: str) -> None:
    """Refuse too many or too deeply nested tags, since parsing takes time with their product."""
    tags = _TAG.findall(markup)
    if len(tags) > MAX_TAGS:
        raise InputError(f"the page is over the limit of {MAX_TAGS:,} tags; save only its text")
    depth, unclosed = 0, Counter[str]()
    for closing, name in tags:
        if not _SELF_CLOSING.fullmatch(name := name.lower()):
            step = -min(1, unclosed[name]) if closing else 1
            unclosed[name] += step
            depth += step
        if depth > MAX_DEPTH:
            raise InputError(f"the page is nested over {MAX_DEPTH:,} elements deep; save only its text")
