import os
import shutil
from datetime import datetime, timedelta
from types import SimpleNamespace
from urllib.parse import urlsplit

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser import waves
from tests.browser.screen import FRAMES, SCALE
from tests.support import town
from tests.support.gdelt import row, write_zip
from tests.support.program import run
from tocsin.app.notices import Notices
from tocsin.notices.document import SourceDocument

TOKEN = "a-long-enough-token-for-the-tests"
CHROMIUM_NAMES = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"]
CHROMIUM_ARGS = [
    "--enable-unsafe-swiftshader",  # WebGL without a GPU
    "--disable-gpu-compositing",
    "--disable-background-networking",
    # A test's page is too short-lived to repay optimised code or frequent garbage collection.
    "--js-flags=--no-turbofan --single-threaded --min-semi-space-size=64",
]


@pytest.fixture(scope="package")
def browser():
    path = next(filter(None, map(shutil.which, CHROMIUM_NAMES)), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=CHROMIUM_ARGS)
        yield chromium
        chromium.close()


@pytest.fixture
def visit(browser):
    """Opens a URL in a new profile. A console error or a request to another host fails the test."""
    contexts, faults = [], []

    def open_page(url, *, first_run=False, allowed=(), **options):
        def check_message(message):
            if message.type == "error" and not any(text in message.text for text in allowed):
                faults.append(message.text)

        def check_request(request):
            if urlsplit(request.url).netloc not in ("", urlsplit(url).netloc):
                faults.append(f"asked another host for {request.url}")

        # A zone far from UTC exposes any use of local time.
        defaults = {"viewport": {"width": 1100, "height": 720}, "timezone_id": "Pacific/Auckland"}
        defaults["device_scale_factor"] = SCALE
        context = browser.new_context(reduced_motion="reduce", **defaults | options)
        contexts.append(context)
        context.add_init_script(path=FRAMES)
        if not first_run:
            context.add_init_script("if (location.host) localStorage.setItem('tocsin.guide', 'seen')")
        context.on("console", check_message)
        context.on("weberror", lambda error: faults.append(str(error.error)))
        context.on("request", check_request)
        page = context.new_page()
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture(scope="package")
def demo(millbrook):
    """The demo that a server offers under its own address."""
    return f"{millbrook.url}demo/"


@pytest.fixture(scope="package")
def archive(browser, launch, tmp_path_factory):
    """Old GDELT files: a crowd on one point in Paris, Fiji on the antimeridian, and Brazil as a whole."""
    files, data = tmp_path_factory.mktemp("files"), tmp_path_factory.mktemp("data")
    fight = {"root": "19", "goldstein": -10}
    write_zip(files, "20250220120000", [row()])
    write_zip(
        files,
        "20250303120000",
        [
            *[row(**fight, url=f"https://post.example/{number}") for number in range(12)],
            row(place="Waiyevo, Fiji", country="FJ", admin1="FJ03", lat=-16.79, lon=179.99),
            row(geo_type=1, place="Brazil", country="BR", admin1="BR", lat=-10, lon=-55),
        ],
    )
    assert run("--data", data, "ingest", files).returncode == 0
    server = launch("--data", data, "serve", "--offline")
    yield server.url
    server.stop()


@pytest.fixture
def empty(browser, launch, tmp_path):
    """Name it before `visit`, so that the page closes before its server stops."""
    server = launch("--data", tmp_path / "data", "serve", "--offline")
    yield server.url
    server.stop()


@pytest.fixture(scope="package")
def millbrook(browser, launch, tmp_path_factory):
    """A town with a water cut that two notices describe, a city-wide warning, and a power cut tomorrow."""
    data = tmp_path_factory.mktemp("data")
    today = datetime.now(town.add(data).timezone)
    days = f"from {today - timedelta(days=1):%d %B %Y} to {today + timedelta(days=2):%d %B %Y}"
    markup = "<img src=x onerror=alert(1)>"
    texts = [
        f"No water on Main Street between 2nd Avenue and 4th Avenue {days}.",
        f"Water is off on Main St from 2nd Ave to 4th Ave {days}. {markup}",
        f"Weather warning: a storm is expected citywide {days}.",
        "Power outage on Oak Street between 1st Avenue and 2nd Avenue tomorrow from 9 am to 5 pm.",
    ]
    with Notices(data) as notices:
        given = [SourceDocument(id=text, text=text) for text in texts]
        list(notices.pipeline.work(notices.pipeline.accept("town", given)))
    server = launch("--data", data, "serve", "--offline")
    yield SimpleNamespace(url=server.url, markup=markup)
    server.stop()


@pytest.fixture(scope="package")
def newsroom(browser, launch, tmp_path_factory):
    """The public view of a town with a water cut and a table with hotspots. `operator` signs a page in."""
    data = tmp_path_factory.mktemp("data")
    town.add(data)
    (data / "tocsin.toml").write_text("[server]\npublic_view = true\n")
    text = "No water on Main Street between 2nd Avenue and 4th Avenue tomorrow from 9 am to 5 pm."
    with Notices(data) as notices:
        list(notices.pipeline.work(notices.pipeline.accept("town", [SourceDocument(id="water", text=text)])))
    assert run("--data", data, "ingest", waves.write(data / "waves.csv")).returncode == 0
    server = launch("--data", data, "serve", "--offline", env={"TOCSIN_TOKEN": TOKEN})
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with httpx.Client(base_url=f"{server.url}api/v1", headers=headers, timeout=60, trust_env=False) as api:
        yield SimpleNamespace(url=server.url, api=api, operator={"extra_http_headers": headers})
    server.stop()
