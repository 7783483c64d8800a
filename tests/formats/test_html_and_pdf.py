"""The text of web pages and PDF files."""

import pytest

from tests.support import pdf as made
from tocsin.errors import InputError
from tocsin.formats import html, pdf

NOTICE = "<h1>Water off</h1><p>On <b>Oak</b>\n Street&nbsp;from 9 <del>to 3</del> to 5, for repairs.</p>"
TEXT = "Water off\n\nOn Oak Street from 9 to 5, for repairs."
LINKS = "<a href=/>Home</a> <a href=/a>News</a> <a href=/b>Contact</a>"


@pytest.mark.parametrize(
    "page",
    [
        f"<nav>{LINKS}</nav><main>{NOTICE}<aside>Elm St</aside></main><footer>1 Main St</footer>",
        f"<header>The city</header><article>{NOTICE}<div class=share-bar>Share</div></article>",
        f"<div>{LINKS}</div><form><div class=sidebar-left>{NOTICE}</div></form><p id=footer>Main St",
        f"<table><tr><td>{LINKS}<td>{NOTICE}<tr><td hidden>Elm St</table>",
        f"<script>'<p>Elm St'</script><style>p {{}}</style><!-- x --><svg>{'<path/>' * 2000}</svg>{NOTICE}",
        f"<body style='display:none'><div class=cookie-banner>We use cookies</div>{NOTICE}",
        f"<div id=CybotCookiebotDialog>Cookies</div><div id=header>22:10</div>{NOTICE}<p id=pageFooter>0.2 s",
        f"<div id=onetrust-consent-sdk>Privacy</div>{NOTICE}<div class=widget-area>Recent</div>",
        f"<main>{NOTICE.replace('<p>', '<article><p>')}</article></main>",
        f"<header>{NOTICE.replace('<p>', '</header><main><p>')}</main>",
        f"<p>{'Bins are collected as usual. ' * 20}</p><main>{NOTICE}</main>",
    ],
)
def test_only_the_main_content_is_kept(page):
    assert html.read(page).text == TEXT


def test_lists_and_rows_keep_their_lines():
    page = """<p>Closed:<br>today</p><ul><li><p>Oak St<li>Eastside<ol><li>Elm St</ol></ul>
        <table><tr><th>Day<th>Street<tr><td rowspan=2>Monday<td><p>Pine St</p><tr><td>Main St</table>"""
    assert html.read(page).text == (
        "Closed:\ntoday\n\n- Oak St\n- Eastside\n- Elm St\n\nDay | Street\nMonday | Pine St\nMonday | Main St"
    )


@pytest.mark.parametrize(
    "metadata",
    [
        '<meta property="article:published_time" content="2026-03-02">',
        '<meta name="DC.Date" content="2026-03-02">',
        '<script type="application/ld+json">{"@graph": [{"datePublished": "2026-03-02"}]}</script>',
        '<time datetime="2026-05-05"></time><time itemprop="datePublished" datetime="2026-03-02"></time>',
    ],
)
def test_the_date_is_that_of_publication(metadata):
    assert html.read(metadata + NOTICE).published == "2026-03-02"


def test_a_selector_chooses_the_content():
    page = "<div class=a>One<div class=a>Two</div></div><p>Other<footer class=a>Three</footer>"
    assert (html.read(page, ".a").text, html.read(page, "#none").text) == ("One\nTwo\n\nThree", "")
    with pytest.raises(InputError, match="not a CSS selector"):
        html.read(page, "[[")


@pytest.mark.parametrize("piece", ["<div>", "<div/>", "<div></b>", "<li><dd>"])
def test_a_page_that_would_stall_the_parser_is_refused(piece):
    with pytest.raises(InputError, match="nested"):
        html.read(piece * 5000)


def test_a_pdfs_wrapped_lines_are_joined_and_its_lists_are_not():
    first = [
        "Water off",
        "",
        "For repairs to the main, the water will be off on Martin Luther",
        "King Boulevard between Oak Street and Elm Street, and in all the",
        "streets below:",
        "- Pine Street between 1st Avenue and 2nd Avenue, on the odd side",
        "- Main Street",
        "",
        "The works begin at nine in the morning on Tuesday, and will end",
    ]
    assert pdf.read(made.pdf([first, ["at five."]])).text.split("\n") == [
        *first[:2],
        " ".join(first[2:5]),
        *first[5:8],
        f"{first[8]} at five.",
    ]
    assert pdf.read(made.pdf([["Oak Street", "Elm Street"]])).text == "Oak Street\nElm Street"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (made.pdf([[]]), "scan"),
        (made.pdf([["x"]] * (pdf.MAX_PAGES + 1)), "201 pages, over the limit"),
        (made.pdf([["x"]])[:60], "damaged"),
    ],
    ids=["scan", "long", "cut"],
)
def test_an_unreadable_pdf_is_refused_with_its_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        pdf.read(data)
