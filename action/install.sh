#!/usr/bin/env bash
# The step of action.yml that installs bin/countersign in the folder $1. ACTION_REPOSITORY and ACTION_REF
# are the two parts of the workflow's `uses`. They are empty for an action in the checkout.
set -euo pipefail
prefix=$1
# Not in the checkout, whose settings for Cargo and git are the pull request's to choose.
cd "$(dirname "$0")/.."

setting() { sed -n "s/^$1 = \"\(.*\)\"\$/\1/p" Cargo.toml; }
notice() { echo "::notice title=Countersign::$1"; }
fail() {
  echo "::error title=Countersign::$1"
  exit 1
}

tag=v$(setting version)
repository=${GITHUB_SERVER_URL:-https://github.com}/${ACTION_REPOSITORY:-}
archive=countersign-$(uname -s)-$(uname -m).tar.gz
downloads=$(mktemp -d)
trap 'rm -rf "$downloads"' EXIT

# Prints the commit of the tag, or else of the branch, called $1. An annotated tag's is listed last.
commit_of() {
  GIT_TERMINAL_PROMPT=0 git ls-remote "$repository" "refs/heads/$1" "refs/tags/$1" "refs/tags/$1^{}" |
    tail -n 1 | cut -f 1
}

# Whether the action's source is what was released. Later commits still have the release's version.
is_released() {
  [ -n "${ACTION_REPOSITORY:-}" ] && [ -n "${ACTION_REF:-}" ] || return 1
  [ "$ACTION_REF" != "$tag" ] || return 0
  local released
  released=$(commit_of "$tag") && [ -n "$released" ] || return 1
  [ "$ACTION_REF" = "$released" ] || [ "$(commit_of "$ACTION_REF")" = "$released" ]
}

download() {
  local url=$repository/releases/download/$tag/$1
  if command -v curl > /dev/null; then
    curl --fail --silent --show-error --location --retry 3 --max-time 300 --output "$downloads/$1" "$url"
  else
    wget --no-verbose --tries 4 --timeout 60 --output-document "$downloads/$1" "$url"
  fi
}

sha256() { if command -v sha256sum > /dev/null; then sha256sum; else shasum -a 256; fi | cut -d ' ' -f 1; }

# An archive that cannot be verified fails the job, as building instead would hide that it was changed.
verify() {
  local way_on="Run the job again, or install countersign yourself and set the input 'binary'."
  download SHA256SUMS || fail "The checksums of $tag could not be downloaded. $way_on"
  if ! grep -qxF "$(sha256 < "$downloads/$archive")  $archive" "$downloads/SHA256SUMS"; then
    fail "$archive does not match its checksum in $tag, and was not used. $way_on"
  fi
}

build() {
  local rust cargo=(cargo)
  rust=$(setting rust-version)
  if command -v rustup > /dev/null; then
    rustup toolchain install "$rust" --profile minimal --no-self-update
    cargo=(rustup run "$rust" cargo)
  elif ! command -v cargo > /dev/null; then
    fail "Building countersign takes Rust $rust. Install that, use a released version of this action with curl or wget, or set the input 'binary'."
  fi
  "${cargo[@]}" install --locked --force --path crates/countersign --root "$prefix"
}

if ! is_released; then
  notice "This version of the action is no release, so countersign is built from its source."
elif ! download "$archive"; then
  notice "$archive of $tag could not be downloaded, so countersign is built from its source."
else
  verify
  mkdir -p "$prefix"
  tar -xzf "$downloads/$archive" --no-same-owner -C "$prefix" bin/countersign
  "$prefix/bin/countersign" --version && exit
  notice "The binary of $tag does not run here, so countersign is built from its source. On Linux it needs glibc 2.28."
fi
build
