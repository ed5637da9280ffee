"""The command line takes registry logins from Docker's configuration."""

import base64
import json
import os

import pytest

from harness import images
from harness.fake_registry import Answer
from harness.images import stderr_of_failure, succeeds

pytestmark = pytest.mark.one_machine("its registry is on a loopback that the workers do not share")

USER, PASSWORD = images.LOGIN
HELPER = f"""#!/bin/sh
read server
echo "$server" >> "$DOCKER_CONFIG/asked"
echo '{{"Username": "{USER}", "Secret": "{PASSWORD}"}}'
"""


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    registry = images.Registry(tmp_path_factory.mktemp("private"), with_login=True)
    yield registry
    registry.close()


@pytest.fixture
def with_config(server, tmp_path):
    helper = tmp_path / "docker-credential-test"
    helper.write_text(HELPER)
    helper.chmod(0o755)
    env = {"DOCKER_CONFIG": str(tmp_path), "PATH": f"{tmp_path}:{os.environ['PATH']}"}

    def with_config(config, *arguments, **options):
        (tmp_path / "config.json").write_text(json.dumps(config))
        return server.cli(*arguments, env=env, **options)

    return with_config


def test_a_stored_login_serves_imports_and_runs(server, private, with_config, tmp_path, name):
    auth = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
    config = {"auths": {f"https://{private.host}/v1/": {"auth": auth}}}
    image = private.push(name, images.busybox())
    assert succeeds(with_config(config, "run", "--image", image, "--", "echo", "ran")) == "ran"
    (tmp_path / "list").write_text(f"{name} {image}")
    succeeds(with_config(config, "template", "import", "--list", tmp_path / "list", "--pull"))
    command = ("template", "import", name, image)
    succeeds(with_config(config, *command))
    overridden = with_config(config, *command, "--username", USER, input="wrong")
    assert "refused the login" in stderr_of_failure(overridden)
    broken = stderr_of_failure(with_config({"credsStore": "absent"}, *command))
    assert "docker-credential-absent" in broken
    assert PASSWORD.encode() not in server.database_bytes() + server.log.encode()


def test_a_helper_is_asked_only_for_the_registries_that_a_build_names(
    private, with_config, tmp_path, name
):
    image = private.push(name, images.busybox())
    helpers = dict.fromkeys((private.host, "https://index.docker.io/v1/", "other.test"), "test")
    config = {"credsStore": "absent", "credHelpers": helpers}
    command = ("template", "build", name, tmp_path, "--offline")
    (tmp_path / "Dockerfile").write_text(f"FROM scratch\nCOPY --from={image} /etc /etc\n")
    succeeds(with_config(config, *command))
    # The bad tag has this build refused before anything is fetched from Docker Hub.
    (tmp_path / "Dockerfile").write_text("FROM team/app\n")
    assert "tag" in stderr_of_failure(with_config(config, *command, "--publish-tag", "a b"))
    assert (tmp_path / "asked").read_text().split() == [private.host, "https://index.docker.io/v1/"]


def test_an_identity_token_is_exchanged_as_a_refresh_token(fake, with_config, name):
    def guard(request):
        if request.path == "/token":
            return Answer(200, b'{"access_token": "access"}')
        if request.headers["Authorization"] == "Bearer access":
            return None
        return Answer(401, headers={"WWW-Authenticate": f'Bearer realm="http://{fake.host}/token"'})

    fake.intercept = guard
    image = fake.add("1", images.tar_of(images.entry("file")))
    config = {"auths": {fake.host: {"identitytoken": "a&b"}}}
    succeeds(with_config(config, "template", "import", name, image))
    (request,) = fake.requests_for("/token")
    assert request.body.endswith(b"&grant_type=refresh_token&refresh_token=a%26b")
    assert request.headers["Authorization"] is None
