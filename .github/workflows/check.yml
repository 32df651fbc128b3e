# Reads each pull request with the action, as the target branch has it.
name: Check
on: pull_request
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
      - uses: actions/checkout@v4
        with:
          path: change
      - uses: ./
        with:
          working-directory: change
          args: |
            --static
            --allow-flags
