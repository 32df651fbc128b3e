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
    description: >-
      A countersign that is installed already. Without it, this action downloads the release of its
      own version, or builds its source if there is none.
    default: ''
  prepare-sandbox:
    description: >-
      Whether to install bubblewrap and let AppArmor allow it, if it does not work yet. That takes
      root, or sudo with no password.
    default: 'true'
  token:
    description: Reads the comments in which maintainers accept findings. If it is empty, none is read.
    default: ${{ github.token }}
outputs:
  status:
    description: CLEAN, FLAGGED, FAILED or ERROR.
    value: ${{ steps.check.outputs.status }}
runs:
  using: composite
  # Paths come from variables. In a container job, `github.action_path` and `runner.temp` are the host's.
  steps:
    - if: inputs.binary == ''
      shell: bash
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}
      run: bash "$GITHUB_ACTION_PATH/action/install.sh" "$RUNNER_TEMP/countersign"
    - if: inputs.prepare-sandbox == 'true' && runner.os == 'Linux'
      shell: bash
      env:
        INPUT_ARGS: ${{ inputs.args }}
      run: bash "$GITHUB_ACTION_PATH/action/sandbox.sh"
    # A step of its own, so that the check never has the token.
    - shell: bash
      env:
        GH_TOKEN: ${{ inputs.token }}
        PULL_NUMBER: ${{ github.event.pull_request.number }}
      run: ACCEPTANCES=$RUNNER_TEMP/countersign-acceptances bash "$GITHUB_ACTION_PATH/action/acceptances.sh"
    - id: check
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_BINARY: ${{ inputs.binary }}
        BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
        PULL_HEAD: ${{ github.event.pull_request.head.sha }}
      run: |
        export INPUT_BINARY=${INPUT_BINARY:-$RUNNER_TEMP/countersign/bin/countersign}
        ACCEPTANCES=$RUNNER_TEMP/countersign-acceptances bash "$GITHUB_ACTION_PATH/action/check.sh"
