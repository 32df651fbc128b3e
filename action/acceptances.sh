#!/usr/bin/env bash
# The step of action.yml that reads which findings the maintainers have accepted, in comments on the
# pull request. It writes them as ID=REASON lines into the file $ACCEPTANCES.
set -euo pipefail

: > "$ACCEPTANCES"
number=${PULL_NUMBER:-}
# A merge queue names the pull request only in its branch.
if [ -z "$number" ] && [[ ${GITHUB_REF:-} =~ ^refs/heads/gh-readonly-queue/.*/pr-([0-9]+)-[0-9a-f]+$ ]]; then
  number=${BASH_REMATCH[1]}
fi
[ -n "$number" ] && [ -n "${GH_TOKEN:-}" ] || exit 0

api() { gh api --paginate "repos/$GITHUB_REPOSITORY/$1" < /dev/null; }
notice() { echo "::notice title=Countersign::$1"; }

# Prints LOGIN, ID and REASON for each line that asks for an acceptance. Anyone with write access can
# edit another's comment, and a workflow of the pull request can comment as a bot, so neither counts.
requests() {
  jq -r --arg line "^countersign check --accept '(?<id>[0-9a-f]{40})=(?<reason>.*[^ ].*)' *$" '
    .[] | select(.user.type == "User" and .created_at == .updated_at)
    | .user.login as $login
    | .body // "" | splits("\r?\n") | gsub("[[:cntrl:]]"; " ") | capture($line)
    | select(.reason != "WHY")
    | "\($login) \(.id) \(.reason)"'
}

if ! author=$(api "pulls/$number" | jq -er .user.login) ||
  ! requested=$(api "issues/$number/comments" | requests); then
  notice "No finding is accepted, as the comments could not be read. That takes gh, jq and the permission 'pull-requests: read'."
  exit 0
fi

while read -r login id reason; do
  [ -n "$login" ] || continue
  if ! permission=$(api "collaborators/$login/permission" | jq -er .permission); then
    notice "The acceptance of $id does not count, as the permission of $login could not be read."
  elif [ "$permission" != admin ] && [ "$permission" != write ]; then
    notice "The acceptance of $id does not count, as $login has no write access."
  elif [ "$permission" != admin ] && [ "$login" = "$author" ]; then
    notice "The acceptance of $id does not count, as $login wrote the pull request and is no administrator."
  else
    printf '%s=%s: %s\n' "$id" "$login" "$reason" >> "$ACCEPTANCES"
  fi
done <<< "$requested"
