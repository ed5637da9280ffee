"""History, events and webhooks, with each role in a process of its own."""

from harness import until


def test_the_next_leader_takes_up_a_delivery(cluster, api):
    receiver = cluster.sites.receiver()
    receiver.status = 503
    hook = {"url": f"http://{cluster.sites_address}{receiver.path}", "types": ["sandbox.running"]}
    path = f"/v1/webhooks/{api.post('/v1/webhooks', hook).expect(201)['id']}"
    stream = api.events("GET", "/v1/events")
    sandbox = cluster.create()
    assert stream.next("sandbox.running")["data"]["sandbox_id"] == sandbox.id
    stream.close()
    receiver.until("sandbox.running")
    for controller in cluster.controllers:
        controller.kill()
    receiver.status = 200
    cluster.repair()
    until(lambda: api.get(f"{path}/deliveries?state=succeeded").json["data"], "the delivery")
    api.delete(path).expect(200)


def test_a_command_through_the_data_plane_is_in_the_history_of_every_api(cluster):
    sandbox = cluster.create()
    sandbox.attach(sandbox.command("echo seen; exit 3")).finish()
    sandbox.suspend()
    for _ in cluster.apis:
        assert [(it["exit_code"], it["output_tail"]) for it in sandbox.history()] == [(3, "seen\n")]
