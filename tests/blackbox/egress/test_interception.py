"""An allowlist of names is enforced inside TLS by default, and clients do not notice."""

import shutil
import subprocess

import pytest

from harness import images, until
from harness.e2b_wire import Box
from harness.egress import (
    log_of,
    policy,
    probe,
    set_policy,
)

FRONT = (
    "curl -sS -H Host:evil.test -o /dev/null -w '%{http_code}/%{http_version} ' https://good.test"
)

JAVA_CLIENT = """class Get { public static void main(String[] urls) throws Exception {
  java.net.URI.create(urls[0]).toURL().openStream().transferTo(System.out); } }"""


@pytest.fixture(scope="module")
def box(server):
    return server.create(network_policy=policy("good.test"))


def test_fronting_is_refused_unless_interception_is_off(sites, server):
    def front(*flags):
        both = f"{FRONT} --http1.1 -k; {FRONT} -k"
        return server.cli("run", "--allow", "good.test", *flags, "--", "sh", "-c", both).stdout

    assert front() == "403/1.1 403/2 "
    listed = {"denyOut": ["0.0.0.0/0"], "allowOut": ["good.test"]}
    through_e2b = Box.create(server, network=listed)
    assert through_e2b.output(FRONT) == "403/2 "
    through_e2b.kill()
    assert sites.connections == []

    assert front("--no-intercept") == "200/1.1 200/1.1 "
    through_e2b = Box.create(server, network=listed, metadata={"space.tls_interception": "off"})
    assert through_e2b.output(f"{FRONT} -k") == "200/1.1 "
    through_e2b.kill()


def test_other_protocols_are_relayed_inside_tls_but_cannot_carry_http(sites, box):
    def talk(port, steps, more=""):
        return probe(box, f"(p := dial('good.test', {port}, sni='good.test'{more}), {steps})[-1]")

    assert talk(465, "p.recv(99)") == b"220 ready\n"
    ping = "p.send(b'*1\\r\\n'), p.recv(99)"
    assert talk(6380, ping) == b"+*1\r\n"
    assert talk(6380, f"{ping}, p.selected_alpn_protocol()", ", alpn='postgresql'") == "postgresql"
    assert probe(box, "say('good.test', 9200, get('good.test'), sni='good.test')")[9:12] == "200"

    sites.forget()
    for port, junk, alpn in [
        (9200, "", None),
        (9200, "\x0b", None),
        (443, "\x0b", "postgresql"),
        (443, "", "made-up"),
        (443, "", "spdy/3"),
        (443, "", "http/1.0"),
    ]:
        for request in ("get('evil.test')", "b'GET https://evil.test/\\r\\n\\r\\n'"):
            call = f"{port}, {junk.encode()!r} + {request}, sni='good.test', alpn={alpn!r}"
            answer = probe(box, f"say('good.test', {call})")
            assert answer[:10] in ("", "cut", "HTTP/1.1 4")
    assert sites.requests == []


@pytest.mark.parametrize("change", ["interception", "replay"])
def test_a_change_of_policy_cuts_tls_that_was_relayed_unread(server, create, change):
    images.succeeds(server.cli("run", "--allow=good.test", "--record=nothing", "--", "true"))
    sandbox = create(network_policy=policy("good.test", tls_interception="off"))
    held = sandbox.start("sleep 999 | (openssl s_client -quiet good.test:465; echo cut)")
    held.until_output(b"220 ready")
    set_policy(sandbox, {"replay": "nothing"} if change == "replay" else policy("good.test"))
    held.until_output(b"cut")


def test_the_log_names_the_exemption_for_a_client_that_pins_its_roots(sites, server, create):
    sandbox = create(network_policy=policy("good.test"))
    images.succeeds(server.cli("cp", sites.certificate, f"{sandbox.id}:own.pem"))
    pinned = "curl -sS --cacert own.pem --capath /nowhere https://good.test"
    assert sandbox.run(pinned).exit["exit_code"] == 60
    exemption = until(lambda: log_of(sandbox)[-1]["exempt_with"], "the log")
    assert exemption == {"domain": "good.test", "port": 443}
    assert "--exempt good.test" in server.cli("egress", "log", sandbox.id).stdout
    set_policy(sandbox, policy("good.test", tls_interception_exemptions=[exemption]))
    sandbox.output(pinned)


def test_a_java_that_is_unpacked_after_the_boot_trusts_the_gateway(server, create, tmp_path):
    (tmp_path / "Get.java").write_text(JAVA_CLIENT)
    modules = "java.base,jdk.crypto.ec"
    subprocess.run(["jlink", "--add-modules", modules, "--output", tmp_path / "java"], check=True)
    subprocess.run(["javac", "-d", tmp_path / "java", tmp_path / "Get.java"], check=True)
    sandbox = create(env={"JAVA_TOOL_OPTIONS": "-Xss1m"})
    images.succeeds(server.cli("cp", tmp_path / "java", f"{sandbox.id}:java"))
    assert sandbox.output("echo $JAVA_TOOL_OPTIONS") == "-Xss1m\n"
    sandbox.do("pause")
    set_policy(sandbox, policy("good.test"))
    sandbox.do("resume")
    for prefix in ("", "sudo"):
        assert (
            sandbox.output(f"{prefix} java/bin/java -cp java Get https://good.test/zeros/3")
            == "\0\0\0"
        )


def test_an_image_with_its_own_roots_or_with_none(sites, server, create, tmp_path):
    shutil.copy(sites.certificate, tmp_path / "own.pem")
    opens = "u.urlopen('https://good.test'); u.urlopen('https://other.test')"
    fetch = f'python3 -c "import urllib.request as u; {opens}"'
    exempt = policy(
        "good.test", "other.test", tls_interception_exemptions=[{"domain": "other.test"}]
    )
    for name, steps in {
        "own": "COPY own.pem /own.pem\nRUN chmod 644 /own.pem\nENV SSL_CERT_FILE=/own.pem",
        "none": "RUN rm -r /etc/ssl/certs",
    }.items():
        (tmp_path / "Dockerfile").write_text(f"FROM template://seed\nUSER root\n{steps}\n")
        images.succeeds(server.cli("template", "build", name, tmp_path, "--offline"))
        create(template=name, network_policy=exempt).output(fetch)
    # As under Docker, programs then use the roots that they ship with.
    plain = create(template="none", network_policy=policy(default="allow"))
    assert (
        plain.output("echo $SSL_CERT_FILE$REQUESTS_CA_BUNDLE; ls /etc/ssl | grep certs; true")
        == "\n"
    )
