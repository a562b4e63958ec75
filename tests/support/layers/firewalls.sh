# shellcheck shell=bash
# iptables, nft and firewalld, none of them started.

apt-get update
apt-get install iptables nftables firewalld
systemctl disable firewalld
