"""`space sync`."""

import json
import shutil

import pytest

from harness.trees import contents, git, shell


class Pair:
    """A local folder, and the folder `work` of a sandbox."""

    def __init__(self, sandbox, tmp_path):
        self.sandbox, self.local, self.state = sandbox, tmp_path / "work", tmp_path / "state"
        self.remote = f"{sandbox.id}:work"

    def run(self, *arguments):
        return self.sandbox.server.cli("sync", *arguments, env={"XDG_STATE_HOME": str(self.state)})

    def sync(self, *arguments, status=0):
        result = self.run("--json", *arguments)
        assert result.returncode == status, (result.stdout, result.stderr)
        return {file["path"]: file["outcome"] for file in json.loads(result.stdout)}

    def push(self, *flags, status=0):
        return self.sync(self.local, self.remote, *flags, status=status)

    def pull(self, *flags, status=0):
        return self.sync(self.remote, self.local, *flags, status=status)

    def here(self, script):
        shell(self.local, script)

    def there(self, script):
        return self.sandbox.output(f"set -e; mkdir -p work; cd work; {script}")

    def assert_equal(self):
        copy = self.local.with_name("copy")
        shutil.rmtree(copy, ignore_errors=True)
        assert self.sandbox.server.cli("cp", self.remote, copy).returncode == 0
        assert contents(copy) == contents(self.local)


@pytest.fixture
def pair(create, tmp_path):
    return Pair(create(), tmp_path)


@pytest.fixture(params=["in", "out"])
def way(request, pair):
    """Returns how to change the source, how to change the destination, and how to sync."""
    pushing = (pair.here, pair.there, pair.push)
    return pushing if request.param == "in" else (pair.there, pair.here, pair.pull)


def test_only_what_differs_is_carried(pair, way):
    source, _, sync = way
    source(
        "mkdir -p a/b to-file; for f in same touched edited mode a/b/gone to-folder to-file/x "
        '\'é "%&?\'; do echo 1 > "$f"; done; : > empty; ln -s same link; seq 500000 > large'
    )
    assert set(sync().values()) == {"created"}
    pair.assert_equal()
    assert sync() == {}
    source(
        "touch touched; echo 2 > edited; chmod +x mode; ln -sf mode link;"
        "rm -r a to-folder to-file; mkdir to-folder; echo 1 | tee to-folder/x > to-file"
    )
    assert sync() == (
        dict.fromkeys(["edited", "mode", "link"], "updated")
        | dict.fromkeys(["a/b/gone", "to-folder", "to-file/x"], "removed")
        | dict.fromkeys(["to-folder/x", "to-file"], "created")
    )
    pair.assert_equal()
    pair.there("test ! -e a")
    pair.here("test ! -e a")
    assert (pair.push(), pair.pull()) == ({}, {})


def test_an_edit_at_the_destination_is_kept_unless_forced(pair, way):
    source, destination, sync = way
    source("echo 1 | tee both sly deleted revived theirs agreed > fine")
    sync()
    source("echo 2 | tee both sly revived agreed new > fine; rm deleted")
    destination(
        "echo 3 | tee both deleted theirs new own > ../sly; rm revived; echo 2 > agreed;"
        "touch -r sly ../sly; mv ../sly sly"
    )
    conflicts = dict.fromkeys(["both", "sly", "deleted", "revived", "new"], "conflict")
    assert sync(status=1) == conflicts | {"fine": "updated"}
    assert sync(status=1) == conflicts
    destination('test "$(cat both sly deleted theirs new | uniq)" = 3; test ! -e revived')

    lost = dict.fromkeys(["both", "sly", "deleted", "theirs", "new"], "overwritten")
    assert sync("--force") == lost | {"revived": "created"}
    destination("rm own")
    pair.assert_equal()


def test_many_files_come_out_whole_and_match_an_earlier_copy(pair):
    pair.there(
        "mkdir many closed; for n in $(seq 100); do seq $n | tee many/é$n > closed/$n; done;"
        f"ln many/é1 many/hard; seq 9 > many/{'long' * 50}; truncate -s 1M many/sparse;"
        "echo secret > .gitignore; touch closed/secret; chmod 0 closed/secret"
    )
    assert len(pair.pull()) == 204
    pair.there("rm -f closed/secret")
    pair.assert_equal()
    shutil.rmtree(pair.state)
    pair.here("echo edited > many/é7")
    assert pair.push(status=1) == {"many/é7": "conflict"}


