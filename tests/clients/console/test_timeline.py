"""The timeline, on which a person reviews an agent's work."""

import base64
import re
import subprocess

from playwright.sync_api import expect

from harness.console import (
    button,
    go,
    look,
    sign_in,
    table,
)
from harness.egress import policy

PROJECT = r"""mkdir shop && cd shop && git init -q && printf '__pycache__\nlog\n' > .gitignore
cat > prices.py <<END
def total(prices, discount=0):
    amount = sum(prices)
    return amount - discount


def average(prices):
    return total(prices) / len(prices)
END
cat > test_prices.py <<END
import unittest, prices

class Prices(unittest.TestCase):
    def test_total(self):
        self.assertEqual(prices.total([5], discount=9), 0)
END"""


def test_an_agents_work_is_reviewed_while_its_sandbox_sleeps(page, server):
    sandbox = server.create(
        name="fix-negative-totals", metadata={"agent": "coder"}, network_policy=policy("good.test")
    )
    sandbox.files(
        "write", path="/tmp/checkout", data_base64=base64.b64encode(PROJECT.encode()).decode()
    ).expect(200)
    sandbox.output("sh /tmp/checkout")
    sandbox.checkpoint(name="start")
    for command in (
        "python3 -m unittest 2>log || ! tail -3 log",
        "curl -fsS https://good.test/zeros/2000 -o /dev/null",
        "curl -fsS https://other.test/",
        "sed -i 's/amount - discount/max(amount - discount, 0)/' prices.py",
        "echo 'A total is never negative.' > CHANGES.md",
        "python3 -m unittest",
    ):
        sandbox.run(command, cwd="shop")
    sandbox.suspend()
    sign_in(page, f"sandboxes/{sandbox.id}")

    activity = page.get_by_role("region", name="Activity")
    expect(activity).to_contain_text("7 commands2 failed1 host allowed1 denied")
    entries = activity.get_by_role("listitem")
    expect(entries).to_contain_text(
        ["Suspended", "exit 0", "other.test", "good.test", "Checkpoint start", "Created"]
    )
    expect(entries.filter(has_text="https://other.test")).to_contain_text("denied other.test")
    expect(page.get_by_role("log", name="Output of command 2")).to_contain_text("FAILED")

    # With no checkpoint chosen, the diff has all that the agent made, and nothing of ours.
    changes = page.get_by_role("region", name="Changed files")
    made = [
        f"/home/user/shop/{name}"
        for name in (".gitignore", "CHANGES.md", "prices.py", "test_prices.py")
    ]
    expect(changes.locator(".diff code")).to_have_text(made)
    go(page, "Changes since")
    expect(changes.locator(".diff code")).to_have_text(made[1:3])
    lines = table(page, f"Diff of {made[2]}").get_by_role("row")
    expect(lines).to_contain_text(["3-    return amount - discount", "3+    return max(amount"])
    look(page, "timeline")
    entries.filter(has_text="python3 -m unittest").first.locator("summary").click()
    expect(page.get_by_role("log", name="Output of command 7")).to_contain_text("OK")
    changes.get_by_text("such as to ignored files").click()
    expect(table(page, "Other changes")).to_contain_text("__pycache__")
    page.get_by_label("Show").select_option("failed")
    expect(entries).to_have_count(2)
    assert sandbox.state == "suspended"


def test_the_diff_says_when_it_is_stale_and_hides_nothing(page, server, tmp_path):
    sandbox = server.create()
    sign_in(page, f"sandboxes/{sandbox.id}")
    changes = page.get_by_role("region", name="Changed files")
    expect(changes).to_contain_text("No file has changed.")
    sandbox.output(
        "printf 'a\u202eb\\n' > text; head -c 9 /dev/zero > binary; ln -s text link"
        "; printf '\\33[31mred\\33[0m'"
    )
    sandbox.output("echo a > 'two '; echo b > two; chmod 4755 two")
    expect(changes).to_contain_text("More has happened")
    button(changes, "Compare again").click()
    expect(changes.locator(".diff")).to_contain_text(["A binary", "A symbolic link", "a<U+202E>b"])
    expect(changes.locator(".diff summary", has_text="/two")).to_contain_text(["setuid", "created"])
    expect(page.get_by_role("region", name="Activity")).to_contain_text("a<U+202E>b")
    page.locator(".command summary").last.click()
    expect(page.get_by_role("log").locator(".ansi-red")).to_have_text("red")
    page.get_by_label("Folder", exact=True).fill("/home/user")
    page.keyboard.press("Enter")
    with page.expect_download() as download:
        expect(page).to_have_url(re.compile("folder="))
        button(page, "Download patch").click()
    subprocess.run(["git", "apply", download.value.path()], cwd=tmp_path, check=True)
    assert (tmp_path / "binary").read_bytes() == bytes(9)
