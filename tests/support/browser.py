"""Fixtures that drive real Chromium against a real server."""

import asyncio
import os
import shutil

import pytest

from tests.support.api import PASSWORD

_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
_REPORT_VIOLATIONS = """addEventListener("securitypolicyviolation", (event) =>
  reportError(new Error(`CSP ${event.violatedDirective} blocked ${event.blockedURI}`)))"""


def _find_chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    found = os.environ.get("RETINUE_TEST_CHROMIUM") or next(filter(None, map(shutil.which, names)), None)
    if not found:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("Chromium is not on PATH. Install it, or name it in RETINUE_TEST_CHROMIUM.")
    return found


# Playwright's sync API leaves its event loop marked as running in this thread, and then Django's ORM and
# pytest-asyncio refuse to work. So the mark is set only while a test holds `browser`.
@pytest.fixture(scope="session")
def _chromium():
    from playwright.sync_api import sync_playwright

    executable = _find_chromium()
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=executable, args=_FLAGS)
        loop = asyncio.get_running_loop()
        asyncio._set_running_loop(None)
        yield chromium, loop
        asyncio._set_running_loop(loop)
        chromium.close()


@pytest.fixture
def browser(_chromium):
    """A test that holds it reaches the database through a server, not through the ORM."""
    from playwright.sync_api import expect

    chromium, loop = _chromium
    expect.set_options(timeout=20_000)
    asyncio._set_running_loop(loop)
    try:
        yield chromium
        for context in chromium.contexts:
            context.close()
    finally:
        asyncio._set_running_loop(None)


@pytest.fixture
def new_page(browser):
    """Opens a page with cookies of its own. A JavaScript error or a CSP violation on it fails the test."""
    faults = []

    def open_page(**options):
        context = browser.new_context(**options)
        context.add_init_script(_REPORT_VIOLATIONS)
        context.on("weberror", lambda fault: faults.append(fault.error.message))
        return context.new_page()

    yield open_page
    assert not faults


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture
def sign_in():
    def sign_in(page, server, email, password=PASSWORD):
        page.goto(f"{server.url}/admin/login/?next=/admin/")
        page.fill("[name=username]", email)
        page.fill("[name=password]", password)
        page.press("[name=password]", "Enter")
        page.wait_for_url(lambda url: "/login/" not in url)

    return sign_in
