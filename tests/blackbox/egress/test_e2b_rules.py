"""E2B's network rules, in which an allow beats a deny."""

import base64

from harness.e2b_wire import Box, control
from harness.egress import policy
from harness.internet import OTHER, SHARED

FETCH = "curl -s -o /dev/null -m 20 -w '%{http_code} ' "


def reaches(output, *places):
    return [output(f"{FETCH} http://{place}/ || true") == "200 " for place in places]


def test_an_allow_beats_a_deny_there_and_not_here(server, sites, create):
    box = Box.create(server)
    assert reaches(box.output, SHARED, OTHER, "good.test") == [True, True, True]

    def change(**network):
        control(server).request("PUT", f"{box.path}/network", network).expect(204)
        return reaches(box.output, SHARED, OTHER, "good.test")

    assert change(allowOut=[SHARED], denyOut=["203.0.113.0/24"]) == [True, False, True]
    assert change(allowOut=["good.test"], denyOut=["0.0.0.0/0"]) == [False, False, True]
    assert change(allow_internet_access=False) == [False, False, False]
    assert change() == [True, True, True]
    box.kill()
    native = create(network_policy=policy(SHARED, deny=["203.0.113.0/24"], default="allow"))
    assert reaches(native.output, SHARED) == [False]


def test_a_header_is_injected_from_a_secret_that_the_guest_never_sees(server, sites):
    login = base64.b64encode(b"me:first-password").decode()
    secret = control(server).post("/secrets", {"name": "login", "value": login}).expect(201)
    rules = {
        "good.test": [{"transform": {"headers": {"Authorization": "Basic ${e2b.secrets.login}"}}}]
    }
    box = Box.create(server, network={"rules": rules})
    assert login not in box.output("curl -si https://good.test/echo") + str(box.info())
    assert (
        control(server)
        .post(f"/secrets/{secret['secretID']}", {"value": "second"})
        .expect(200)["currentVersion"]
        == 2
    )
    box.output("curl -s https://good.test/")
    assert [request[3] for request in sites.requests] == [f"Basic {login}", "Basic second"]
    assert "issuer: CN=sites" in box.output("curl -kv https://other.test/ 2>&1")
    control(server).delete(f"/secrets/{secret['secretID']}").expect(204)
    assert box.output(f"{FETCH} https://good.test/") == "403 "
    assert (
        "no secret 'login'"
        in control(server)
        .post("/sandboxes", {"templateID": "seed", "network": {"rules": rules}})
        .expect(400)["message"]
    )
    box.kill()
