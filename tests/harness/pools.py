from harness import until

POOLS = "/admin/api/v1/warm-pools"


def put(api, count, template="seed", **fields):
    body = {"template_name": template, "target_ready_slots": count, **fields}
    return api.request("PUT", POOLS, body).expect(200)


def get(api, pool):
    return api.get(f"{POOLS}/{pool['id']}").expect(200)


def until_ready(api, pool, count):
    def is_settled():
        seen = get(api, pool)
        return (seen["ready_slots"], seen["warming_slots"]) == (count, 0)

    until(is_settled, f"{count} ready slots")


def filled(api, count, **fields):
    pool = put(api, count, **fields)
    until_ready(api, pool, count)
    return pool


def capacity(api):
    return api.get("/admin/api/v1/capacity").expect(200)


def slots(server):
    """Returns the ids of machines that belong to no sandbox: pool slots and spare engines."""
    return set(server.stored("sandboxes")) - {sandbox.id for sandbox in server.sandboxes()}
