"""One headless Chromium for all browser tests. Set SCREENSHOT_DIR to keep the screenshots.

Playwright runs an event loop in the main thread while this package's tests run, so they can't call `asyncio.run`.
"""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.channels.pages.browser import DESKTOP
from tests.channels.server import TOKEN

expect.set_options(timeout=60_000)


@pytest.fixture(scope="package")
def microphone_path(tmp_path_factory):
    """Chromium plays this WAV file once each time a page opens the microphone."""
    return tmp_path_factory.mktemp("microphone") / "input.wav"


@pytest.fixture(scope="package")
def browser(microphone_path):
    chromium = shutil.which("chromium") or shutil.which("google-chrome") or pytest.skip("Chromium is not installed")
    flags = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream", "--no-proxy-server"]
    flags.append(f"--use-file-for-fake-audio-capture={microphone_path}%noloop")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def blank_page(browser):
    """The test fails on a script error or a console error, except for an HTTP error status, which pages handle."""
    page = browser.new_page(viewport=DESKTOP)
    errors = []
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    yield page
    page.close()
    assert [error for error in errors if not error.startswith("Failed to load resource")] == []


@pytest.fixture
def open_page(blank_page, capture_server):
    """A function that opens a path under /webhooks/audio. No request may go to another host or contain the token."""
    urls = []
    blank_page.on("request", lambda request: urls.append(request.url))

    def open_path(path=f"/#token={TOKEN}"):
        blank_page.goto(f"{capture_server.url}/webhooks/audio{path}")
        return blank_page

    yield open_path
    assert all(url.removeprefix("blob:").startswith(capture_server.url) and TOKEN not in url for url in urls)


@pytest.fixture
def save_screenshot(blank_page, tmp_path):
    directory = Path(os.environ.get("SCREENSHOT_DIR", tmp_path))
    return lambda name, **options: blank_page.screenshot(path=directory / f"{name}.png", **options)
