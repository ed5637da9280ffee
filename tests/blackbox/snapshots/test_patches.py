"""A folder's changes as a patch, which the real `git apply` must take."""

import os
import subprocess
from urllib.parse import quote

import pytest

from harness import SPACE, TIMEOUT
from harness.server import environment
from harness.trees import contents, git, shell

BEFORE = r"""
mkdir -p folder/deep 'to file'
for name in edited gone mode touched to-folder to-link folder/deep/gone 'to file/inner'; do
  echo "$name" > "$name"
done
printf 'one\r\ntwo\r\n' > crlf; printf 'no end' > unfinished; printf '\0\1\2' > binary
seq 3000 > long; : > empty-gone; ln -s edited link; ln -s edited link-to-file
echo old > "$(printf 'old\nline')"
"""
AFTER = r"""
echo more >> edited; rm -r gone folder empty-gone; chmod +x mode; touch touched
rm to-folder; mkdir to-folder; echo inner > to-folder/inner; rm -r 'to file'; echo file > 'to file'
ln -sf /etc/passwd to-link; ln -sfn nowhere link; rm link-to-file; echo file > link-to-file
printf 'one\r\n2\r\n' > crlf; printf 'no end yet' > unfinished; printf '\0\1\3' > binary
sed -i s/^1500$/half/ long; : > empty; printf 'caf\351\n' > latin1; seq 200000 | tr 1 '\0' > large
echo new > "$(printf 'old\nline')"
for name in 'a"b' 'a\\b' 'tab\t' ' é ' 'bad\377' '\033[2J' 'x\ndiff --git y y' '\055-help'; do
  echo odd > "$(printf "$name")"
done
"""


def ask(sandbox, snapshot, folder="/home/user/work"):
    route = f"{sandbox.path}/snapshots/{snapshot}/patch"
    return sandbox.server.api.get(f"{route}?path={quote(folder)}")


def patch(sandbox, snapshot, folder="/home/user/work"):
    answer = ask(sandbox, snapshot, folder)
    assert (answer.status, answer.headers["content-type"]) == (200, "text/x-diff"), answer.body
    return answer.body


def names(text, tmp_path):
    listed = git(tmp_path, "apply", "--numstat", "-z", input=text)
    return {line.split("\t")[2] for line in listed.decode().split("\0")[:-1]}


@pytest.mark.engine
def test_git_applies_every_kind_of_change(create, tmp_path):
    sandbox = create()
    sandbox.output(f"mkdir work; cd work; {BEFORE}")
    snapshot = sandbox.checkpoint()
    sandbox.output(f"cd work; {AFTER} mkfifo fifo; sudo chmod 0 /usr/bin/git")
    text = patch(sandbox, snapshot)
    assert b"touched" not in text
    assert b"\033" not in text

    patched, expected = tmp_path / "patched", tmp_path / "expected"
    shell(patched, BEFORE)
    shell(expected, BEFORE + AFTER)
    git(patched, "apply", input=text)
    assert contents(patched) == contents(expected)

    sandbox.suspend()
    assert patch(sandbox, snapshot) == text
    assert sandbox.state == "suspended"


RULES = r"""
printf '%s\n' '*.log' '!keep.log' /top build/ 'doc/**/*.pdf' 'all/**' '!all/but' '\#hash' \
  '#comment' '[a-c].o' 'space  ' '**/any/where' '!build/never' > .gitignore
mkdir -p sub/build build doc/a/b all sub/any; printf '!*.log\r\n/own\r\n' > sub/.gitignore
"""
FILES = """
a.log keep.log tracked.log top sub/top build/never build/tracked sub/build/x doc/x.pdf doc/a/b/x.pdf
x.pdf all/x all/but #hash #comment a.o d.o space sub/any/where sub/a.log sub/own own doc/build
"""


