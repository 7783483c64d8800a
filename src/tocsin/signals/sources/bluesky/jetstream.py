"""The WebSocket client of one Jetstream host. Its errors repeat nothing that the host said."""

import logging
import time
from collections.abc import Generator
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import urlencode, urlsplit

from tocsin._core.retry import parse_retry_after
from tocsin.errors import FeedError, RateLimitError
from tocsin.signals.sources.bluesky.frames import MICROSECONDS, POSTS

SECONDS_PER_CHUNK = 1.0
FRAMES_PER_CHUNK = 5000
LONGEST_SILENCE = 60
MAX_FRAME = 2**17

# The library logs frames when debugging, so it gets a logger that is attached to nothing.
_SILENT = logging.Logger(__name__, logging.CRITICAL + 1)


def read_jetstream(url: str, since: int | None) -> Generator[list[bytes], None, None]:
    """Yield frames as they arrive, about a second's worth at a time. It ends only by raising FeedError."""
    # These are slow to import, and only a running feed needs them.
    from websockets import ConnectionClosed, InvalidStatus, Subprotocol, WebSocketException
    from websockets.sync.client import connect

    from tocsin._core.http import CONNECT_TIMEOUT

    host, is_xrpc = urlsplit(url).hostname, "/xrpc/" in url
    query: dict[str, object] = (
        {"kinds": "commit", "collections": POSTS} if is_xrpc else {"wantedCollections": POSTS}
    )
    query["maxMessageSizeBytes"] = MAX_FRAME
    if since:
        # Always a time, because sequence numbers differ from host to host.
        query["cursor"] = since * MICROSECONDS
    frames, silence = list[bytes](), 0.0
    try:
        with connect(
            f"{url}?{urlencode(query)}",
            subprotocols=[Subprotocol("xrpc.v1.json")] if is_xrpc else None,
            open_timeout=CONNECT_TIMEOUT,
            close_timeout=1,
            max_size=8 * MAX_FRAME,
            logger=_SILENT,
        ) as socket:
            while silence < LONGEST_SILENCE:
                frames, deadline = [], time.monotonic() + SECONDS_PER_CHUNK
                with suppress(TimeoutError):
                    while len(frames) < FRAMES_PER_CHUNK and (left := deadline - time.monotonic()) > 0:
                        frames.append(socket.recv(left, decode=False))
                silence = 0 if frames else silence + SECONDS_PER_CHUNK
                yield frames
    except InvalidStatus as refusal:
        status = refusal.response.status_code
        wait = "".join(refusal.response.headers.get_all("Retry-After")[:1])
        if status == HTTPStatus.TOO_MANY_REQUESTS:
            raise RateLimitError(f"{host} answered {status}", parse_retry_after(wait)) from None
        raise FeedError(f"{host} answered {status}") from None
    except ConnectionClosed:
        if frames:
            yield frames
        raise FeedError(f"{host} closed the stream", cure="Tocsin replays it from the next host.") from None
    except (WebSocketException, OSError) as error:
        raise FeedError(f"cannot reach {host} ({type(error).__name__})") from None
    raise FeedError(f"{host} sent nothing for {LONGEST_SILENCE} seconds")
