"""The list of sandboxes, and what can be done to one."""

import re

from playwright.sync_api import expect

from harness import until
from harness.console import (
    HOSTILE,
    button,
    confirm,
    go,
    link,
    look,
    refused,
    row,
    sign_in,
    submit,
    table,
    type_in_terminal,
)
from harness.egress import policy


def test_a_member_sees_only_their_own_organisation_and_its_quota(page, server):
    server.create(name="not theirs")
    me = server.new_org().get("/auth/v1/me").expect(200)
    server.api.request(
        "PUT", f"/admin/api/v1/orgs/{me['org']['id']}/quota", {"sandboxes": 7}
    ).expect(200)
    sign_in(page, email=me["user"]["email"])
    expect(page.get_by_text("No sandboxes yet.")).to_be_visible()
    expect(page.get_by_role("figure", name="Sandboxes")).to_contain_text("0 of 7")
    expect(link(page, "Audit log")).to_have_count(0)
    expect(page.get_by_role("region", name="Capacity")).to_have_count(0)


def test_the_list_is_live_and_shows_text_as_text(page, server):
    sign_in(page)
    sandbox = server.create(name=HOSTILE, metadata={HOSTILE: HOSTILE})
    sandbox.output(["sh", "-c", 'echo "$0" > "$0"', HOSTILE])
    go(page, HOSTILE)
    expect(page.get_by_role("table", name="Diff of")).to_contain_text(HOSTILE)
    expect(page.locator("main img")).to_have_count(0)
    go(page, "Files")
    go(page, HOSTILE)
    expect(page.get_by_role("document", name=HOSTILE)).to_have_text(HOSTILE)
    expect(page.locator("main img")).to_have_count(0)
    go(page, "Sandboxes")
    sandbox.suspend()
    expect(table(page, "Sandboxes")).to_contain_text("suspended")
    expect(page.get_by_role("region", name="Capacity")).to_contain_text(
        re.compile(r"memory.*GiB.*disk.*iB free.*Queue0")
    )


def test_a_sandbox_by_keyboard_alone(page, server):
    def press(name):
        for _ in range(80):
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


def test_a_search_reaches_past_the_loaded_rows_and_back_keeps_it(page, server):
    server.create(name="oldest", metadata={"task": "Needle"})
    for _ in range(104):
        server.create().do("kill")
    sign_in(page)
    expect(button(page, "Show more")).to_be_visible()
    expect(link(page, "oldest")).to_have_count(0)
    page.get_by_label("Search").fill("needle")
    expect(table(page, "Sandboxes").get_by_role("link")).to_have_text(["oldest"])
    page.get_by_label("State").select_option("running")
    go(page, "oldest")
    expect(link(page, "Timeline")).to_be_visible()
    page.go_back()
    expect(page.get_by_label("Search")).to_have_value("needle")
    expect(page.get_by_label("State")).to_have_value("running")
    expect(table(page, "Sandboxes").get_by_role("link")).to_have_text(["oldest"])


def lose_next_answer(page, ending):
    address = re.compile(f"{ending}$")

    def lose(route):
        if route.request.method == "GET":
            return route.fallback()
        route.fetch()
        route.abort()
        return page.unroute(address)

    page.route(address, lose)


def test_a_second_press_after_a_lost_answer_does_the_work_once(page, server):
    sign_in(page)
    for ending, opener, verb, count in (
        ("/v1/sandboxes", "New sandbox", "Create", 1),
        (":fork", "Fork", "Fork", 2),
    ):
        lose_next_answer(page, ending)
        dialog = submit(page, opener, verb)
        expect(dialog.get_by_role("alert")).to_contain_text("no answer")
        button(dialog, verb).click()
        expect(dialog).to_be_hidden()
        assert len(server.sandboxes()) == count


def test_a_fork_is_told_from_its_original(page, server):
    original = server.create(name="agent")
    (fork,) = original.fork(1)
    sign_in(page)
    expect(row(page, fork.id[-12:])).to_contain_text(f"fork of {original.id[-12:]}")
    look(page, "sandboxes")
    row(page, fork.id[-12:]).get_by_role("link").click()
    button(page, "Delete").click()
    expect(page.get_by_role("dialog")).to_contain_text(f"Fork of{original.id[-12:]}")
    look(page, "delete-dialog")


