"""The listening socket, and running an ASGI app on it with Uvicorn."""

import os
import signal
import socket
from collections.abc import Callable
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from tocsin.errors import ConfigError

_REACHED_AT = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def listen(host: str, port: int) -> socket.socket:
    """Open the socket before the app starts, so that a port of 0 is known and a busy one is a plain error."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise ConfigError(
            f"cannot listen on {host}, port {port}: {cause}; choose another --port or --host"
        ) from None
    # Connections inherit this. Without it, each small reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    """Return the URL at which this machine reaches the socket."""
    address, port = listener.getsockname()[:2]
    host = _REACHED_AT.get(address, address)
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def run(
    app: ASGIApp, listener: socket.socket, on_ready: Callable[[str], None], grace: int = 5, **options: Any
) -> None:
    """Serve until SIGTERM or Ctrl+C, then give requests `grace` seconds to end. `options` are Uvicorn's."""
    server = uvicorn.Server(
        uvicorn.Config(
            app,
            log_config=None,
            access_log=False,  # a URL says which places somebody looks at
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=grace,
            **options,
        )
    )
    # Uvicorn handles these only while it runs, and then raises them again. Neither before nor after may they
    # kill the process, or the store would not be closed.
    former = {number: signal.signal(number, server.handle_exit) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        on_ready(url_of(listener))
        server.run([listener])
    finally:
        for number, handler in former.items():
            signal.signal(number, handler)
