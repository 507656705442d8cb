# Pushing a tag such as v0.1.0 builds the binaries and attaches them to a draft release.
# Started by hand, it only builds.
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
      # Spares Windows users the Visual C++ runtime.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Build
        run: |
          rustup toolchain install stable --profile minimal --target "$TARGET"
          cargo +stable build --release --locked --target "$TARGET"

      - name: Check that the tag is the binary's version
        if: github.ref_type == 'tag'
        run: test "$("target/$TARGET/release/trunkline" --version)" = "trunkline ${GITHUB_REF_NAME#v}"

      - name: Check that the binary serves a call
        run: TRUNKLINE_HOME="$RUNNER_TEMP/home" "target/$TARGET/release/trunkline" call geek-memo_read_memo

      - name: Pack
        run: |
          name="trunkline-$TARGET"
          mkdir -p dist "$name/completions"
          cp README.md LICENSE "$name"
          for shell in bash zsh fish powershell; do
            "target/$TARGET/release/trunkline" completions "$shell" > "$name/completions/trunkline.$shell"
          done
          if [ "$RUNNER_OS" = Windows ]; then
            cp "target/$TARGET/release/trunkline.exe" "$name"
            7z a "dist/$name.zip" "$name"
          else
            cp "target/$TARGET/release/trunkline" "$name"
            tar -czf "dist/$name.tar.gz" "$name"
          fi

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
