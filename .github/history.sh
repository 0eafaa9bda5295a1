#!/usr/bin/env bash
# Usage: history.sh fetch FOLDER    Unpacks the results on the branch, if there is one.
#        history.sh record FOLDER   Makes the folder the branch's next commit.
set -euo pipefail
folder=$2
branch=refs/heads/tfmatrix-results

remote() {
  # shellcheck disable=SC2016 # Git's own shell expands it, so the token is in no command line.
  git -c credential.helper='!f() { echo username=x-access-token; echo "password=$TOKEN"; }; f' "$@"
}

parent=
status=0
remote ls-remote --exit-code origin "$branch" > /dev/null || status=$?
case $status in
  0) remote fetch --quiet origin "$branch"; parent=$(git rev-parse FETCH_HEAD) ;;
  2) ;;
  *) echo "::error::The repository did not say whether it holds earlier results."; exit 1 ;;
esac

if [[ $1 == fetch ]]; then
  if [[ -n $parent ]]; then
    mkdir "$folder"
    git archive "$parent" | tar -x -C "$folder"
    echo "found=true" >> "$GITHUB_OUTPUT"
  fi
else
  export GIT_INDEX_FILE=$RUNNER_TEMP/history-index
  git --work-tree="$folder" add --all --force
  commit=$(git -c user.name=tfmatrix -c user.email=tfmatrix@invalid \
    commit-tree "$(git write-tree)" ${parent:+-p "$parent"} -m "Record the results of run $GITHUB_RUN_ID")
  remote push --quiet origin "$commit:$branch"
fi
