# shellcheck shell=bash
# Installs Debian and Ubuntu packages, and leaves no new service running or enabled.
# Sourced by deploy/quickstart and the test scripts.

as_root() {
  if [ "$(id -u)" -eq 0 ]; then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    echo "Installing needs root, and there is no sudo. Install these as root, and run this again." >&2
    return 1
  fi
}

is_installed() {
  # Node.js often comes from elsewhere, and then conflicts with Debian's.
  if [[ $1 == npm || $1 == nodejs ]] && command -v npm >/dev/null; then return; fi
  [ "$(dpkg-query --show --showformat='${db:Status-Status}' "$1" 2>/dev/null)" = installed ]
}

# The names in a file of packages, without its comments.
packages_in() {
  sed 's/#.*//' "$1" | xargs -n 1
}

# Debian 12's default Boost is 1.74, which has neither JSON nor URL.
local_name_of() {
  if [[ $1 == libboost*-dev && $1 != *[0-9]-dev ]] && grep -qs '^12\.' /etc/debian_version; then
    echo "${1%-dev}1.81-dev"
  else
    echo "$1"
  fi
}

install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This needs Debian or Ubuntu. Elsewhere, install the equivalents of these, and use CMake: $*" >&2
    return 1
  fi
  local missing=() package
  for package in "$@"; do
    package=$(local_name_of "$package")
    is_installed "$package" || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "Installing: ${missing[*]}"
  # The lock keeps two runs from undoing each other's precautions.
  # shellcheck disable=SC2016 # The inner shell expands them.
  as_root flock --close /var/lib/apt bash -euo pipefail -c '. "$1"; shift; install_without_services "$@"' \
    install_packages "${BASH_SOURCE[0]}" "${missing[@]}"
}

# The rest runs as root, in a shell of its own.

service_policy=/usr/sbin/policy-rc.d
cluster_policy=/etc/postgresql-common/createcluster.d/waybill-install.conf

install_without_services() {
  packages_before=$(unpacked_packages)
  trap 'disable_new_services || true; lift_precautions' EXIT
  trap 'exit 1' HUP INT TERM
  lift_precautions
  take_precautions
  # Ubuntu's needrestart would restart the user's own services.
  export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
  apt-get update -qq || echo "Going on with the package lists that are here." >&2
  apt-get install -y -qq --no-install-recommends --no-remove -o DPkg::Lock::Timeout=600 "$@" </dev/null
}

take_precautions() {
  if [ -e "$service_policy" ] || [ -L "$service_policy" ]; then
    mv "$service_policy" "$service_policy.before-waybill"
  fi
  printf '#!/bin/sh\n# Waybill is installing packages.\nexit 101\n' | install -m 755 /dev/stdin "$service_policy"
  echo 'create_main_cluster = false' | install -D -m 644 /dev/stdin "$cluster_policy"
}

# Also clears up after a run that was killed.
lift_precautions() {
  if grep -qs 'Waybill is installing' "$service_policy"; then rm "$service_policy"; fi
  if [ -e "$service_policy.before-waybill" ] || [ -L "$service_policy.before-waybill" ]; then
    mv "$service_policy.before-waybill" "$service_policy"
  fi
  rm -f "$cluster_policy"
  rmdir "${cluster_policy%/*}" "${cluster_policy%/*/*}" 2>/dev/null || true
}

unpacked_packages() {
  dpkg-query --show --showformat='${db:Status-Status} ${binary:Package}\n' |
    sed -En '/^(not-installed|config-files) /!s/.* //p' | sort
}

# Packages enable their services whatever policy-rc.d says. Those of packages that were there stay as they are.
disable_new_services() {
  local file name
  comm -13 <(echo "$packages_before") <(unpacked_packages) | grep -v '^systemd' | xargs -r dpkg-query --listfiles |
    grep -E '^/etc/init\.d/.|^(/usr)?/lib/systemd/system/[^/@]+\.(service|socket|timer|path)$' |
    while read -r file; do
      name=${file##*/}
      if [[ $file == /etc/init.d/* ]]; then
        update-rc.d "$name" disable >/dev/null 2>&1
      else
        DPKG_MAINTSCRIPT_PACKAGE=waybill deb-systemd-helper disable "$name"
      fi && echo "Not started, and not enabled: $name"
    done
}
