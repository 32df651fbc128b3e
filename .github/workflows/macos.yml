# The sandbox's conformance suite on Seatbelt, and the real clients against a scripted server. Start it
# by hand.
name: macOS
on: workflow_dispatch
permissions:
  contents: read
jobs:
  seatbelt:
    runs-on: macos-latest
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: cargo test --locked -p countersign-sandbox -- --include-ignored
      - run: cargo run --locked -p countersign -- doctor
      - name: Install the clients that `.ci/install` pins
        run: |
          read -ra clients <<< "$(sed -n '/^clients=(/{n;p;}' .ci/install)"
          npm install --global --prefix "$RUNNER_TEMP/clients" "${clients[@]}"
          ln -s "$(command -v node)" "$RUNNER_TEMP/clients/bin/"
      - name: Each client works and supervises
        run: cargo test --locked -p countersign --test cli -- --ignored external::clients::roles --skip aider
        env:
          COUNTERSIGN_TEST_CLIENTS: ${{ runner.temp }}/clients/bin
