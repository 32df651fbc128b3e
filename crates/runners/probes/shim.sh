#!/bin/sh
# Stands in for an interpreter on PATH, and puts Countersign's reporters back where a script has
# set PYTHONPATH, NODE_OPTIONS or GOFLAGS for itself.
probe=${0%/bin/*}
case :${PYTHONPATH-}: in
  ":$probe/lib:"*) ;;
  *) export PYTHONPATH="$probe/lib${PYTHONPATH:+:$PYTHONPATH}" ;;
esac
case ${NODE_OPTIONS-} in
  *"$probe/lib/"*) ;;
  *) export NODE_OPTIONS="--require \"$probe/lib/preload.cjs\" ${NODE_OPTIONS-}" ;;
esac
case ${GOFLAGS-} in
  *-exec=*) ;;
  *) export GOFLAGS="${GOFLAGS-} -count=1 -exec=countersign-binary" ;;
esac

# A version manager's own stand-in may look along PATH, and must not find this one again.
[ "${COUNTERSIGN_SHIM-}" != "$$ $0" ] || PATH=${PATH%%"$probe/bin:"*}${PATH#*"$probe/bin:"}
export COUNTERSIGN_SHIM="$$ $0"
IFS= read -r program < "$probe/real/${0##*/}"
exec "$program" "$@"
