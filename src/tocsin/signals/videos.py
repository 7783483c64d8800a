"""Recognition of video links, and the embedded players of the sites that have one."""

import re
from contextlib import suppress
from urllib.parse import SplitResult, urlsplit

HOSTS = (
    "dailymotion.com",
    "rumble.com",
    "streamable.com",
    "tiktok.com",
    "twitch.tv",
    "vimeo.com",
    "youtu.be",
    "youtube.com",
)
FILE_ENDINGS = (".mp4", ".webm", ".mov", ".m4v", ".m3u8")
MAX_URL = 2048

_YOUTUBE = "https://www.youtube-nocookie.com/embed/{}?autoplay=1"
# A site, the video's id in a link's path and query, and the published player. Only the id is passed on.
# Dailymotion is absent, since it refuses an embed that names no partner's player.
_PLAYERS = (
    ("youtube.com", r"/(?:watch\?(?:.*&)?v=|shorts/|live/|embed/)([\w-]{11})(?![\w-])", _YOUTUBE),
    ("youtu.be", r"/([\w-]{11})(?![\w-])", _YOUTUBE),
    ("vimeo.com", r"/(?:video/)?(\d+)/?\?", "https://player.vimeo.com/video/{}?autoplay=1&dnt=1"),
    ("tiktok.com", r"/@[^/]*/video/(\d+)", "https://www.tiktok.com/player/v1/{}?autoplay=1"),
    ("streamable.com", r"/(?:e/)?([a-z0-9]+)/?\?", "https://streamable.com/e/{}?autoplay=1"),
    ("t.me", r"/(\w+/\d+)\?", "https://t.me/{}?embed=1"),
)


def is_video(url: str) -> bool:
    """Return whether a link leads to a video file or to a known video site."""
    return is_file(url) or any(_is_on(_parts(url), site) for site in HOSTS)


def is_file(url: str) -> bool:
    return _parts(url).path.lower().endswith(FILE_ENDINGS)


def player(url: str) -> str | None:
    """Return the address of the site's embedded player for a link, or None if there is none."""
    parts = _parts(url)
    for site, pattern, address in _PLAYERS:
        if _is_on(parts, site) and (found := re.match(pattern, f"{parts.path}?{parts.query}", re.A)):
            return address.format(found[1])
    return None


def _parts(url: str) -> SplitResult:
    """Split a link. The parts are empty unless it is http(s) and a browser would find that host in it."""
    if len(url) <= MAX_URL and url.isprintable() and re.match(r"(?i)https?://[^/?#@\\\s]+([/?#]|$)", url):
        with suppress(ValueError):
            return urlsplit(url)
    return urlsplit("")


def _is_on(parts: SplitResult, site: str) -> bool:
    return f".{parts.hostname}".endswith(f".{site}")
