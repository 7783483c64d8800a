"""Ready sets of sources, one TOML file each."""

from pathlib import Path
from typing import Any

import msgspec

from tocsin.errors import InputError

_FOLDER = Path(__file__).parent


class Preset(msgspec.Struct, frozen=True):
    sources: list[dict[str, Any]]
    common: dict[str, Any] = {}  # fields of every source
    catalog: str = ""

    def fields(self, given: dict[str, Any]) -> list[dict[str, Any]]:
        """All of its sources or, given a name, that one alone. What is given wins."""
        name = str(given.get("name", "")).lower()
        chosen = [each for each in self.sources if name in ("", each["name"].lower())]
        if not isinstance(options := given.get("options", {}), dict):
            raise InputError("`options` must be an object; docs/reference/websites.md lists them")
        return [
            self.common | each | given | {"options": each.get("options", {}) | options}
            for each in chosen or [{}]
        ]


def names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def city_settings(name: str) -> dict[str, Any]:
    """Return the settings that `city add --preset NAME` starts from."""
    if name.lower() != "sofia":
        raise InputError(f"there is no preset {name!r}; choose from sofia")
    return dict(
        msgspec.toml.decode((_FOLDER.parents[1] / "streets/importing/presets/sofia.toml").read_bytes())
    )


def load(name: str) -> Preset:
    if name.lower() not in names():
        raise InputError(f"there is no preset {name!r}; choose from {', '.join(names())}")
    return msgspec.toml.decode((_FOLDER / f"{name.lower()}.toml").read_bytes(), type=Preset)
