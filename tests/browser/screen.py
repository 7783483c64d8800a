"""Screen sizes, and ways to find out what is really painted."""

import base64
import time
from pathlib import Path

FRAMES = Path(__file__).with_name("frames.js")

MARKUP = "<img src=x onerror=alert(1)>"  # outside text, which every page must show as text

SCALE = 0.5  # Painting without a GPU is slow.
SMALL = {"width": 840, "height": 480}
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True}

READ_PIXEL = """async (png) => {
    const bytes = Uint8Array.from(atob(png), (character) => character.charCodeAt(0));
    const pen = new OffscreenCanvas(1, 1).getContext("2d");
    pen.drawImage(await createImageBitmap(new Blob([bytes])), 0, 0);
    return [...pen.getImageData(0, 0, 1, 1).data.slice(0, 3)];
}"""


def map_point(page, right=0, down=0):
    """Return the page coordinates of a pixel, counted from the centre of the map."""
    box = page.locator("#map").bounding_box()
    return box["x"] + box["width"] / 2 + right, box["y"] + box["height"] / 2 + down


def draw_map(page):
    """Paint the map until it comes to rest. A test needs this before it looks at or picks anything drawn."""
    page.wait_for_selector("body:not([data-loading]) canvas")
    page.evaluate("runFrames()")


def wait_for_color(page, matches, right=0, down=0):
    """Wait until a pixel, counted from the centre of the map, has a colour that `matches`."""
    deadline = time.monotonic() + 60
    while True:
        draw_map(page)
        x, y = map_point(page, right, down)
        png = page.screenshot(clip={"x": x, "y": y, "width": 1 / SCALE, "height": 1 / SCALE})
        color = page.evaluate(READ_PIXEL, base64.b64encode(png).decode())
        if matches(*color):
            return
        assert time.monotonic() < deadline, f"{color} is not {matches.__name__}"


def red(r, g, b):
    return r > g + 100 and r > b + 80


def blue(r, g, b):
    return b > r + 40


def sand(r, g, b):
    return r > b + 12 and g > 200


def plain(r, g, b):
    return min(r, g, b) > 215 and b - r in range(-5, 15)


def dark(r, g, b):
    return max(r, g, b) < 70
