"""E2B's desktop SDK, on the system template `desktop`."""

import contextlib
import struct
from urllib.parse import urlsplit

import httpx
import pytest
import websocket
from e2b import CommandExitException
from e2b_desktop import Sandbox

from harness import TIMEOUT, until


@pytest.fixture(scope="module")
def desktop(server):
    with Sandbox.create(resolution=(1280, 720), timeout=3600) as desktop:
        yield desktop


def test_the_screen_and_the_mouse(desktop):
    assert desktop.get_screen_size() == (1280, 720)
    assert struct.unpack(">II", desktop.screenshot()[16:24]) == (1280, 720)
    desktop.move_mouse(300, 200)
    assert desktop.get_cursor_position() == (300, 200)


def test_a_launched_program_takes_keys_also_after_a_pause(desktop):
    desktop.launch("xfce4-terminal")

    def has_focus():
        return (
            "Terminal" in desktop.commands.run("xdotool getwindowfocus getwindowname; true").stdout
        )

    def windows():
        # xdotool fails if a window closes while it searches.
        with contextlib.suppress(CommandExitException):
            return desktop.get_application_windows("xfce4-terminal")

    until(has_focus, "the terminal")
    until(windows, "its window")
    desktop.pause()
    desktop.connect()
    desktop.left_click(300, 200)
    desktop.write("echo $((6 * 7)) > typed", delay_in_ms=10)
    desktop.press("enter")
    until(lambda: desktop.commands.run("cat typed; true").stdout == "42\n", "the typed command")


def test_the_live_view(desktop, server):
    desktop.stream.start(require_auth=True)
    # This server has no certificate and no DNS record, so only the address's host name is used.
    host = urlsplit(desktop.stream.get_url()).netloc
    page = httpx.get(f"{server.data_plane_url}/vnc.html", headers={"Host": host})
    assert "noVNC" in page.text
    url = f"{server.data_plane_url.replace('http', 'ws')}/websockify"
    view = websocket.create_connection(url, TIMEOUT, host=host, subprotocols=["binary"])
    assert view.recv().startswith(b"RFB 003.")
    view.close()
    desktop.stream.stop()
