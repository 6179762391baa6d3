import shutil
from contextlib import ExitStack, contextmanager

import pytest
from helpers import BBCRY, free_port, running
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)
QUIET_BROWSER = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def port():
    port = free_port()
    with running([*BBCRY, "demo", "--port", port], port):
        yield port


@pytest.fixture(scope="module")
def playwright():
    if shutil.which("chromium") is None:
        pytest.skip("needs chromium, which .ci/run installs")
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture
def phone(playwright, cry_file):
    """Opens the page on a phone's screen, with a microphone that plays a WAV. No other host may be asked anything."""

    @contextmanager
    def opened(address, microphone, allowed, script, **options):
        sound = ["--use-fake-device-for-media-stream", f"--use-file-for-fake-audio-capture={microphone}"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET_BROWSER + sound)
        permissions = ["microphone", "notifications"] if allowed else []
        context = browser.new_context(viewport={"width": 390, "height": 740}, permissions=permissions, **options)
        page, faults = context.new_page(), []
        context.add_init_script(script)
        page.on("request", lambda asked: asked.url.startswith((address, "blob:", "data:")) or faults.append(asked.url))
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.goto(address)
        expect(page.locator("#upload")).to_be_visible()
        yield page
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        browser.close()
        assert not faults

    def open_page(port, microphone=cry_file, allowed=True, script="", scheme="http", **options):
        return stack.enter_context(opened(f"{scheme}://127.0.0.1:{port}", microphone, allowed, script, **options))

    with ExitStack() as stack:
        yield open_page
