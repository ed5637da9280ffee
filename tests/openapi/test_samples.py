"""Pastes each operation's example into a shell, in an order in which a reader might."""

import hashlib
import json
import re
import subprocess

from harness import TIMEOUT, until
from harness.egress import policy
from harness.images import entry, finished, tar_of
from harness.sandbox import Sandbox
from harness.server import PASSWORD, environment

# These need a cluster, a Docker daemon, or minutes of building.
NOT_HERE = "^((un)?(cordon|drain)Node|terminateNode|loadImage|createSystemBuild)"
# Streams that stay open are cut off once their headers have come.
ENDLESS = ("streamSandboxLifecycleEvents", "streamSandboxMetrics", "attachSession")


class Reader:
    def __init__(self, server, folder, source):
        self.folder = folder
        self.variables = environment(
            **server.variables, PASSWORD=PASSWORD, SECRET="text", PORT="8000", TAG="stable"
        )
        self.operations = {
            operation["operationId"]: operation
            for methods in server.api.get(source).expect(200)["paths"].values()
            for operation in methods.values()
        }
        self.untried = {name for name in self.operations if not re.match(NOT_HERE, name)}

    def set(self, **values):
        self.variables |= {name.upper(): str(value) for name, value in values.items()}

    def __call__(self, name):
        operation = self.operations[name]
        sample = operation["x-codeSamples"][0]["source"] + " -D head --no-buffer"
        head = self.folder / "head"
        head.write_text("")
        with subprocess.Popen(
            ["bash", "-c", f"exec {sample}"],
            env=self.variables,
            cwd=self.folder,
            stdout=subprocess.PIPE,
        ) as curl:
            if name in ENDLESS:
                until(lambda: head.read_text() or curl.poll(), "the response")
                curl.kill()
            body = curl.communicate(timeout=TIMEOUT)[0]
        assert head.read_text().split()[1:2] == [next(iter(operation["responses"]))], (sample, body)
        self.untried.discard(name)
        answer = json.loads(body) if "application/json" in head.read_text() else body
        if isinstance(answer, dict) and "operation_id" in answer and "sandbox_id" in answer:
            assert answer["operation"]["state"] == "succeeded", (sample, answer)
        return answer

    def each(self, names):
        for name in names.split():
            self(name)

    def choose_file(self, content):
        (self.folder / "file").write_bytes(content)
        self.set(file="file", sha256=hashlib.sha256(content).hexdigest())


def read_about_templates(paste, server):
    paste.set(template_name="example")
    paste.each("createTemplate updateTemplate")
    build = paste("createBuild")
    assert finished(server.api, build)["state"] == "succeeded"
    paste.set(job_id=build["job_id"], release_id=paste("getTemplate")["variants"][0]["id"])
    paste.choose_file(b"any")
    paste.each(
        "getBuild getBuildLog listBuilds listAllBuilds cancelBuild listTemplates listReleases"
    )
    paste.each("tagRelease untagRelease putUpload getUpload")


def read_about_sessions(paste, sandbox):
    assert b"aGVsbG8K" in paste("createCommand")
    session = paste("createProcessSession")
    paste.set(
        session_id=session["id"], session_token=session["attach"]["token"], process_id=session["id"]
    )
    paste.each("streamSessionEvents streamProcessEvents getProcess getCommand listCommands")
    session = paste("createTerminalSession")
    paste.set(
        session_id=session["id"], session_token=session["attach"]["token"], process_id=session["id"]
    )
    paste("attachSession")
    sandbox.follow(session["id"], "follow=false").finish()
    paste.choose_file(b"true\n")
    paste.each("resizeProcess sendProcessInput signalProcess listProcesses killProcess")
    sandbox.start("python3 -um http.server 8000").until_output(b"Serving").close()
    session = paste("createPortSession")
    paste.set(session_id=session["id"], session_token=session["attach"]["token"])
    paste.each("proxySession getSession listSessions revokeSession createFileWatchSession")
    paste.each("createProtocolSession openPort createPreview listPorts closePort")


