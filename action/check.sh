#!/usr/bin/env bash
# The step of action.yml that checks HEAD. BASE is the commit that it is meant for, and PULL_HEAD the
# tip of the pull request, if there is one. ACCEPTANCES is the file that acceptances.sh has written.
set -euo pipefail

has() { git cat-file -e "$1^{commit}" 2> /dev/null; }
fetch() { git fetch --quiet --no-tags --no-recurse-submodules "$@"; }
is_shallow() { [ "$(git rev-parse --is-shallow-repository)" = true ]; }

out=$(mktemp -d)
touch "$out/annotations" "$out/summary" "$out/result"
# shellcheck disable=SC2329 # The trap calls it.
finish() {
  status=$(sed -n 's/^  "status": "\([A-Z]*\)",$/\1/p' "$out/result")
  echo "status=${status:-ERROR}" >> "$GITHUB_OUTPUT"
  rm -rf "$out"
}
trap finish EXIT

# Git refuses a repository that another user owns, and in a container job the runner owns the checkout.
# This trusts the checkout $1 and its submodules, in a file that only this step reads. Git before 2.32
# ignores the variable, and writes to ~/.gitconfig.
trust_checkout() {
  local file
  local files=("${XDG_CONFIG_HOME:-${HOME:-}/.config}/git/config" "${HOME:-}/.gitconfig")
  [ -z "${GIT_CONFIG_GLOBAL:-}" ] || files=("$GIT_CONFIG_GLOBAL")
  export GIT_CONFIG_GLOBAL=$out/gitconfig
  for file in "${files[@]}"; do
    [ ! -r "$file" ] || git config --file "$GIT_CONFIG_GLOBAL" --add include.path "$file"
  done
  while IFS= read -r -d '' file; do
    git config --global --add safe.directory "${file%/.git}"
  done < <(find "$1" -name .git -prune -print0)
}

top=$(pwd -P)
while [ -n "$top" ] && [ ! -e "$top/.git" ]; do top=${top%/*}; done
if [ -z "$top" ]; then
  echo "::error title=Countersign::The working directory is in no git repository. Run actions/checkout first. In a container, install git before that, or it downloads the files alone."
  exit 2
fi
git rev-parse --git-dir > /dev/null 2>&1 || trust_checkout "$top"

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
exit "$code"
