about: clusters and bare data directories are created and removed
salt: 3006
layers: [postgres]
setup: install -d -o postgres /srv/pg; ln -s /usr/lib/postgresql/15/bin/initdb /usr/bin/
sls: |
  second:
    postgres_cluster.present: [version: '15', port: 5440, encoding: UTF8, locale: C]
  moved:
    postgres_cluster.present: [name: second, version: '15', port: 5441, onlyif: test -d /etc/postgresql/15/second]
  main:
    postgres_cluster.absent: [version: '15']
  /srv/pg/data:
    postgres_initdb.present: [user: admin, password: horse, locale: C]
  /root/denied:
    postgres_initdb.present: [auth: trust]
drift: rm -rf /srv/pg/data
probe: pg_lsclusters; cat /srv/pg/data/PG_VERSION; grep ^local /srv/pg/data/pg_hba.conf; true
differences:
  - step: dry
    state: /root/denied
    field: comment
    because: Salt leaves out initdb's reason
    ours: Postgres data directory /root/denied is set to be initialized
  - state: /root/denied
    field: comment
    because: Salt leaves out initdb's reason
    ours: "Postgres data directory /root/denied initialization failed: /usr/bin/initdb failed with status 1: initdb: error: could not access directory \"/root/denied\": Permission denied"
