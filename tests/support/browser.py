"""Opens a page in the system's headless Chromium, offline. Skips the test where there is none."""

from contextlib import contextmanager, nullcontext
from pathlib import Path

from support.installed import package, program


@contextmanager
def open_browser():
    playwright, chromium = package("playwright.sync_api"), program("Chromium", "chromium", "chromium-browser")
    with playwright.sync_playwright() as driver:
        # No name resolves, so the browser's own background services reach nothing either.
        browser = driver.chromium.launch(
            executable_path=chromium, args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def open_page(path, *, width=1100, scripts=0, browser=None):
    """Yield a Playwright page that shows the file at `path`.

    On leaving, the test fails if the page asked for any other resource, opened a dialog,
    logged an error, holds more script elements than `scripts`, or is wider than the window.
    """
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

    with nullcontext(browser) if browser else open_browser() as opened:
        page = opened.new_page(viewport={"width": width, "height": 900}, offline=True)
        page.on("request", on_request)
        page.on("dialog", on_dialog)
        page.on("console", on_console)
        page.on("pageerror", lambda error: faults.append(f"script: {error}"))
        page.goto(address)
        yield page
        if page.locator("script").count() != scripts:
            faults.append("a script element")
        if page.evaluate("document.documentElement.scrollWidth > window.innerWidth"):
            faults.append("wider than the window")
        page.close()
    assert not faults, faults
