# Sweeps a tracker in several jobs, and merges their tables. It posts nothing. docs/sweep.md is the manual.
name: Sweep

on:
  workflow_dispatch:
    inputs:
      tracker:
        description: The tracker's URL
        default: https://github.com/tensorflow/tensorflow/issues
      label:
        description: Only open issues with this label
        default: "type:bug"

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  shard:
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4, 5, 6, 7, 8]
    runs-on: ubuntu-latest
    timeout-minutes: 300
    permissions:
      contents: read
      issues: read
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/install
      - id: sweep
        timeout-minutes: 280
        env:
          GITHUB_TOKEN: ${{ github.token }}
          TRACKER: ${{ inputs.tracker }}
          LABEL: ${{ inputs.label }}
          SHARD: ${{ matrix.shard }}
          SHARDS: ${{ strategy.job-total }}
        run: |
          exec .github/as-text.sh tfmatrix sweep ${LABEL:+--label "$LABEL"} --shard "$SHARD/$SHARDS" \
            --out "shards/$SHARD" -- "$TRACKER"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: shard-${{ matrix.shard }}
          path: shards
          overwrite: true

  merge:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/install
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          merge-multiple: true
          path: shards
      - id: merge
        run: |
          .github/as-text.sh tfmatrix report shards --out sweep-results
          # GitHub drops a summary of more than 1 MiB whole.
          head -c 900000 sweep-results/README.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        with:
          name: sweep-results
          path: sweep-results
          overwrite: true
