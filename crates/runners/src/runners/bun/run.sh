#!/bin/sh
# Runs `bun test`, which is in $@, with the arguments that make it write a JUnit report.
#
# The file NUMBER.bun has the folder in which it ran. The report is NUMBER.bun-report, and is missing
# if Bun did not come to its end.
probe=${0%/runners/*}
program=$1
shift
export COUNTERSIGN_NESTED=1

is_steered=''
if [ -e "$probe/keep_going" ] || [ -e "$probe/only" ]; then is_steered=1; fi
titles=${COUNTERSIGN_BUN_TITLES-} own_report='' previous=''
for argument; do
  shift
  is_kept=1
  case $argument in
    -h | --help) exec "$program" test --help ;;
    -t | -t=* | --test-name-pattern* | --grep*) titles='' ;;
    --reporter-outfile=*) own_report=${argument#*=} ;;
    --bail | --bail=*) [ -z "$is_steered" ] || is_kept='' ;;
    *) [ "$previous" != --reporter-outfile ] || own_report=$argument ;;
  esac
  [ -z "$is_kept" ] || set -- "$@" "$argument"
  previous=$argument
done

# A sandbox can give the same process id to several processes in turn.
record=$probe/out/$$
while [ -e "$record.bun" ]; do record=$record+; done
pwd -P > "$record.bun"
report=$record.bun-report
if [ -n "$own_report" ]; then
  # Bun writes only one file, so the user's is read. One from an earlier run must not be.
  command -p rm -f -- "$own_report"
else
  set -- "$@" --reporter=junit "--reporter-outfile=$report"
fi
[ -z "$titles" ] || set -- "$@" "--test-name-pattern=$titles" --pass-with-no-tests
[ ! -e "$probe/late_edits" ] || set -- "$@" "--preload=$probe/runners/bun/late_edits.cjs"

"$program" "$@"
status=$?
[ ! -f "$own_report" ] || command -p cp -- "$own_report" "$report"
if [ -e "$probe/keep_going" ] && [ "$status" = 1 ] && command -p grep -qs '<failure' "$report"; then
  exit 0
fi
exit "$status"