def test_a_folder_with_files_is_never_replaced(way):
    source, destination, sync = way
    source("echo 1 | tee full > hollow")
    destination("mkdir -p full hollow/inner; echo mine > full/file")
    assert sync("--force", status=1) == {"full": "conflict", "hollow": "created"}
    destination("grep -q mine full/file")


def test_ignored_files_stay_where_they_are_unless_git_tracks_them(pair):
    pair.here("mkdir out; printf '*.log\nout/\n' > .gitignore; touch a.log kept.log out/x code")
    git(pair.local, "init", "-q")
    git(pair.local, "add", "-f", "kept.log")
    assert set(pair.push()) == {".gitignore", "kept.log", "code"}
    pair.there("echo 1 | tee a.log kept.log; mkdir -p .git/hooks .GIT; touch .git/hooks/x .GIT/x")
    assert pair.pull() == {"kept.log": "updated"}
    pair.there("echo code >> .gitignore")
    assert pair.pull() == {".gitignore": "updated"}


def test_a_link_does_not_lead_a_sync_out_of_the_local_folder(pair, tmp_path):
    outside = tmp_path / "outside"
    shell(outside, "echo mine > file")
    before = contents(outside)
    pair.there(f"ln -s {outside} sent; mkdir swapped; echo mine > swapped/file")
    pair.pull()
    pair.here(f"ln -s {outside} own; rm -r swapped; ln -s {outside} swapped")
    pair.there("rm -r sent swapped; mkdir sent own; echo theirs | tee sent/file own/file")
    assert pair.pull(status=1) == {
        "sent": "removed",
        "sent/file": "created",
        "own/file": "conflict",
    }
    assert pair.pull("--force") == {"own": "overwritten", "own/file": "created"}
    assert contents(outside) == before


def test_odd_names_are_skipped_and_shown_as_text(pair):
    pair.there(r"""touch fine "$(printf 'a\033[2J')" "$(printf 'b\377')"; mkfifo fifo""")
    result = pair.run(pair.remote, pair.local)
    assert (result.returncode, result.stdout.count("skipped")) == (1, 2)
    assert "\033" not in result.stdout
    assert set(contents(pair.local)) == {"fine"}


def test_a_folder_that_is_gone_is_filled_again_and_deletes_nothing(pair):
    pair.here("echo 1 > file")
    pair.push()
    pair.sandbox.output("rm -r work")
    assert "work" in pair.run(pair.remote, pair.local).stderr
    assert pair.sync(pair.local, f"{pair.sandbox.id}:") == {"file": "created"}
    assert pair.pull() == {}
    assert "exactly one" in pair.run(pair.local, pair.local).stderr
    assert "not a folder" in pair.run(pair.local / "file", pair.remote).stderr
    assert "not a folder" in pair.run(f"{pair.remote}/file", pair.local).stderr


def test_a_rename_onto_a_file_of_the_same_size_is_seen(pair):
    pair.here("printf new > a; printf old > b")
    pair.push()
    pair.there("mv a b")
    assert pair.pull() == {"a": "removed", "b": "updated"}
    pair.assert_equal()


def test_a_rollback_an_emptied_folder_and_a_closed_one_remove_nothing(pair):
    pair.here("mkdir d; echo one > a; echo x > d/x")
    pair.push()
    checkpoint = pair.sandbox.checkpoint()
    pair.here("echo edited > a; echo mine > new")
    pair.push()
    mine = contents(pair.local)
    pair.sandbox.do("rollback", snapshot_name=checkpoint, auto_restart=True)
    assert pair.pull(status=1) == {"a": "conflict"}
    pair.there("chmod 644 d")
    assert "Permission denied" in pair.run(pair.remote, pair.local).stderr
    pair.there("chmod 755 d; rm -r a d")
    assert "the source is empty" in pair.run(pair.remote, pair.local).stderr
    assert contents(pair.local) == mine


def test_a_subfolder_follows_its_repositorys_rules(pair):
    pair.here("mkdir svc out; touch svc/.env svc/a.lock svc/b.lock svc/main svc/mine out/built")
    pair.here("printf '.env\\n*.lock\\nout\\n' > .gitignore")
    git(pair.local, "init", "-q")
    git(pair.local, "add", "--force", "svc/a.lock")
    pair.here("mkdir -p .git/info; echo /svc/mine > .git/info/exclude")
    assert set(pair.sync(pair.local / "svc", pair.remote)) == {"a.lock", "main"}
    assert set(pair.sync(pair.local / "out", f"{pair.remote}-out")) == {"built"}
