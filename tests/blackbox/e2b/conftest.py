import pytest

from harness.e2b_wire import Box


@pytest.fixture
def make(server):
    made = []

    def make(**fields):
        made.append(Box.create(server, **fields))
        return made[-1]

    yield make
    for box in made:
        box.kill()


@pytest.fixture(scope="module")
def box(server):
    box = Box.create(server, timeout=3600)
    yield box
    box.kill()
