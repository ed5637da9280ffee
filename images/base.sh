# shellcheck shell=bash
# What the E2B SDKs take for granted in a guest.

# shellcheck source=images/image.sh
. "$(dirname "${BASH_SOURCE[0]}")/image.sh"

BASE_PACKAGES=(
  ncurses-base ncurses-bin tzdata less
  netbase wget iproute2 iputils-ping socat
  jq file unzip xz-utils
  gcc g++ libc6-dev make
  python3-dev python3-pip python3-venv python-is-python3
  # The last two are for code-runtime, which then needs no run of apt.
  nodejs npm node-acorn esbuild
)

# Lets `pip install` and `npm install -g` work for any user.
open_usr_local() { chmod -R a+rwX "$1/usr/local"; }

# base_tree ROOT [PACKAGE...]
base_tree() {
  local root=$1
  shift
  debian_tree "$root" "${BASE_PACKAGES[@]}" "$@"

  # A sandbox is disposable, so its system Python needs no protection. An upgrade of Python brings
  # the marker back, hence the setting too.
  rm "$root"/usr/lib/python3*/EXTERNALLY-MANAGED
  cat >"$root/etc/pip.conf" <<'INI'
[global]
break-system-packages = true
root-user-action = ignore
disable-pip-version-check = true
INI

  # Every SDK command starts a login shell. Debian's profile would replace the caller's PATH, and
  # start a process to choose the new one.
  cat >"$root/etc/profile" <<'SH'
if [ -n "${PS1-}" ] && [ -n "${BASH-}" ]; then . /etc/bash.bashrc; fi
for profile in /etc/profile.d/*.sh; do
  if [ -r "$profile" ]; then . "$profile"; fi
done
unset profile
SH
  cp "$root/etc/skel/.profile" "$root/root/.profile"

  install -d -m 777 "$root/code"
  open_usr_local "$root"
}
