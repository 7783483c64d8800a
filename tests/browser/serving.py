"""Serves a data directory from a thread of the test process.

A process of its own would load the geography and the language packs again for every server. Tests of
commands that reach a running server use the `launch` fixture instead.
"""

import threading
from contextlib import contextmanager

import httpx
import uvicorn

from tocsin.app.scheduler import Scheduler
from tocsin.app.workspace import Workspace
from tocsin.web.app import create_app
from tocsin.web.auth import Policy
from tocsin.web.listener import listen, url_of
from tocsin.web.site import Site

TOKEN = "a-long-enough-token-for-the-tests"
OPERATOR = {"extra_http_headers": {"Authorization": f"Bearer {TOKEN}"}}


@contextmanager
def serving(data, *, offline=True, **policy):
    """Yield the URL of a server with this `Policy`. Its background jobs run only if it is offline."""
    data.mkdir(exist_ok=True)
    with Workspace(data) as workspace, listen("127.0.0.1", 0) as listener:
        workspace.offline = offline
        app = create_app(Site(workspace, Scheduler(workspace), Policy(**policy)))
        server = uvicorn.Server(
            uvicorn.Config(app, lifespan="on" if offline else "off", log_config=None, ws="none")
        )
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield url_of(listener)
        finally:
            server.should_exit = True
            thread.join()


def operator_api(url):
    headers = OPERATOR["extra_http_headers"]
    return httpx.Client(base_url=f"{url}api/v1", headers=headers, timeout=60, trust_env=False)
