"""Print the server's OpenAPI document. `npm run types` makes the front end's types from it."""

import json
import tempfile
from pathlib import Path

from tocsin.app.scheduler import Scheduler
from tocsin.app.workspace import Workspace
from tocsin.web.app import create_app
from tocsin.web.auth import Policy
from tocsin.web.dependencies import Site

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, Workspace(Path(directory)) as workspace:
        print(json.dumps(create_app(Site(workspace, Scheduler(workspace), Policy())).openapi()))
