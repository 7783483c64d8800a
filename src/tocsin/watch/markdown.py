"""Normalises Markdown, so that the editor which saved it makes no difference, and reads its title."""

import hashlib
import re
from pathlib import PurePosixPath
from urllib.parse import unquote

PREVIEW_LENGTH = 700

_FRONT_MATTER = re.compile(r"\A---.*?\n---", re.DOTALL)
_FENCED = re.compile(r"```.*?```|^~~~.*?^~~~", re.DOTALL | re.MULTILINE)
# Brackets do not nest here, which keeps a text full of unclosed ones quick.
_LINK = r"\[([^\[\]]*)\]\((?:[^()]|\([^()]*\))*+\)"
_IMAGES, _LINKS = re.compile(f"!{_LINK}"), re.compile(_LINK)
_INLINE_CODE = re.compile(r"`([^`]*)`")
_MARKS = re.compile(r"[#>*_|~-]")
_HEADING = re.compile(r"^#[ \t]+(.+)", re.MULTILINE)
_TITLE_LINE = re.compile(r"^title:(.+)", re.MULTILINE | re.IGNORECASE)
_ASIDES = re.compile(r"\{ *#[^{}]*\}|<!--.*?(-->|$)")


def decode(body: bytes | str) -> str:
    """Decode UTF-8, dropping a byte order mark and converting old Macintosh line ends."""
    text = (body.decode() if isinstance(body, bytes) else body).removeprefix("\ufeff")
    return text if "\n" in text else text.replace("\r", "\n")


def normalise(body: bytes | str) -> str:
    """Return the text without front matter and trailing spaces. Other bytes than UTF-8 raise UnicodeError."""
    return trim(_FRONT_MATTER.sub("", decode(body)))


def trim(text: str) -> str:
    """Remove the white space around a text and at the ends of its lines."""
    return "\n".join(line.rstrip(" \t") for line in text.replace("\r\n", "\n").split("\n")).strip()


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def plain_text(normalised: str) -> str:
    """Return the words of a normalised text on one line, without markup, images and code blocks."""
    text = _IMAGES.sub(" ", _FENCED.sub(" ", normalised))
    text = _LINKS.sub(r"\1", _INLINE_CODE.sub(r"\1", text))
    return " ".join(_MARKS.sub(" ", text).split())


def title(text: str, path: str) -> str:
    """Return the first heading, or else a `title:` line as in front matter, or else the file's name."""
    heading = _HEADING.search(_FENCED.sub("", _FRONT_MATTER.sub("", text)))
    if heading and (found := _ASIDES.sub("", heading[1]).strip()):
        return found
    if (line := _TITLE_LINE.search(text)) and (
        found := _ASIDES.sub("", line[1]).strip().strip("\"'").strip()
    ):
        return found
    return re.sub(r"[-_]+", " ", unquote(PurePosixPath(path).stem)).strip()
