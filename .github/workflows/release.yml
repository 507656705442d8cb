# Pushing a tag such as v0.1.0 builds the archives, wheels and npm packages, and attaches them to a
# draft release. Started by hand, it only builds. It uploads nothing to PyPI or npm.
# This workflow is linted, and has never been run.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          # The oldest Ubuntu on offer, so that the binary runs on older glibc too.
          - { runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-latest, target: aarch64-apple-darwin }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: windows-latest, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
      RUSTUP_TOOLCHAIN: stable
      # Spares Windows users the Visual C++ runtime.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"

      - name: Build
        run: |
          rustup toolchain install stable --profile minimal --target "$TARGET"
          python -m pip install --requirement packaging/requirements.txt
          python packaging/build.py --target "$TARGET"

      - name: Check that the wheel and the npm packages each serve a call
        run: |
          export TRUNKLINE_HOME="$RUNNER_TEMP/home"
          python -m pip install --no-index dist/*.whl
          trunkline call geek-memo_read_memo
          npm install --offline --prefix "$RUNNER_TEMP/npm" ./dist/*.tgz
          "$RUNNER_TEMP/npm/node_modules/.bin/trunkline" call geek-memo_read_memo

      - name: Check that the tag is the program's version
        if: github.ref_type == 'tag'
        run: test "$(trunkline --version)" = "trunkline ${GITHUB_REF_NAME#v}"

      - name: Keep one copy of the npm launcher, which is the same everywhere
        if: matrix.target != 'x86_64-unknown-linux-gnu'
        run: rm dist/trunkline-[0-9]*.tgz

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist/*
          if-no-files-found: error

  publish:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true

      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum trunkline-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes trunkline-* SHA256SUMS
