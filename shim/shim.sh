#!/bin/sh
# Finds or installs the thin, then becomes salt-call.
#
# The controller drops these comments and joins the lines into one, because csh cannot quote a
# newline. So: one command per line, comments only on lines of their own, no continued lines.
# Each report to the controller is a line that starts with "<mark>:".
#
# shellcheck disable=SC3013,SC3067  # dash, bash, BusyBox, ksh and zsh all have -nt and -O
# shellcheck disable=SC2317  # each_candidate calls functions by name

mark=$1
# warm: never install. auto: install if need be. force: install.
mode=$2
# How many of the candidate folders an earlier try has ruled out.
skip=$3
thin_dir=$4
name=$5
# The thin on offer, as gzip and perhaps as xz: each is SHA256:SIZE.
arch=$6
as_gzip=$7
as_xz=$8
version=$9
# sudo drops this variable, so it comes as an argument.
if [ -n "${10}" ]; then
  SSH_AUTH_SOCK=${10}
  export SSH_AUTH_SOCK
fi

start=$PWD
thin=rsalt-${as_gzip%:*}

say() {
  echo
  echo "$mark: $*"
}

# Enters a folder that only we can write to. From then on paths are relative, so that nobody
# can swap the folder between the check and its use.
enter() {
  cd "$start" 2>/dev/null || cd / || return
  why="is a symbolic link"
  [ "$1" = "$thin_dir" ] || [ ! -L "$1" ] || return
  why="is not a folder"
  [ -d "$1" ] || return
  why="belongs to another user"
  CDPATH="" cd -P -- "$1" 2>/dev/null && [ -O . ] || return
  why="is open to other users"
  case $(ls -ld .) in
    drwx--[S-]---*) return 0 ;;
    drwx?-??-?*) [ "$1" = "$thin_dir" ] ;;
    *) return 1 ;;
  esac
}

run() {
  say "run $1"
  # At a lower level, bash takes itself for sshd's own child and reads .bashrc for each command.
  export SHLVL=2
  exec "${2:-./$thin/salt-call}" --wire "$mark" "$start"
}

reuse() {
  enter "$1" && [ -O "$thin" ] && [ -s "$thin/salt-call" ] && [ -f "$thin/stamp" ] || return
  [ "$thin/salt-call" -nt "$thin/stamp" ] || run "$1"
}

sha256() {
  { sha256sum || shasum -a 256 || openssl dgst -sha256 -r; } 2>/dev/null
}

inflate() {
  case $packing in
    xz) XZ_DEFAULTS="" XZ_OPT="" xz -dc -T0 thin.txz ;;
    *) gzip -dc thin.tgz ;;
  esac
}

# Without tar, the program is cut out of the archive: it follows the first header, which has its
# size in octal. The times are those that the archive gives.
unpack() {
  if command -v tar >/dev/null; then
    inflate | tar -xof -
    return
  fi
  length=$(printf %d "0$(inflate 2>/dev/null | head -c 135 | tail -c 11)")
  inflate | tail -c +513 | head -c "$length" >salt-call || return
  [ -s salt-call ] && [ "$(wc -c <salt-call)" -eq "$length" ] && chmod 700 salt-call || return
  touch -t 200101010000 salt-call && touch -t 200101010001 stamp
}

receive() {
  why=$(head -c "${upload#*:}" 2>&1 >"$new/$archive") || return
  why="the upload does not have the right SHA-256, or the host has no sha256sum to check it"
  case $(sha256 <"$new/$archive") in
    "${upload%:*}"*) ;;
    *) return 1 ;;
  esac
  if ! why=$({ cd "$new" && unpack; } 2>&1); then
    # tar only says that it wrote too little.
    full=$(head -c 65536 /dev/zero 2>&1 >>"$new/probe") || why=$full
    return 1
  fi
  why=$({ umask 077 && mkdir -p "$thin" && mv -f "$new/salt-call" "$new/stamp" "$thin"; } 2>&1)
}

# Other versions may be in use by other controllers, so they get a week.
prune() {
  for old in rsalt-*/stamp .rsalt-new.*/probe; do
    old=${old%/*}
    if [ "$old" != "$thin" ] && [ -n "$(find "$old" -prune -mtime +6)" ]; then
      rm -f "$old/salt-call" "$old/stamp" "$old/probe" "$old"/thin.t[gx]z
      rmdir "$old"
    fi
  done 2>/dev/null
}

prepare() {
  cd "$start" 2>/dev/null || cd / || return
  [ -e "$1" ] || [ -L "$1" ] || why=$(umask 077 && mkdir -p -- "$1" 2>&1) || return
  enter "$1" || return
  prune
  # Process ids repeat across containers that share a folder; the mark does not.
  new=.rsalt-new.$mark
  why=$({ mkdir -m 700 "$new" && echo exit >"$new/probe" && chmod 700 "$new/probe"; } 2>&1) || return
  why="does not allow programs to run (noexec)"
  "./$new/probe" 2>/dev/null
}

install() {
  tried=$((tried + 1))
  [ "$tried" -gt "$skip" ] || return
  new=
  if prepare "$1"; then
    say "send $tried $packing"
    if receive; then
      rm -rf "$new"
      run "$1"
    fi
    sent=yes
  fi
  [ -z "$new" ] || rm -rf "$new"
  say "unfit $1: ${why:-cannot be written to}"
  # What is left of the upload is still on stdin, so the next folder needs a new channel.
  [ -z "$sent" ] || exit 1
}

each_candidate() {
  if [ -n "$thin_dir" ]; then
    "$1" "$thin_dir"
    # Under sudo, salt-ssh makes the folder root's, and opens it to the login's group.
    case $why in
      *"other user"*) "$1" "$thin_dir/.rsalt-$(id -u)" ;;
    esac
    return
  fi
  "$1" "/tmp/$name"
  uid=$(id -u)
  "$1" "/tmp/$name-$uid"
  "$1" "/var/tmp/$name-$uid"
  [ -z "$HOME" ] || "$1" "$HOME/$name-thin"
  [ "$uid" != 0 ] || "$1" "/var/lib/$name-thin"
}

# A terminal must pass bytes as they are.
[ ! -t 0 ] || stty raw -echo -iexten
system=$(uname -sm)
case $system in
  "Linux armv"[678]*) cpu=arm ;;
  "Linux i"?86) cpu=x86 ;;
  "Linux "*) cpu=${system#* } ;;
  *) cpu=none ;;
esac
python=no
command -v python3 >/dev/null && python=yes
say "probe $cpu $python $system"
[ "$cpu" = "$arch" ] || exit 1

# For a host that may run no uploaded file.
packaged=/usr/lib/rsalt/$version/salt-call-$cpu
if [ "$mode" != force ]; then
  [ ! -x "$packaged" ] || run "$packaged" "$packaged"
  each_candidate reuse
fi
[ "$mode" != warm ] || exit 1
packing=gzip
archive=thin.tgz
upload=$as_gzip
# BusyBox's xz has no -V, and may lack the filter for programs.
if [ -n "$as_xz" ] && xz -V </dev/null >/dev/null 2>&1; then
  packing=xz
  archive=thin.txz
  upload=$as_xz
fi
for tool in head "$packing"; do
  if ! command -v "$tool" >/dev/null; then
    say "lacks $tool"
    exit 1
  fi
done
tried=0
sent=
each_candidate install
say nowhere
exit 1
