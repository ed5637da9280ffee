"""Signing in, accounts, and what an organisation keeps."""

import contextlib
import re
import subprocess

from playwright.sync_api import expect

from harness.console import (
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
    watched_page,
)
from harness.egress import policy
from harness.server import PASSWORD, Server


def test_signing_in_and_out(page, server):
    assert "script-src 'self'" in page.goto("/").headers["content-security-policy"]
    page.get_by_label("Email").fill("root@local")
    page.get_by_label("Password").fill("not the password")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert").first).to_contain_text("password")
    look(page, "sign-in")
    button(page, "Use an API key").click()
    page.get_by_label("API key").fill(server.api.token)
    page.keyboard.press("Enter")
    go(page, "Audit log")
    expect(row(page, "failed (401)").first).to_contain_text(re.compile("Sign in.*root@local"))
    button(page, "Sign out").click()
    page.reload()
    expect(page.get_by_label("Email")).to_be_visible()


def test_a_new_installation_asks_for_its_key_and_warns_before_that_is_revoked(browser):
    with (
        contextlib.closing(Server("gvisor", env={"SPACE_CONSOLE_PASSWORD": ""})) as new,
        watched_page(browser, new.start().api.url) as page,
    ):
        page.goto("/#/keys")
        page.get_by_label("API key").fill(new.api.token)
        expect(button(page, "Use a password")).to_have_count(0)
        page.keyboard.press("Enter")
        dialog = submit(page, "Revoke space up", "Revoke")
        expect(dialog).to_contain_text(
            re.compile("signed in with this key.*server's own key", re.S)
        )
        look(page, "revoke")
        assert new.api.get("/v1/usage").status == 200
        dialog.get_by_role("checkbox").check()
        button(dialog, "Revoke").click()
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
        new.restart()


def test_an_organisation_with_its_quota_users_and_keys(page, server):
    sign_in(page, "orgs")
    expect(link(page, "Default")).to_be_visible()
    look(page, "orgs")
    confirm(page, "New organisation", "Create", name="Research")
    confirm(page, "Edit quota", "Save", sandboxes=3, memory_mib=2048)
    expect(page.get_by_role("figure", name="Memory")).to_contain_text("of 2 GiB")
    assert refused(page, "New user", "Create", email="a@example.test", password="short").startswith(
        "“Password”"
    )
    confirm(page, "New user", "Create", email="a@example.test", password="first password")
    confirm(page, "Set password of a@example.test", "Set password", password=PASSWORD)
    confirm(page, "Set role of a@example.test", "Set role", role="organization_admin")
    expect(row(page, "a@example.test")).to_contain_text("Admin")
    assert server.log_in("a@example.test").get("/v1/usage").json["sandboxes"]["limit"] == 3
    look(page, "org")

    go(page, "Its API keys")
    confirm(page, "New key", "Create", name="robot")
    robot = server.client(page.get_by_label("Copy the new key").input_value())
    assert robot.get("/v1/usage").json["sandboxes"]["limit"] == 3
    look(page, "keys")
    confirm(page, "Revoke robot", "Revoke")
    assert robot.get("/v1/usage").status == 401
    page.go_back()
    confirm(page, "Delete a@example.test", "Delete")

    go(page, "Audit log")
    expect(row(page, "Revoke API key")).to_contain_text("robot, a@example.test")
    expect(row(page, "Delete user")).to_contain_text("a@example.test")
    expect(row(page, "Set quota").first).to_contain_text("Research")
    look(page, "audit")


def test_volumes_and_credentials(page, server):
    sign_in(page, "volumes")
    confirm(page, "New volume", "Create", name="cache", size_gib=1)
    expect(row(page, "cache")).to_contain_text("available1 GiB")
    look(page, "volumes")
    confirm(page, "Delete cache", "Delete")
    assert server.api.get("/v1/volumes/cache").status == 404

    go(page, "Credentials")
    confirm(
        page, "New credential", "Create", name="forge", secret="first-secret", hosts="good.test"
    )
    confirm(page, "Rotate forge", "Rotate", secret="second-secret")
    expect(row(page, "forge")).to_contain_text("good.test")
    expect(page.locator("main")).not_to_contain_text("-secret")
    look(page, "credentials")
    confirm(page, "Delete forge", "Delete")
    expect(row(page, "forge")).to_have_count(0)


def test_a_recording_is_read_downloaded_and_deleted(page, server):
    sandbox = server.create(network_policy=policy("good.test", record="visit"))
    sandbox.output("curl -fsS https://good.test/zeros/5")
    sandbox.delete()
    sign_in(page, "recordings")
    go(page, "visit")
    expect(table(page, "Exchanges")).to_contain_text("GET https://good.test/zeros/5")
    look(page, "recording")
    page.go_back()
    with page.expect_download() as download:
        button(page, "Download visit").click()
    assert download.value.path().read_bytes() == server.api.get("/v1/recordings/visit/content").body
    look(page, "recordings")
    confirm(page, "Delete visit", "Delete")
    assert server.api.get("/v1/recordings/visit").status == 404


def test_a_webhook_and_its_deliveries(page, server):
    sign_in(page, "webhooks")
    fields = {"url": "https://hooks.test/space", "name": "alerts"}
    assert refused(page, "New webhook", "Create", types="nonsense", **fields).startswith("“Events”")
    confirm(page, "New webhook", "Create", types="sandbox.created", **fields)
    expect(page.get_by_label("Copy the new signing secret")).to_have_value(re.compile("^whsec_"))
    look(page, "webhooks")
    server.create()
    go(page, "alerts")
    expect(row(page, "sandbox.created").get_by_role("cell").nth(2)).not_to_have_text("0")
    button(page, "Send again sandbox.created").click()
    look(page, "deliveries")
    page.go_back()
    button(page, "Disable alerts").click()
    expect(row(page, "alerts")).to_contain_text("disabled")
    confirm(page, "Delete alerts", "Delete")
    expect(row(page, "alerts")).to_have_count(0)


def test_the_reference_needs_no_login_and_has_requests_to_paste(page, server):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto("/reference")
    expect(page.locator("main")).to_contain_text(
        re.compile("Authorization: Bearer.*process_exited", re.S)
    )
    look(page, "reference")
    page.get_by_label("Search").fill("create a sandbox")
    page.locator("summary", has_text="POST /v1/sandboxes Create").click()
    sample = page.get_by_role("document", name="Example").inner_text()
    look(page, "reference-route")
    subprocess.run(["bash", "-c", sample], check=True, capture_output=True)
    assert [each.get()["name"] for each in server.sandboxes()] == ["example"]
    go(page, "Admin API")
    expect(page.get_by_text("/audit-events")).to_be_visible()
    assert all(url.startswith(server.api.url) for url in asked)

    sign_in(page)
    go(page, "API reference")
    expect(page.get_by_text(":rollback").first).to_be_visible()
