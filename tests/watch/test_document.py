import hashlib

import pytest

from tocsin.watch import document


@pytest.mark.parametrize(
    "saved",
    [
        b"# A\n\nb",
        b"\xef\xbb\xbf# A \t\r\n\r\nb\r\n",
        b"---\r\ntitle: x\r\n---\r\n# A\n\nb",
        b"---\rtitle: x\r---\r# A\r\rb\r",
        "\n\n# A\n  \nb  ",
    ],
)
def test_how_a_file_was_saved_is_no_part_of_it(saved):
    assert document.digest(document.normalise(saved)) == hashlib.sha256(b"# A\n\nb").hexdigest()


def test_front_matter_that_never_closes_is_text():
    assert document.normalise("---\na: b --- c") == "---\na: b --- c"


def test_plain_text_keeps_only_the_words():
    text = "# A-b\n```\ncode\n```\n> *c* `d` ![no](e.png) [f](http://x/(y)) | ~g~"
    assert document.plain_text(text) == "A b c d f g"


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("---\ntitle: No\n# nor this\n---\n## Two\n# One {#anchor} <!-- note -->\r\n", "One"),
        ('---\ntitle: "项目: A"\n---\n```\n# comment\n```', "项目: A"),
        ("~~~sh\n# comment\n~~~\n# One", "One"),
        ("words", "CMU MS CS"),
    ],
)
def test_titles(text, title):
    assert document.find_title(text, "docs/CMU%20MS-_CS.md") == title
