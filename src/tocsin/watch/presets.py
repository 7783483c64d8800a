"""Presets, which are ready sets of sources, and the readers that they bring. Plugins may import this."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple, Protocol

from tocsin._core.plugins import load_plugins
from tocsin.errors import InputError


class Item(NamedTuple):
    """One member of a `json` source's list, which becomes one document."""

    fields: dict[str, Any]
    geometry: Any = None  # GeoJSON in WGS84


class ItemList(NamedTuple):
    """What a publisher lists now. If the list `is_complete`, an item that is missing was taken down."""

    items: Sequence[Item]
    is_complete: bool = True
    withdrawn: Sequence[str] = ()  # the ids of items that an incomplete list says are gone


class Page(Protocol):
    """The reply from a source's address, as a layout's reader is given it."""

    url: str  # after redirects
    text: str

    def fetch_json(self, url: str, form: Mapping[str, str] | None = None) -> Any:
        """Fetch JSON by GET or, with a form, by POST, at the source's pace and as robots.txt allows."""


Layout = Callable[[Page], ItemList]  # raises InputError if the page is not as it expects


@dataclass(frozen=True)
class Preset:
    """What `watch add --preset NAME` adds, and what `city add --preset NAME` starts from."""

    name: str
    sources: Sequence[Mapping[str, Any]]  # each with the JSON fields of `watch add`
    common: Mapping[str, Any] = field(default_factory=dict)  # fields of every source
    layouts: Mapping[str, Layout] = field(default_factory=dict)  # by the value of the option `layout`
    city: Mapping[str, Any] = field(default_factory=dict)  # timezone, language, area, name_properties
    catalog: str = ""  # it is set only if there is none yet

    def source_fields(self, given: Mapping[str, Any]) -> list[dict[str, Any]]:
        """Return the fields of all its sources, or of the one that `given` names. The given fields win."""
        name = str(given.get("name", "")).lower()
        chosen = [each for each in self.sources if name in ("", each["name"].lower())]
        if not isinstance(options := given.get("options", {}), dict):
            raise InputError("`options` must be an object; docs/reference/websites.md lists them")
        return [
            {**self.common, **each, **given, "options": each.get("options", {}) | options}
            for each in chosen or [{}]
        ]


# Three collections of write-ups of graduate programs, matched to the OpenSIST catalog.
OPENSIST = Preset(
    "opensist",
    catalog="opensist",
    common={
        "type": "git",
        "filter": {
            "skip_names": ["readme.md"],
            "min_length": 120,
            "keywords": [
                *("项目", "申请", "录取", "课程", "就业", "学费"),
                *("master", "phd", "computer science", "mscs", "mcs"),
            ],
        },
    },
    sources=[
        {
            "name": "OpenCS",
            "url": "https://github.com/opencsapp/opencsapp.github.io",
            "branch": "master",
            "roots": ["docs"],
            "exclude": ["assets", "overrides", "site", ".github"],
            "license_label": "CC BY-NC-SA 4.0",
        },
        {
            "name": "GlobalCS",
            "url": "https://github.com/Global-CS-application/global-cs-application.github.io",
            "branch": "main",
            "roots": ["docs"],
            "exclude": ["assets", "overrides", "site", ".idea"],
            "license_label": "CC BY-NC-SA 4.0",
        },
        {
            "name": "CSGrad",
            "url": "https://github.com/csms-apply/csgrad",
            "branch": "main",
            "roots": ["docs", "content", "src/pages"],
            "exclude": ["node_modules", ".next", ".docusaurus", "build", "static", ".github"],
            "license_label": "CHECK_SOURCE_LICENSE",  # it shows a CC BY-NC-SA 4.0 badge, but has no licence
        },
    ],
)


@cache
def registered() -> dict[str, Preset]:
    """Return the built-in presets and those of plugins, by name."""
    return load_plugins("tocsin.notice_sources", Preset, [OPENSIST])


def load(name: str) -> Preset:
    """Return the preset of this name, in any letter case."""
    return _named(name, list(registered().values()))


def city_settings(name: str) -> dict[str, Any]:
    """Return the settings that `city add --preset NAME` starts from."""
    return dict(_named(name, [each for each in registered().values() if each.city]).city)


def layout(name: str) -> Layout:
    """Return the reader that a preset brings for this value of the option `layout`."""
    layouts = {key: read for each in registered().values() for key, read in each.layouts.items()}
    if name not in layouts:
        known = ", ".join(layouts) or "none"
        raise InputError(f"no plugin reads the layout {name!r}; install its plugin, or choose from {known}")
    return layouts[name]


def _named(name: str, presets: Sequence[Preset]) -> Preset:
    for preset in presets:
        if preset.name.lower() == name.lower():
            return preset
    known = ", ".join(sorted(each.name for each in presets)) or "none"
    raise InputError(f"there is no preset {name!r}; choose from {known}")
