"""The three providers of the media search, on loopback."""

import tomllib

from tests.support import bluesky, doc
from tests.support.telegram import Telegram
from tocsin.signals.sources.registry import registered


class Providers:
    def __init__(self, stand_in):
        self._url = stand_in.url
        self.gdelt, self.bluesky, self.telegram = doc.Feed(stand_in), bluesky.Search(stand_in), Telegram()
        self.telegram.channels |= {"first_desk": [], "second_desk": []}

    def set_up(self, directory):
        """Writes a `tocsin.toml` in which polling is paused and every source's endpoint is the stand-in."""
        sources = {name: self._endpoints(source.options()) for name, source in registered().items()}
        sources["gdelt"] |= tomllib.loads(self.gdelt.config)
        sources["bluesky"] |= tomllib.loads(self.bluesky.config) | {"urls": [f"ws{self._url[4:]}/unused"]}
        sources["telegram"]["channels"] = list(self.telegram.channels)
        lines = ["paused = true"] + [
            f"sources.{name}.{key} = {value!r}"
            for name, table in sources.items()
            for key, value in table.items()
        ]
        directory.mkdir(exist_ok=True)
        (directory / "tocsin.toml").write_text("\n".join(lines))
        self.telegram.log_in(directory)
        return directory

    def close(self):
        self.telegram.close()

    def _endpoints(self, options):
        return {key: f"{self._url}/unused" for key in options.__struct_fields__ if key.endswith("url")}