def test_a_deleted_sandbox_is_not_shown_as_running(page, server):
    sandbox = server.create()
    sign_in(page, f"sandboxes/{sandbox.id}/checkpoints")
    expect(button(page, "Pause")).to_be_visible()
    sandbox.delete()
    expect(page.get_by_role("heading", name="No such sandbox")).to_be_visible()
    expect(page.locator("main")).not_to_contain_text("running")


def test_a_form_names_its_own_fields_in_an_error(page):
    sign_in(page)
    assert refused(page, "New sandbox", "Create", memory_mib=1).startswith("“Memory (MiB)” must")
    assert refused(page, "New sandbox", "Create", vcpu=9999).startswith("“vCPUs”")
    assert refused(page, "New sandbox", "Create", allow="no_host").startswith("“Allowed hosts”")
    go(page, "Warm pools")
    assert refused(page, "New pool", "Create", target_ready_slots=-1).startswith("“Ready slots”")


def test_what_the_server_would_refuse_is_not_offered(page, server):
    sandbox = server.create(volume_mounts=[{"mount": "/data", "size_gib": 1}])
    sign_in(page, f"sandboxes/{sandbox.id}/checkpoints")
    for name in ("Fork", "New checkpoint"):
        expect(button(page, name)).to_have_attribute("title", re.compile("with volumes"))
        expect(button(page, name)).to_be_disabled()
    go(page, "Volumes")
    expect(row(page, sandbox.id[-12:]).get_by_role("button")).to_be_disabled()
    go(page, "Nodes")
    expect(table(page, "Nodes")).to_contain_text("gvisor")
    expect(table(page, "Nodes").get_by_role("button")).to_have_count(0)


def test_a_rollback_that_has_begun_does_not_offer_to_cancel(page, server):
    sandbox = server.create()
    sign_in(page, f"sandboxes/{sandbox.id}/checkpoints")
    confirm(page, "New checkpoint", "Create", name="clean")
    expect(table(page, "Checkpoints")).to_contain_text("clean")
    look(page, "checkpoints")
    sandbox.output("touch litter")
    held = []
    page.route(re.compile(":rollback$"), lambda route: held.append(route))
    dialog = submit(page, "Roll back to clean", "Roll back")
    expect(dialog.get_by_role("progressbar")).to_be_visible()
    expect(button(dialog, "Cancel")).to_have_count(0)
    page.keyboard.press("Escape")
    expect(page.get_by_role("status")).to_contain_text("had already begun")
    until(lambda: page.title() and held, "the request")[0].continue_()
    expect(page.get_by_role("status")).to_contain_text("Rolled back to clean")
    assert "litter" not in sandbox.output("ls")


def test_processes_and_charts(page, server):
    sandbox = server.create()
    events = sandbox.start(["sleep", "1000"])
    sign_in(page, f"sandboxes/{sandbox.id}/processes")
    expect(page.get_by_role("figure", name="CPU")).to_contain_text("%")
    expect(page.get_by_role("figure", name="Memory")).to_contain_text("MiB")
    look(page, "processes")
    row(page, "sleep 1000").get_by_role("button", name="Kill").click()
    assert events.finish().exit["exit_code"] == 137


def test_a_denied_host_is_allowed_with_one_button(page, server):
    sandbox = server.create(network_policy=policy("other.test"))
    fetch = "curl -fsS http://good.test/zeros/1"
    assert sandbox.run(fetch).exit["exit_code"] != 0
    sign_in(page, f"sandboxes/{sandbox.id}/network")
    button(page, "Allow this host good.test").first.click()
    expect(page.get_by_role("list", name="Allowed hosts")).to_contain_text("good.test")
    assert sandbox.output(f"{fetch}; curl -fsS http://other.test/zeros/1") == "\0\0"

    # The tab follows a change from elsewhere, and says which allowed hosts are denied all the same.
    document = policy("a.good.test", "other.test")
    document["egress"]["deny"] = [{"wildcard_domain": "*.good.test"}]
    change = {"network_policy": {"mode": "set", "policy": document}}
    server.api.succeed(server.api.request("PATCH", sandbox.path, change))
    expect(page.get_by_role("list", name="Denied hosts")).to_contain_text("*.good.test")
    allowed = page.get_by_role("list", name="Allowed hosts")
    expect(allowed.locator("s")).to_have_text(["a.good.test"])
    expect(allowed).to_contain_text("denied by the deny rule for *.good.test")
    look(page, "network")
    confirm(page, "Deny hosts", "Deny", deny="other.test")
    assert sandbox.run("curl -fsS http://other.test/zeros/1").exit["exit_code"] != 0
