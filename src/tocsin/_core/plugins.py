"""Loads what installed packages add to Tocsin through entry points. See docs/plugins.md."""

from collections.abc import Iterable
from importlib.metadata import entry_points
from typing import Protocol, TypeVar

from tocsin.errors import ConfigError


class _Named(Protocol):
    @property
    def name(self) -> str: ...


_Plugin = TypeVar("_Plugin", bound=_Named)


def load_plugins(group: str, kind: type[_Plugin], built_in: Iterable[_Plugin]) -> dict[str, _Plugin]:
    """Return the built-in objects and then those of an entry point group, by name.

    A plugin that cannot be imported, is not a `kind` or repeats a name raises ConfigError. Skipping it
    would make a source that is no longer read look like one that has nothing to report.
    """
    found = {each.name: each for each in built_in}
    for entry in sorted(entry_points(group=group), key=lambda entry: entry.name):
        try:
            plugin = entry.load()
        except Exception as error:
            raise _broken(entry.value, f"does not load ({' '.join(str(error).split())})") from error
        if not isinstance(plugin, kind):
            raise _broken(entry.value, f"is not a {kind.__name__}")
        if plugin.name in found:
            raise _broken(entry.value, f"has the name {plugin.name!r}, which is taken")
        found[plugin.name] = plugin
    return found


def _broken(plugin: str, fault: str) -> ConfigError:
    return ConfigError(f"the plugin {plugin} {fault}; correct or uninstall it")
