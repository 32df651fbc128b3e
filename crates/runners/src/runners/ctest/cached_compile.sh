#!/bin/sh
# Runs the compiler command in its arguments, unless the cache has the object file that it would make.
#
# An object is found by all that it is made from: the compiler, its folder and arguments, the
# preprocessed source, and the text of each file that went into that. No file's time counts, so an
# object is never out of date. A command that could read or write anything else is simply run.
cache=${0%/probe/runners/*}/cache/objects

# Whether the command is GCC or Clang, reads only source text, and writes only an object file and the
# list of its dependencies. Sets $object.
is_plain_compilation() {
  case ${1##*/} in
    cc | c++ | *gcc | *gcc-[0-9]* | *g++ | *g++-[0-9]* | clang | clang-[0-9]*) shift ;;
    *) return 1 ;;
  esac
  object='' option='' only_compiles=''
  for argument; do
    if [ -n "$option" ]; then
      [ "$option" != -o ] || object=$argument
      option=''
      continue
    fi
    case $argument in
      -c) only_compiles=1 ;;
      -o | -MT | -MF | -isystem | -iquote | -isysroot | -include | -arch) option=$argument ;;
      -W[ap],* | -m*=native | -mllvm) return 1 ;;
      -f*profil* | -f*coverage* | -f*plugin* | -f*module* | -f*pch* | -f*list* | -f*dump* | -f*record* | \
        -f*info* | -f*trace* | -f*report* | -f*usage* | -f*save* | -f*crash*) return 1 ;;
      -f*=*) [ ! -f "${argument#*=}" ] || return 1 ;;
      -[DUIOWfm]* | -std=* | -stdlib=* | -pedantic* | -pthread | -pipe | -w | -g | -g[0-3] | -ggdb | -MD) ;;
      -* | @*) return 1 ;;
      *.c | *.cc | *.cpp | *.cxx) ;;
      *) return 1 ;;
    esac
  done
  # CMake makes its own trial builds in folders with random names.
  case $PWD in */CMakeFiles/*) return 1 ;; esac
  [ -n "$object" ] && [ -n "$only_compiles" ]
}

# Runs the command as far as the preprocessor, whose output goes to $source. This also writes the
# list of dependencies.
preprocess() {
  for argument; do
    shift
    case $argument in
      -c) set -- "$@" -E ;;
      "$object") set -- "$@" "$source" ;;
      *) set -- "$@" "$argument" ;;
    esac
  done
  "$@" 2> /dev/null
}

# Prints all that the object is made from. The files count too, as their comments and their layout
# decide some warnings, which can be errors.
print_inputs() {
  printf '%s\0' "$PWD" "$@" && ls -lLn "$1" && "$1" --version && cat "$source" &&
    sed -n 's/^# 1 "\([^<].*[^/]\)".*/\1/p' "$source" | tr '\n' '\0' | xargs -0 cat --
}

digest() {
  if command -v sha256sum > /dev/null; then sha256sum; else shasum -a 256; fi
}

# Prints the object's name in the cache. It fails if the object has further inputs: a script in the
# compiler's place could read anything, and the assembler can include files of its own.
find_key() {
  [ "$(head -c 2 "$1")" != '#!' ] && preprocess "$@" &&
    ! grep -qE 'incbin|\.include[ \\]' "$source" &&
    print_inputs "$@" > "$source.inputs" && digest < "$source.inputs"
}

is_plain_compilation "$@" || exec "$@"
mkdir -p "$cache" 2> /dev/null || exec "$@"
source=$object.preprocessed
key=$(export LC_ALL=C && find_key "$@" 2> /dev/null) || key=''
rm -f "$source" "$source.inputs"
[ -n "$key" ] || exec "$@"

entry=$cache/${key%% *}
if cp "$entry.o" "$object" 2> /dev/null; then
  cat "$entry.log" >&2
  exit 0
fi

status=0
"$@" 2> "$object.log" || status=$?
cat "$object.log" >&2
# The object gets its name last, so that no part of one is ever found.
if [ "$status" = 0 ]; then
  { cp "$object.log" "$entry.log" && cp "$object" "$entry.$$" && mv "$entry.$$" "$entry.o"; } 2> /dev/null
fi
rm -f "$object.log"
exit "$status"
