#!/usr/bin/env bash
# The step of action.yml that makes bubblewrap work on Linux. It changes nothing if it works already.
# Where it cannot, it warns, and the check goes on with the sandbox that is left.
set -euo pipefail

# Ubuntu lets a program use a user namespace only if it has a profile that says so. This one is loaded
# into the kernel and not saved, so it lasts until the machine restarts.
allow_in_apparmor() {
  as_root apparmor_parser --replace --skip-cache << PROFILE
abi <abi/4.0>,
profile countersign-bwrap "$(readlink -f "$(command -v bwrap)")" flags=(unconfined) {
  userns,
}
PROFILE
}

has() { command -v "$1" > /dev/null; }
works() { bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc true; }
is_root() { [ "$(id -u)" = 0 ]; }
as_root() { if is_root; then "$@"; else sudo -n "$@"; fi; }

install_bubblewrap() {
  if has apt-get; then
    # One broken source fails the update, though the others have been read.
    as_root apt-get update -qq || true
    as_root apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=120 bubblewrap
  elif has dnf; then
    as_root dnf install -y -q bubblewrap
  elif has apk; then
    as_root apk add -q bubblewrap
  else
    return 1
  fi
}

give_up() {
  echo "::warning title=Countersign::The tests get no full sandbox, as $1"
  exit 0
}

# No test is run.
! grep -qxF -e --static <<< "${INPUT_ARGS:-}" || exit 0
! works 2> /dev/null || exit 0

if ! is_root && ! sudo -n true 2> /dev/null; then
  give_up "bubblewrap does not work, and this job has neither root nor sudo. Run 'countersign doctor' on the runner for the remedy."
fi
has bwrap || install_bubblewrap || give_up "bubblewrap could not be installed. Install it in an earlier step."
! works 2> /dev/null || exit 0

if [ "$(sysctl -n kernel.apparmor_restrict_unprivileged_userns 2> /dev/null)" = 1 ]; then
  # This fails in a container, which the warning below covers.
  allow_in_apparmor || true
fi
works || give_up "bubblewrap may not make namespaces here. In a container job, add 'options: --privileged' under 'container', or run the job without a container."
