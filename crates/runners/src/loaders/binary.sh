#!/bin/sh
# A runner that compiles its tests starts each test binary through this script, which keeps a copy
# of the binary's output for Countersign. Any other program that it starts runs as it is.
#
# Each runner's own `binary.sh` is sourced in turn, with the binary in $program and its arguments
# in $@. The one that recognises the binary sets $runner and $scope, and may change the arguments.
# It sets $only_lists if the binary is asked for the names of its tests, and runs none.
[ -z "${COUNTERSIGN_NESTED-}" ] || exec "$@"
probe=${0%/bin/*}
program=$1
shift

runner='' scope='' only_lists=''
for plugin in "$probe"/runners/*/binary.sh; do
  # shellcheck source=/dev/null
  . "$plugin"
  [ -z "$runner" ] || break
done
[ -n "$runner" ] || exec "$program" "$@"
export COUNTERSIGN_NESTED=1

# A sandbox can give the same process id to several binaries in turn.
record=$probe/out/$$
while [ -e "$record.$runner" ]; do record=$record+; done
printf '%s\n' "$scope" "$*" > "$record.$runner"
if [ -n "$only_lists" ]; then
  "$program" "$@" > "$record.output"
else
  "$program" "$@" > "$record.output" 2>&1
fi
status=$?
echo "$status" >> "$record.$runner"
command -p cat "$record.output"

if [ -e "$probe/keep_going" ] && [ -z "$only_lists" ]; then
  exit 0
fi
exit "$status"
