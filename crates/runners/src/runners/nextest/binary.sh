# shellcheck shell=sh disable=SC2034,SC2154 # The variables are shared with loaders/binary.sh.
# Recognises a test binary that nextest starts, and selects its tests.

# Cargo names a test binary after its target and a hash of 16 digits.
case ${program##*-} in
  *[!0-9a-f]*) return 0 ;;
  ????????????????) ;;
  *) return 0 ;;
esac
[ -n "${NEXTEST-}" ] || return 0
runner=nextest
scope=${program##*/}
scope=$PWD/${scope%-*}

# Without these options, the output names each test.
for argument; do
  shift
  case $argument in
    --quiet | -q) ;;
    *) set -- "$@" "$argument" ;;
  esac
done

# nextest lists the tests first, and then starts one process for each that was listed.
[ "${1-}" != --list ] || only_lists=1
if [ -e "$probe/only" ] && [ -n "$only_lists" ]; then
  has_selected=''
  while IFS='	' read -r selected name; do
    [ "$selected" = "$scope" ] || continue
    has_selected=1
    set -- "$@" "$name"
  done < "$probe/only"
  [ -n "$has_selected" ] || exit 0
  set -- "$@" --exact
fi
