"""A sandbox's files."""

import base64
import re
import tarfile

import pytest
from playwright.sync_api import expect

from harness.console import (
    button,
    confirm,
    go,
    look,
    refused,
    sign_in,
    table,
)


@pytest.fixture
def sandbox(page, server):
    sandbox = server.create()
    sign_in(page, f"sandboxes/{sandbox.id}/files")
    return sandbox


def upload(page, file):
    button(page, "Upload").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Files").set_input_files(file)
    button(dialog, "Upload").click()
    return dialog


def test_files_and_folders_are_made_moved_and_deleted(page, sandbox, tmp_path):
    (tmp_path / "a #1.txt").write_text("uploaded")
    expect(upload(page, tmp_path / "a #1.txt")).to_be_hidden()
    confirm(page, "New folder", "Create", path="docs")
    confirm(page, "New file", "Create", path="note", text="typed")
    assert "exists already" in refused(page, "New file", "Create", path="note")
    assert "exists already" in refused(page, "Rename note", "Rename", new_path="a #1.txt")
    look(page, "files")
    confirm(page, "Rename note", "Rename", new_path="docs/moved")
    assert sandbox.output("cat docs/moved") == "typed"
    confirm(page, "Delete docs", "Delete")
    assert sandbox.output("ls") == "a #1.txt\n"
    go(page, "a #1.txt")
    expect(page.get_by_role("document", name="a #1.txt")).to_have_text("uploaded")
    with page.expect_download() as download:
        button(page, "Download").click()
    assert download.value.path().read_text() == "uploaded"


def test_a_cancelled_upload_leaves_the_old_file(page, sandbox, tmp_path):
    sandbox.output("echo old > data")
    (tmp_path / "data").write_bytes(bytes(32 << 20))
    slow = {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": 1 << 20}
    page.context.new_cdp_session(page).send("Network.emulateNetworkConditions", slow)
    dialog = upload(page, tmp_path / "data")
    expect(dialog).to_contain_text(re.compile(r"data: [\d.]+ [KM]iB of 32 MiB"))
    look(page, "upload")
    with page.expect_event("requestfailed"):
        button(dialog, "Cancel").click()
    expect(page.get_by_role("status")).to_contain_text("cancelled")
    assert sandbox.output("cat data") == "old\n"


def test_an_unreadable_file_is_named_and_root_can_download_it(page, sandbox):
    # The large file makes the response begin before tar meets the other.
    sandbox.output("head -c 5M /dev/zero > large; echo x > secret; chmod 0 secret")
    button(page, "Download").click()
    expect(page.get_by_role("status")).to_contain_text(re.compile("secret.*Permission denied"))
    page.get_by_label("Acting as").select_option("root")
    with page.expect_download() as download:
        button(page, "Download").click()
    with tarfile.open(download.value.path()) as archive:
        assert archive.extractfile("./secret").read() == b"x\n"


def test_a_large_folder_has_pages(page, sandbox):
    sandbox.output("mkdir many many/zz; cd many; seq -w 10050 | xargs touch")
    button(page, "Refresh").click()
    go(page, "many/")
    expect(page.get_by_role("navigation", name="Pages")).to_contain_text(
        "Page 1 of 51, with 10,051"
    )
    expect(table(page, "Files").get_by_role("link").first).to_have_text("zz/")
    go(page, "Last")
    expect(table(page, "Files").get_by_role("link").last).to_have_text("10050")


def test_images_are_shown_and_an_svg_runs_no_script(page, sandbox):
    svg = '<svg xmlns="http://www.w3.org/2000/svg" width="30" height="20" onload="alert(1)"/>'
    sandbox.output(["sh", "-c", 'echo "$0" > a.svg', svg])
    png = base64.b64encode(page.screenshot(clip={"x": 0, "y": 0, "width": 30, "height": 20}))
    sandbox.files("write", path="b.PNG", data_base64=png.decode()).expect(200)
    button(page, "Refresh").click()
    for name in ("a.svg", "b.PNG"):
        go(page, name)
        expect(page.get_by_role("img", name=name)).to_have_js_property("naturalWidth", 30)
        page.go_back()
