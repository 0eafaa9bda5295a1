#!/usr/bin/env bash
# Usage: as-text.sh COMMAND...
# Runs a command whose output may hold a stranger's text. No line of it is taken for a workflow command.
set -u
token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
echo "::stop-commands::$token"
"$@" 2>&1 &
child=$!
# A step that times out gets a signal, and the command needs it in order to save its results.
trap 'kill -TERM "$child"; wait "$child"' INT TERM
wait "$child"
status=$?
printf '\n::%s::\n' "$token"
exit "$status"
