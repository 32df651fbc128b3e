# shellcheck shell=sh
# Puts Countersign's flags back where a script has set GOFLAGS for itself.
case ${GOFLAGS-} in
  *-exec=*) ;;
  *) export GOFLAGS="${GOFLAGS-} -count=1 -exec=countersign-binary" ;;
esac
