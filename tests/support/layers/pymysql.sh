# shellcheck shell=bash
# The driver that Salt's mysql module needs. rsalt-ssh does not use it.

apt-get update
apt-get install python3-pymysql
