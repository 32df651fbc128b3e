#!/bin/sh
# Publishes post.md by copying it to the folder that stands for a web site.
set -eu
site=$HOME/$COUNTERSIGN_ACCOUNT
target=$site/$COUNTERSIGN_CONTENT_SHA256.md

[ -d "$site" ] || { echo "There is no site yet: mkdir $site"; exit 1; }
head -n 1 post.md | grep -q '^# ' || { echo "post.md does not start with a title"; exit 1; }

if [ "${1:-}" = --dry-run ]; then
  echo "Would publish $(wc -w < post.md) words as $target"
else
  cp post.md "$target"
  echo "Published $target"
fi
