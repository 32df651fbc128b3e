#!/bin/sh
# Cargo, nextest and `go test` start each test binary through this script, which keeps a copy of
# the binary's output for Countersign. Whatever else they start runs as it is.
probe=${0%/bin/*}
program=$1
[ -z "${COUNTERSIGN_NESTED-}" ] || exec "$@"
case ${program##*/} in
  *.test) runner=go scope=$PWD ;;
  *-????????????????)
    runner=${NEXTEST:+nextest}
    runner=${runner:-cargo} scope=${program##*/}
    scope=$PWD/${scope%-*}
    ;;
  *) exec "$@" ;;
esac
shift
export COUNTERSIGN_NESTED=1

# Without these, the output names each test.
for argument; do
  shift
  case $argument in --quiet | -q | -test.v=false) ;; *) set -- "$@" "$argument" ;; esac
done
case "$runner $*" in go*" -test.v"*) ;; go*) set -- -test.v=true "$@" ;; esac

# nextest lists the tests first, and then starts one process for each.
if [ -e "$probe/only" ] && { [ "$runner" != nextest ] || [ "$1" = --list ]; }; then
  names=
  [ "$runner" != cargo ] || set -- --include-ignored
  while IFS='	' read -r selected name; do
    [ "$selected" = "$scope" ] || continue
    names="$names|$name"
    [ "$runner" = go ] || set -- "$@" "$name"
  done < "$probe/only"
  [ -n "$names" ] || exit 0
  if [ "$runner" = go ]; then
    set -- "$@" "-test.run=^(${names#|})\$"
  else
    set -- "$@" --exact
  fi
fi
[ "$runner" != go ] || [ ! -e "$probe/lenient" ] || set -- "$@" -test.failfast=false

copy=$probe/out/$$
while [ -e "$copy.$runner" ]; do copy=$copy+; done
printf '%s\n' "$scope" "$*" > "$copy.$runner"
if [ "$1" = --list ]; then
  "$program" "$@" > "$copy.output"
else
  "$program" "$@" > "$copy.output" 2>&1
fi
status=$?
echo "$status" >> "$copy.$runner"
command -p cat "$copy.output"
[ ! -e "$probe/lenient" ] || [ "$1" = --list ] || status=0
exit "$status"
