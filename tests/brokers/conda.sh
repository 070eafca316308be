# shellcheck shell=bash
# For the servers that come from conda-forge. Each has a directory of its own, outside the source tree.

# use_conda_package NAME PACKAGE FILE ARGUMENT-COUNT sets `prefix`, in which FILE is then there. A script that was
# given no arguments installs the package and ends; one that is to run the server never installs.
use_conda_package() {
  prefix=${XDG_CACHE_HOME:-$HOME/.cache}/waybill/$1
  if [ ! -x "$prefix/$3" ]; then
    if [ "$4" -gt 0 ] || ! command -v micromamba >/dev/null; then
      echo "$2 is not installed. Install micromamba, and then run $0." >&2
      exit 1
    fi
    echo "Installing: $2, in $prefix"
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$2"
  fi
  [ "$4" -gt 0 ] || exit 0
}
