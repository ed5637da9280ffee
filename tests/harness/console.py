"""Drives the console in Chromium. SPACE_SCREENSHOTS names a folder to keep pictures in."""

import contextlib
import os
import re

from playwright.sync_api import expect

from harness import TIMEOUT
from harness.server import PASSWORD

HOSTILE = "<img src=x onerror=alert(1)>"
DESK, PHONE = {"width": 1360, "height": 850}, {"width": 375, "height": 740}

# Returns the ordinary words that are split over two lines. Code may break anywhere.
BROKEN_WORDS = """() => {
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [];
  for (let node; (node = texts.nextNode()); ) {
    if (node.parentElement.closest("code, pre, .diff table, .xterm")) continue;
    for (const { 0: word, index } of node.data.matchAll(/(?<!\\S)[A-Za-z]{2,20}(?!\\S)/g)) {
      const range = new Range();
      range.setStart(node, index);
      range.setEnd(node, index + word.length);
      if (new Set([...range.getClientRects()].map((box) => box.top)).size > 1) broken.push(word);
    }
  }
  return broken;
}"""


@contextlib.contextmanager
def watched_page(browser, site):
    """Yields a page that fails its test on a script error, a CSP violation or an alert."""
    problems = []
    with browser.new_context(base_url=site, viewport=DESK) as context:
        page = context.new_page()
        page.set_default_timeout(TIMEOUT * 1000)
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.on(
            "console",
            lambda line: re.search("Security Policy|Trusted", line.text)
            and problems.append(line.text),
        )
        yield page
    assert problems == []


def sign_in(page, place="", email="root@local"):
    page.goto(f"/#/{place}")
    page.get_by_label("Email").fill(email)
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(button(page, "Sign out")).to_be_visible()


def button(where, name):
    return where.get_by_role("button", name=name, exact=True)


def link(where, name):
    return where.get_by_role("link", name=name, exact=True)


def go(page, name):
    link(page, name).click()


def table(page, name):
    return page.get_by_role("table", name=name, exact=True)


def row(page, text):
    return page.get_by_role("row").filter(has_text=text)


def submit(page, opener, verb=None, **fields):
    """Opens a dialog, fills its fields by their names, and sends it. Returns the dialog."""
    button(page, opener).click()
    dialog = page.get_by_role("dialog")
    for name, value in fields.items():
        field = dialog.locator(f"[name={name}]")
        if field.evaluate("field => field.tagName") == "SELECT":
            field.select_option(value)
        else:
            field.fill(str(value))
    button(dialog, verb or opener).click()
    return dialog


def confirm(page, opener, verb=None, **fields):
    expect(submit(page, opener, verb, **fields)).to_be_hidden()


def refused(page, opener, verb=None, **fields):
    """Sends a dialog that the server refuses, closes it, and returns the error that it showed."""
    dialog = submit(page, opener, verb, **fields)
    message = dialog.get_by_role("alert").inner_text()
    button(dialog, "Cancel").click()
    return message


def look(page, name):
    """Checks that the screen fits a phone with its words whole, and keeps pictures if asked to."""
    folder = os.environ.get("SPACE_SCREENSHOTS")
    for form, size, scheme in (
        ("phone", PHONE, "light"),
        ("dark", DESK, "dark"),
        ("light", DESK, "light"),
    ):
        page.set_viewport_size(size)
        page.emulate_media(color_scheme=scheme)
        if folder:
            page.evaluate("scrollTo(0, 0)")
            page.screenshot(path=f"{folder}/{name}-{form}.png", full_page=form == "phone")
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"], form
        assert page.evaluate(BROKEN_WORDS) == [], form


def terminal(page):
    return page.get_by_role("region", name="Terminal")


def type_in_terminal(page, line, expected):
    expect(terminal(page)).to_contain_text("Connected")
    terminal(page).locator("textarea").focus()
    page.keyboard.type(f"{line}\n")
    expect(terminal(page)).to_contain_text(expected)
