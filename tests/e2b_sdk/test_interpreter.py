import e2b
import e2b_code_interpreter
import pytest

from harness.client import Client


@pytest.fixture
def new(sdk, create):
    return lambda **options: create(kind=sdk("Sandbox", e2b_code_interpreter), **options)


def test_results_errors_and_charts(new):
    box = new()
    printed = box.run_code("x = 6; print('a', x); print('é\\u2028'); x * 7")
    assert ("".join(printed.logs.stdout), printed.text) == ("a 6\né\u2028\n", "42")
    assert box.run_code("print('whole')").logs.stdout == ["whole\n"]
    assert box.run_code("1 / 0").error.name == "ZeroDivisionError"
    assert box.run_code("import pandas; pandas.DataFrame({'n': [x]})").results[0].data == {"n": [6]}
    (figure,) = box.run_code(
        "import matplotlib.pyplot as p; p.plot([1, 2], [3, 4]); p.show()"
    ).results
    assert figure.png
    assert figure.chart.elements[0].points == [(1, 3), (2, 4)]


def test_languages_and_contexts(server, new):
    box = new()
    assert box.run_code("await Promise.resolve(6 * 7)", language="js").text == "42"
    assert box.run_code("const n: number = 6; n * 7", language="ts").text == "42"
    assert box.run_code("echo $((6 * 7))", language="bash").logs.stdout == ["42\n"]
    context = box.create_code_context(cwd="/tmp")
    assert box.run_code("import os; os.getcwd()", context=context).text == "/tmp"
    box.remove_code_context(context)
    stranger = Client(server.data_plane_url)
    route = {"E2b-Sandbox-Id": box.sandbox_id, "E2b-Sandbox-Port": "49999"}
    assert stranger.get("/contexts", headers=route).status == 200
    assert stranger.post("/execute", {"code": "1"}, headers=route).status == 401


def test_each_sandbox_has_its_own_variables_and_random_numbers(new):
    seen = []
    for mark in "ab":
        box = new(envs={"MARK": mark})
        python = (
            "import os, random, numpy; print(os.environ['MARK'], os.environ['E2B_SANDBOX_ID'], "
            "random.random(), numpy.random.rand())"
        )
        given, sandbox_id, *numbers = box.run_code(python).logs.stdout[0].split()
        assert (given, sandbox_id) == (mark, box.sandbox_id)
        seen += [*numbers, box.run_code("Math.random()", language="js").text]
    assert len(set(seen)) == 6


def test_copies_do_not_share_the_uuids_that_node_has_cached(new):
    code = "require('node:crypto').randomUUID()"
    box = new()
    assert box.run_code(code, language="js").text
    snapshot = box.create_snapshot().snapshot_id
    copies = [new(template=snapshot) for _ in range(2)]
    assert len({each.run_code(code, language="js").text for each in (box, *copies)}) == 3


def test_a_client_that_leaves_interrupts_its_cell(new):
    box = new()
    with pytest.raises(e2b.TimeoutException):
        box.run_code("import time; kept = 42; time.sleep(1000)", timeout=2)
    assert box.run_code("kept").text == "42"
