#!/bin/sh
# Stands in for each of git's hooks while the loop's merge command runs. It refuses a push that
# would publish a commit listed in the file `private`, and otherwise runs the repository's own hook.

name=${0##*/}
private=${0%/*}/private
own=$(GIT_CONFIG_COUNT=$COUNTERSIGN_GIT_CONFIG_COUNT git rev-parse --git-path hooks)/$name

if [ "$name" != pre-push ]; then
    [ -x "$own" ] || exit 0
    exec "$own" "$@"
fi

updates=$(cat)
theirs=$(git ls-remote -- "$2") || exit 1
sent=$({
    printf '%s\n' "$updates" | awk 'NF { print $(NF - 2) }'
    printf '%s\n' "$theirs" | awk 'NF { print "^" $1 }'
} | git rev-list --ignore-missing --stdin) || exit 1

if printf '%s\n' "$sent" | grep -qxFf "$private"; then
    echo "countersign: this push would publish commits of yours that are not pushed yet" >&2
    exit 1
fi

[ -x "$own" ] || exit 0
if [ -n "$updates" ]; then printf '%s\n' "$updates"; fi | "$own" "$@"