@pytest.mark.parametrize(
    "repository",
    [
        "git init -q",
        "git init -q --object-format=sha256",
        "git init -q; git config index.version 4",
    ],
)
def test_a_patch_ignores_what_git_ignores(create, tmp_path, repository):
    sandbox = create()
    sandbox.output(
        f"mkdir work; cd work; {repository}; {RULES} touch tracked.log build/tracked; git add -f ."
    )
    snapshot = sandbox.checkpoint()
    sandbox.output(f"cd work; for name in $(echo '{FILES}'); do echo new > $name; done")
    sandbox.output("echo new > work/.git/extra")
    expected = set(sandbox.output("cd work; git ls-files -mo --exclude-standard").split())
    assert {"tracked.log", "build/tracked", "keep.log"} < expected
    assert names(patch(sandbox, snapshot), tmp_path) == expected


def test_a_part_of_a_repository_and_a_removed_folder_keep_their_rules(create, tmp_path):
    sandbox = create()
    sandbox.output(
        "git init -q work; mkdir work/part; cd work/part; echo '*.o' > .gitignore;"
        "echo 1 | tee built.o tracked.o; git add -f tracked.o"
    )
    snapshot = sandbox.checkpoint()
    sandbox.output("rm -r work/part")
    text = patch(sandbox, snapshot, "/home/user/work/part/")
    assert names(text, tmp_path) == {".gitignore", "tracked.o"}


def test_a_patch_that_cannot_be_made_says_why(create):
    sandbox = create()
    sandbox.output("mkdir work; echo 1 > work/file; truncate -s 40M work/old")
    snapshot = sandbox.checkpoint()
    sandbox.output("touch work/*")
    assert patch(sandbox, snapshot) == b""
    route = f"{sandbox.path}/snapshots/{snapshot}/patch"
    assert "is required" in sandbox.server.api.get(route).expect(400)["message"]
    for folder, status, words in [
        ("work", 400, "must begin with /"),
        ("/tmp", 400, "not compared"),
        ("/home/user/work/file", 400, "must be a folder"),
        ("/missing", 404, "neither"),
    ]:
        assert words in ask(sandbox, snapshot, folder).expect(status)["message"]
    for script, words in [
        ("truncate -s 33M new", "/home/user/work/new' has more than 32 MiB"),
        ("rm new; truncate -s 30M a b c d e", "more than 128 MiB"),
        ("rm a b c d e; yes | head -c 7M | tee a b c > d", "patch would have more than 32 MiB"),
    ]:
        sandbox.output(f"cd work; {script}")
        assert words in ask(sandbox, snapshot).expect(413)["message"]


def test_a_link_does_not_lead_a_patch_to_the_hosts_files(create, tmp_path):
    (tmp_path / "file").write_text("on the host\n")
    sandbox = create()
    snapshot = sandbox.checkpoint()
    sandbox.output(f"mkdir -p {tmp_path}; echo inside > {tmp_path}/file")
    sandbox.output(f"ln -s /../..{tmp_path} work")
    assert patch(sandbox, snapshot).endswith(b"@@\n+inside\n")


def test_the_command_prints_a_patch_and_keeps_a_terminal_safe(server, create, tmp_path):
    sandbox = create()
    sandbox.checkpoint(name="start")
    sandbox.output(r"mkdir work; printf 'a\033]0;title\007\n' > work/file")
    arguments = ["checkpoint", "diff", sandbox.id, "start", "--patch"]
    assert "+++ b/work/file\n" in server.cli(*arguments).stdout
    git(tmp_path, "apply", input=server.cli(*arguments, "work").stdout.encode())
    assert (tmp_path / "file").read_bytes() == b"a\033]0;title\007\n"

    screen, terminal = os.openpty()
    settings = environment(**server.variables)
    subprocess.run([SPACE, *arguments], env=settings, stdout=terminal, timeout=TIMEOUT, check=True)
    assert os.read(screen, 4096).endswith(b"+a]0;title\r\n")
    os.close(screen)
    os.close(terminal)


@pytest.mark.engine
def test_a_sandbox_with_no_checkpoint_is_compared_with_its_template(api, create):
    sandbox = create()
    sandbox.output("echo made > new; rm .profile")
    expected = {("/home/user/new", "created"), ("/home/user/.profile", "removed")}
    for _ in ("running", "suspended"):
        files = api.get(f"{sandbox.path}/changes").expect(200)["files"]
        assert {(each["path"], each["kind"]) for each in files} == expected
        sandbox.attempt("suspend")
    assert b"+made\n" in api.get(f"{sandbox.path}/patch?path=/home/user").body
