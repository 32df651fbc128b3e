#!/bin/sh
# Starts the binary in this platform's package. Node only finds it: as its parent, Node would undo
# `nohup`, and pass on a Ctrl-C that the binary has had already.
locate='
  const binary = "countersign-" + process.platform + "-" + process.arch + "/bin/countersign";
  require("module").createRequire(require("fs").realpathSync(process.argv[1])).resolve(binary)'
if ! binary=$(node --print "$locate" "$0" < /dev/null 2> /dev/null); then
  echo "error: countersign's binary for $(uname -s) on $(uname -m) was not found" >&2
  echo "Put Node.js on PATH, and install countersign again without --omit=optional. There are" \
    "binaries for macOS and for Linux with glibc; elsewhere, build it with Cargo." >&2
  exit 2
fi
exec "$binary" "$@"
