name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    # The end-to-end suite starts a kubelet, which needs Debian, root and the privilege to make namespaces.
    container:
      image: python:3.11-bookworm
      options: --privileged --init --cgroupns=host --volume /var/tmp --volume /var/lib/containers
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run

  long:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          fetch-depth: 0 # A test installs from this checkout, and uv cannot fetch from a shallow one.
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make test-long

  # The embedded cluster is not promised here, but the command line is.
  macos:
    runs-on: macos-15
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install --constraint requirements/dev.txt .
      - run: boundedrun validate ladder.example.yaml
