# shellcheck shell=bash
# Guests are Debian on every host, so a sandbox behaves the same wherever it runs.

# shellcheck source=scripts/lib/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/../scripts/lib/common.sh"

GUEST_SUITE=trixie

# bootstrap TARGET [OPTION...]: mmdebstrap, through this machine's own mirrors and proxy.
bootstrap() {
  local target=$1 main security setting sources=() options=()
  shift
  main=$(debian_mirror Debian)
  security=$(debian_mirror Debian-Security)
  if [ -n "$main" ]; then
    sources+=("deb $main $GUEST_SUITE main")
    [ -z "$security" ] || sources+=("deb $security $GUEST_SUITE-security main")
  fi
  while read -r setting; do
    options+=("--aptopt=$setting")
  done < <(apt-config dump | grep -iE '^Acquire::https?::Proxy' || true)
  quietly mmdebstrap --mode=root --keyring=/usr/share/keyrings/debian-archive-keyring.gpg \
    "${options[@]}" "$@" "$GUEST_SUITE" "$target" "${sources[@]}" </dev/null ||
    die "mmdebstrap could not fetch Debian $GUEST_SUITE: check this machine's apt sources."
}
