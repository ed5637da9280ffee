"""Idle timeouts and the other automatic lifecycle actions."""

from datetime import datetime, timedelta

from harness import sockets, until

ACCESS = {"access_idle": {"kind": "inactivity", "activity_source": "access"}}


def stages(*actions, **more):
    listed = [
        {"condition_set": "access_idle", "at": f"{second}s", "action": action}
        for second, action in enumerate(actions, 1)
    ]
    return {"condition_sets": ACCESS, "stages": listed} | more


def history(sandbox):
    """Yields the kind of each of the sandbox's operations, until the sandbox is deleted."""
    events = sandbox.server.api.events("GET", f"{sandbox.path}/lifecycle-events")
    return (event["event"]["kind"] for event in events if event["type"] == "operation.created")


def outlasts_an_idle_one(create, sandbox):
    create(idle_timeout="3s").until("suspended")
    return sandbox.state == "running"


def test_the_default_suspends_after_six_hours_and_set_timeout_restarts_it(api, create):
    sandbox = create()
    seen = sandbox.get()
    assert (seen["idle_timeout"], seen["idle_action"]) == ("21600s", "suspend")
    left = datetime.fromisoformat(seen["expires_at"]) - datetime.fromisoformat(seen["updated_at"])
    assert abs(left - timedelta(hours=6)) < timedelta(seconds=1)

    answer = api.post(f"{sandbox.path}:set_timeout", {"timeout": 1}, key="once").expect(200)
    assert answer["idle_timeout"] == "1s"
    sandbox.until("suspended")
    assert api.post(f"{sandbox.path}:set_timeout", {"timeout": 1}, key="once").expect(200) == answer
    sandbox.files("stat", path=".").error(409, "conflict")
    assert sandbox.get()["expires_at"] is None


def test_an_idle_timeout_wakes_on_access(create):
    sandbox = create(idle_timeout="1s").start_counter()
    sandbox.until("suspended")
    sandbox.server.api.get(f"{sandbox.path}/processes").error(409, "conflict")
    sandbox.files("stat", path="ask").expect(200)
    sandbox.until("suspended")
    assert sandbox.count() == 1


def test_a_policy_may_wake_on_commands_alone(api, create):
    sandbox = create(auto_lifecycle=stages("pause", wake={"on": ["command"]}))
    sandbox.until("paused")
    sandbox.files("stat", path=".").error(409, "conflict")
    assert sandbox.output("echo awake") == "awake\n"
    api.post(f"{sandbox.path}:set_timeout", {"timeout": "5s"}).error(412, "failed_precondition")


def test_stages_follow_each_other_across_a_restart(new_server):
    server = new_server().start()
    sandbox = server.create(
        auto_lifecycle=stages("none", "pause", "pause", "suspend", "stop", "delete")
    )
    sandbox.until("paused")
    server.restart()
    kinds = history(sandbox)
    assert [next(kinds) for _ in range(5)] == [
        f"{verb}_sandbox" for verb in ("create", "pause", "suspend", "stop", "delete")
    ]
    until(lambda: not sandbox.exists(), "the delete")


def test_a_running_command_is_activity_even_with_no_reader(create):
    sandbox = create()
    sandbox.start("mkfifo gate; echo ready; cat gate").until_output(b"ready").close()
    sandbox.server.api.post(f"{sandbox.path}:set_timeout", {"timeout": 1}).expect(200)
    assert outlasts_an_idle_one(create, sandbox)
    sandbox.output("echo > gate")
    sandbox.until("suspended")


def test_an_open_port_connection_is_activity(server, create):
    sandbox = create()
    listen = "import socket, signal; s = socket.create_server(('', 9000)); print(); signal.pause()"
    sandbox.output(f'(python3 -uc "{listen}" &) 2>&1 | head -1')
    connection = sockets.Socket(server, sandbox.session("port", port=9000, protocol="tcp"))
    connection.next("attached")
    server.api.post(f"{sandbox.path}:set_timeout", {"timeout": 1}).expect(200)
    assert outlasts_an_idle_one(create, sandbox)
    connection.send("close").finish()
    sandbox.until("suspended")


def test_a_busy_guest_postpones_a_stage_if_the_policy_says_so(api, create):
    sandbox = create()
    sandbox.output("(while :; do :; done) >/dev/null 2>&1 &")

    def set_policy(**guest):
        policy = stages(
            "suspend",
            condition_sets=ACCESS | {"guest_activity": {"kind": "guest_activity"} | guest},
        )
        api.succeed(
            api.request(
                "PATCH", sandbox.path, {"auto_lifecycle": {"mode": "set", "policy": policy}}
            )
        )

    set_policy()
    assert outlasts_an_idle_one(create, sandbox)
    set_policy(max_guest_idle_extension="1s")
    sandbox.until("suspended")


def test_a_crashed_client_leaks_nothing(create):
    busy, asleep = create(max_lifetime="3s"), create(suspended_retention="1s")
    stream = busy.start("sleep 1000")
    asleep.suspend()
    assert stream.finish().exit["cause"] == "sandbox_stopped"
    until(lambda: not busy.exists() and not asleep.exists(), "both to be deleted")


def test_sandboxes_are_listed_and_deleted_by_metadata(server, api, create):
    ours = [create(metadata={"job": "a&b", "n": n}) for n in (1, 2)]
    other = create(metadata={"job": "other", "n": 1})

    def listed(query):
        return [each["id"] for each in api.get(f"/v1/sandboxes?{query}").expect(200)["data"]]

    assert listed("metadata.job=a%26b") == [ours[1].id, ours[0].id]
    assert listed("metadata.job=a%26b&metadata.n=1&limit=1") == [ours[0].id]
    assert listed("metadata.job=other&state=paused") == []
    api.delete("/v1/sandboxes").error(400, "invalid_request")
    assert server.new_org().delete("/v1/sandboxes?metadata.job=other").expect(202)["data"] == []
    deleted = api.delete("/v1/sandboxes?metadata.job=a%26b", headers={"Prefer": "wait=60"}).expect(
        202
    )["data"]
    assert [each["operation"]["state"] for each in deleted] == ["succeeded"] * 2
    assert [each.exists() for each in (*ours, other)] == [False, False, True]


def test_stages_out_of_order_are_refused_by_position(api):
    for policy, field in [
        (stages("suspend", "pause"), "auto_lifecycle.stages[1]"),
        (stages("pause", condition_sets={}), "auto_lifecycle.stages[0].condition_set"),
    ]:
        error = api.post("/v1/sandboxes", {"template": "seed", "auto_lifecycle": policy})
        assert error.error(400, "invalid_request")["details"] == {"field": field}


def test_a_time_to_live_is_renewed_and_ends_even_a_busy_sandbox(api, create):
    sandbox, renewal = create(time_to_live="1h"), {"time_to_live": "1s"}
    events = sandbox.start("exec sleep 1000")
    events.next("process_started")
    api.post(f"{sandbox.path}:renew", renewal).expect(200)
    assert events.finish().exit["cause"] == "sandbox_stopped"
    until(lambda: not sandbox.exists(), "the sandbox to go")
    api.post(f"{create().path}:renew", renewal).error(412, "failed_precondition")
