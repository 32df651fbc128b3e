# shellcheck shell=sh disable=SC2154 # The loader sets $probe.
# Sends `bun test` through the script that makes it report.
if [ "${0##*/} ${1-}" = "bun test" ] && [ -z "${COUNTERSIGN_NESTED-}" ]; then
  IFS= read -r program < "$probe/real/bun"
  exec "$probe/runners/bun/run.sh" "$program" "$@"
fi
