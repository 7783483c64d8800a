"""The file that holds the user's Telegram login."""

import os
import tempfile
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import msgspec

from tocsin.errors import RefusedError, StoreError

FILE = "telegram-login.json"
LOG_IN = "Run `tocsin telegram login`."
INSTALL = "Install Telethon: run `pip install '.[telegram]'` in a clone of Tocsin."

# Puts a question to the user, and is told whether the answer is a secret.
Ask = Callable[[str, bool], str]


class Login(msgspec.Struct, frozen=True):
    """What it takes to connect as the user. It is a secret, so it never prints."""

    api_id: int
    session: str  # Telethon's string session: a server's address and a key, and no peers

    def __repr__(self) -> str:
        return "Login(...)"


def missing_setup(options: object, directory: Path) -> str | None:
    """Say what the user must still do before Telegram can be read, if anything."""
    if not find_spec("telethon"):
        return f"{INSTALL} Then run `tocsin telegram login`."
    if not (directory / FILE).is_file():
        return f"Get an API id and hash at my.telegram.org. {LOG_IN}"
    return None


def save(directory: Path, login: Login) -> Path:
    """Write the login to the data directory, and return its path."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        # Made with mode 0600, so the key is never readable by others, even for a moment.
        descriptor, draft = tempfile.mkstemp(dir=directory, prefix=f".{FILE}.")
        with os.fdopen(descriptor, "wb") as file:
            file.write(msgspec.json.encode(login))
        return Path(draft).replace(directory / FILE)
    except OSError as error:
        raise StoreError(
            f"cannot write {directory / FILE} ({error.strerror}); choose another --data"
        ) from None


def read(directory: Path) -> Login:
    try:
        return msgspec.json.decode((directory / FILE).read_bytes(), type=Login)
    except (OSError, ValueError, msgspec.DecodeError):
        raise RefusedError(f"{FILE} cannot be read", cure=LOG_IN) from None
