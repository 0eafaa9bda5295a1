#!/usr/bin/env bash
# Usage: summarize.sh RESULTS [BASELINE]
# Writes the changes and the table to the step summary, and sets the step's `changed` output.
set -euo pipefail
results=$1
baseline=${2:-}

# GitHub drops a summary of more than 1 MiB whole.
changes_bytes=100000
table_bytes=900000

changed=false
if [[ -n $baseline ]]; then
  changes=$RUNNER_TEMP/tfmatrix-changes.md
  status=0
  tfmatrix diff -- "$baseline" "$results" > "$changes" || status=$?
  case $status in
    0) ;;
    1) changed=true ;;
    *) exit "$status" ;;
  esac
  "$(dirname "$0")/as-text.sh" cat "$changes"
  {
    printf '# Changes\n\n'
    if (($(wc -c < "$changes") <= changes_bytes)); then
      cat "$changes"
    else
      head -c "$changes_bytes" "$changes" | LC_ALL=C sed '$d'
      printf '\nThe rest of the changes are in the log of this step.\n'
    fi
    echo
  } >> "$GITHUB_STEP_SUMMARY"
fi
echo "changed=$changed" >> "$GITHUB_OUTPUT"
tfmatrix report --max-bytes "$table_bytes" -- "$results" >> "$GITHUB_STEP_SUMMARY"
