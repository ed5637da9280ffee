"""Snapshots and forks take only the space of what has changed, on a host without reflinks."""

import random
import shutil
import subprocess

import pytest

from harness import disks, images, until

pytestmark = pytest.mark.durability

FILES_MIB = 200


@pytest.fixture
def own(new_server):
    """A server on an ext4 file system that nothing else writes to."""
    with new_server().on_own_disk("3G") as server:
        yield server.start()


def until_used_below(server, mib):
    until(lambda: disks.used_mib(server.data_dir) < mib, f"less than {mib} MiB to be in use")


def sizes_mib(sandbox):
    return [snapshot["size_bytes"] >> 20 for snapshot in reversed(sandbox.snapshots())]


def test_checkpoints_forks_and_a_suspend_share_the_files(own):
    sandbox = own.create()
    digest = sandbox.output(f"head -c {FILES_MIB}M /dev/urandom > big; sync; sha1sum big")
    before = disks.used_mib(own.data_dir)
    for _ in range(2):
        sandbox.checkpoint()
    children = sandbox.fork(3)
    sandbox.suspend()
    until_used_below(own, before + FILES_MIB // 2)

    children[0].output("echo changed | dd of=big conv=notrunc; sync")
    sandbox.do("wake")
    assert [each.output("sha1sum big") == digest for each in (*children, sandbox)] == [0, 1, 1, 1]


def test_sizes_and_the_quota_follow_what_is_held(own):
    sandbox = own.create()
    sandbox.output(f"head -c {FILES_MIB}M /dev/urandom > big")

    def used():
        return own.api.get("/v1/usage").expect(200)["storage_mib"]["used"]

    without = used()
    first = sandbox.checkpoint()
    sandbox.fork(1)[0].delete()
    sandbox.checkpoint()
    whole, added = sizes_mib(sandbox)
    assert (whole >= FILES_MIB, added < FILES_MIB // 4) == (True, True)
    assert used() - without == whole + added + 2

    own.api.delete(f"{sandbox.path}/snapshots/{first}").expect(200)
    until(lambda: sizes_mib(sandbox)[0] >= FILES_MIB, "the files to count for the second")
    assert FILES_MIB <= used() - without <= whole + added + 1


def test_forks_count_their_common_files_once(own):
    sandbox = own.create()
    sandbox.output(f"head -c {FILES_MIB}M /dev/urandom > big")
    children = sandbox.fork(3)
    until(lambda: not own.stored("snapshots"), "the fork's snapshot to go")
    for child in children:
        child.checkpoint()
    assert [sizes_mib(child)[0] >= FILES_MIB for child in children] == [True, False, False]
    children[0].delete()
    until(lambda: sizes_mib(children[1])[0] >= FILES_MIB, "the next to count them")
    assert sizes_mib(children[2])[0] < FILES_MIB // 4


def test_a_full_blob_store_in_the_data_folder_can_be_emptied(new_server, tmp_path):
    (tmp_path / "key").write_text("k" * 40)
    with new_server("--snapshot-key-file", tmp_path / "key").on_own_disk("3G") as server:
        sandbox = server.start().create()
        sandbox.suspend()
        disks.fill(server.data_dir, leave_mib=100)
        sandbox.delete()
        until(lambda: not list(server.data_dir.glob("blobs/*/chunks/*/*")), "its chunks to go")


@pytest.mark.engine
def test_files_that_a_guest_deletes_give_their_room_back(own, engine):
    if engine == "firecracker":
        pytest.skip("Firecracker's disks do not support discard")
    sandbox = own.create()
    before = disks.used_mib(own.data_dir)
    sandbox.output(f"head -c {FILES_MIB}M /dev/urandom > big; sync big")
    assert disks.used_mib(own.data_dir) > before + FILES_MIB - 20
    sandbox.output("rm big")
    until_used_below(own, before + FILES_MIB // 2)


def test_a_deleted_checkpoint_does_not_hold_on_to_deleted_files(own):
    sandbox = own.create()
    before = disks.used_mib(own.data_dir)
    digest = sandbox.output("head -c 8M /dev/urandom > kept; sha1sum kept")
    sandbox.output(f"head -c {FILES_MIB}M /dev/urandom > big")
    snapshot = sandbox.checkpoint()
    sandbox.output("rm big")
    # A pause writes the deletion out, and takes no snapshot.
    sandbox.do("pause")
    sandbox.do("resume")
    own.api.delete(f"{sandbox.path}/snapshots/{snapshot}").expect(200)
    until_used_below(own, before + FILES_MIB // 2)
    sandbox.suspend()
    sandbox.do("wake")
    assert sandbox.output("sha1sum kept") == digest


def test_caches_give_way_when_the_disk_is_short(new_server, tmp_path):
    with new_server("--blob-store", tmp_path / "blobs").on_own_disk("3G") as server:
        sandbox = server.start().create()
        digest = sandbox.output("head -c 64M /dev/urandom > big; sha1sum big")
        folder = sandbox.suspend()
        filler = disks.fill(server.data_dir, leave_mib=300)
        until(lambda: not folder.exists(), "the node's copy to go")
        filler.unlink()
        sandbox.do("wake")
        assert sandbox.output("sha1sum big") == digest


def test_the_nodes_file_system_is_found_again_without_its_mount(own):
    sandbox = own.create().start_counter()
    own.kill()
    # This is what a server in a new container finds.
    subprocess.run(["umount", "--lazy", own.data_dir / "cow"], check=True)
    own.start()
    assert sandbox.count() == 1
    sandbox.suspend()
    sandbox.do("wake")
    assert sandbox.count() == 2


def test_a_failed_file_system_is_mounted_again_with_what_was_synced(own):
    running, asleep = own.create(), own.create().start_counter()
    running.output("echo kept > file; sync file .")
    asleep.suspend()
    own.kill()
    disks.shut_down(own.data_dir / "cow")
    own.start()
    running.until("failed")
    running.do("start")
    asleep.do("wake")
    assert (running.output("cat file"), asleep.count()) == ("kept\n", 1)


def test_the_nodes_file_system_grows_when_the_data_folder_has_moved_to_a_larger_disk(new_server):
    with new_server().on_own_disk("3G") as small, new_server().on_own_disk("64G") as large:
        sandbox = small.start().create().start_counter()
        small.down()
        subprocess.run(["cp", "-aT", small.data_dir, large.data_dir], check=True)
        sandbox.server = large.start()
        until(lambda: shutil.disk_usage(large.data_dir / "cow").total > 64 << 30, "it to grow")
        sandbox.until("running")
        assert sandbox.count() == 1


def test_a_damaged_image_is_named_and_fetched_again(new_server, tmp_path):
    server = new_server().start()
    archive = images.oci_archive(tmp_path / "image.tar", images.busybox())
    images.succeeds(server.cli("template", "import", "mine", archive))
    (digest,) = server.stored("images")
    server.restart("--blob-store", tmp_path / "blobs")
    until(lambda: list(tmp_path.glob("blobs/*/entries/images/*.manifest.0")), "the upload")
    disks.flip_a_bit(server.stored_path("images", digest), 100_000)

    server.restart("--base-snapshots=true")
    failure = server.api.wait(server.accept(template="mine")[1])["terminal_error"]["message"]
    assert f"{digest}, in its chunk at 0 MiB, does not match" in failure
    server.restart("--blob-store", tmp_path / "blobs")
    assert server.create(template="mine").output(["/bin/echo", "whole"]) == "whole\n"


# Overwrites some part of one of a few files, or deletes one, and prints the digest of them all.
CHANGE = """
import hashlib, os, pathlib, random, sys
rng = random.Random(sys.argv[1])
for _ in range(rng.randrange(4) if sys.argv[1] else 0):
    path = pathlib.Path(f"file{rng.randrange(4)}")
    if rng.random() < 0.2:
        path.unlink(missing_ok=True)
        continue
    file = os.open(path, os.O_WRONLY | os.O_CREAT)
    os.pwrite(file, rng.randbytes(rng.choice([1, 5000, 3 << 20])), rng.randrange(4 << 20))
files = sorted(pathlib.Path().glob("file?"))
print([(path.name, hashlib.sha1(path.read_bytes()).hexdigest()) for path in files])
"""


class RandomHistory:
    """Applies random actions, and remembers what each sandbox and checkpoint must contain."""

    def __init__(self, server, seed):
        self.server, self.random = server, random.Random(seed)
        self.contents, self.checkpoints = {}, {}
        self.change(server.create())

    def change(self, sandbox):
        seed = str(self.random.random())
        self.contents[sandbox] = sandbox.output(["python3", "-c", CHANGE, seed])

    def check(self, sandbox):
        assert sandbox.output(["python3", "-c", CHANGE, ""]) == self.contents[sandbox]

    def checkpoint(self, sandbox):
        self.checkpoints[sandbox.checkpoint()] = (sandbox, self.contents[sandbox])

    def fork(self, sandbox):
        for child in sandbox.fork(2) if len(self.contents) < 4 else ():
            self.contents[child] = self.contents[sandbox]

    def sleep(self, sandbox):
        sandbox.suspend()
        sandbox.do("wake")

    def roll_back_to(self, snapshot):
        sandbox, self.contents[self.checkpoints[snapshot][0]] = self.checkpoints[snapshot]
        sandbox.do("rollback", snapshot_name=snapshot, auto_restart=True)
        self.check(sandbox)

    def roll_back(self, _):
        if self.checkpoints:
            self.roll_back_to(self.random.choice(list(self.checkpoints)))

    def delete_checkpoint(self, _):
        if self.checkpoints:
            snapshot = self.random.choice(list(self.checkpoints))
            sandbox, _ = self.checkpoints.pop(snapshot)
            self.server.api.delete(f"{sandbox.path}/snapshots/{snapshot}").expect(200)

    def delete(self, sandbox):
        if len(self.contents) > 1:
            sandbox.delete()
            del self.contents[sandbox]
            self.checkpoints = {
                snapshot: saved
                for snapshot, saved in self.checkpoints.items()
                if saved[0] != sandbox
            }

    def step(self):
        sandbox = self.random.choice(list(self.contents))
        self.check(sandbox)
        self.change(sandbox)
        often = [self.checkpoint, self.checkpoint, self.roll_back, self.delete_checkpoint]
        self.random.choice([*often, self.checkpoint, self.fork, self.sleep, self.delete])(sandbox)


@pytest.mark.parametrize("place", ["node", "blob store", "blob store with a key"])
def test_every_survivor_of_a_random_history_is_whole_and_nothing_is_left(new_server, place):
    server = new_server()
    blobs, key = server.home / "blobs", server.home / "key"
    key.write_text("k" * 40)
    # With no room for copies, nearly every restore is a download that races with a collection.
    remote = ("--blob-store", blobs, "--image-cache-mib", "0")
    with_key = ("--blob-store", blobs, "--snapshot-key-file", key)
    server.flags = {"node": (), "blob store": remote, "blob store with a key": with_key}[place]
    history = RandomHistory(server.start(), seed=place)
    for _ in range(20):
        history.step()

    for sandbox in history.contents:
        history.check(sandbox)
    for snapshot in history.checkpoints:
        history.roll_back_to(snapshot)
    for sandbox in history.contents:
        sandbox.delete()

    def left():
        on_node = [server.stored(kind) for kind in ("sandboxes", "snapshots")]
        return [*on_node[0], *on_node[1], *filter(lambda path: path.is_file(), blobs.rglob("*"))]

    until(lambda: not left(), "an empty store")
    assert " warn " not in server.log
