"""Calls each operation with a valid request. No response may have an undocumented field.

The generated requests of test_documents.py are mostly refused, so they rarely check this.
"""

import hashlib
import json
import re

import pytest
from jsonschema import Draft202012Validator

from harness import until
from harness.client import Client
from harness.egress import policy
from harness.sandbox import Sandbox
from harness.server import PASSWORD

# Operations that return no JSON, or need a cluster or a system image build. Other suites test them.
NOT_HERE = "^(stream|attach|proxy|(download|upload)Folder|createSystemBuild"
NOT_HERE += "|(un)?(cordon|drain)Node|terminateNode|loadImage)"


def closed(schema):
    if isinstance(schema, list):
        return [closed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    is_object = "properties" in schema and "type" in schema
    return {key: closed(value) for key, value in schema.items()} | (
        {"additionalProperties": False} if is_object else {}
    )


class Caller:
    """Calls operations by their ids, and checks requests and responses against the document."""

    def __init__(self, client, source, prefix):
        self.client, self.prefix, self.values = client, prefix, {}
        self.document = closed(client.get(source).expect(200))
        self.operations = {
            operation["operationId"]: (method.upper(), path, operation)
            for path, methods in self.document["paths"].items()
            for method, operation in methods.items()
        }
        self.untried = {name for name in self.operations if not re.match(NOT_HERE, name)}

    def check(self, value, content):
        schema = content["application/json"]["schema"]
        Draft202012Validator({"components": self.document["components"], **schema}).validate(value)

    def __call__(self, name, body=None, query=""):
        method, path, operation = self.operations[name]
        if isinstance(body, dict):
            self.check(body, operation["requestBody"]["content"])
        target = self.prefix + path.format_map(self.values) + query
        reply = self.client.request(method, target, body, headers={"Prefer": "wait=100"})
        assert str(reply.status) in operation["responses"], (name, reply.body)
        self.untried.discard(name)
        if reply.headers["content-type"] != "application/json":
            return reply.body
        self.check(reply.json, operation["responses"][str(reply.status)]["content"])
        assert reply.status != 202 or '"state":"failed"' not in reply.body.decode(), reply.body
        return json.loads(reply.body)

    def each(self, names):
        for name in names.split():
            self(name)


@pytest.fixture
def native(server):
    return Caller(server.api, "/openapi-full.json", "/v1")


@pytest.fixture
def admin(server):
    return Caller(server.log_in(), "/admin/api/openapi.json", "")


def use_templates(call, name):
    call.values |= {"template_name": name, "tag": "old", "sha256": hashlib.sha256(b"x").hexdigest()}
    call("createTemplate", {"name": name, "network_policy": policy("good.test")})
    call("updateTemplate", {"description": "text", "resources": {"vcpu": 1}})
    recipe = {
        "origin": {"from_template": {"base": "seed"}},
        "steps": [{"env": {"vars": {"A": name}}}],
    }
    call.values["job_id"] = call("createBuild", {"recipe": recipe})["job_id"]
    until(lambda: call("getBuild")["state"] == "succeeded", "the build")
    call.values["release_id"] = call("getTemplate")["variants"][0]["id"]
    call("tagRelease", {"tag": "old"})
    call("putUpload", b"x")
    call.each("getUpload getBuildLog listBuilds listAllBuilds cancelBuild listTemplates")
    call.each("listReleases untagRelease deleteRelease deleteTemplate")


def use_files(call):
    file = {"path": "/tmp/folder/a"}
    call("enableFileChanges", {"roots": ["/tmp"]})
    call("makeDirectory", {"path": "/tmp/folder"})
    call("writeFile", file | {"data_base64": "eA=="})
    call("writeFiles", {"entries": [file | {"data_base64": "eA=="}]})
    call("uploadFile", b"y", "?path=/tmp/folder/a")
    assert call("downloadFile", query="?path=/tmp/folder/a") == call(
        "readFile", file | {"length": 1}
    )
    call("statFile", file)
    assert call("listFiles", {"path": "/tmp/folder"})["entries"]
    until(lambda: call("listModifiedFiles")["files"], "a change")
    call("renameFile", {"old_path": "/tmp/folder/a", "new_path": "/tmp/b"})
    call("removeFile", {"path": "/tmp/folder"})
    call("disableFileChanges")


def use_sessions(call, server):
    command = call("createCommand", {"command": ["sleep", "600"]})
    call.values |= {"process_id": command["process_id"], "session_id": command["session_id"]}
    stream = Client(server.data_plane_url, command["attach"]["token"]).events(
        "GET", command["attach"]["events_url"]
    )
    stream.next("process_started")
    call("signalProcess", {"signal": 18})
    call.each("listCommands listProcesses killProcess")
    stream.finish()
    call("getCommand")
    call("createProcessSession", {"command": ["true"]})
    terminal = call("createTerminalSession", {"size": {"cols": 80, "rows": 24}})
    call.values["process_id"] = terminal["id"]
    Sandbox(server, terminal["sandbox_id"]).follow(terminal["id"], "follow=false").finish()
    call("resizeProcess", {"cols": 90, "rows": 30})
    call("sendProcessInput", b"exit\n")
    call("createFileWatchSession", {"path": "/tmp"})
    call("createPortSession", {"port": 8000, "protocol": "http"})
    call("createProtocolSession", {"port": 9222, "protocol": "cdp"})
    call.each("getProcess getSession listSessions revokeSession")
    call.each("openPort createPreview listPorts closePort")


def use_webhooks(call):
    # The suite has no route out, so every attempt fails.
    call.values["webhook_id"] = call("createWebhook", {"url": "http://203.0.113.10/"})["id"]
    use_templates(call, "native")
    tried = until(
        lambda: [it for it in call("listDeliveries")["data"] if it["attempts"]], "an attempt"
    )
    call.values["delivery_id"] = tried[0]["id"]
    call("updateWebhook", {"name": "mine"})
    call.each("retryDelivery getWebhook listWebhooks deleteWebhook listEvents")


def test_every_native_operation(server, native):
    call = native
    body = {"template": "seed", "metadata": {"a": "b"}, "network_policy": policy("good.test")}
    made = call("createSandbox", body | {"idle_timeout": "1h", "time_to_live": "1h"})
    call.values |= made | {"port": 8000}
    call.values["snapshot_id"] = call("checkpointSandbox", {"name": "first"})["operation"][
        "result"
    ]["controller_response"]["snapshot_id"]
    use_files(call)
    use_sessions(call, server)
    server.sandboxes()[0].run("touch changed; getent hosts denied.test")
    assert call("listEgressLog")["data"]
    assert call("listSnapshotChanges")["files"]
    assert b"b/changed" in call("getSnapshotPatch", query="?path=/home/user")
    assert b"b/changed" in call("getSandboxPatch", query="?path=/home/user")
    call.each("listSandboxChanges listOverruledDestinations")
    call("renewSandbox", {"time_to_live": 3600})
    call("setSandboxTimeout", {"timeout": 600})
    call("updateSandbox", {"metadata": {"a": "c"}})
    call("enableSandboxSnapshots", {"interval": "1h"})
    call.each(
        "getSandbox listSandboxes getSandboxStats getSandboxNetworkPolicy getUsage getOperation"
    )
    call.each("listOperationEvents listSnapshots getSnapshot disableSandboxSnapshots pauseSandbox")
    call.each("resumeSandbox suspendSandbox wakeSandbox forkSandbox")
    call("rollbackSandbox", {"snapshot_name": "first"})
    call.each("restoreSandbox deleteSnapshot stopSandbox startSandbox killSandbox deleteSandbox")
    assert call("deleteSandboxes", query="?metadata.a=c")["data"]

    secret = {"provider": "inline", "request_id": "one", "secret": "text"}
    call.values["credential_id"] = call("unstableRegisterCredentialReference", secret)[
        "credential_reference_id"
    ]
    call("rotateCredentialReference", {"secret": "other"})
    call.each("listCredentialReferences unstableDeleteCredentialReference")
    recorder = server.create(network_policy=policy(record="empty"))
    recorder.delete()
    call.values["recording_name"] = "empty"
    exported = call("exportRecording")
    call.values["sha256"] = hashlib.sha256(exported).hexdigest()
    call("putUpload", exported)
    call("importRecording", {"name": "copy", "sha256": call.values["sha256"]})
    call.each("listRecordings getRecording listRecordedExchanges deleteRecording")
    call.values["volume_id"] = call("unstableCreateVolume", {"size_gib": 1})["target_id"]
    call.each("unstableGetVolume unstableListVolumes unstableDeleteVolume")
    use_webhooks(call)
    assert call.untried == set()


def test_every_admin_operation(server, admin):
    call = admin
    call("logIn", {"email": "root@local", "password": PASSWORD})
    call.values["org_id"] = call("createOrg", {"name": "Other"})["id"]
    user = call("createUser", {"email": "a@example.test", "password": PASSWORD})["id"]
    key = call("createApiKey", {"name": "k", "allowed_surfaces": ["native"], "user_id": user})
    call.values |= {"user_id": user, "key_id": key["api_key"]["id"]}
    call("updateOrg", {"name": "Another"})
    call("updateUser", {"display_name": "A"})
    call("setUserRole", {"role": "organization_admin"})
    call("setQuota", {"sandboxes": 5})
    call.each("getOrg listOrgs getQuota getUser listUsers listApiKeys revokeApiKey deleteUser")
    call.values["rule_id"] = call("createFirewallRule", {"destination": {"domain": "evil.test"}})[
        "id"
    ]
    call.each("listFirewallRules deleteFirewallRule")

    call.values |= server.accept()[1] | {
        "node_id": call("listNodes")[0]["id"],
        "template_name": "seed",
    }
    call.each("getAnyOperation getAnySandbox listAllSandboxes listAllOperations forcePauseSandbox")
    call.each("forceResumeSandbox forceSuspendSandbox forceWakeSandbox forceStopSandbox")
    call.each("forceKillSandbox forceDeleteSandbox")
    pool = {"template_name": "seed", "memory_mib": 1024}
    call.values["pool_id"] = call("putWarmPool", pool | {"target_ready_slots": 0})["id"]
    call("putTemplatePool", {"target_count": 0})
    call(
        "putWarmPoolPolicy", pool | {"memory_mib": 768, "min_ready_slots": 0, "max_ready_slots": 0}
    )
    call("updateBaseSnapshotPolicy", {"ensure_base_snapshot": False})
    call.each(
        "getWarmPool listWarmPools listWarmPoolPolicies getTemplatePool getBaseSnapshotPolicy"
    )
    call.each("disableWarmPool removeWarmPool")
    use_templates(call, "admin")
    call("createTemplate", {"name": "admin"})
    call.each("disableTemplatePool getCapacity getNode getJoinToken rotateJoinToken listRoutes")
    call.each("listRuntimeEnvironments getCluster getOwnCluster getMe getLoginConfig")
    call.each("listAuditEvents logOut")
    assert call.untried == set()
