# shellcheck shell=sh
# What a rewritten script calls. Comments are taken out, and the lines are joined into one, so that
# the script keeps its line numbers. All of it must work under `set -eu`.

# The exit code of a failure that the script would have lost. A subshell tells of one by a signal.
_cs_failed=''; _cs_tried=''; _cs_jobs='';
trap '_cs_failed=${_cs_failed:-1}' USR1;
# With a trap, the shell waits while its command saves a checkpoint.
trap 'exit 143' TERM;

# Remembers a failure of the command before it, and passes its exit code on.
_cs_count() {
  set -- "$?";
  if [ "$1" != 0 ]; then _cs_failed=$1; kill -s USR1 "$$" 2>/dev/null || :; fi;
  return "$1";
};

# The same for a command that is tried again and again: only the last try counts.
_cs_count_try() { set -- "$?"; _cs_tried=${1#0}; return "$1"; };

_cs_exit_if_failed() {
  if [ -n "$_cs_failed$_cs_tried" ]; then
    echo "countersign: an earlier part of the command did not exit 0" >&2;
    exit "${_cs_failed:-$_cs_tried}";
  fi;
};

_cs_exit() { set -- "${1:-$?}"; [ "$1" != 0 ] || _cs_exit_if_failed; exit "$1"; };

# As `wait`, but it fails if any job has. $1 is the highest exit code that counts.
_cs_wait() {
  _cs_highest=$1; _cs_worst=0; shift;
  if [ "$#" = 0 ]; then eval "set -- $_cs_jobs"; _cs_jobs=''; fi;
  for _cs_job do
    while :; do
      _cs_code=0; wait "$_cs_job" || _cs_code=$?;
      if [ "$_cs_code" -le 128 ] || ! kill -0 "$_cs_job" 2>/dev/null; then break; fi;
    done;
    if [ "$_cs_code" != 0 ] && [ "$_cs_code" -le "$_cs_highest" ]; then _cs_worst=$_cs_code; fi;
  done;
  return "$_cs_worst";
};

# Counts the failures of jobs that nothing waits for. With $1 `ended`, one that still runs is left.
_cs_count_jobs() {
  eval "set -- $? $1 $_cs_jobs"; _cs_before=$1; _cs_which=$2; shift 2;
  for _cs_each do
    if [ "$_cs_which" = all ] || ! kill -0 "$_cs_each" 2>/dev/null; then
      _cs_wait 255 "$_cs_each" || _cs_failed=$?;
    fi;
  done;
  return "$_cs_before";
};

# Tells `_cs_collect` how a stage of a pipeline has ended. $1 is `early` or `last`, and $2 is an exit
# code that is no failure.
_cs_report() { set -- "$?" "$@"; if [ "$1" = "$3" ]; then echo "$2 0"; else echo "$2 $1"; fi; };

# Reads what a stage such as `head` has left, so that the stage before it runs to its end.
_cs_drain() {
  if [ "$(($(command -p head -c 1073741824 | command -p wc -c)))" = 1073741824 ]; then
    echo "countersign: a pipeline was stopped after 1 GiB that nothing read" >&2;
  fi;
};

# Gives a pipeline of $1 stages its exit code. $2 says when an early stage's failure also counts
# for the whole script: `never`, `always`, or `if_last_passed`.
_cs_collect() {
  _cs_left=$1; _cs_early=0; _cs_last=0;
  while IFS=' ' read -r _cs_stage _cs_code; do
    _cs_left=$((_cs_left - 1));
    if [ "$_cs_stage" = last ]; then _cs_last=$_cs_code;
    elif [ "$_cs_code" != 0 ]; then _cs_early=$_cs_code; fi;
  done;
  [ "$_cs_left" = 0 ] || _cs_early=1;
  case $2:$_cs_last in always:* | if_last_passed:0) (exit "$_cs_early") || _cs_count || :;; esac;
  [ "$_cs_last" = 0 ] || return "$_cs_last";
  return "$_cs_early";
};
