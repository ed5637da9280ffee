import os
import sqlite3

import pytest

from harness import SPACE
from harness.belongings import Belongings
from harness.server import Server


@pytest.fixture
def server():
    server = Server("gvisor")
    yield server
    server.binary = SPACE
    server.close()


def agent_of(sandbox):
    return sandbox.output("sha1sum < /proc/1/exe", user="root")


def tables(server):
    with sqlite3.connect(f"file:{server.data_dir}/space.db?mode=ro", uri=True) as database:
        return {name for (name,) in database.execute("SELECT name FROM sqlite_master")}


def test_the_present_version_takes_over_from_an_earlier_one(server):
    server.binary = earlier = os.environ["SPACE_EARLIER_BINARY"]
    # The harness's settings for pools are newer than it, and it ignores them.
    belongings = Belongings(server.start())
    old_agent, old_tables = agent_of(belongings.awake), tables(server)
    stream = belongings.awake.command("echo before; mkfifo gate; read _ < gate; echo after")
    begun = belongings.awake.attach(stream).until_output(b"before")

    server.binary = SPACE
    server.restart()
    assert tables(server) > old_tables
    assert agent_of(belongings.awake) == old_agent != agent_of(server.create())
    belongings.awake.output("until test -p gate; do sleep 0.1; done; echo > gate")
    assert belongings.awake.attach(stream, begun.last_id).finish().stdout == b"after\n"
    belongings.assert_whole_on(server)

    server.kill()
    refusal = server.cli(*server.arguments(), binary=earlier)
    assert (refusal.returncode, "upgrade this" in refusal.stderr) == (1, True), refusal.stderr
