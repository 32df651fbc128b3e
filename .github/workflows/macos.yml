# The sandbox's conformance suite, on Seatbelt. Start it by hand.
name: macOS
on: workflow_dispatch
permissions:
  contents: read
jobs:
  conformance:
    runs-on: macos-latest
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: cargo test --locked -p countersign-sandbox -- --include-ignored
      - run: cargo run --locked -p countersign -- doctor
