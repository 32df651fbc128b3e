# shellcheck shell=sh disable=SC2034,SC2154 # The variables are shared with loaders/binary.sh.
# Recognises a test binary that `cargo test` starts, and selects its tests.

# An example's counts can only be read with its program, which rustdoc is about to delete.
[ -z "${COUNTERSIGN_KEEP_EXAMPLES-}" ] || command -p cp "$program" "$probe/out/lines/$$.example"

# Cargo names a test binary after its target and a hash of 16 digits.
case ${program##*-} in
  *[!0-9a-f]*) return 0 ;;
  ????????????????) ;;
  *) return 0 ;;
esac
[ -z "${NEXTEST-}" ] || return 0
runner=cargo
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

if [ -e "$probe/only" ]; then
  set --
  while IFS='	' read -r selected name; do
    [ "$selected" != "$scope" ] || set -- "$@" "$name"
  done < "$probe/only"
  [ $# -gt 0 ] || exit 0
  set -- --include-ignored "$@" --exact
fi
[ "${1-}" != --list ] || only_lists=1
