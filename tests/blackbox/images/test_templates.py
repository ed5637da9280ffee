import os

from harness import images, pools, until
from harness.images import entry, oci_archive, stderr_of_failure, succeeds, tar_of


def publish(server, folder, reference, text):
    source = oci_archive(folder / "image.tar", images.busybox(), tar_of(entry("version", text)))
    return succeeds(server.cli("template", "import", reference, source))


def failure_of(server, template):
    operation = server.api.wait(server.accept(template=template)[1])
    return operation["terminal_error_code"], operation["terminal_error"].get("reason")


def test_tags_move_and_releases_stay(server, api, create, tmp_path, name):
    old, new = (publish(server, tmp_path, name, text) for text in (b"old", b"new"))
    assert create(template=name).output("cat /version") == "new"
    assert create(template=old[: len(name) + 20]).output("cat /version") == "old"
    ids = {
        release["reference"]: release["id"]
        for release in api.get("/admin/api/v1/template-releases").expect(200)
    }
    move = f"/v1/template-releases/{ids[old]}/tag"
    api.request("PUT", move, {"tag": "latest", "expected_current_release_id": ids[old]}).error(
        409, "conflict"
    )
    succeeds(server.cli("template", "tag", old, "latest"))
    assert create(template=name).output("cat /version") == "old"
    assert new.split("@")[1][:19] in succeeds(server.cli("template", "list"))
    succeeds(server.cli("template", "delete", f"{name}:latest"))
    assert failure_of(server, name) == ("failed_precondition", "template_release_not_found")


def test_a_pool_stays_on_its_release_and_a_policy_follows_the_tag(new_server, tmp_path):
    server = new_server().start()
    api = server.api
    old = publish(server, tmp_path, "app", b"old")
    pool = pools.filled(api, 1, template="app")
    (slot,) = pools.slots(server)
    new = publish(server, tmp_path, "app", b"new")
    assert server.create(template="app").id != slot
    assert "warm pool" in api.delete("/v1/templates/app").error(409, "conflict")["message"]
    pooled = server.create(template=old)
    assert (pooled.id, pooled.output("cat /version")) == (slot, "old")
    pools.put(api, 0, template="app", content_hash=pool["content_hash"])
    pools.until_ready(api, pool, 0)

    def followed():
        listed = api.get(pools.POOLS).expect(200)
        return {f"app@{each['content_hash']}" for each in listed if each["ready_slots"]}

    sizes = ("--min-ready-slots", 1, "--max-ready-slots", 1, "--retain-releases", 2)
    succeeds(server.cli("warm-pool", "set-policy", "--template", "app", *sizes))
    until(lambda: followed() == {new}, "a pool of the release that no operator has set")
    newer, newest = (publish(server, tmp_path, "app", text) for text in (b"newer", b"newest"))
    until(lambda: followed() == {newer, newest}, "pools of the two newest")


def test_defaults_apply_unless_a_create_has_its_own(server, api, create, tmp_path, name):
    policy = {"egress": {"default_action": "deny", "allow": [{"domain": "a.test"}], "deny": []}}
    idle = {
        "condition_sets": {"access_idle": {"kind": "inactivity", "activity_source": "access"}},
        "stages": [{"condition_set": "access_idle", "at": "10m", "action": "delete"}],
    }
    body = {
        "name": name,
        "network_policy": policy,
        "default_auto_lifecycle": idle,
        "resources": {"memory_mib": 768},
    }
    api.post("/admin/api/v1/templates", body).expect(201)
    api.post("/v1/templates", body).error(409, "conflict")
    assert failure_of(server, name) == ("failed_precondition", "template_has_no_release")
    publish(server, tmp_path, name, b"")
    usual = create(template=name)
    own = create(
        template=name,
        idle_timeout="1h",
        resources={"memory_mib": 512},
        network_policy={"egress": {"default_action": "deny"}},
    )

    def settings(box):
        allowed = api.get(f"{box.path}/network-policy").expect(200)["egress"]["allow"]
        return (
            allowed,
            box.get()["idle_timeout"],
            api.get(f"{box.path}/stats").expect(200)["memory_max"] >> 20,
        )

    assert settings(usual) == ([{"domain": "a.test"}], "600s", 768)
    assert settings(own) == ([], "3600s", 512)
    inherit = {"mode": "inherit_template_default"}
    api.succeed(
        api.request("PATCH", own.path, {"network_policy": inherit, "auto_lifecycle": inherit})
    )
    assert settings(own) == ([{"domain": "a.test"}], "600s", 512)


def test_templates_belong_to_one_organisation_but_for_the_systems(server, tmp_path, name):
    publish(server, tmp_path, name, b"")
    member = server.new_org()
    member.get(f"/v1/templates/{name}").error(404, "not_found")
    for own in ("a.b_d", "a_u.c"):
        member.post("/v1/templates", {"name": own}).expect(201)
    names, cursor = [], ""
    while cursor is not None:
        page = member.get(f"/v1/templates?limit=1{cursor and '&cursor=' + cursor}").expect(200)
        names += [listed["name"] for listed in page["data"]]
        cursor = page["next_cursor"]
    assert names == [
        "a.b_d",
        "a_u.c",
        "base",
        "browser",
        "code-runtime",
        "desktop",
        "docker",
        "seed",
    ]
    member.delete("/v1/templates/seed").error(403, "forbidden")
    member.post("/admin/api/v1/system-templates/seed/builds").error(403, "forbidden")
    assert "system template" in stderr_of_failure(
        server.cli("template", "import", "seed", "127.0.0.1:1/none")
    )


def test_a_sandbox_outlives_its_template(new_server, tmp_path):
    server = new_server("--release-retention", "0.001s").start()
    publish(server, tmp_path, "app", b"unused")
    publish(server, tmp_path, "app", b"used")
    until(
        lambda: len(server.api.get("/v1/templates/app").json["variants"]) == 1,
        "the untagged release to go",
    )
    stopped, suspended = (server.create(template="app") for _ in range(2))
    stopped.do("stop")
    suspended.do("suspend")
    operation = server.api.delete("/v1/templates/app").expect(202)
    assert (
        server.api.get(f"/v1/operations/{operation['id']}").expect(200)["kind"] == "delete_template"
    )
    until(lambda: len(server.stored("images")) == 2, "only the two layers in use to stay")
    stopped.do("start")
    suspended.do("wake")
    assert stopped.output("cat /version") == suspended.output("cat /version") == "used"
    for sandbox in (stopped, suspended):
        sandbox.delete()
    until(lambda: server.stored("images") == [], "the images to go")


def test_the_node_caches_what_fits_and_the_blob_store_has_the_rest(new_server, tmp_path):
    blobs = tmp_path / "blobs"
    server = new_server("--blob-store", blobs, "--image-cache-mib", "6").start()
    for name in "abc":
        publish(server, tmp_path, name, name.encode() + os.urandom(3 << 20))
    # The images share their base, which is stored as one more. Beside it, one of them fits.
    until(lambda: len(server.stored("images")) == 2, "the cache to shrink")
    assert server.create(template="a").output("head -c1 /version") == "a"
    succeeds(server.cli("template", "delete", "a", "b", "c"))
    until(lambda: not list(blobs.glob("*/entries/images/*")), "the blob store to empty")
