#!/usr/bin/env bash
# The step of action.yml that checks HEAD. BASE is the commit that it is meant for, and PULL_HEAD the
# tip of the pull request, if there is one. ACCEPTANCES is the file that acceptances.sh has written.
set -euo pipefail

has() { git cat-file -e "$1^{commit}" 2> /dev/null; }
fetch() { git fetch --quiet --no-tags --no-recurse-submodules "$@"; }
is_shallow() { [ "$(git rev-parse --is-shallow-repository)" = true ]; }

head=$(git rev-parse HEAD)
# A shallow clone hides a commit's parents, but its object still names them.
read -r first second _ <<< "$(git cat-file -p HEAD | sed -n '/^$/q; s/^parent //p' | xargs)"
base=${BASE:-}
options=()
if [ -n "$second" ] && [ "$second" = "${PULL_HEAD:-}" ]; then
  # GitHub's trial merge. Its first parent is the target as it is now, which BASE may not be.
  base=$first options=(--exact-base)
elif [[ $base =~ ^0*$ ]]; then
  # A new branch, or an event with no base.
  base=${first:-$head} options=(--exact-base)
fi
if ! has "$base"; then
  if is_shallow; then fetch --depth=1 origin "$base"; else fetch origin "$base"; fi
fi
for depth in --deepen=50 --deepen=1000 --unshallow; do
  if [ ${#options[@]} = 0 ] && is_shallow && ! git merge-base "$base" "$head" > /dev/null; then
    fetch "$depth" origin "$base" "$head"
  fi
done

while IFS= read -r argument; do
  [ -z "$argument" ] || options+=("$argument")
done <<< "${INPUT_ARGS:-}"
while IFS= read -r acceptance; do
  options+=(--accept "$acceptance")
done < "${ACCEPTANCES:-/dev/null}"
out=$(mktemp -d)
touch "$out/annotations" "$out/summary"

# The log quotes the pull request, and the runner must take none of that for a command.
token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
echo "::stop-commands::$token"
code=0
exec 2>&1
"$INPUT_BINARY" check --trust --base "$base" --head "$head" ${options[@]+"${options[@]}"} \
  --annotations "$out/annotations" --markdown "$out/summary" > "$out/result" || code=$?
echo "::$token::"

cat "$out/annotations"
cat "$out/summary" >> "$GITHUB_STEP_SUMMARY"
status=$(sed -n 's/^  "status": "\([A-Z]*\)",$/\1/p' "$out/result")
echo "status=${status:-ERROR}" >> "$GITHUB_OUTPUT"
exit "$code"
