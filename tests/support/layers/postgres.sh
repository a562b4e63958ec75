# shellcheck shell=bash
# A PostgreSQL server with its `main` cluster, not started.

apt-get update
apt-get install postgresql
