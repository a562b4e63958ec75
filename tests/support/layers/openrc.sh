# shellcheck shell=bash
# OpenRC, as Debian builds it.

apt-get update
apt-get install openrc
