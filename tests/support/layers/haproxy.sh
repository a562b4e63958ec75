# shellcheck shell=bash
# What examples/release installs, not started.

printf '#!/bin/sh\nexit 101\n' > /usr/sbin/policy-rc.d
chmod 755 /usr/sbin/policy-rc.d
apt-get update
apt-get install haproxy socat sqlite3 nginx-light curl
rm /usr/sbin/policy-rc.d
systemctl disable haproxy nginx
