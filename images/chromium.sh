# shellcheck shell=bash
# Chromium, for the images that have it.
# shellcheck source=images/image.sh
. "$(dirname "${BASH_SOURCE[0]}")/image.sh"

# shellcheck disable=SC2034 # The recipes that source this file use it.
BROWSER_PACKAGES=(chromium fonts-liberation fonts-noto-color-emoji fonts-wqy-microhei)

# set_up_chromium ROOT
set_up_chromium() {
  # Debian's launcher runs the files of this folder before it starts Chromium.
  cat >"$1/etc/chromium.d/sandbox" <<'SH'
# There is no GPU or keyring here, and Chromium's own requests would only fill the egress log.
CHROMIUM_FLAGS="$CHROMIUM_FLAGS --disable-gpu --password-store=basic --no-first-run"
CHROMIUM_FLAGS="$CHROMIUM_FLAGS --no-default-browser-check --disable-background-networking"
CHROMIUM_FLAGS="$CHROMIUM_FLAGS --disable-component-update --disable-sync --disable-quic"
export CHROMIUM_FLAGS
# Chromium refuses a profile that was locked under another host name, as it is in a sandbox that
# was copied from another and then stopped.
pgrep -x chromium >/dev/null || rm -f "$HOME"/.config/*/SingletonLock
SH
}
