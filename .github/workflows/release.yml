# A tag such as v1.2.3 drafts a release with a binary for each platform.
name: Release
on:
  push:
    tags: ['v*']
permissions:
  contents: read
jobs:
  build:
    strategy:
      matrix:
        include:
          # The oldest runners, so that the binaries need no newer glibc than 2.35.
          - { runner: ubuntu-22.04, name: Linux-x86_64 }
          - { runner: ubuntu-22.04-arm, name: Linux-aarch64 }
          - { runner: macos-15-intel, name: Darwin-x86_64 }
          - { runner: macos-15, name: Darwin-arm64 }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal
      - run: cargo +1.95 install --locked --path crates/countersign --root dist --no-track
      - run: test "$(dist/bin/countersign --version)" = "countersign ${GITHUB_REF_NAME#v}"
      - run: sh scripts/bundle dist "countersign-$NAME.tar.gz"
        env:
          NAME: ${{ matrix.name }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: countersign-*.tar.gz
  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum countersign-*.tar.gz > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes countersign-*.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
