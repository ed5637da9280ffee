"""Docker inside a sandbox."""

import base64
import json

import pytest

from harness import images, until
from harness.e2b_wire import Box
from harness.egress import log_of
from harness.internet import OTHER, SHARED
from harness.sandbox import Sandbox

# Runs a container that has the sandbox's programs, and an /etc of its own.
WITH_TOOLS = "docker run --rm -v /usr:/usr:ro -v /lib:/lib:ro -v /lib64:/lib64:ro"

# `store` counts its starts in a volume, and in its own files. `front` serves what `store` says.
COMPOSE = """
services:
  store:
    image: busybox
    volumes: [data:/data]
    command: sh -c 'echo start | tee -a /data/log >> /own; cat /own /data/log > /data/index.html;
      exec httpd -f -h /data'
    healthcheck: {test: wget -q -O- localhost, interval: 1s, timeout: 60s, retries: 100}
  front:
    image: busybox
    depends_on: {store: {condition: service_healthy}}
    ports: ["8000:80"]
    command: sh -c 'wget -q -O index.html store && exec httpd -f'
volumes: {data: {}}
"""
ASK_STORE = "docker exec shop-front-1 wget -q -O- store | wc -l"


def write(sandbox, path, text):
    sandbox.files("write", path=path, data_base64=base64.b64encode(text.encode()).decode()).expect(
        200
    )


def through_port(sandbox, port):
    session = sandbox.session("port", port=port, protocol="http")
    return sandbox.data_plane(session).get(f"/v1/sessions/{session['id']}/proxy/")


def restarted(result):
    return result.get("restarted_containers", [])


@pytest.mark.engine
def test_an_image_is_pulled_through_the_gateway_and_runs(box, registry):
    registry.push("hello:1", images.busybox(), Env=["PATH=/bin"], Cmd=["echo", "hello"])
    assert box.output(f"docker run --rm good.test:{registry.port}/hello:1") == "hello\n"
    assert registry.port in {entry["port"] for entry in log_of(box)}
    assert box.run(f"docker pull evil.test:{registry.port}/hello:1").exit["exit_code"] != 0


@pytest.mark.engine
def test_a_container_has_the_policy_and_the_credentials(sites, box):
    script = f"""/usr/bin/curl -fsS https://good.test/private/file >/dev/null; echo $?
        /usr/bin/curl -fsS evil.test; echo $?
        /usr/bin/curl -fsS -H Host:evil.test {SHARED}; echo $?"""
    assert box.output(f"{WITH_TOOLS} busybox sh -c '{script}'").split() == ["0", "6", "22"]
    assert sites.requests == [("GET", "good.test", "/private/file", sites.login)]


def test_a_build_trusts_the_gateway_and_its_image_has_no_trace_of_that(sites, box):
    box.output(
        "mkdir -p build/tools && cp $(ldd /bin/curl | grep -o '/[^ ]*') /bin/curl build/tools"
    )
    write(
        box,
        "build/Dockerfile",
        """FROM busybox
        RUN --mount=source=tools,target=/t /t/ld-linux-x86-64.so.2 --library-path /t \\
            /t/curl -fsS -o /fetched https://good.test/private/file
        RUN rm /bin/yes && mkdir /bin/yes""",
    )
    box.output("docker build -q -t built build")
    assert [request[3] for request in sites.requests] == [sites.login]
    files = box.output("docker export $(docker create built) | tar -t").split()
    assert {"fetched", "bin/yes/"} <= set(files)
    assert [name for name in files if "cert" in name] == []


@pytest.mark.engine
def test_compose_goes_through_a_suspend_a_checkpoint_and_a_fork(box, engine):
    write(box, "compose.yaml", COMPOSE)
    box.output("docker compose -p shop up --wait")
    until(lambda: through_port(box, 8000).body == b"start\nstart\n", "the published port")
    both = [{"name": "shop-store-1"}, {"name": "shop-front-1"}]
    expected, per_start = (both, 2) if engine == "gvisor" else ([], 0)

    def assert_works(sandbox, restarts):
        assert int(sandbox.output(ASK_STORE)) == 2 + restarts * per_start
        until(lambda: through_port(sandbox, 8000).status == 200, "the published port")

    box.suspend()
    assert restarted(box.do("wake")) == expected
    assert_works(box, 1)
    forked = box.do("fork", count=1)
    assert restarted(forked) == expected
    child = Sandbox(box.server, forked["results"][0]["sandbox_id"])
    assert_works(child, 2)
    child.delete()
    assert restarted(box.do("checkpoint", name="kept")) == expected
    assert_works(box, 3)
    download = "docker exec shop-front-1 wget -q -O- good.test/zeros/9000000 | wc -c"
    assert box.output(download) == "9000000\n"
    box.output("docker compose -p shop down -t 0")


