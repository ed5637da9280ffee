"""Checks the OpenAPI documents, and that the server follows them for generated requests."""

import re
import subprocess

import pytest
from openapi_spec_validator import validate

SUPPORTED = """listSandboxes createSandbox getSandbox deleteSandbox pauseSandbox suspendSandbox
wakeSandbox getOperation createCommand listProcesses getProcess killProcess signalProcess
streamSessionEvents"""
ADMIN = "/admin/api/openapi.json"


def operations(document):
    return [operation for methods in document["paths"].values() for operation in methods.values()]


def ids(api, path):
    return [operation["operationId"] for operation in operations(api.get(path).expect(200))]


@pytest.mark.parametrize("path", ["/openapi-m1.json", "/openapi.json", "/openapi-full.json", ADMIN])
def test_each_document_is_valid(server, path):
    validate(server.api.get(path).expect(200))
    assert len(set(ids(server.api, path))) == len(ids(server.api, path))


def test_each_tier_adds_to_the_last_and_only_the_full_one_needs_a_key(server):
    anyone = server.client()
    assert sorted(ids(anyone, "/openapi-m1.json")) == sorted(SUPPORTED.split())
    assert set(SUPPORTED.split()) < set(ids(anyone, "/api/openapi.json"))
    assert set(ids(anyone, "/openapi.json")) < set(ids(server.api, "/openapi-full.json"))
    anyone.get("/openapi-full.json").error(401, "unauthorized")


def test_no_route_is_left_out(server):
    def shape(method, path):
        return method.upper().replace("*", "GET"), re.sub(r"\{\w+\}", "{}", path).removesuffix("/*")

    described = {
        shape(method, prefix + path)
        for source, prefix in (("/openapi-full.json", "/v1"), (ADMIN, ""))
        for path, methods in server.api.get(source).expect(200)["paths"].items()
        for method in methods
    }
    served = {
        shape(route["method"], route["path"])
        for route in server.api.get("/admin/api/v1/routes").expect(200)
        if route["path"].startswith(("/v1/", "/admin/api/v1/", "/auth/"))
    }
    # This one undocumented route only refuses unknown actions.
    assert served - described == {("POST", "/v1/sandboxes/{}")}
    assert described <= served


def test_the_guide_for_models_names_only_what_exists(server):
    guide = server.client().get("/llms.txt").body.decode()
    paths = server.api.get("/openapi-full.json").expect(200)["paths"]
    named = re.findall(r"`(GET|POST|PUT|DELETE) ([~/][^`?]*)", guide)
    assert len(named) > 10
    for method, path in named:
        path = path.replace("~", "/sandboxes/{sandbox_id}").replace("8000", "{port}")
        assert method.lower() in paths[path]
    for link in re.findall(r"\]\((/\S+)\)", guide):
        assert server.api.get(link).status == 200


def schemathesis(server, folder, source, base, *flags, token=None, parameters=""):
    (folder / "schemathesis.toml").write_text(f"[parameters]\n{parameters}")
    checks = "not_a_server_error,status_code_conformance,content_type_conformance"
    checks += ",response_schema_conformance"
    result = subprocess.run(
        [
            *("schemathesis", "run", server.api.url + source, "--url", base, "--checks", checks),
            *("--header", f"Authorization: Bearer {token or server.api.token}"),
            *("--phases", "fuzzing", "--mode", "all", "--max-examples", "12", "--seed", "1"),
            *("--suppress-health-check", "all", "--request-timeout", "60", "--no-color", *flags),
        ],
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert int(re.search(r"Tested: (\d+)", result.stdout)[1]) > 40


def test_the_native_api_keeps_to_its_document_whatever_it_is_sent(server, tmp_path):
    # Left out: tar uploads, endless streams, the data plane's routes, and operations that would end
    # the shared sandbox or create many more.
    left_out = "^(stream|attach|proxy|uploadFolder|setSandbox"
    left_out += "|(delete|stop|kill|pause|suspend|fork|rollback|checkpoint|update|enable)Sandbox)"
    schemathesis(
        server,
        tmp_path,
        "/openapi-full.json",
        f"{server.api.url}/v1",
        *("--exclude-operation-id-regex", left_out),
        parameters=f'sandbox_id = "{server.create().id}"',
    )


def test_the_admin_api_keeps_to_its_document_whatever_it_is_sent(server, tmp_path):
    schemathesis(
        server,
        tmp_path,
        ADMIN,
        server.api.url,
        *("--exclude-operation-id-regex", "^(logOut|createSystemBuild)$"),
        token=server.log_in().token,
    )
