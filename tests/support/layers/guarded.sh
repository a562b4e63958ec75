# shellcheck shell=bash
# nginx and nftables, installed and not started: what a guarded rollout is tested to heal.

printf '#!/bin/sh\nexit 101\n' > /usr/sbin/policy-rc.d
chmod 755 /usr/sbin/policy-rc.d
apt-get update
apt-get install nginx-light nftables
rm /usr/sbin/policy-rc.d
systemctl disable nginx
