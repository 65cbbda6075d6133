name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  # The README's two commands, from a new checkout. With CI set, a test fails if the machine lacks
  # a tool. Hosted Windows and macOS runners have no X server and no GPU, so there CI is cleared,
  # and the tests that need a window, OpenGL 4.1 or glslang skip. -rs lists them.
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: scripts/run --size 640x400 --quality low # With no display, it saves pictures.
      - run: scripts/test -q -rs
      - uses: actions/upload-artifact@v4
        with:
          name: spawn-captures
          path: spawn_captures/
          if-no-files-found: error

  windows:
    runs-on: windows-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: scripts\run bench --json
        shell: pwsh
      - run: |
          set CI=
          scripts\test -q -rs
        shell: cmd

  macos:
    runs-on: macos-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v7 # So that one job installs with uv.
        with:
          enable-cache: false
      - run: scripts/run bench --json
      - run: CI='' scripts/test -q -rs
