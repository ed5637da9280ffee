import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from harness import TIMEOUT
from harness.console import watched_page


@pytest.fixture(scope="module")
def site(server):
    """The address at which the browser finds the console."""
    return server.api.url


@pytest.fixture(scope="module")
def browser(site):
    expect.set_options(timeout=TIMEOUT * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, site):
    with watched_page(browser, site) as page:
        yield page
