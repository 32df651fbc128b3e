# shellcheck shell=sh
# Puts Countersign's flags back where a script has set GOFLAGS for itself.
case ${GOFLAGS-} in
  *-exec=*) ;;
  *) export GOFLAGS="${GOFLAGS-} -count=1 -exec=countersign-binary" ;;
esac
if [ "${0##*/}" = go ] && [ -e "${0%/bin/*}/lines/overlay.json" ]; then
  # shellcheck source=/dev/null
  . "${0%/bin/*}/lines/go.sh"
fi
