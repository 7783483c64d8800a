"""The vocabulary files of chatter, bundled and the user's. docs/reference/chatter.md explains each list."""

import re
from collections.abc import Iterable
from itertools import product
from pathlib import Path
from typing import Annotated

import msgspec

from tocsin.config import Options, read_toml
from tocsin.signals.chatter.words import key_of

BUNDLED = Path(__file__).parent / "data"
USER_FOLDER = "chatter"

Entries = tuple[Annotated[str, msgspec.Meta(pattern=r"[^\W_]", max_length=200)], ...]


class Topic(Options, frozen=True):
    """The keywords of a topic, by how surely they name it, and the cues that confirm them."""

    words: Entries = ()
    figurative: Entries = ()
    loose: Entries = ()
    cues: Entries = ()


class Places(Options, frozen=True):
    """More spellings of places, and how much context the doubtful names need."""

    aliases: dict[str, Entries] = msgspec.field(default_factory=dict)
    demonyms: dict[str, Entries] = msgspec.field(default_factory=dict)
    plain: Entries = ()
    personal: Entries = ()
    everyday: Entries = ()
    never: Entries = ()
    generic: Entries = ()


class Context(Options, frozen=True):
    """Words around a name or a keyword that say how to read it."""

    idioms: Entries = ()
    similes: Entries = ()
    news: Entries = ()
    off_topic: Entries = ()
    first_person: Entries = ()
    links: Entries = ()
    before_place: Entries = ()
    before_name: Entries = ()
    after_place: Entries = ()
    named_after: Entries = ()
    in_hashtags: Entries = ()
    named_storms: Entries = ()


class Vocabulary(Options, frozen=True):
    """The contents of one file."""

    topics: dict[Annotated[str, msgspec.Meta(pattern=r"^[a-z][a-z0-9_]*$")], Topic] = msgspec.field(
        default_factory=dict
    )
    places: Places = Places()
    context: Context = Context()


def files(directory: Path | None) -> list[Path]:
    """Return the bundled files, and then those of this data directory."""
    folders = [BUNDLED, directory / USER_FOLDER] if directory else [BUNDLED]
    return [path for folder in folders for path in sorted(folder.glob("[!.]*.toml"))]


def read(path: Path) -> Vocabulary:
    return read_toml(path, Vocabulary, "docs/reference/chatter.md")


def spellings(entry: str) -> list[str]:
    """Expand an entry: `a|the riot+` is "a riot", "a riots", "the riot" and "the riots"."""
    choices = (
        [form for word in slot.split("|") for form in (word.removesuffix("+"), _plural(word))]
        for slot in entry.split()
    )
    return [" ".join(words) for words in product(*map(dict.fromkeys, choices))]


def keys(entries: Iterable[str]) -> set[str]:
    """Return the key of every spelling of these entries."""
    return {key_of(spelling) for entry in entries for spelling in spellings(entry)} - {""}


def context(vocabularies: Iterable[Vocabulary], name: str) -> set[str]:
    """Return the keys in one list of `[context]`, from all the files."""
    return keys(entry for each in vocabularies for entry in getattr(each.context, name))


def _plural(word: str) -> str:
    return re.sub(r"(?<=[sxo])\+$|(?<=[cs]h)\+$", "es", word).replace("+", "s")
