import json

import pytest
from driving import Python, until_printed, write

from harness import until

VITE, DEBUGGER = "http://127.0.0.1:5173", "http://127.0.0.1:9222"
CHROMIUM = (
    "chromium --headless --disable-gpu --no-first-run --disable-background-networking"
    " --disable-component-update --remote-debugging-port=9222 --user-data-dir=profile"
)
COUNTER = "<button onclick='this.textContent++'>0</button>"
DRIVER = """
import json, websocket
connection = websocket.create_connection({url!r}, suppress_origin=True)
def call(method, params):
    connection.send(json.dumps(dict(id=1, method=method, params=params)))
    return json.dumps(json.loads(connection.recv()))
"""


def module(word):
    """Returns a TypeScript module, so that Vite has to use its separate esbuild process."""
    return f"export const word: string = '{word}'"


@pytest.fixture(scope="module")
def running_vite(original):
    original.output("mkdir site")
    write(original, "site/index.html", "<script type=module src=/main.ts></script>")
    write(original, "site/main.ts", module("first"))
    original.output("/opt/node_modules/.bin/vite site --host 127.0.0.1 >vite.log 2>&1 &")
    until_printed(original, f"curl -sS {VITE}/main.ts || cat vite.log", 'word = "first"')


def test_vite_serves_its_page_and_notices_an_edit(box, running_vite):
    assert "/@vite/client" in box.output(f"curl -fsS {VITE}")
    # Vite answers from its cache until its watcher reports a change.
    assert 'word = "first"' in box.output(f"curl -fsS {VITE}/main.ts")
    write(box, "site/main.ts", module("second"))
    until_printed(box, f"curl -sS {VITE}/main.ts", 'word = "second"')


class Page(Python):
    """A new tab, and a process that keeps one connection to its debugger open."""

    def __init__(self, box, name, url):
        tab = json.loads(box.output(f"curl -fsS -X PUT {DEBUGGER}/json/new?{url}"))
        super().__init__(box, name, DRIVER.format(url=tab["webSocketDebuggerUrl"]))

    def call(self, box, method, **params):
        answer = json.loads(self.ask(box, f"call({method!r}, {params!r})"))
        assert "result" in answer, answer
        return answer["result"]

    def evaluate(self, box, expression):
        return self.call(box, "Runtime.evaluate", expression=expression)["result"].get("value")

    def count(self, box):
        return self.evaluate(box, "document.querySelector('button')?.textContent")

    def click(self, box):
        self.call(box, "Page.bringToFront")
        for event in ("mousePressed", "mouseReleased"):
            self.call(
                box, "Input.dispatchMouseEvent", type=event, x=15, y=15, button="left", clickCount=1
            )
        return self.count(box)


@pytest.fixture(scope="module")
def running_chromium(original):
    write(original, "counter.html", COUNTER)
    original.output(f"{CHROMIUM} about:blank >chromium.log 2>&1 &")
    until_printed(original, "cat chromium.log", "DevTools listening")
    page = Page(original, "counter", "file:///home/user/counter.html")
    until(lambda: page.count(original) == "0", "the page to load")
    assert page.click(original) == "1"
    return page


def test_chromium_keeps_its_page(box, running_chromium):
    assert running_chromium.click(box) == "2"
    png_in_base64 = "iVBORw0KGgo"
    assert running_chromium.call(box, "Page.captureScreenshot")["data"].startswith(png_in_base64)


def test_chromium_starts_a_renderer_in_its_own_sandbox(box, running_chromium):
    page = Page(box, "status", "chrome://sandbox")

    def verdict():
        return page.evaluate(box, "document.querySelector('#evaluation')?.textContent")

    assert until(verdict, "Chromium's verdict") == "You are adequately sandboxed."


def test_firefox_trusts_the_gateway(sites, woken):
    sites.pages["/page"] = lambda web: web.reply(COUNTER.encode())
    woken.output("firefox-esr --headless --screenshot https://good.test/page")
    assert ("GET", "good.test", "/page", None) in sites.requests
