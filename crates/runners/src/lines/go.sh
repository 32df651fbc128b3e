# shellcheck shell=sh disable=SC2154 # $probe is set by loaders/shim.sh.
# Has `go` compile the changed files with their probes, through an overlay. The tests inherit it, so
# the programs that they build have the probes too.
case ${1-} in
  test | build | run | install) ;;
  *) return 0 ;;
esac

# Go's own coverage would count the probes, so a command that asks for it is measured in a further
# run, which goes without.
if [ -e "$probe/lines/own_run" ]; then
  takes_value=''
  for argument; do
    shift
    case $takes_value$argument in
      yes*) takes_value='' ;;
      -coverprofile | -coverpkg | -covermode | --coverprofile | --coverpkg | --covermode)
        takes_value=yes ;;
      -cover* | --cover*) ;;
      *) set -- "$@" "$argument" ;;
    esac
  done
  GOFLAGS=$(printf '%s\n' " ${GOFLAGS-}" | command -p sed -E 's/ --?cover[^ ]*//g')
fi

case " $* ${GOFLAGS-}" in
  *"-overlay=$probe/"*) ;;
  *" -overlay"* | *" --overlay"*) command -p mkdir -p "$probe/out/lines/go.unseen" ;;
  *" -cover"* | *" --cover"*) command -p mkdir -p "$probe/out/lines/go.postponed" ;;
  *)
    overlay=-overlay=$probe/lines/overlay.json
    case $overlay in *" "*) overlay="'$overlay'" ;; esac
    export GOFLAGS="${GOFLAGS-} $overlay"
    command -p mkdir -p "$probe/out/lines/go.started"
    ;;
esac
