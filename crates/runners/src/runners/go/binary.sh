# shellcheck shell=sh disable=SC2034,SC2154 # The variables are shared with loaders/binary.sh.
# Recognises a test binary that `go test` starts, makes it name each test, and selects its tests.

case $program in
  *.test) runner=go scope=$PWD ;;
  *) return 0 ;;
esac

for argument; do
  shift
  [ "$argument" = -test.v=false ] || set -- "$@" "$argument"
done
case " $*" in
  *" -test.v"*) ;;
  *) set -- -test.v=true "$@" ;;
esac

if [ -e "$probe/only" ]; then
  names=''
  while IFS='	' read -r selected name; do
    [ "$selected" != "$scope" ] || names="$names|$name"
  done < "$probe/only"
  [ -n "$names" ] || exit 0
  set -- "$@" "-test.run=^(${names#|})\$"
fi
[ ! -e "$probe/keep_going" ] || set -- "$@" -test.failfast=false
