# shellcheck shell=sh disable=SC2154 # The loader sets $probe.
# pipx starts its programs with `python -E`, which would ignore PYTHONPATH and with it the loader.
case ${0##*/} in
  tox | nox)
    IFS= read -r program < "$probe/real/${0##*/}"
    IFS= read -r first_line < "$program"
    case $first_line in
      '#!'/*python*' -E')
        interpreter=${first_line#??}
        exec "${interpreter% -E}" "$program" "$@"
        ;;
    esac
    ;;
esac
