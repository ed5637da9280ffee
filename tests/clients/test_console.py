"""The console, in Chromium. SPACE_SCREENSHOTS names a folder to keep pictures in."""

import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from harness import TIMEOUT
from harness.egress import policy
from harness.server import PASSWORD

HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser(sites):
    expect.set_options(timeout=TIMEOUT * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, server):
    """A browser page that fails its test on a script error, a CSP violation or a dialog."""
    problems = []
    with browser.new_context(
        base_url=server.api.url, viewport={"width": 1280, "height": 800}
    ) as context:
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


def go(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def confirm(page, opener, verb=None, **fields):
    button(page, opener).click()
    dialog = page.get_by_role("dialog")
    for name, value in fields.items():
        dialog.locator(f"[name={name}]").fill(value)
    button(dialog, verb or opener).click()
    expect(dialog).to_be_hidden()


def table(page, name):
    return page.get_by_role("table", name=name)


def picture(page, name):
    if folder := os.environ.get("SPACE_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png")


def type_in_terminal(page, line, expected):
    terminal = page.get_by_role("region", name="Terminal")
    expect(terminal).to_contain_text("Connected")
    terminal.locator("textarea").focus()
    page.keyboard.type(f"{line}\n")
    expect(terminal).to_contain_text(expected)


def test_signing_in_and_out(page, server):
    assert "script-src 'self'" in page.goto("/").headers["content-security-policy"]
    page.get_by_label("Email").fill("root@local")
    page.get_by_label("Password").fill("not the password")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert").first).to_contain_text("password")
    picture(page, "sign-in")
    button(page, "Use an API key").click()
    page.get_by_label("API key").fill(server.api.token)
    page.keyboard.press("Enter")
    button(page, "Sign out").click()
    page.reload()
    expect(page.get_by_label("Email")).to_be_visible()


def test_a_member_sees_only_their_own_organisation(page, server):
    server.create(name="not theirs")
    sign_in(page, email=server.new_org().get("/auth/v1/me").expect(200)["user"]["email"])
    expect(page.get_by_text("No sandboxes yet.")).to_be_visible()
    expect(page.get_by_role("link", name="Audit log")).to_have_count(0)


def test_the_list_is_live_and_shows_text_as_text(page, server):
    sign_in(page)
    sandbox = server.create(name=HOSTILE, metadata={HOSTILE: HOSTILE})
    sandbox.output(["sh", "-c", 'echo "$0" > "$0"', HOSTILE])
    go(page, HOSTILE)
    go(page, "Files")
    go(page, HOSTILE)
    expect(page.get_by_role("document", name=HOSTILE)).to_have_text(HOSTILE)
    expect(page.locator("main img")).to_have_count(0)
    go(page, "Sandboxes")
    sandbox.suspend()
    expect(table(page, "Sandboxes")).to_contain_text("suspended")
    picture(page, "sandboxes")


def test_a_sandbox_by_keyboard_alone(page, server):
    def press(name):
        for _ in range(60):
            if page.evaluate("document.activeElement.textContent") == name:
                return page.keyboard.press("Enter")
            page.keyboard.press("Shift+Tab")
        raise AssertionError(f"the keyboard does not reach {name}")

    sign_in(page)
    press("New sandbox")
    expect(page.get_by_role("dialog").get_by_label("Template")).to_contain_text("seed")
    page.keyboard.type("typed\n")
    type_in_terminal(page, "kept=$((6 * 7)); echo is-$kept", "is-42")
    press("Suspend")
    expect(button(page, "Wake")).to_be_focused()
    assert server.sandboxes()[0].state == "suspended"
    page.keyboard.press("Enter")
    type_in_terminal(page, "echo still-$kept", "still-42")
    press("Delete")
    expect(page.get_by_role("dialog")).to_be_visible()
    press("Delete")
    expect(page.get_by_text("No sandboxes yet.")).to_be_visible()


def test_the_terminal_and_charts_in_light_and_dark(page, server):
    sandbox = server.create(name="fix-flaky-test", metadata={"agent": "reviewer"})
    sign_in(page, f"sandboxes/{sandbox.id}")
    type_in_terminal(
        page,
        "git init -q project && cd project && echo 'print(sum(range(10**8)))' > sum.py",
        "~/project$",
    )
    type_in_terminal(page, "python3 sum.py", "4999999950000000")
    type_in_terminal(page, "git status", "Untracked")
    expect(page.get_by_role("figure", name="CPU")).to_contain_text("%")
    expect(page.get_by_role("figure", name="Memory")).to_contain_text("MiB")
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        picture(page, f"terminal-{scheme}")
    assert len(backgrounds) == 2


def test_files_and_processes(page, server, tmp_path):
    sandbox = server.create()
    sign_in(page, f"sandboxes/{sandbox.id}/files")
    (tmp_path / "a #1.txt").write_text("uploaded")
    button(page, "Upload").click()
    page.get_by_role("dialog").get_by_label("Files").set_input_files(tmp_path / "a #1.txt")
    button(page.get_by_role("dialog"), "Upload").click()
    expect(table(page, "Files")).to_contain_text("a #1.txt")
    picture(page, "files")
    go(page, "a #1.txt")
    expect(page.get_by_role("document", name="a #1.txt")).to_have_text("uploaded")
    with page.expect_download() as download:
        button(page, "Download").click()
    assert download.value.path().read_text() == "uploaded"

    events = sandbox.start(["sleep", "1000"])
    go(page, "Processes")
    page.get_by_role("row", name="sleep 1000").get_by_role("button", name="Kill").click()
    assert events.finish().exit["exit_code"] == 137


def test_checkpoints_show_changed_files_and_roll_back(page, server):
    sandbox = server.create()
    sign_in(page, f"sandboxes/{sandbox.id}/checkpoints")
    confirm(page, "New checkpoint", "Create", name="clean")
    sandbox.output("touch litter")
    button(page, "Changes since clean").click()
    expect(table(page, "Changed files")).to_contain_text("litter")
    picture(page, "checkpoints")
    confirm(page, "Roll back to clean", "Roll back")
    assert "litter" not in sandbox.output("ls")


def test_a_denied_host_is_allowed_with_one_button(page, server):
    sandbox = server.create(network_policy=policy("other.test"))
    fetch = "curl -fsS http://good.test/zeros/1"
    assert sandbox.run(fetch).exit["exit_code"] != 0
    sign_in(page, f"sandboxes/{sandbox.id}/network")
    expect(table(page, "Egress log")).to_contain_text("good.test")
    picture(page, "network")
    button(page, "Allow this host good.test").first.click()
    expect(page.get_by_role("list", name="Allowed hosts")).to_contain_text("good.test")
    assert sandbox.output(f"{fetch}; curl -fsS http://other.test/zeros/1") == "\0\0"


def test_a_template_is_built_with_its_log_shown(page):
    sign_in(page, "templates")
    confirm(page, "Build", name="made", dockerfile="FROM template://seed\nRUN echo step-$((6 * 7))")
    expect(page.get_by_role("log")).to_contain_text("step-42")
    expect(table(page, "Releases")).to_contain_text("latest")
    picture(page, "template")


def test_pools_nodes_keys_and_the_audit_log(page, server):
    sign_in(page, "pools")
    button(page, "New pool").click()
    expect(page.get_by_role("dialog").get_by_label("Template")).to_contain_text("seed")
    button(page, "Create").click()
    expect(table(page, "Warm pools")).to_contain_text("2 of 2")
    button(page, "Disable seed").click()
    expect(table(page, "Warm pools")).to_contain_text("disabled")

    go(page, "Nodes")
    expect(table(page, "Nodes")).to_contain_text("gvisor")
    picture(page, "nodes")

    go(page, "API keys")
    button(page, "New key").click()
    expect(page.get_by_label("Acts as")).to_contain_text("root@local")
    page.get_by_role("dialog").get_by_label("Name").fill("robot")
    button(page, "Create").click()
    robot = server.client(page.get_by_label("Copy the new key").input_value())
    assert robot.get("/v1/sandboxes").status == 200
    confirm(page, "Revoke robot", "Revoke")
    assert robot.get("/v1/sandboxes").status == 401

    go(page, "Audit log")
    expect(table(page, "Audit log")).to_contain_text("revokeApiKey")
    picture(page, "audit")


def test_the_reference_needs_no_login_and_no_internet(page, server):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto("/reference")
    page.locator("summary", has_text="POST /v1/sandboxes Create").click()
    expect(page.get_by_text("idle_timeout").first).to_be_visible()
    picture(page, "reference")
    go(page, "Admin API")
    expect(page.get_by_text("/audit-events")).to_be_visible()
    assert all(url.startswith(server.api.url) for url in asked)

    sign_in(page)
    go(page, "API reference")
    expect(page.get_by_text(":rollback").first).to_be_visible()
