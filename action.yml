name: TensorFlow reproduction matrix
description: Runs scripts across TensorFlow releases, hardware and execution modes, and writes the table to the summary.

inputs:
  command:
    description: run for a matrix file or a script, test for the project's pytest suite, or upgrade.
    default: run
  matrix:
    description: The matrix file. It may also be a script, a case folder or a test's id.
    default: matrix.yaml
  out:
    description: The folder for the results, locks, Dockerfiles and table.
    default: tfmatrix-results
  tf:
    description: Releases to run in place of the file's, such as 2.15,latest. Write 2.20.x for one minor, since YAML reads 2.20 as 2.2.
  target:
    description: Targets to run in place of the file's. The step fails if the runner lacks one.
  mode:
    description: Modes to run in place of the file's.
  case:
    description: Only these cases.
  args:
    description: What the script, or pytest, is given, quoted as in a shell.
  pytest-args:
    description: Another name for args.
  project:
    description: The project's folder. For test and upgrade it is the workspace by default.
  extra:
    description: Extras of the project to install.
  group:
    description: Dependency groups to install.
  data:
    description: Large files or folders for the script to read, one on each line.
  with:
    description: Further packages, or wheels or checkouts of them, one on each line.
  requirements:
    description: A requirements file to run in.
  env:
    description: Variables as NAME=VALUE, one on each line. A repeated name is an axis.
  backend:
    description: auto, docker or native.
    default: auto
  baseline:
    description: A result folder or JSON file to compare with.
  from:
    description: For upgrade, the release on which the project works. By default it is what the project declares.
  to:
    description: For upgrade, the release to reach. By default it is the latest.
  python:
    description: For upgrade, the Python to move to. Quote it, since YAML reads 3.10 as 3.1.
  run:
    description: For upgrade, scripts to compare, each with its arguments on a line.
  model:
    description: For upgrade, saved models to compare, one on each line.

outputs:
  changed:
    description: true if a verdict differs from the baseline's, else false.
    value: ${{ steps.run.outputs.changed }}
  patch:
    description: For upgrade, the path of the patch that was proved. It is empty if there is none.
    value: ${{ steps.run.outputs.patch }}
  report:
    description: For upgrade, the path of the report, which suits a pull request's description.
    value: ${{ steps.run.outputs.report }}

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
        "$RUNNER_TEMP/tfmatrix/bin/pip" install --quiet --no-compile "$GITHUB_ACTION_PATH"
    - id: run
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
        ARGUMENTS: ${{ inputs.args }}
        PYTEST_ARGS: ${{ inputs.pytest-args }}
        DATA: ${{ inputs.data }}
        PACKAGES: ${{ inputs.with }}
        REQUIREMENTS: ${{ inputs.requirements }}
        VARIABLES: ${{ inputs.env }}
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
        FROM: ${{ inputs.from }}
        TO: ${{ inputs.to }}
        NEW_PYTHON: ${{ inputs.python }}
        SCRIPTS: ${{ inputs.run }}
        MODELS: ${{ inputs.model }}
      run: |
        PATH=$RUNNER_TEMP/tfmatrix/bin:$PATH
        for input in "tf: $RELEASES" "from: $FROM" "to: $TO"; do
          release=${input#*: }
          if [[ $release =~ ^2\.[12]$ ]]; then
            echo "::error::$input is ambiguous, since YAML reads ${release}0 as that too. Write ${release}0.x or $release.x."
            exit 2
          fi
        done
        # A copy, because the baseline may be the folder that the run writes to.
        before=${BASELINE:+$RUNNER_TEMP/tfmatrix-baseline.json}
        if [[ -n $before ]]; then tfmatrix report --format json -- "$BASELINE" > "$before"; fi
        rest=(${EXTRAS:+--extra "$EXTRAS"} ${DEPENDENCY_GROUPS:+--group "$DEPENDENCY_GROUPS"})
        for_each_line() { while read -r line; do rest+=(${line:+"$1=$line"}); done <<< "${2//$'\r'/}"; }
        for_each_line --data "$DATA"
        for_each_line --with "$PACKAGES"
        for_each_line --requirement "$REQUIREMENTS"
        for_each_line --env "$VARIABLES"
        if [[ $COMMAND == upgrade ]]; then
          for_each_line --run "$SCRIPTS"
          for_each_line --model "$MODELS"
          project=${PROJECT:-.}
          rest+=(${FROM:+--from "$FROM"} ${TO:+--to "$TO"} ${NEW_PYTHON:+--python "$NEW_PYTHON"} "${project/#-/./-}")
        else
          rest+=(${PROJECT:+--project "$PROJECT"})
          if [[ $COMMAND != test ]]; then rest+=(${CASES:+--case "$CASES"} "${MATRIX_FILE/#-/./-}"); fi
        fi
        if [[ "$ARGUMENTS$PYTEST_ARGS" == *[![:space:]]* ]]; then
          rest+=(--)
          # xargs reads quotes as a shell does, and expands nothing.
          xargs printf '%s\0' <<< "$ARGUMENTS $PYTEST_ARGS" > "$RUNNER_TEMP/tfmatrix-arguments"
          while IFS= read -r -d '' word; do rest+=("$word"); done < "$RUNNER_TEMP/tfmatrix-arguments"
        fi
        # A folder that tfmatrix made itself would be ignored by git, and a later step may commit it.
        mkdir -p -- "$OUT"
        status=0
        "$GITHUB_ACTION_PATH/.github/as-text.sh" tfmatrix "$COMMAND" --out "$OUT" --backend "$BACKEND" \
          ${RELEASES:+--tf "$RELEASES"} ${TARGETS:+--target "$TARGETS"} ${MODES:+--mode "$MODES"} "${rest[@]}" || status=$?
        # Failed tests or a blocked upgrade (1) and an incomplete answer (3) still have a summary.
        summarize=summarize.sh
        if [[ $COMMAND == upgrade ]]; then summarize="summarize-upgrade.sh"; fi
        if ((status < 2 || status == 3)); then "$GITHUB_ACTION_PATH/.github/$summarize" "$OUT" "$before"; fi
        exit "$status"
