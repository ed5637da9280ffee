# shellcheck shell=bash
# Shared by every script: where things are, and how to talk and install.

REPO=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
export REPO
export SPACE_SYSTEM_DIR=${SPACE_SYSTEM_DIR:-/var/cache/space}
export PATH=$PATH:/usr/sbin:/sbin
# Engines run as other users and must be able to read the kernel and the images.
umask 022

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

need_root() { [ "$(id -u)" = 0 ] || die "this needs root rights: run it again with sudo."; }

# Runs a command in silence, and shows the end of its output if it fails.
quietly() {
  local log status=0
  log=$(mktemp)
  "$@" >"$log" 2>&1 || status=$?
  [ "$status" = 0 ] || tail -n 40 "$log" >&2
  rm -f "$log"
  return "$status"
}

# Installs those of the named packages that are missing.
install_packages() {
  local package missing=()
  for package in "$@"; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
      missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  say "installing ${missing[*]}"
  # CI runs two of our scripts at once, and apt waits for only some of its own locks.
  local in_turn=(flock -w 1800 /run/space-apt.lock)
  quietly "${in_turn[@]}" apt-get update || say "some package lists could not be refreshed; going on"
  DEBIAN_FRONTEND=noninteractive quietly "${in_turn[@]}" apt-get -o DPkg::Lock::Timeout=300 install -y \
    --no-install-recommends "${missing[@]}" || die "apt could not install ${missing[*]}."
}

# Each installs pinned packages in a folder of their own, unless it has, and prints that folder.
tools_folder() { echo "$SPACE_SYSTEM_DIR/tools/$(sha256sum <<<"$*" | cut -c1-12)"; }

python_tools() {
  local folder
  folder=$(tools_folder "$@")
  if [ ! -e "$folder/installed" ]; then
    say "installing $*"
    install_packages python3-venv
    /usr/bin/python3 -m venv "$folder" && quietly "$folder/bin/pip" install "$@" || return
    touch "$folder/installed"
  fi
  echo "$folder"
}

node_tools() {
  local folder
  folder=$(tools_folder "$@")
  if [ ! -e "$folder/installed" ]; then
    say "installing $*"
    command -v npm >/dev/null || install_packages npm
    mkdir -p "$folder" && quietly npm install --prefix "$folder" --ignore-scripts "$@" || return
    touch "$folder/installed"
  fi
  echo "$folder"
}

has_node() { [ "$(node -p "parseInt(process.versions.node) >= $1" 2>/dev/null)" = true ]; }

# prefer_node MAJOR: if this machine's Node is older and micromamba is present, puts a newer one first
# in PATH.
prefer_node() {
  if has_node "$1" || ! command -v micromamba >/dev/null; then return; fi
  [ -e "$SPACE_SYSTEM_DIR/node/bin/node" ] ||
    quietly micromamba create -y -p "$SPACE_SYSTEM_DIR/node" -c conda-forge 'nodejs>=22.19'
  PATH=$SPACE_SYSTEM_DIR/node/bin:$PATH
}

# Prints the mirror that this machine's apt uses for a Debian archive ("Debian" or
# "Debian-Security"), or nothing on another distribution.
debian_mirror() {
  # shellcheck disable=SC2016 # apt expands this itself.
  apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' "Label: $1" | sed -n 1p
}

# Whether KVM is backed by the CPU's virtualisation extensions. Some cloud machines have a /dev/kvm
# without them, on which a stock kernel does not boot.
has_hardware_kvm() { [ -c /dev/kvm ] && grep -qE '^flags.* (vmx|svm)( |$)' /proc/cpuinfo; }

# Hands what root has made in the checkout to whoever ran sudo, who can then go on without it.
give_back() { [ -z "${SUDO_UID:-}" ] || chown -R "$SUDO_UID:${SUDO_GID:-}" "$@"; }

# Makes a folder that goes when the script ends, and names it in $SCRATCH. It is in the system
# folder, so that what is built there can be renamed into place.
make_scratch() {
  SCRATCH=$(mktemp -d "$SPACE_SYSTEM_DIR/scratch.XXXXXX")
  chmod 755 "$SCRATCH"
  trap 'rm -rf --one-file-system "$SCRATCH"' EXIT
}

# provide PRODUCT RECIPE [INPUT...]: runs the recipe, unless this very recipe has made the product
# already from these very files.
provide() {
  local stamp wanted
  stamp=$SPACE_SYSTEM_DIR/recipes/$(basename "$2")
  wanted=$(cat "$REPO/$2" "$REPO/images/bootstrap.sh" "${@:3}" | sha256sum)
  [[ -e $SPACE_SYSTEM_DIR/$1 && -e $stamp && $(<"$stamp") == "$wanted" ]] && return
  say "making $SPACE_SYSTEM_DIR/$1"
  "$REPO/$2" && echo "$wanted" >"$stamp"
}

# provide_image NAME [INPUT...]: provides the system image NAME, and deletes the one that it replaces.
# Servers keep their own links to the images in use. Version 0.1 did not, so an image is deleted only
# if this function made it.
provide_image() {
  local images=$SPACE_SYSTEM_DIR/images made=$SPACE_SYSTEM_DIR/recipes/$1.digest before after
  before=$(grep -oE '[0-9a-f]{64}' "$images/$1.json" 2>/dev/null || true)
  provide "images/$1.json" "images/$1" "${@:2}" || return
  after=$(grep -oE '[0-9a-f]{64}' "$images/$1.json")
  [ "$after" != "$before" ] || return 0
  if [ -e "$made" ] && [ "$(<"$made")" = "$before" ]; then rm -f "$images/$before.erofs"; fi
  echo "$after" >"$made"
}
