"""A client of the API, and a real browser. Any error on a page, or request to another address, fails a test."""

import re

import pytest
from playwright.sync_api import sync_playwright
from starlette.testclient import TestClient
from support.pages import PATIENCE_MS

from ampdiff.dashboard.app import dashboard_app

OURS = r"http://127\.0\.0\.1:|https://bench\.localhost:|data:"
DESKTOP = {"width": 1280, "height": 900}
#: Loading the scripts is most of a test's cost. This goes to a page that does nothing, if the next test can
#: start from there, and says whether it did.
LEAVE = """async () => {
  const isUntouched = localStorage.theme === "auto" && !document.querySelector("dialog, #news *, .offline");
  localStorage.theme = "auto";
  if (!isUntouched || location.hash === "#/idle") return isUntouched;
  location.hash = "#/idle";
  await new Promise(resolve => addEventListener("hashchange", resolve, {once: true}));
  return true;
}"""


@pytest.fixture
def client(bench):
    return TestClient(dashboard_app(bench.configure("").project))


@pytest.fixture(scope="module")
def tab(program):
    """A new tab costs more than most tests, so they share one. Its zone is one that no server here has."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=["--disable-gpu"])
        tab = browser.new_page(viewport=DESKTOP, timezone_id="Asia/Kathmandu", ignore_https_errors=True)
        tab.set_default_timeout(PATIENCE_MS)
        tab.faults = []
        tab.on("pageerror", lambda error: tab.faults.append(error))
        tab.on("dialog", lambda dialog: tab.faults.append(dialog))
        tab.on("console", lambda note: "Content Security" in note.text and tab.faults.append(note.text))
        tab.on("request", lambda request: re.match(OURS, request.url) or tab.faults.append(request))
        yield tab
        browser.close()


@pytest.fixture
def page(tab):
    tab.faults.clear()
    yield tab
    if tab.url.startswith("http") and not tab.evaluate(LEAVE):
        tab.goto("about:blank")
    tab.unroute_all()
    tab.set_viewport_size(DESKTOP)
    tab.emulate_media(color_scheme="light")
    assert tab.faults == []


@pytest.fixture
def visit(page):
    """Signs in to a server, and opens one of its pages."""

    def open_page(server, path):
        page.context.request.post(f"{server.url}/login", headers={"Authorization": f"Bearer {server.token}"})
        page.goto(f"{server.url}/#/{path}")
        return page

    return open_page
