"""What only the Python SDK has. test_scenarios.py has what both SDKs do."""

import asyncio
from pathlib import Path

import pytest
import space
from space import AsyncSandbox, Client, Sandbox

from harness import REPO


@pytest.fixture
def box():
    with Sandbox.create(env={"WHO": "world"}) as box:
        yield box


def test_it_comes_from_a_wheel_with_its_types():
    folder = Path(space.__file__).parent
    assert not folder.is_relative_to(REPO)
    assert (folder / "py.typed").exists()


def test_a_block_makes_a_sandbox_and_deletes_it_even_after_an_error(server):
    def fail():
        with Sandbox.create(name="ours", metadata={"job": 7}) as box, Client() as client:
            assert [found.id for found in client.sandboxes(metadata={"job": 7})] == [box.id]
            assert (box.info().name, box.info().state) == ("ours", "running")
            raise KeyError

    with pytest.raises(KeyError):
        fail()
    assert server.sandboxes() == []


def test_commands_run_together_under_asyncio():
    async def main():
        async with await AsyncSandbox.create() as box:
            await box.run("mkfifo pipe", check=True)
            # Neither command can finish unless the other runs at the same time.
            return await asyncio.gather(box.run("cat pipe"), box.run("echo through > pipe"))

    assert asyncio.run(main())[0].stdout == "through\n"


def test_mistakes_are_named(server, monkeypatch):
    with pytest.raises(space.InvalidRequestError, match="vcpu"):
        Sandbox.create(vcpu=1000)
    with pytest.raises(space.SpaceError, match="no template 'nothing'"):
        Sandbox.create("nothing")
    assert server.sandboxes() == []
    with pytest.raises(space.UnauthorizedError):
        Client(token="wrong").sandboxes()
    with pytest.raises(space.UnreachableError, match=r"127\.0\.0\.1:1\b"):
        Client(api_url="http://127.0.0.1:1", retry_for=0).sandboxes()
    monkeypatch.delenv("SPACE_API_URL")
    with pytest.raises(space.ConfigurationError, match="space env"):
        Sandbox.create()


def test_a_string_is_run_by_bash(box):
    assert box.run("echo 'A=$WHO' > vars; source vars; echo ${A^}").stdout == "World\n"
