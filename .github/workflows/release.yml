# A tag such as v1.2.3 drafts a release, with an archive, a wheel and an npm package for each platform.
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
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - if: runner.os == 'Linux'
        run: |
          python3 -m venv "$RUNNER_TEMP/tools"
          "$RUNNER_TEMP/tools/bin/pip" install -r scripts/release-requirements.txt
          echo "$RUNNER_TEMP/tools/bin" >> "$GITHUB_PATH"
      - run: scripts/build-release dist
      - name: The binary has the tag's version
        run: |
          tar -xzf dist/*.tar.gz -C "$RUNNER_TEMP"
          test "$("$RUNNER_TEMP/bin/countersign" --version)" = "countersign ${GITHUB_REF_NAME#v}"
      - name: The binary runs on glibc 2.28
        if: runner.os == 'Linux'
        run: docker run --rm --volume "$RUNNER_TEMP/bin:/release:ro" almalinux:8 /release/countersign --version
      - uses: actions/upload-artifact@v4
        with:
          name: archive-${{ matrix.runner }}
          path: dist
  package:
    needs: build
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          pattern: archive-*
          merge-multiple: true
          path: dist
      - run: |
          python3 -m venv "$RUNNER_TEMP/tools"
          "$RUNNER_TEMP/tools/bin/pip" install --constraint scripts/release-requirements.txt wheel
          "$RUNNER_TEMP/tools/bin/python" scripts/package dist --repository "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: dist
  # A job of its own, so that no installed program runs beside the token that can write.
  draft:
    needs: package
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: release
      - run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes countersign* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
