#!/bin/sh
# The oracle: every page starts with a title, and every link leads to a page.
status=0
for page in docs/*.md; do
  head -n 1 "$page" | grep -q '^# ' || { echo "$page has no title"; status=1; }
done
sed -n 's/.*](\([^):]*\.md\)).*/\1/p' docs/*.md | while read -r target; do
  [ -f "docs/$target" ] || { echo "there is no docs/$target"; exit 1; }
done || status=1
exit $status
