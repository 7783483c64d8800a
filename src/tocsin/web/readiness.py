"""The checks of `tocsin doctor` on whether `serve` could start safely and show its pages."""

from functools import partial
from pathlib import Path

from tocsin import config
from tocsin.app import access
from tocsin.app.doctor import Check, CheckWarning
from tocsin.errors import ConfigError
from tocsin.web.auth import Policy

_SCRIPT = Path(__file__).with_name("static") / "map.js"


def checks(directory: Path) -> list[Check]:
    return [Check("pages", _check_pages), Check("server", partial(_check_server, directory))]


def _check_pages() -> str:
    if not _SCRIPT.exists():
        raise ConfigError("the front end is not built; run `make install` in the clone, or install a wheel")
    return "They are built"


def _check_server(directory: Path) -> str:
    # A running server has passed this test, with a token that this shell need not know.
    if (directory / access.SERVER_FILE).exists():
        with access.lock_or_find_server(directory) as server:
            if server:
                return f"It is running at {server.url}"
    policy = Policy.from_options(config.load(directory).server)
    if not policy.token:
        return "Only this machine can reach it"
    if policy.weakness:
        raise CheckWarning(policy.weakness)
    return "Anyone can see the public view" if policy.public_view else "Everything needs the token"
