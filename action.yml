name: pinledger
description: Check model-server deployments, annotate the lines at fault, and write the job's summary.

inputs:
  paths:
    description: Files or folders to check, one to a line.
    default: "."
  base:
    description: A revision. Only what is new or worse since then fails the job. The summary shows what moved.
    default: ""
  settled:
    description: With true, guards that are still owed fail the job. For a job that runs after the deploy.
    default: "false"
  token:
    description: With `base`, keeps the review page in one comment. It needs `pull-requests` write, and no fork gets it.
    default: ""

outputs:
  command:
    description: The path of the installed pinledger, for later steps.
    value: ${{ steps.install.outputs.command }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v7
      with:
        python-version: "3.13"
        update-environment: false
    - id: install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      # -I keeps modules of the checked repository from standing in for Python's own.
      run: |
        "$PYTHON" -I -m venv "$RUNNER_TEMP/pinledger"
        "$RUNNER_TEMP/pinledger/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
        echo "command=$RUNNER_TEMP/pinledger/bin/pinledger" >> "$GITHUB_OUTPUT"
    - id: review
      if: inputs.base != ''
      continue-on-error: true
      shell: bash
      env:
        PINLEDGER: ${{ steps.install.outputs.command }}
        PATHS: ${{ inputs.paths }}
        BASE: ${{ inputs.base }}
        PINLEDGER_TOKEN: ${{ github.event.pull_request.head.repo.full_name == github.repository && inputs.token || '' }}
      run: |
        arguments=(--format markdown ${PINLEDGER_TOKEN:+--comment} -- "$BASE")
        while IFS= read -r path; do
          if [ -n "$path" ]; then arguments+=("$path"); fi
        done <<< "$PATHS"
        "$PINLEDGER" diff "${arguments[@]}" >> "$GITHUB_STEP_SUMMARY"
    - id: check
      shell: bash
      env:
        PINLEDGER: ${{ steps.install.outputs.command }}
        PATHS: ${{ inputs.paths }}
        BASE: ${{ inputs.base }}
        SETTLED: ${{ inputs.settled }}
      run: |
        arguments=(--format github)
        if [ -n "$BASE" ]; then arguments+=("--base=$BASE"); fi
        case "$SETTLED" in
          true) arguments+=(--settled) ;;
          false) ;;
          *) echo "::error::settled must be true or false"; exit 2 ;;
        esac
        arguments+=(--)
        while IFS= read -r path; do
          if [ -n "$path" ]; then arguments+=("$path"); fi
        done <<< "$PATHS"
        "$PINLEDGER" check "${arguments[@]}"
