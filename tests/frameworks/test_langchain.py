"""LangChain's own suite for sandboxes, through E2B's API."""

import e2b
import pytest
from langchain_e2b import E2BSandbox
from langchain_tests.integration_tests import SandboxIntegrationTests


@pytest.mark.anyio
class TestLangChain(SandboxIntegrationTests):
    @pytest.fixture(scope="class")
    def sandbox(self, server):
        with e2b.Sandbox.create("base", timeout=900) as sandbox:
            yield E2BSandbox(sandbox=sandbox)
