"""Runs an app on a socket until it is told to stop."""

import os
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from tocsin.errors import ConfigError

_REACHED_AT = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def listen(host: str, port: int) -> socket.socket:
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
    address, port = listener.getsockname()[:2]
    host = _REACHED_AT.get(address, address)
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def run(
    app: ASGIApp, listener: socket.socket, on_ready: Callable[[str], None], grace: int = 5, **options: Any
) -> None:
    """On SIGTERM or Ctrl+C, requests under way get `grace` seconds to finish. `options` are Uvicorn's."""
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
    # Uvicorn raises the signal again when it has stopped. As an exception, it lets the store close.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        on_ready(url_of(listener))
        server.run([listener])
