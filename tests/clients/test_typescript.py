"""What only the TypeScript SDK has: its declarations, its idioms, and running in a browser."""

import json
import re
import shutil
import subprocess

import pytest
from playwright.sync_api import sync_playwright

from harness import REPO, TIMEOUT

TOUR = {"echoed": "éabcdef", "aborted": ["enough", 137], "unserved": 502, "isGone": True}


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=TIMEOUT)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def program(typescript_folder):
    """Compiles usage.mts against the package's declarations, with none of Node's types."""
    tsc = REPO / "sdk/typescript/node_modules/.bin/tsc"
    flags = ("--strict", "--target", "es2022", "--module", "nodenext", "--skipDefaultLibCheck")
    run(tsc, *flags, "usage.mts", cwd=typescript_folder)
    return typescript_folder / "usage.mjs"


def test_every_schema_that_the_server_publishes_has_a_type(server, typescript_folder):
    declared = (typescript_folder / "node_modules/space-sdk/dist/schema.d.ts").read_text()
    names = set(re.findall(r"^ {8}(\w+):", declared, re.MULTILINE))
    for document in ("/openapi-full.json", "/admin/api/openapi.json"):
        assert set(server.api.get(document).expect(200)["components"]["schemas"]) <= names


def test_in_node_and_nothing_keeps_the_process_alive(program):
    script = (
        'import { tour } from "./usage.mjs"; console.log(JSON.stringify(await tour({}, () => {})))'
    )
    assert json.loads(run("node", "--input-type=module", "-e", script, cwd=program.parent)) == TOUR


def test_in_chromium_from_another_origin(server, program):
    # The bundler refuses Node's modules, so this also shows that the main entry imports none.
    esbuild = REPO / "console/node_modules/.bin/esbuild"
    bundle = run(esbuild, program, "--bundle", "--global-name=usage", cwd=program.parent)
    (page_file := program.with_name("page.html")).write_text(
        f"<meta charset=utf-8><script>{bundle}</script>"
    )
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.expose_function("restartServer", lambda: bool(server.restart()))
        page.goto(page_file.as_uri())
        options = {"apiUrl": server.api.url, "token": server.api.token}
        # Unlike `evaluate`, this has a time limit.
        done = page.wait_for_function(
            "options => usage.tour(options, restartServer)", arg=options, timeout=TIMEOUT * 1000
        )
        assert done.json_value() == TOUR