def test_a_pause_restarts_nothing_and_a_snapshot_keeps_what_it_can(new_docker):
    sandbox = new_docker()
    sandbox.output("docker run -d --name local --network host busybox sleep 1d")
    flushing = "trap 'sleep 1.5; touch /flushed; exit' TERM; sleep 1d & wait"
    sandbox.output(f'docker run -d --init --name own busybox sh -c "{flushing}"')
    started = "docker inspect -f {{.State.StartedAt}} local own"
    before = sandbox.output(started).split()
    sandbox.do("pause")
    assert restarted(sandbox.do("resume")) == []
    sandbox.do("pause")
    sandbox.suspend()
    assert restarted(sandbox.do("wake")) == [{"name": "own"}]
    after = sandbox.output(started).split()
    assert [then == now for then, now in zip(before, after, strict=True)] == [True, False]
    sandbox.output("docker exec own ls /flushed")

    sandbox.output("docker run -d --rm --name once busybox sleep 1d; docker exec once touch /mine")
    sandbox.checkpoint()
    sandbox.output("docker exec once ls /mine && docker kill once")
    until(lambda: "once" not in sandbox.output("docker ps -a"), "--rm to take effect")

    sandbox.output("docker exec own touch /mine")
    sandbox.do("stop")
    sandbox.do("start")
    sandbox.output("docker start own && docker exec own ls /mine")
    sandbox.delete()


def test_no_snapshot_is_taken_in_the_middle_of_a_build_step(box):
    step = (
        "printf 'FROM busybox\\nRUN echo be$((1))gun; sleep 1d' | docker build --progress plain -"
    )
    box.output("docker run -d --rm --name bystander busybox sleep 1d")
    started = "docker inspect -f {{.State.StartedAt}} bystander"
    before = box.output(started)
    build = box.start(f"{step} 2>&1").until_output(b"be1gun")
    assert "build step" in box.refused("suspend")["message"]
    assert box.output(started) == before
    box.output("pkill -INT docker-buildx && docker kill bystander")
    build.finish()


def test_raw_packets_give_no_way_round_the_gateway(sites, box):
    script = f"""import socket, struct
raw = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_RAW)
def send(protocol, body):
    head = struct.pack(">BBHIBBH", 0x45, 0, 20 + len(body), 0, 64, protocol, 0)
    places = socket.inet_aton("169.254.0.21") + socket.inet_aton("{OTHER}")
    raw.sendto(head + places + body, ("{OTHER}", 0))
send(17, struct.pack(">4H", 4000, 4000, 12, 0) + b"leak")
send(253, b"leak")
"""
    write(box, "/tmp/raw.py", script)
    with sites.listening_to_all() as packets:
        run = f"{WITH_TOOLS} --privileged --network host -v /tmp:/tmp busybox"
        box.output(f"{run} sh -c '/usr/bin/python3 /tmp/raw.py && wget -q -O- good.test/seen'")
        seen = packets()
    assert b"/seen" in seen
    assert b"leak" not in seen


@pytest.mark.engine
def test_a_container_that_eats_everything_harms_only_itself(new_docker, box, engine):
    if engine == "gvisor":
        box = new_docker(resources={"memory_mib": 512, "disk_mib": 256})
        filled = box.run("docker run --rm --log-driver none busybox dd if=/dev/zero of=/fill bs=1M")
        assert b"No space left" in filled.stderr
        forks = "while ($n < 600 and defined($child = fork)) { $child or sleep; $n++ } print $n"
        assert 200 < int(box.output(f"{WITH_TOOLS} busybox /usr/bin/perl -e '{forks}'")) < 512
    eater = "/usr/bin/perl -e 'push @all, q(x) x 2**24 while 1'"
    assert box.run(f"{WITH_TOOLS} busybox {eater}").exit["exit_code"] == 137
    assert box.output("docker run --rm busybox echo well") == "well\n"


def test_a_template_is_loaded_with_its_settings_and_no_network(server, box, create, tmp_path):
    layer = images.tar_of(
        images.entry("bin/id-as-root", images.BUSYBOX, mode=0o4755),
        images.entry("mine", b"text", uid=70, gid=71, mode=0o600),
        images.link("again", "mine", images.tarfile.LNKTYPE),
    )
    config = {"Env": ["PATH=/bin", "A=b"], "User": "app", "WorkingDir": "/tmp"}
    config["Cmd"] = [
        "sh",
        "-c",
        "echo $A $PWD $(cat /again) $(stat -c %a.%h /bin/id-as-root /mine)",
    ]
    archive = images.oci_archive(tmp_path / "image.tar", images.busybox(), layer, **config)
    loaded = server.cli("sandbox", "load-image", box.id, "--image", archive, "--name", "team/app:2")
    assert images.succeeds(loaded) == "team/app:2"
    assert box.output("docker run --rm team/app:2") == "b /tmp text 4755.1 600.2\n"

    def load(sandbox, **body):
        return server.api.post(f"{sandbox.path}/images:load", body)

    load(box, template="absent").error(404, "not_found")
    load(box, template="busybox", name="a b").error(400, "invalid_request")
    assert "lowercase" in load(box, template="busybox", name="Upper").json["message"]
    assert "runs no Docker" in load(create(), template="busybox").json["message"]


def test_any_image_with_a_daemon_runs_containers_when_asked(server, create, tmp_path):
    (tmp_path / "Dockerfile").write_text("FROM template://docker\nENV OWN=1\n")
    images.succeeds(server.cli("template", "build", "own", tmp_path, "--offline"))
    info = "docker version --format '{{json .Server.Version}}'"
    assert json.loads(create(template="own", containers=True).output(info))
    assert create(template="own", containers=False).run(info).exit["exit_code"] != 0
    through_e2b = Box.create(server, templateID="own")
    assert json.loads(through_e2b.output(info))
    through_e2b.kill()

    refusal = images.stderr_of_failure(server.cli("run", "--containers", "--", "true"))
    assert "install docker.io" in refusal
