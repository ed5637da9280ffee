"""The system template `browser`, driven by Playwright from outside."""

import pytest
from playwright.sync_api import Error, sync_playwright
from space import NetworkPolicy, Sandbox

from harness import TIMEOUT

# The cookie is sent to the site, and the variable lives only in the page's memory.
LOG_IN = "document.cookie = 'session=ana'; window.draft = ['unsent']"
STATE = "name => [document.cookie, draft.concat(name).join(), draft.push(name)].slice(0, 2)"


@pytest.fixture
def connect():
    with sync_playwright() as playwright:
        yield lambda url: playwright.chromium.connect_over_cdp(url, timeout=TIMEOUT * 1000)


def test_a_logged_in_page_survives_a_suspend_and_forks_into_ten(connect, sites):
    def page_of(box):
        return connect(box.ports.cdp_url()).contexts[0].pages[0]

    box = Sandbox.create("browser", network=NetworkPolicy(allow=["good.test"]))
    page = page_of(box)
    page.goto("https://good.test/account")
    page.evaluate(LOG_IN)
    box.suspend()
    box.wake()
    assert page_of(box).evaluate(STATE, "woken") == ["session=ana", "unsent,woken"]
    for copy in box.fork(10):
        page = page_of(copy)
        assert page.evaluate(STATE, copy.id) == ["session=ana", f"unsent,woken,{copy.id}"]
        assert page.evaluate("async id => (await fetch(id)).status", copy.id) == 200
        assert sites.requests[-1][2] == f"/{copy.id}"
    assert page.screenshot().startswith(b"\x89PNG")

    # A Chromium that reads no policy, as Playwright's own build, finds our root in NSS's database.
    other = "chromium --headless --user-data-dir=other --dump-dom https://good.test/plain"
    assert "da39a3ee" in box.run(f"sudo rm -r /etc/chromium/policies; {other}").stdout

    with pytest.raises(Error, match="401"):
        connect(box.ports.cdp_url().partition("?")[0])
