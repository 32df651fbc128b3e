#!/bin/sh
# Cargo starts the compiler through this script for the workspace's own crates, and keeps what that
# builds apart from its other output. The script adds LLVM's counters, and lists the programs.
probe=${0%/lines/rust/*}
marks=$probe/out/lines
rustc=$1
shift

name='' folder='' suffix='' target='' types='' links='' previous=''
for argument; do
  case $previous in
    --crate-name) name=$argument ;;
    --out-dir) folder=$argument ;;
    --target) target=$argument ;;
    --crate-type) types="$types $argument" ;;
  esac
  case $argument in
    extra-filename=*) suffix=${argument#*=} ;;
    --test) types=' bin' ;;
    --emit=*link*) links=1 ;;
  esac
  previous=$argument
done
case $name in build_script_*) links='' ;; esac
[ -n "$links" ] && [ -n "$folder" ] || exec "$rustc" "$@"

# The project's own coverage keeps its counters, and some platforms have no library for them.
libraries=$("$rustc" --print target-libdir ${target:+--target "$target"})
has_counters=''
for library in "$libraries"/libprofiler_builtins*; do [ ! -e "$library" ] || has_counters=1; done
case " $*" in *instrument-coverage*) has_counters='' ;; esac
if [ -z "$has_counters" ]; then
  command -p mkdir -p "$marks/rust.unseen"
  exec "$rustc" "$@"
fi
command -p mkdir -p "$marks/rust.started"

# No later build could use the incremental state, which takes time to write.
for argument; do
  shift
  case $argument in
    incremental=*) set -- "$@" instrument-coverage ;;
    *) set -- "$@" "$argument" ;;
  esac
done
# shellcheck source=/dev/null
. "$probe/lines/rust/settings.sh"
set -- "$@" -C instrument-coverage ${LLVM_OPTION:+-C "llvm-args=$LLVM_OPTION"}

case $types in
  *bin*) program=$folder/$name$suffix ;;
  *proc-macro* | *dylib*) program=$folder/lib$name$suffix.$LIBRARY_ENDING ;;
  *) exec "$rustc" "$@" ;;
esac
printf '%s\n' "$program" >> "$PROGRAM_LIST"
start=$folder/countersign$suffix-$name.o
# Cargo compiles several programs at once, so each gets a folder for the compiler's temporary files.
command -p mkdir -p "$start.parts"
"$rustc" --edition 2021 --crate-type lib --emit "obj=$start" -C opt-level=1 --cap-lints allow \
  --out-dir "$start.parts" ${target:+--target "$target"} "$probe/lines/rust/start.rs" || exit
exec "$rustc" "$@" -C "link-arg=$start"
