"""Who may reach the server, decided from where it listens."""

import hmac
import ipaddress
import logging
import os
import secrets
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from tocsin._core import clock as times
from tocsin.config import ServerOptions
from tocsin.errors import ConfigError

SHORTEST_TOKEN = 16

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class Policy:
    host: str = "127.0.0.1"
    public_url: str = ""
    public_view: bool = False
    token: str = field(default="", repr=False)
    local_key: str = field(default_factory=secrets.token_urlsafe, repr=False)

    def __post_init__(self) -> None:
        if not self.token and (self.public_url or not self.is_loopback):
            raise ConfigError(
                f"others could reach {self.public_url or self.host}, so it needs a token; "
                "set TOCSIN_TOKEN to a long random secret"
            )

    @classmethod
    def of(cls, options: ServerOptions, host: str | None = None) -> "Policy":
        token = os.environ.get("TOCSIN_TOKEN", "").strip()
        return cls(host or options.host, options.public_url, options.public_view, token)

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    @property
    def weakness(self) -> str | None:
        if 0 < len(self.token) < SHORTEST_TOKEN:
            return f"The token can be guessed; set TOCSIN_TOKEN to {SHORTEST_TOKEN} or more random characters"
        return None

    @property
    def path_prefix(self) -> str:
        return urlsplit(self.public_url).path.rstrip("/")

    def allows_host(self, header: str) -> bool:
        """On loopback, any other name is a web page that has pointed its own DNS at us."""
        try:
            name = urlsplit(f"//{header}").hostname
        except ValueError:
            return False
        known = (*_LOOPBACK_NAMES, self.host, urlsplit(self.public_url).hostname)
        return name is not None and (name in known or not self.is_loopback)

    def allows_origin(self, origin: str, host_header: str) -> bool:
        public = urlsplit(self.public_url)
        own = (f"http://{host_header}", f"https://{host_header}", f"{public.scheme}://{public.netloc}")
        return origin.lower() in map(str.lower, own)

    def is_token(self, given: str) -> bool:
        return bool(self.token) and hmac.compare_digest(given.encode(), self.token.encode())

    def is_local_key(self, given: str) -> bool:
        return hmac.compare_digest(given.encode(), self.local_key.encode())


# JOINED: The browsers that are signed in. The server keeps the list, so that signing out ends a sign-in for good.


log = logging.getLogger(__name__)

COOKIE = "tocsin_login"
COOKIE_SECONDS = 30 * times.DAY
FILE = "cookie.key"


class SignIns:
    """Holds a digest and an expiry for each cookie, so that the file lets nobody in.

    The token is the key of the digests, so a new token signs everybody out.
    """

    def __init__(self, directory: Path, token: str, clock: times.Clock = times.now) -> None:
        self._path, self._token, self._clock = directory / FILE, token, clock
        self._lock = threading.Lock()
        try:
            self._expiries = msgspec.json.decode(self._path.read_bytes(), type=dict[str, int])
        except (OSError, msgspec.DecodeError):  # everybody signs in again
            self._expiries = {}

    def __contains__(self, cookie: str) -> bool:
        return self._expiries.get(self._digest(cookie), 0) > self._clock()

    def begin(self) -> str:
        """Records a new sign-in and returns its cookie."""
        cookie, now = secrets.token_urlsafe(), self._clock()
        with self._lock:
            current = {digest: expiry for digest, expiry in self._expiries.items() if expiry > now}
            self._expiries = current | {self._digest(cookie): now + COOKIE_SECONDS}
            self._save()
        return cookie

    def end(self, cookie: str) -> None:
        """Ends the sign-in of this cookie, if there is one, and no other."""
        with self._lock:
            if self._expiries.pop(self._digest(cookie), None):
                self._save()

    def _digest(self, cookie: str) -> str:
        return hmac.new(self._token.encode(), cookie.encode(), "sha256").hexdigest()

    def _save(self) -> None:
        draft = self._path.with_name(f".{FILE}.new")
        try:
            with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(msgspec.json.encode(self._expiries))
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self._path)
        except OSError as error:
            # A full disk must neither lock the operator out nor leave an ended sign-in in the old list.
            log.warning("Cannot write %s (%s), so a restart signs everybody out.", self._path, error.strerror)
            with suppress(OSError):
                self._path.unlink()
