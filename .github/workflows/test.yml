# The tests on real Windows and macOS. This workflow is linted by .ci/platforms, but has never run.
name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        runner: [windows-latest, macos-latest]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    env:
      CARGO_INCREMENTAL: "0"
    steps:
      - name: Keep the line ends, which tests compare byte for byte
        run: git config --global core.autocrlf false

      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Install Rust
        run: rustup toolchain install stable --profile minimal

      - name: Run the tests
        run: cargo +stable test --locked --no-fail-fast

      - if: runner.os == 'Windows' && !cancelled()
        uses: actions/setup-node@v5
        with:
          node-version: 22

      - name: Run the gateway behind Node.js
        if: runner.os == 'Windows' && !cancelled()
        working-directory: tests/windows
        env:
          TRUNKLINE_BIN: ${{ github.workspace }}\target\debug\trunkline.exe
        run: |
          npm ci --ignore-scripts --no-audit --no-fund
          node --test-reporter=spec node-host.test.mjs
