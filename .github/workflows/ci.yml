name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        target: [lint, test, test-image-python, test-lowest, test-packaging]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 0 # tests/released upgrades from earlier commits
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make "$TARGET"
        env:
          TARGET: ${{ matrix.target }}

  # These build images and run a kubelet, as root on Debian.
  lab:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        target: [e2e, test-release]
    container:
      image: python:3.11-bookworm
      # On cgroup v2, runc cannot nest under a private cgroup root that has processes in it.
      options: --privileged --cgroupns=host
      volumes: [/tmp] # containerd's overlays cannot lie on the container's own
    env:
      # The checkout belongs to the runner's user, not to root.
      GIT_CONFIG_COUNT: "1"
      GIT_CONFIG_KEY_0: safe.directory
      GIT_CONFIG_VALUE_0: "*"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: make "$TARGET"
        env:
          TARGET: ${{ matrix.target }}
