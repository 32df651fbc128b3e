#!/bin/sh
# Stands in for a program on PATH, and puts Countersign's loaders back where a script has set
# PYTHONPATH or NODE_OPTIONS for itself. Each runner's own `shim.sh` does so for its variables.
probe=${0%/bin/*}
case :${PYTHONPATH-}: in
  ":$probe/lib:"*) ;;
  *) export PYTHONPATH="$probe/lib${PYTHONPATH:+:$PYTHONPATH}" ;;
esac
case ${NODE_OPTIONS-} in
  *"$probe/loaders/"*) ;;
  *) export NODE_OPTIONS="--require \"$probe/loaders/node/preload.cjs\" ${NODE_OPTIONS-}" ;;
esac
for plugin in "$probe"/runners/*/shim.sh; do
  # shellcheck source=/dev/null
  . "$plugin"
done

# A version manager's own stand-in may look along PATH, and must not find this one again.
[ "${COUNTERSIGN_SHIM-}" != "$$ $0" ] || PATH=${PATH%%"$probe/bin:"*}${PATH#*"$probe/bin:"}
export COUNTERSIGN_SHIM="$$ $0"
IFS= read -r program < "$probe/real/${0##*/}"
exec "$program" "$@"
