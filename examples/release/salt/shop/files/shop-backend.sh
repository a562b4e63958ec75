#!/bin/sh
# shop-backend drain|ready HOST: takes a web host out of HAProxy once it is idle, or puts it back.
set -eu

ask() { echo "$1" | socat -t 5 stdio /run/haproxy/admin.sock; }

# HAProxy answers only to complain.
complaint=$(ask "set server shop/$2 state $1")
if [ -n "$complaint" ]; then
  echo "$complaint" >&2
  exit 1
fi
[ "$1" = drain ] || exit 0

for _ in $(seq 300); do
  sessions=$(ask 'show stat' | awk -F, -v host="$2" '$1 == "shop" && $2 == host { print $5 }')
  [ "$sessions" = 0 ] && exit 0
  sleep 0.2
done
echo "$2 still has $sessions sessions after a minute" >&2
exit 1
