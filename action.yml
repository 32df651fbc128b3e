name: Countersign check
description: >-
  Judges a pull request by Countersign's gates, and annotates it. It needs no secret and no write
  token, so it works for forks.
inputs:
  args:
    description: More arguments for `countersign check`, one on each line.
    default: ''
  working-directory:
    description: The project's folder.
    default: .
  binary:
    description: A countersign that is installed already. Without it, this action builds its own.
    default: ''
  token:
    description: Reads the comments in which maintainers accept findings. If it is empty, none is read.
    default: ${{ github.token }}
outputs:
  status:
    description: CLEAN, FLAGGED, FAILED or ERROR.
    value: ${{ steps.check.outputs.status }}
runs:
  using: composite
  steps:
    - if: inputs.binary == ''
      shell: bash
      # Not in the checkout, whose Cargo settings are the pull request's to choose.
      working-directory: ${{ github.action_path }}
      run: |
        rustup toolchain install 1.95 --profile minimal
        cargo +1.95 install --locked --path crates/countersign --root "$RUNNER_TEMP/countersign"
    # A step of its own, so that the check never has the token.
    - shell: bash
      env:
        GH_TOKEN: ${{ inputs.token }}
        PULL_NUMBER: ${{ github.event.pull_request.number }}
        ACCEPTANCES: ${{ runner.temp }}/countersign-acceptances
      run: bash "$GITHUB_ACTION_PATH/action/acceptances.sh"
    - id: check
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ACCEPTANCES: ${{ runner.temp }}/countersign-acceptances
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_BINARY: ${{ inputs.binary || format('{0}/countersign/bin/countersign', runner.temp) }}
        BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
        PULL_HEAD: ${{ github.event.pull_request.head.sha }}
      run: bash "$GITHUB_ACTION_PATH/action/check.sh"
