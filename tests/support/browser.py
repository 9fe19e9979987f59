"""Opens a page in the system's headless Chromium, offline. Skips the test where there is none."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest


@contextmanager
def open_page(path, *, width=1100):
    """Yield a Playwright page that shows the file at `path`.

    On leaving, the test fails if the page asked for any other resource, opened a dialog,
    logged an error, holds a script, or is wider than the window.
    """
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("Chromium is not installed")
    address = Path(path).resolve().as_uri()
    faults = []

    def on_request(request):
        if request.url != address:
            faults.append(f"request for {request.url}")

    def on_dialog(dialog):
        faults.append(f"dialog: {dialog.message}")
        dialog.dismiss()

    def on_console(message):
        if message.type == "error":
            faults.append(f"console: {message.text}")

    with playwright.sync_playwright() as driver:
        # No name resolves, so the browser's own background services reach nothing either.
        browser = driver.chromium.launch(
            executable_path=chromium, args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )
        try:
            page = browser.new_page(viewport={"width": width, "height": 900}, offline=True)
            page.on("request", on_request)
            page.on("dialog", on_dialog)
            page.on("console", on_console)
            page.goto(address)
            yield page
            if page.locator("script").count():
                faults.append("a script element")
            if page.evaluate("document.documentElement.scrollWidth > window.innerWidth"):
                faults.append("wider than the window")
        finally:
            browser.close()
    assert not faults, faults
