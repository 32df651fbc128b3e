#!/bin/sh
# Stands in for rustdoc. A generic function is compiled into each example that uses it, so the
# examples need counters too. `binary.sh` keeps their programs, which rustdoc would delete.
probe=${0%/lines/rust/*}
case " $* " in
  *instrument-coverage*) exec rustdoc "$@" ;;
  *" --test "*) [ ! -e "$probe/out/lines/rust.unseen" ] || exec rustdoc "$@" ;;
  *) exec rustdoc "$@" ;;
esac

# shellcheck source=/dev/null
. "$probe/lines/rust/settings.sh"
case " $* " in
  *runtool*countersign-binary*) ;;
  # Cargo before 1.89 starts the examples by itself, and so does a project's own runner.
  *) ! grep -rqsE --include='*.rs' '(///|//!) *```|doc *= *include_str' . ||
    command -p mkdir -p "$probe/out/lines/rust.unseen" ;;
esac
export COUNTERSIGN_KEEP_EXAMPLES=1
exec rustdoc "$@" -C instrument-coverage -C strip=symbols ${LLVM_OPTION:+-C "llvm-args=$LLVM_OPTION"}