def test_every_native_example_works(server, tmp_path):
    paste = Reader(server, tmp_path, "/openapi-full.json")
    paste.set(webhook_url="http://203.0.113.10/")  # The suite has no route out.
    paste.set(webhook_id=paste("createWebhook")["id"])
    made = paste("createSandbox")
    sandbox = Sandbox(server, made["sandbox_id"])
    paste.set(sandbox_id=sandbox.id, operation_id=made["operation_id"])
    paste("checkpointSandbox")
    paste.set(snapshot_id=paste("listSnapshots")["data"][0]["id"])
    paste.choose_file(tar_of(entry("unpacked")))
    paste.each("""enableFileChanges makeDirectory writeFile writeFiles uploadFile uploadFolder
        statFile readFile downloadFile downloadFolder listFiles renameFile removeFile
        listModifiedFiles disableFileChanges getSnapshot listSnapshotChanges getSnapshotPatch
        listSandboxChanges getSandboxPatch""")
    read_about_sessions(paste, sandbox)
    paste.each("""getSandbox listSandboxes getSandboxStats getSandboxNetworkPolicy listEgressLog
        listOverruledDestinations getUsage getOperation listOperationEvents updateSandbox
        streamSandboxLifecycleEvents setSandboxTimeout renewSandbox enableSandboxSnapshots
        streamSandboxMetrics
        disableSandboxSnapshots pauseSandbox resumeSandbox forkSandbox rollbackSandbox
        suspendSandbox wakeSandbox suspendSandbox restoreSandbox deleteSnapshot stopSandbox
        startSandbox killSandbox deleteSandbox deleteSandboxes listEvents""")
    paste.set(delivery_id=paste("listDeliveries")["data"][0]["id"])
    paste.each("retryDelivery updateWebhook getWebhook listWebhooks deleteWebhook")
    paste.set(credential_id=paste("unstableRegisterCredentialReference")["credential_reference_id"])
    paste.each(
        "rotateCredentialReference listCredentialReferences unstableDeleteCredentialReference"
    )
    paste.set(volume_id=paste("unstableCreateVolume")["target_id"])
    paste.each("unstableGetVolume unstableListVolumes unstableDeleteVolume")
    server.create(network_policy=policy(record="first")).delete()
    paste.set(recording_name="first")
    paste.each("listRecordings getRecording listRecordedExchanges exportRecording")
    paste.choose_file((tmp_path / "download").read_bytes())
    paste.each("putUpload importRecording deleteRecording")
    read_about_templates(paste, server)
    paste.each("deleteRelease deleteTemplate")
    assert paste.untried == set()


def test_every_admin_example_works(server, tmp_path):
    paste = Reader(server, tmp_path, "/admin/api/openapi.json")
    paste.set(login_token=paste("logIn")["token"], org_id=paste("createOrg")["id"])
    paste.set(user_id=paste("createUser")["id"], rule_id=paste("createFirewallRule")["id"])
    paste.set(key_id=paste("createApiKey")["api_key"]["id"], node_id=paste("listNodes")[0]["id"])
    paste.set(**server.accept()[1])
    paste.each("""getMe getOwnCluster getLoginConfig logOut getOrg listOrgs updateOrg getUser
        listUsers updateUser setUserRole setQuota getQuota listApiKeys revokeApiKey deleteUser
        listFirewallRules deleteFirewallRule getAnyOperation getAnySandbox listAllSandboxes
        listAllOperations forcePauseSandbox forceResumeSandbox forceSuspendSandbox forceWakeSandbox
        forceStopSandbox forceKillSandbox forceDeleteSandbox getCapacity getNode getJoinToken
        rotateJoinToken listRoutes listRuntimeEnvironments getCluster listAuditEvents""")
    read_about_templates(paste, server)
    paste.set(pool_id=paste("putWarmPool")["id"])
    paste.each("""getWarmPool listWarmPools disableWarmPool removeWarmPool putWarmPoolPolicy
        listWarmPoolPolicies putTemplatePool getTemplatePool disableTemplatePool
        updateBaseSnapshotPolicy getBaseSnapshotPolicy deleteRelease deleteTemplate""")
    assert paste.untried == set()
