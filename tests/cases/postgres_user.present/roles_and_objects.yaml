about: roles, databases and what is in them are created, changed and removed
layers: [postgres]
setup: |
  pg_ctlcluster 15 main start -- -o -F
  install -d -o postgres /srv/fast /srv/old
  su postgres -c 'psql -q' <<'SQL'
  CREATE ROLE leaver; CREATE ROLE disbanded; CREATE ROLE reader; CREATE ROLE plain LOGIN;
  CREATE DATABASE scrap; CREATE DATABASE handed;
  CREATE TABLESPACE old LOCATION '/srv/old';
  CREATE SCHEMA attic; CREATE EXTENSION citext; CREATE EXTENSION hstore VERSION '1.4';
  CREATE TABLE orders (id serial); GRANT DELETE ON orders TO reader;
  SQL
sls: |
  staff: postgres_group.present
  app:
    postgres_user.present: [password: "top secret", encrypted: md5, createdb: true, groups: [staff]]
  modern:
    postgres_user.present: [password: horse, encrypted: scram-sha-256]
  plain:
    postgres_user.present: [replication: true, valid_until: '2099-01-01']
  leaver: postgres_user.absent
  disbanded: postgres_group.absent
  fast:
    postgres_tablespace.present: [directory: /srv/fast]
  old: postgres_tablespace.absent
  shop:
    postgres_database.present: [owner: app, encoding: UTF8, template: template0, lc_collate: C, tablespace: fast]
  handed:
    postgres_database.present: [owner: plain]
  template1:
    postgres_database.present: [encoding: LATIN2]
  orphan:
    postgres_database.present: [owner: nobody]
  scrap: postgres_database.absent
  sales:
    postgres_schema.present: [dbname: postgres, owner: reader]
  attic:
    postgres_schema.absent: [dbname: postgres]
  pgcrypto: postgres_extension.present
  hstore:
    postgres_extension.present: [ext_version: '1.8']
  citext: postgres_extension.absent
  plpgsql:
    postgres_language.present: [maintenance_db: postgres]
  plperl:
    postgres_language.absent: [maintenance_db: postgres]
  may-read:
    postgres_privileges.present: [name: reader, object_name: orders, object_type: table, privileges: [SELECT, insert]]
  may-not-delete:
    postgres_privileges.absent: [name: reader, object_name: orders, object_type: table, privileges: [DELETE]]
  may-connect:
    postgres_privileges.present: [name: reader, object_name: handed, object_type: database, privileges: [ALL]]
  joins:
    postgres_privileges.present: [name: reader, object_name: staff, object_type: group]
drift: |
  su postgres -c 'psql -q' <<'SQL'
  ALTER ROLE app NOCREATEDB PASSWORD 'other'; REVOKE staff FROM app; REVOKE SELECT ON orders FROM reader;
  ALTER DATABASE handed OWNER TO postgres; DROP SCHEMA sales; DROP EXTENSION pgcrypto;
  SQL
probe: |
  cd /
  su postgres -c 'psql -At' <<'SQL'
  \du
  \l
  \db
  \dn
  \dx
  \dp orders
  SELECT rolname, left(rolpassword, 13) FROM pg_authid WHERE rolname = 'modern';
  SQL
  PGPASSWORD=horse psql -h 127.0.0.1 -U modern -Atc 'SELECT user' postgres 2>/dev/null || echo refused
  PGPASSWORD="top secret" psql -h 127.0.0.1 -U app -Atc 'SELECT user' postgres 2>/dev/null || echo refused
mask: ['hstore\|1\.\d']
differences:
  - step: dry
    state: hstore
    field: result
    because: Salt fails to upgrade an extension
    ours: null
  - state: hstore
    field: result
    because: Salt fails to upgrade an extension
    ours: true
  - step: dry
    state: hstore
    field: comment
    because: Salt fails to upgrade an extension
    ours: Extension hstore is set to be upgraded
  - step: first
    state: hstore
    field: comment
    because: Salt fails to upgrade an extension
    ours: The extension hstore has been upgraded
  - state: hstore
    field: comment
    because: Salt fails to upgrade an extension
    ours: Extension hstore is already present
  - {step: first, state: hstore, field: changes/hstore, because: Salt fails to upgrade an extension, ours: Upgraded}
  - step: dry
    state: orphan
    field: comment
    because: Salt leaves out the server's reason
    ours: Database orphan is set to be created
  - state: orphan
    field: comment
    because: Salt leaves out the server's reason
    ours: "Failed to create database orphan: /usr/bin/psql failed with status 3: ERROR:  role \"nobody\" does not exist"
