name: TensorFlow reproduction matrix
description: Runs scripts across TensorFlow releases, hardware and execution modes, and writes the table to the summary.

inputs:
  command:
    description: run for a matrix file, or test for the project's pytest suite.
    default: run
  matrix:
    description: The matrix file.
    default: matrix.yaml
  out:
    description: The folder for the results, locks, Dockerfiles and table.
    default: tfmatrix-results
  tf:
    description: Releases to run in place of the file's, such as 2.15,latest.
  target:
    description: Targets to run in place of the file's. The step fails if the runner lacks one.
  mode:
    description: Modes to run in place of the file's.
  case:
    description: Only these cases.
  pytest-args:
    description: For test, what pytest is given, quoted as in a shell.
  project:
    description: For test, the project's folder.
    default: .
  extra:
    description: For test, extras of the project to install.
  group:
    description: For test, dependency groups to install.
  backend:
    description: auto, docker or native.
    default: auto
  baseline:
    description: A result folder or JSON file to compare with.

outputs:
  changed:
    description: true if a verdict differs from the baseline's, else false.
    value: ${{ steps.run.outputs.changed }}

runs:
  using: composite
  steps:
    # A self-hosted machine brings its own Python. The caller's path is left as it is.
    - id: python
      if: runner.environment == 'github-hosted'
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false
    - id: install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "${PYTHON:-python3}" -m venv "$RUNNER_TEMP/tfmatrix"
        "$RUNNER_TEMP/tfmatrix/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
    - id: run
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
        PYTEST_ARGS: ${{ inputs.pytest-args }}
        PROJECT: ${{ inputs.project }}
        EXTRAS: ${{ inputs.extra }}
        DEPENDENCY_GROUPS: ${{ inputs.group }}
        MATRIX_FILE: ${{ inputs.matrix }}
        OUT: ${{ inputs.out }}
        RELEASES: ${{ inputs.tf }}
        TARGETS: ${{ inputs.target }}
        MODES: ${{ inputs.mode }}
        CASES: ${{ inputs.case }}
        BACKEND: ${{ inputs.backend }}
        BASELINE: ${{ inputs.baseline }}
      run: |
        PATH=$RUNNER_TEMP/tfmatrix/bin:$PATH
        # A copy, because the baseline may be the folder that the run writes to.
        before=${BASELINE:+$RUNNER_TEMP/tfmatrix-baseline.json}
        if [[ -n $before ]]; then tfmatrix report --format json -- "$BASELINE" > "$before"; fi
        if [[ $COMMAND == test ]]; then
          rest=(--project "$PROJECT" ${EXTRAS:+--extra "$EXTRAS"} ${DEPENDENCY_GROUPS:+--group "$DEPENDENCY_GROUPS"} --)
          # xargs reads quotes as a shell does, and expands nothing.
          xargs printf '%s\0' <<< "$PYTEST_ARGS" > "$RUNNER_TEMP/tfmatrix-arguments"
          while IFS= read -r -d '' word; do rest+=(${word:+"$word"}); done < "$RUNNER_TEMP/tfmatrix-arguments"
        else
          rest=(${CASES:+--case "$CASES"} -- "$MATRIX_FILE")
        fi
        status=0
        "$GITHUB_ACTION_PATH/.github/as-text.sh" tfmatrix "$COMMAND" --out "$OUT" --backend "$BACKEND" \
          ${RELEASES:+--tf "$RELEASES"} ${TARGETS:+--target "$TARGETS"} ${MODES:+--mode "$MODES"} "${rest[@]}" || status=$?
        # Failed tests (1) and an incomplete answer (3) still have a table.
        if ((status < 2 || status == 3)); then "$GITHUB_ACTION_PATH/.github/summarize.sh" "$OUT" "$before"; fi
        exit "$status"
