# shellcheck shell=bash
# Apache, not started.

apt-get update
apt-get install apache2
