"""Ports, and the live views."""

from playwright.sync_api import expect

from harness import until
from harness.console import (
    button,
    confirm,
    go,
    look,
    row,
    sign_in,
    table,
)


def test_a_listening_port_gets_a_preview_link(page, server):
    sandbox = server.create()
    sandbox.start("echo served > index.html; python3 -um http.server 8000").until_output(b"Serving")
    sign_in(page, f"sandboxes/{sandbox.id}/ports")
    expect(table(page, "Ports").get_by_role("row")).to_contain_text(["Port", "8000listening"])
    expect(table(page, "Ports").get_by_role("row")).to_have_count(2)
    button(page, "Make link to port 8000").click()
    with page.expect_popup() as popup:
        go(page, "Preview of port 8000")
    expect(popup.value.locator("body")).to_have_text("served")
    popup.value.close()
    look(page, "ports")
    confirm(page, "Publish port 8000", "Publish")
    expect(row(page, "8000")).to_contain_text("public")
    button(page, "Close port 8000").click()
    expect(row(page, "8000").get_by_role("link")).to_have_count(0)


def colour_in(picture):
    """Returns the colour near the middle of an image or a canvas, with each channel 0 or 1."""
    return picture.evaluate("""(picture) => {
      const context = new OffscreenCanvas(9, 9).getContext("2d");
      context.drawImage(picture, 0, 0, 9, 9);
      return [...context.getImageData(4, 4, 1, 1).data].slice(0, 3).map((level) => level >> 7);
    }""")


def test_a_browser_is_watched_live(page, server):
    sandbox = server.create(template="browser")
    sign_in(page, f"sandboxes/{sandbox.id}/ports")
    button(page, "Watch the browser").click()
    expect(page.get_by_label("Tab")).to_contain_text("about:blank")
    sandbox.output("echo '<title>Red</title><body bgcolor=red>A red page' > /tmp/red.html")
    sandbox.output("curl -fsS -X PUT http://127.0.0.1:9222/json/new?file:///tmp/red.html")
    view = page.get_by_role("img", name="Live view of the browser")
    until(lambda: colour_in(view) == [1, 0, 0], "the new tab to be shown")
    look(page, "browser")


def test_a_desktop_is_watched_live_and_then_controlled(page, server):
    sandbox = server.create(template="desktop", env={"DISPLAY": ":0"})
    sign_in(page, f"sandboxes/{sandbox.id}/ports")
    button(page, "Watch the desktop").click()
    view = page.get_by_role("application", name="Live view of the desktop").locator("canvas")
    expect(view).to_have_js_property("width", 1280)
    sandbox.output("xdotool search --sync --class xfdesktop")
    sandbox.start_detached("xfce4-terminal --fullscreen --color-bg red")
    until(lambda: colour_in(view) == [1, 0, 0], "the red window to be shown")
    look(page, "desktop")
    page.get_by_label("Take control").check()
    view.click()
    page.keyboard.type("touch typed\n")
    until(lambda: "typed" in sandbox.output("ls"), "the typed command")
    # E2B's SDK would not start its own stream beside a process of this name.
    assert sandbox.run("pgrep -x x11vnc").exit["exit_code"] == 1
    button(page, "Stop watching").click()
    until(lambda: sandbox.run("pgrep -x live-view").exit["exit_code"], "the VNC server to end")
