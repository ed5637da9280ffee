import pytest


def test_sessions_are_listed_and_revoked(api, create):
    box = create()
    running = box.command("echo up; sleep 1000", key="running")
    events = box.attach(running).until_output(b"up")
    port = box.session("port", port=80, protocol="tcp")
    assert (port["id"][:5], port["target_port"], port["attach"]["events_url"]) == (
        "port_",
        80,
        None,
    )

    listed = api.get(f"{box.path}/sessions").expect(200)["data"]
    assert [(session["kind"], session["state"], session["attach"]) for session in listed] == [
        ("port", "pending", None),
        ("process", "open", None),
    ]
    assert api.get(f"{box.path}/sessions?kind=port").json["data"] == listed[:1]
    path = f"{box.path}/sessions/{running['session_id']}"
    assert api.get(path).json == listed[1]

    assert api.delete(path).expect(200)["state"] == "revoked"
    assert events.finish().seen[-1] == {"type": "closed", "reason": "revoked"}
    box.data_plane(running).get(running["attach"]["events_url"]).data_plane_error(
        401, "unauthorized"
    )
    replay = api.post(
        f"{box.path}/commands", {"command": ["sh", "-c", "echo up; sleep 1000"]}, key="running"
    )
    assert replay.error(409, "conflict")["details"] == {"reason": "session_ended"}


def test_another_organisation_reaches_none_of_it(server, box):
    stranger, session = server.new_org(), box.command("true")["session_id"]
    place = {
        "path": "/",
        "length": 1,
        "data_base64": "",
        "port": 80,
        "protocol": "tcp",
        "signal": 9,
    }
    routes = f"""GET processes; GET processes/{session}; POST processes/{session}:kill;
        GET sessions;
        POST processes/{session}:signal; GET sessions/{session}; DELETE sessions/{session};
        POST terminal-sessions; POST port-sessions; POST file-watch-sessions; POST files:stat;
        POST files:read; POST files:write; POST files:remove; POST files:modified; GET stats;
        GET files/content?path=/; PUT files/content?path=/; GET files/archive?path=/; GET ports;
        PUT files/archive?path=/; POST ports/80/open; POST ports/80/close; POST ports/80/preview;
        GET metrics-stream; GET lifecycle-events"""
    for method, route in (line.split() for line in routes.split(";")):
        reply = stranger.request(method, f"{box.path}/{route}", place)
        assert reply.error(404, "not_found")["message"] == f"there is no sandbox {box.id}"


@pytest.mark.engine
def test_stats_follow_what_the_sandbox_does(api, box):
    before = api.get(f"{box.path}/stats").expect(200)
    box.output("head -c 1000000 /dev/zero")
    after = api.get(f"{box.path}/stats").expect(200)
    assert after["network_tx_bytes"] > before["network_tx_bytes"] + 1000000
    assert after["cpu_usage_usec"] > before["cpu_usage_usec"]
    assert 0 < after["memory_current"] < 2**30
    assert (after["cpu_max"], after["memory_max"]) == ("100000 100000", 2**29)


def test_the_metrics_and_lifecycle_streams(api, create):
    box = create()
    metrics = api.events("GET", f"{box.path}/metrics-stream")
    lifecycle = api.events("GET", f"{box.path}/lifecycle-events")
    assert metrics.next("metrics")["sandbox_id"] == box.id
    lifecycle.next("operation.completed")
    box.delete()
    lifecycle.next("operation.completed")
    lifecycle.close()
    assert [event["event"].get("kind") for event in lifecycle.seen[::3]] == [
        "create_sandbox",
        "delete_sandbox",
    ]
    assert metrics.finish().seen[-1]["type"] == "error"
