"""Getting bytes as a guest: where robots.txt allows, slowly, and never led to a private address."""

from collections.abc import Mapping

import httpx
from protego import Protego

from tocsin._core.http import Http, Reply, is_public
from tocsin._core.retry import Pacer
from tocsin.documents import decode
from tocsin.errors import FeedError, StatusError

MAX_SIZE = 32 * 2**20
MAX_ROBOTS = 2**19
MAX_DELAY = 60
AGENT = "Tocsin"


class Session:
    """The requests of one source in one run."""

    def __init__(
        self, http: Http, pace: Pacer, watched: str, delay: float, is_offline: bool, referer: str = ""
    ) -> None:
        self._own_headers = {"Referer": referer} if referer else {}  # for the watched host alone
        self._http, self._pace, self._delay, self._is_offline = http, pace, delay, is_offline
        self._watched, self._began = _parsed(watched), pace.clock()
        self.requests = 0  # not counting those for robots.txt
        self._robots: dict[str, Protego] = {}
        self._closed: dict[str, str] = {}  # the sites that are left alone for this run, and why

    @property
    def seconds(self) -> float:
        return self._pace.clock() - self._began

    def get(
        self, url: str, headers: Mapping[str, str] | None = None, form: Mapping[str, str] | None = None
    ) -> Reply:
        """Raises StatusError for an error status, and FeedError for any other fault."""
        address = _parsed(url)
        self._admit(address)
        asked = self._rules(address).crawl_delay(AGENT) or 0
        self._pace.wait(address.host, max(self._delay, min(asked, MAX_DELAY)))
        self.requests += 1
        own = self._own_headers if address.host == self._watched.host else {}
        try:
            return self._http.exchange(url, {**own, **(headers or {})}, form, MAX_SIZE, self._admit)
        except StatusError as error:
            if error.status == httpx.codes.TOO_MANY_REQUESTS:
                self._closed[_site(address)] = str(error)
            raise

    def allows(self, url: str) -> bool:
        """Tell whether the address may be asked for at all."""
        try:
            self._admit(_parsed(url))
        except FeedError:
            return False
        return True

    def _admit(self, url: httpx.URL) -> None:
        self._guard(url)
        if not self._rules(url).can_fetch(str(url), AGENT):
            raise FeedError(f"the robots.txt of {url.host} forbids this page; ask its owner to allow {AGENT}")

    def _guard(self, url: httpx.URL) -> None:
        """Another port of the watched host is another service."""
        if url.scheme not in ("http", "https") or url.userinfo:
            raise FeedError("a link is followed only if it is http(s) and holds no login")
        if url.host == self._watched.host and url.port in (None, self._watched.port):
            return
        if self._is_offline:
            raise FeedError(f"{url.host} is not asked offline; leave out --offline")
        try:
            if not is_public(url.host):
                raise FeedError(
                    f"{url.host} is a private address and not the watched one; it is not followed"
                )
        except (OSError, UnicodeError):
            raise FeedError(f"cannot reach {url.host} (no such host)") from None

    def _rules(self, url: httpx.URL) -> Protego:
        """As in RFC 9309: a missing file allows everything, and one that cannot be reached nothing."""
        site = _site(url)
        if site not in self._robots and site not in self._closed:
            self._pace.wait(url.host, self._delay)
            try:
                body = self._http.exchange(f"{site}/robots.txt", {}, None, MAX_SIZE, self._guard).body
                self._robots[site] = Protego.parse(decode(body[:MAX_ROBOTS]))
            except FeedError as error:
                if isinstance(error, StatusError) and error.status < 500 and error.status != 429:
                    self._robots[site] = Protego()
                else:
                    self._closed[site] = f"{error} when asked for robots.txt"
        if site in self._closed:
            raise FeedError(self._closed[site])
        return self._robots[site]


def _parsed(url: str) -> httpx.URL:
    try:
        address = httpx.URL(url)
        if address.host and (address.port or 0) in range(2**16):
            return address
    except (httpx.InvalidURL, ValueError):
        pass
    raise FeedError("that is not a web address; check its spelling")


def _site(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"
