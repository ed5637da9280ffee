# shellcheck shell=bash
# The steps from a Debian tree to a system image.

# shellcheck source=images/bootstrap.sh
. "$(dirname "${BASH_SOURCE[0]}")/bootstrap.sh"

IMAGES=$SPACE_SYSTEM_DIR/images
# fsck.erofs drops setuid and setgid bits when it extracts, so an image lists the files with one.
SETID_LIST=var/lib/misc/setid-files

# What every system image has.
COMMON_PACKAGES=(
  bash coreutils util-linux mount procps passwd sudo vim-tiny ca-certificates curl git python3
  openssh-server rsync
)

# inside ROOT COMMAND...: runs a command in the tree, with none of this machine's variables.
inside() {
  chroot "$1" /usr/bin/env -i HOME=/root LANG=C.UTF-8 \
    PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin "${@:2}"
}

# debian_tree ROOT PACKAGE...: Debian with the common packages, those given, and the account `user`.
# The packages in $UNPACKED are only unpacked, without what they depend on.
debian_tree() {
  local root=$1
  shift
  # shellcheck disable=SC2016 # The hook's shell expands it.
  local unpack='chroot "$1" sh -ec "cd /tmp; apt-get download '"${UNPACKED:-}"'
    for file in *.deb; do dpkg -x \$file /; rm \$file; done"'
  bootstrap "$root" --variant=apt --include="${COMMON_PACKAGES[*]} $*" \
    ${UNPACKED:+"--customize-hook=$unpack"} \
    --dpkgopt='path-exclude=/usr/share/man/*' \
    --dpkgopt='path-include=/usr/share/man/man[1-9]' \
    --dpkgopt='path-exclude=/usr/share/info/*' \
    --dpkgopt='path-exclude=/usr/share/locale/*' \
    --dpkgopt='path-exclude=/usr/share/doc/*' \
    --dpkgopt='path-include=/usr/share/doc/*/copyright'
  inside "$root" useradd --uid 2000 --user-group --create-home --shell /bin/bash user

  # Nothing of the build machine may reach a guest: not its name, resolver, proxy or mirror login.
  rm -f "$root"/etc/{hostname,resolv.conf} "$root"/etc/apt/apt.conf.d/99mmdebstrap
  # Nor may sandboxes share a private key. `space ssh` makes one for each connection.
  rm -f "$root"/etc/ssh/ssh_host_*
  sed -i -E 's#://[^/@ ]*@#://#' "$root/etc/apt/sources.list"
}

# publish NAME ROOT [MEMBERS]: packs the tree as <digest>.erofs, and names that in NAME.json.
# MEMBERS is JSON text for the manifest.
publish() {
  local name=$1 root=$2 members=${3:-} digest
  say "$name: packing"
  find "$root" -type f -perm /6000 -printf '%m /%P\n' >"$root/$SETID_LIST"
  # Uncompressed, so that every sandbox on a node maps the same pages of the host's cache.
  quietly mkfs.erofs "$SCRATCH/$name.erofs" "$root"
  digest=$(openssl dgst -sha256 -r "$SCRATCH/$name.erofs" | cut -d' ' -f1)
  cat >"$SCRATCH/$name.json" <<JSON
{"format": 1, "digest": "sha256:$digest", "user": "user", "env": {"LANG": "C.UTF-8"}${members:+,
$members}}
JSON
  sync "$SCRATCH/$name".{erofs,json}
  mkdir -p "$IMAGES"
  mv "$SCRATCH/$name.erofs" "$IMAGES/$digest.erofs"
  mv "$SCRATCH/$name.json" "$IMAGES/$name.json"
}

# unpack NAME ROOT: the tree of a published image.
unpack() {
  local digest mode file
  digest=$(grep -oE '[0-9a-f]{64}' "$IMAGES/$1.json")
  quietly fsck.erofs --extract="$2" --preserve "$IMAGES/$digest.erofs"
  while read -r mode file; do chmod "$mode" "$2$file"; done <"$2/$SETID_LIST"
}
