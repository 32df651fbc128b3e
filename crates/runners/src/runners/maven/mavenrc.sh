# shellcheck shell=sh disable=SC2154 # $record is set by loaders/copy_reports.sh.
# Maven's start script sources this, with its own arguments in $@. It starts that script again with
# the options that Countersign asks for, and then keeps a copy of the new reports.
[ -z "${COUNTERSIGN_NESTED-}${COUNTERSIGN_IN_MAVEN-}" ] || return 0
probe=${COUNTERSIGN_MAVEN_PLUGIN%/runners/*}
# shellcheck source=/dev/null
. "$probe/loaders/copy_reports.sh"
begin_record maven "$@" || return 0

# The build cache extension would replay an earlier run.
set -- "$@" -Dmaven.build.cache.enabled=false

if [ -e "$probe/keep_going" ]; then
  set -- "$@" -Dmaven.test.failure.ignore=true \
    -Dsurefire.skipAfterFailureCount=0 -Dfailsafe.skipAfterFailureCount=0
fi

if [ -n "${COUNTERSIGN_CLASSES-}" ]; then
  # Unlike `-Dtest`, a list of exclusions leaves the project's own choice of tests in force. A suite
  # stays, as it may be what runs a chosen class. Surefire refuses a `!`, so the pattern says "not"
  # with a possessive group, which leaves nothing of a chosen class's path for the `.+`.
  printf '%%regex[((.*/)?(%s|[^/]*Suite|All[^/]*Tests)[.$].*)?+.+]\n' "$COUNTERSIGN_CLASSES" \
    > "$record/excludes"
  set -- "$@" "-Dsurefire.excludesFile=$record/excludes" "-Dfailsafe.excludesFile=$record/excludes" \
    -DfailIfNoTests=false
fi

if [ -n "${COUNTERSIGN_CLASSES-}" ] || [ -e "$probe/lines/own_run" ]; then
  # The whole run has been linted, and a linter could refuse an injected failure or a probe.
  set -- "$@" -Dcheckstyle.skip=true -Dspotless.check.skip=true -Dspring-javaformat.skip=true
  # A few tests cannot reach the coverage that the project asks of all.
  set -- "$@" -Djacoco.skip=true
fi

status=0
COUNTERSIGN_IN_MAVEN=1 /bin/sh "$0" "$@" || status=$?

copy_new_reports "$PWD" '*/TEST-*.xml'
find "$PWD" -name .git -prune -o -name node_modules -prune -o -type d -name target -prune -print |
  while IFS= read -r target; do
    printf '%s\n' "$target/surefire-reports" "$target/failsafe-reports" "$target/classes" \
      "$target/test-classes"
  done | cover_paths
end_record
exit "$status"
