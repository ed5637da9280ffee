"""Templates, their builds, and their warm pools."""

import contextlib
import re

from playwright.sync_api import expect

from harness import images
from harness.console import (
    button,
    confirm,
    go,
    look,
    refused,
    row,
    sign_in,
    table,
    type_in_terminal,
)


def test_a_first_build_shows_its_log_and_its_failure_and_can_be_mended(page):
    sign_in(page, "templates")
    dockerfile = "FROM template://seed\nRUN printf '\\033[32mstep-%s\\033[0m\\n' 42; exit 7"
    confirm(page, "Build", name="made", dockerfile=dockerfile)
    expect(page.get_by_role("log").locator(".ansi-green")).to_have_text("step-42")
    expect(page.get_by_role("alert")).to_contain_text(re.compile(r"code 7.*ends:\s+step-42$", re.S))
    expect(page.locator("main")).not_to_contain_text("no template")
    look(page, "build-failed")
    go(page, "Templates")
    expect(row(page, "made")).to_contain_text("failed")
    look(page, "templates")
    row(page, "made").get_by_role("link").click()
    page.reload()
    button(page, "Build").click()
    expect(page.get_by_role("textbox", name="Dockerfile")).to_have_value(dockerfile)
    page.keyboard.press("Escape")
    confirm(page, "Build", dockerfile=dockerfile.replace("exit 7", "true"))
    expect(table(page, "Releases")).to_contain_text("latest")


def test_a_running_first_build_is_followed_and_cancelled(page):
    sign_in(page, "templates")
    confirm(
        page,
        "Build",
        name="slow",
        dockerfile="FROM template://seed\nRUN echo at-$((6 * 7)); sleep 999",
    )
    expect(page.get_by_role("log")).to_contain_text("at-42")
    button(page, "Cancel build").click()
    expect(table(page, "Builds")).to_contain_text("cancelled")
    expect(page.locator("main")).not_to_contain_text("failed")


def test_an_image_is_imported_from_a_registry(page, server, tmp_path):
    with contextlib.closing(images.Registry(tmp_path, with_login=True)) as registry:
        image = registry.push("busybox:1", images.busybox(), Env=["PATH=/bin", "FROM=registry"])
        sign_in(page, "templates")
        confirm(page, "Import", name="imported", **{"import": image})
        expect(page.get_by_role("alert")).to_contain_text(re.compile("login|401", re.I))
        confirm(page, "Import", username=images.LOGIN[0], password=images.LOGIN[1])
        expect(table(page, "Releases")).to_contain_text(image)
    look(page, "template")
    go(page, "Sandboxes")
    confirm(page, "New sandbox", "Create", template="imported")
    type_in_terminal(page, "echo from-$FROM", "from-registry")


def test_a_pool_is_not_replaced_by_accident_and_says_when_it_is_outdated(page, server):
    def release(number):
        build = images.build_with(
            server.api, "pooled", dockerfile=f"FROM template://seed\nENV N={number}"
        )
        assert build["state"] == "succeeded", build

    release(1)
    sign_in(page, "pools")
    confirm(page, "New pool", "Create", template_name="pooled", target_ready_slots=1)
    expect(row(page, "pooled")).to_contain_text(re.compile("ready.*1 of 1"))
    assert "already a pool" in refused(page, "New pool", "Create", template_name="pooled")
    expect(row(page, "pooled")).to_contain_text("1 of 1")
    release(2)
    expect(row(page, "pooled")).to_contain_text("outdated")
    look(page, "pools")
    button(page, "Move to latest pooled").click()
    expect(row(page, "pooled")).to_have_text([re.compile("latest.*ready.*1 of 1")])
    button(page, "Disable pooled").click()
    expect(row(page, "pooled")).to_contain_text("disabled")
    confirm(page, "Remove pooled", "Remove")
    expect(page.get_by_text("No pools yet.")).to_be_visible()

    go(page, "Audit log")
    expect(row(page, "Remove warm pool").first).to_contain_text("pooled")
    expect(row(page, "Create build").first).to_contain_text(re.compile("pooled.*key “space up”"))
