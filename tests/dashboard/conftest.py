"""A client of the API, and a real browser. Any error on a page, or request to another address, fails a test."""

import re

import pytest
from playwright.sync_api import sync_playwright
from starlette.testclient import TestClient
from support.pages import PATIENCE_MS

from ampdiff.dashboard.app import dashboard_app

OURS = r"http://127\.0\.0\.1:|https://bench\.localhost:|data:"


@pytest.fixture
def client(bench):
    return TestClient(dashboard_app(bench.configure("").project))


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def page(browser):
    """Its zone is one that no server in the tests has."""
    context = browser.new_context(
        viewport={"width": 1280, "height": 900}, timezone_id="Asia/Kathmandu", ignore_https_errors=True
    )
    context.set_default_timeout(PATIENCE_MS)
    page = context.new_page()
    faults = []
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("console", lambda note: "Content Security" in note.text and faults.append(note.text))
    page.on("request", lambda request: re.match(OURS, request.url) or faults.append(request))
    yield page
    context.close()
    assert faults == []


@pytest.fixture
def visit(page):
    """Signs in to a server, and opens one of its pages."""

    def open_page(server, path):
        page.context.request.post(f"{server.url}/login", headers={"Authorization": f"Bearer {server.token}"})
        page.goto(f"{server.url}/#/{path}")
        return page

    return open_page
