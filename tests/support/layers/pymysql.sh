# shellcheck shell=bash
# The libraries that Salt's mysql module needs. rsalt-ssh does not use them.

apt-get update
apt-get install python3-pymysql python3-sqlparse
