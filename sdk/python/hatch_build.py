"""A build hook that generates the synchronous classes for each wheel, so they are never stale."""

import runpy

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class WriteBlockingClasses(BuildHookInterface):
    def initialize(self, version, build_data):
        runpy.run_path(f"{self.root}/unasync.py", run_name="__main__")
