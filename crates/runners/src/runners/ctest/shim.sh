# shellcheck shell=sh disable=SC2154 # $probe and $record are set by the loaders.

# Has a `cmake` that configures a build use the dependencies that the user's own build has downloaded.
# Ours come first, so that the command's own options count.
if [ "${0##*/}" = cmake ] && [ -n "${COUNTERSIGN_CMAKE_OPTIONS-}" ]; then
  for argument; do
    case $argument in
      --build | --install | --open | --workflow | --find-package | --version | --help* | -E | -P) return 0 ;;
    esac
  done
  IFS='
'
  set -f
  # shellcheck disable=SC2086 # Each line is one option.
  set -- $COUNTERSIGN_CMAKE_OPTIONS "$@"
  set +f
  unset IFS
fi

# Starts `ctest` with the options that Countersign asks for, and keeps a copy of its new logs.
[ "${0##*/}" = ctest ] && [ -z "${COUNTERSIGN_NESTED-}" ] || return 0

folder=$PWD previous='' has_own_pattern=''
for argument; do
  case $argument in
    # With these, no test runs.
    -N | --show-only* | --print-labels | --list-presets | --version | --help*) return 0 ;;
    -R* | --tests-regex* | -U | --union) has_own_pattern=1 ;;
    --test-dir=*) folder=${argument#*=} ;;
  esac
  [ "$previous" != --test-dir ] || folder=$argument
  previous=$argument
done
folder=$(CDPATH='' cd -- "$folder" 2> /dev/null && pwd) || return 0

# shellcheck source=/dev/null
. "$probe/loaders/copy_reports.sh"
begin_record ctest "$@" || return 0

if [ -e "$probe/keep_going" ]; then
  for argument; do
    shift
    [ "$argument" = --stop-on-failure ] || set -- "$@" "$argument"
  done
fi
if [ -n "${COUNTERSIGN_CTEST_PATTERN-}" ] && [ -z "$has_own_pattern" ]; then
  set -- "$@" -R "$COUNTERSIGN_CTEST_PATTERN" --no-tests=ignore
fi

status=0
COUNTERSIGN_NESTED=1 "$0" "$@" || status=$?

# A preset names its own build folder, so the logs are searched for.
copy_new_reports "$folder" '*/Testing/Temporary/LastTest*.log'
# The reports that CTest and its tests have written are about the same tests.
{ new_files "$folder" '*.xml' && new_files "$PWD" '*.xml'; } | cover_paths
end_record

# CTest exits 8 if tests have failed, and also if it has found none.
if [ -e "$probe/keep_going" ] && [ "$status" = 8 ] && grep -q LastTestsFailed "$record.ctest"; then
  exit 0
fi
exit "$status"
