# shellcheck shell=bash
# The current PostgreSQL, which scripts/setup installs, with a cluster in /srv/postgres, not started.

# It finds its files only where it was installed.
prefix=$(dirname "$(/run/build/home/postgresql/bin/pg_config --sharedir)")
mkdir -p "$prefix"
cp -a /run/build/home/postgresql/. "$prefix"
ln -s "$prefix"/bin/{psql,pg_ctl} /usr/local/bin/
useradd --system --home-dir /srv/postgres postgres
install -d -o postgres /srv/postgres
runuser -u postgres -- "$prefix/bin/initdb" --no-sync --pgdata /srv/postgres
