"""Terminals, which outlive the page."""

import re

from playwright.sync_api import expect

from harness import until
from harness.console import (
    button,
    confirm,
    go,
    look,
    sign_in,
    terminal,
    type_in_terminal,
)


def jobs_of(sandbox):
    return sandbox.run("grep -lax sleep /proc/[0-9]*/comm").stdout.count(b"\n")


def test_a_job_outlives_a_reload_a_visit_elsewhere_and_a_fork(page, server):
    sandbox = server.create(name="original")
    sign_in(page, f"sandboxes/{sandbox.id}/terminal")
    type_in_terminal(page, "sleep 7001 & echo first-$((6 * 7))", "first-42")
    page.reload()
    type_in_terminal(page, "jobs | wc -l | sed s/^/reloaded-/", "reloaded-1")
    confirm(page, "Fork")
    go(page, "original")
    go(page, "Terminal")
    type_in_terminal(page, "jobs | wc -l | sed s/^/back-/", "back-1")
    expect(terminal(page)).to_contain_text("first-42")
    assert [jobs_of(each) for each in server.sandboxes()] == [1, 1]

    button(page, "New terminal").click()
    listed = page.get_by_role("navigation", name="Terminals").get_by_role("link")
    expect(listed).to_have_count(2)
    type_in_terminal(page, "ls --color / | head -3; echo second-$((6 * 7))", "second-42")
    listed.first.click()
    expect(terminal(page)).to_contain_text("first-42")
    look(page, "terminal")
    confirm(page, f"End {listed.first.inner_text()}", "End")
    expect(listed).to_have_count(1)
    until(lambda: jobs_of(sandbox) == 0, "the job to end")


def test_a_shell_is_found_again_after_a_suspend_and_a_rollback(page, server):
    sandbox = server.create()
    sign_in(page, f"sandboxes/{sandbox.id}/terminal")
    type_in_terminal(page, "value=early; echo is-$value", "is-early")
    checkpoint = sandbox.checkpoint()
    type_in_terminal(page, "value=late; echo is-$value", "is-late")
    sandbox.suspend()
    expect(terminal(page)).to_contain_text("suspended")
    sandbox.do("wake")
    type_in_terminal(page, "echo woken-$value", "woken-late")
    sandbox.do("rollback", snapshot_name=checkpoint, auto_restart=True)
    expect(terminal(page)).not_to_contain_text("late")
    type_in_terminal(page, "echo rolled-$value", "rolled-early")
    type_in_terminal(page, "exit 3", "It exited with 3.")


def test_a_question_in_the_scrollback_is_not_answered_again(page, server):
    sandbox = server.create()
    sign_in(page, f"sandboxes/{sandbox.id}/terminal")
    type_in_terminal(
        page, r"printf '\e[6n'; read -sd R; echo asked-$?; read line; echo got-${#line}", "asked-0"
    )
    page.reload()
    type_in_terminal(page, "ab", "got-2")


def test_a_programs_terminal_is_only_watched_until_control_is_taken(page, server):
    sandbox = server.create()
    script = "echo ready; read line; echo got-$line"
    session = sandbox.session("terminal", command=["sh", "-c", script])
    sandbox.follow(session["id"]).until_output(b"ready").close()
    sign_in(page, f"sandboxes/{sandbox.id}/terminal?terminal={session['id']}")
    expect(terminal(page)).to_contain_text(re.compile("Watching.*ready", re.S))
    terminal(page).locator("textarea").focus()
    page.keyboard.type("ignored\n")
    button(page, "Take control").click()
    type_in_terminal(page, "mine", "got-mine")
