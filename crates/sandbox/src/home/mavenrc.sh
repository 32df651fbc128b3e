# shellcheck shell=sh
# The `.mavenrc` of a private home. Maven's start script and its wrapper source it, with their own
# arguments in $@.

# shellcheck source=/dev/null
[ ! -f "$HOME/.mavenrc-user" ] || . "$HOME/.mavenrc-user"
# shellcheck source=/dev/null
[ -z "${COUNTERSIGN_MAVEN_PLUGIN-}" ] || . "$COUNTERSIGN_MAVEN_PLUGIN"

# Java takes neither its home nor its temporary folder from the environment. Surefire hands the
# argument on to the tests' JVM.
set -- "-Duser.home=$HOME" "$@"
if [ "${HOME#* }" = "$HOME" ] && scratch=$(mktemp /tmp/countersign.XXXXXX 2> /dev/null); then
  rm "$scratch"
  MAVEN_OPTS="-Duser.home=$HOME ${MAVEN_OPTS-}"
else
  # Only this variable can hold a space, and reaches the tests' JVM before that has chosen its
  # temporary folder. It is the second choice, as each JVM prints that it has read it.
  export JAVA_TOOL_OPTIONS="\"-Duser.home=$HOME\" \"-Djava.io.tmpdir=$TMPDIR\" ${JAVA_TOOL_OPTIONS-}"
fi

MAVEN_OPTS="${MAVEN_OPTS-} ${COUNTERSIGN_JAVA_PROXY-}"

# An artifact counts whichever repository it came from, since the settings that name that
# repository may be hidden.
set -- -Daether.enhancedLocalRepository.trackingFilename=_countersign.repositories "$@"
[ -z "${COUNTERSIGN_OFFLINE-}" ] || set -- --offline "$@"

# Makes the folder $2 a repository of links to the files of $1, with copies of those that Maven
# writes again: the artifacts that were installed from source, and the records of downloads.
link_repository() {
  cp -Rs "$1/." "$2" && chmod -R u+w "$2" || return
  (cd "$1" && find . -name maven-metadata-local.xml) | while IFS= read -r file; do
    rm -rf "${2:?}/${file%/*}" && cp -R "$1/${file%/*}" "$2/${file%/*}"
  done
  find "$2" -type l \( -name 'maven-metadata*' -o -name '*.lastUpdated' -o -name '*.properties' \) \
    -exec sh -c 'for link; do cp "$link" "$link.copy" && mv "$link.copy" "$link"; done' sh {} +
}

# The user's repository is read-only. That will do, unless Maven is to download or to install.
repository=$HOME/.m2/repository
if [ -L "$repository" ]; then
  case "${COUNTERSIGN_OFFLINE:-online} $* " in
    online* | *" install "* | *" install:"*)
      [ -d "$HOME/.m2-repository" ] || link_repository "$repository" "$HOME/.m2-repository"
      ;;
  esac
  [ ! -d "$HOME/.m2-repository" ] || repository=$HOME/.m2-repository
fi
case "$* ${MAVEN_OPTS-} ${MAVEN_ARGS-}" in
  *-Dmaven.repo.local=*) ;;
  *) set -- "-Dmaven.repo.local=$repository" "$@" ;;
esac
export MAVEN_OPTS
