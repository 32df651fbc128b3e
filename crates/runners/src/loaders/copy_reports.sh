# shellcheck shell=sh disable=SC2154 # $probe is set by the plug-in that sources this file.
# For a runner that writes its own reports: keeps a copy of those that one start of it writes. A
# later start, or a `clean`, then cannot take them away, and no older report is taken for a new one.
#
# `formats/copied_reports.rs` describes and reads the record.

# Begins the record of the runner $1, which is about to start with the arguments that follow.
begin_record() {
  runner=$1
  shift
  number=1
  # Creating a folder fails if another process has taken the number.
  until mkdir "$probe/out/$runner-$number" 2> /dev/null; do
    [ -e "$probe/out/$runner-$number" ] || return 1
    number=$((number + 1))
  done
  record=$probe/out/$runner-$number
  : > "$record/start"
  printf '%s' "$*" | tr '\n' ' ' > "$record.$runner"
  echo >> "$record.$runner"
}

# Lists the files under the folder $1 that match the pattern $2, and were written since the record
# began. That is told by the time of a file's last change, which no program can set.
new_files() {
  find "$1" -name .git -prune -o -name node_modules -prune \
    -o -type f -path "$2" -cnewer "$record/start" -print 2> /dev/null | sort
}

# Copies the reports that `new_files` lists for the same arguments.
copy_new_reports() {
  new_files "$1" "$2" > "$record/files"
  number=0
  while IFS= read -r file; do
    number=$((number + 1))
    cp "$file" "$record.$number.copy"
    printf '%s\n' "$file" >> "$record.$runner"
  done < "$record/files"
  cover_paths < "$record/files"
}

# Reads a path from each line, and says that no file at or under it is a further report.
cover_paths() {
  cat >> "$record.covered"
}

end_record() {
  echo end >> "$record.$runner"
}
