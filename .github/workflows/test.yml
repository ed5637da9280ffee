name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    # These runners have KVM, so setup installs Firecracker and its suite runs directly.
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # The upgrade suite builds an earlier commit.
      - name: Lint and test
        run: sudo SPACE_REQUIRE_FIRECRACKER=1 .ci/run
