"""The manual stays true to the program."""

import re
from pathlib import Path

import msgspec
import pytest

from scripts import command_reference
from tocsin.config import Config
from tocsin.signals.sources.registry import registered

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text("utf-8") for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])}
MANUAL = "\n".join(text for path, text in PAGES.items() if path.name != "CHANGELOG.md")


def options_of(kind):
    if isinstance(kind, msgspec.inspect.DictType):
        yield from options_of(kind.value_type)
    for field in getattr(kind, "fields", ()):
        yield field.encode_name
        yield from options_of(field.type)


def anchors(text):
    headings = re.findall(r"^#+ (.+)", text, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_command_reference_is_the_programs():
    assert PAGES[ROOT / "docs/reference/commands.md"] == command_reference.page(), "run `make reference`"


def test_every_option_is_described():
    tables = [Config, *(source.options for source in registered().values())]
    names = {name for table in tables for name in options_of(msgspec.inspect.type_info(table))}
    described = set(re.findall(r"(\w+) = ", MANUAL)) | set(re.findall(r"[`\[](\w+)[`\].]", MANUAL))
    assert names - described - {"directory"} == set()


def test_the_stated_defaults_are_the_defaults():
    (stated,) = re.findall(r"```toml\n(.*?)```", PAGES[ROOT / "docs/reference/configuration.md"], re.DOTALL)
    assert msgspec.structs.replace(msgspec.toml.decode(stated, type=Config), feeds={}) == Config()


def test_the_variables_listed_are_the_variables_read():
    variable = re.compile(r"\bTOCSIN_[A-Z_]*[A-Z]\b")
    read = {name for path in ROOT.glob("src/**/*.py") for name in variable.findall(path.read_text("utf-8"))}
    listed = PAGES[ROOT / "docs/reference/configuration.md"] + PAGES[ROOT / "docs/reference/commands.md"]
    assert read == set(variable.findall(listed))


@pytest.mark.parametrize("path", PAGES, ids=lambda path: str(path.relative_to(ROOT)))
def test_links_lead_somewhere(path):
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", PAGES[path]):
        linked = (path.parent / target).resolve() if target else path
        assert linked.exists(), target
        assert not anchor or anchor in anchors(PAGES[linked]), anchor


def test_the_index_names_every_page():
    linked = set(re.findall(r"\]\(([\w/-]+\.md)", PAGES[ROOT / "docs/index.md"]))
    assert linked | {"index.md"} == {
        str(path.relative_to(ROOT / "docs")) for path in ROOT.glob("docs/**/*.md")
    }


def test_the_pages_that_the_source_names_exist():
    files = [
        path for pattern in ("src/**/*.py", "src/**/*.toml", "scripts/**/*.py") for path in ROOT.glob(pattern)
    ]
    named = {name for path in files for name in re.findall(r"docs/[\w/-]+\.md", path.read_text("utf-8"))}
    assert named and [name for name in named if not (ROOT / name).exists()] == []


def test_the_files_that_the_architecture_names_exist():
    named = re.findall(r"`([\w/]+/(?:\w+\.py)?)`", PAGES[ROOT / "docs/architecture.md"])
    assert named and [name for name in named if not (ROOT / "src/tocsin" / name).exists()] == []
