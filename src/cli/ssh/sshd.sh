# shellcheck shell=sh
# Serves one SSH connection on standard input and output. It runs in a sandbox, as the user who logs
# in. $1 is the client's public key.
set -e
sshd=$(PATH=$PATH:/usr/sbin:/sbin:/usr/local/sbin command -v sshd) || {
  echo "space: this sandbox has no sshd: install openssh-server in its template" >&2
  exit 127
}
folder=$(mktemp -d /dev/shm/ssh.XXXXXX)
trap 'rm -rf "$folder"' EXIT
printf '%s\n' "$1" >"$folder/authorized_keys"
ssh-keygen -q -t ed25519 -N '' -f "$folder/host_key" </dev/null
[ "$(id -u)" != 0 ] || mkdir -p /run/sshd

sftp="echo space: this sandbox has no sftp-server: install openssh-sftp-server >&2"
for file in /usr/lib/openssh/sftp-server /usr/lib*/ssh/sftp-server /usr/libexec/openssh/sftp-server \
  /usr/libexec/sftp-server; do
  [ ! -x "$file" ] || sftp=$file
done

# sshd gives a session none of its own variables, so each session starts with this script.
(unset TERM PWD OLDPWD SHLVL && export -p) >"$folder/start"
cat >>"$folder/start" <<'SH'
line=${SSH_ORIGINAL_COMMAND-}
unset SSH_ORIGINAL_COMMAND
[ -z "$line" ] || exec "${SHELL:-/bin/sh}" -c "$line"
exec "${SHELL:-/bin/sh}" -l
SH

# The checks on whether the client is alive end an sshd whose client has vanished without a word.
cat >"$folder/config" <<CONFIG
HostKey $folder/host_key
AuthorizedKeysFile $folder/authorized_keys
StrictModes no
PasswordAuthentication no
LogLevel ERROR
ForceCommand exec /bin/sh $folder/start
Subsystem sftp $sftp
AcceptEnv *
MaxSessions 100
ClientAliveInterval 60
ClientAliveCountMax 10
CONFIG
"$sshd" -i -e -f "$folder/config"
