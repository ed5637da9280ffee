"""Pydantic AI's own suite for workspaces, through E2B's API."""

import pytest
from pydantic_ai.workspaces.conformance import WorkspaceBackendSuite
from pydantic_ai_harness.e2b_sandbox import E2BSandboxBackend


class TestPydanticAi(WorkspaceBackendSuite):
    @pytest.fixture
    def backend(self, fresh_backend):
        return fresh_backend()

    @pytest.fixture
    def fresh_backend(self, server):
        yield lambda: E2BSandboxBackend(template="seed")
        for sandbox in server.sandboxes():
            sandbox.delete()

    # The suite itself names these two as cases that E2B fails. Like envd, the server reports an
    # exit only after every child has closed the output, and accesses files as root.
    @pytest.fixture
    def can_detect_exit_with_inherited_output_pipes(self):
        return False

    @pytest.fixture
    def filesystem_honors_shell_permissions(self):
        return False

    @pytest.fixture
    def attach_backend(self):
        return lambda ref: E2BSandboxBackend(ref=ref)

    @pytest.fixture
    def destroy_environment(self):
        async def destroy(backend):
            await (await backend.get_sandbox()).kill()

        return destroy
