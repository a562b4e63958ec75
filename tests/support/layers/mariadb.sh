# shellcheck shell=bash
# A MariaDB server, not started.

apt-get update
apt-get install mariadb-server openssl
