about: users, databases and grants are created, changed and removed, and queries run
salt: 3006
layers: [mariadb, pymysql]
setup: |
  install -d -o mysql /run/mysqld
  setsid mariadbd --user=mysql --innodb-buffer-pool-size=16M >/dev/null 2>&1 </dev/null &
  until mysqladmin ping >/dev/null 2>&1; do sleep 0.1; done
  mysql -e "CREATE DATABASE scrap; CREATE DATABASE legacy CHARACTER SET latin1; CREATE USER leaver@localhost;
    CREATE USER clerk@localhost IDENTIFIED BY 'old'; GRANT SELECT, DELETE ON legacy.* TO clerk@localhost;
    CREATE TABLE legacy.notes (id INT PRIMARY KEY, body TEXT)"
  printf 'REPLACE INTO notes VALUES (2, "from a file");\n' > /srv/seed.sql
pillar:
  mysql.unix_socket: /run/mysqld/mysqld.sock
  mysql.user: root
sls: |
  shop:
    mysql_database.present: [character_set: utf8mb4, collate: utf8mb4_bin]
  "odd`name": mysql_database.present
  legacy:
    mysql_database.present: [character_set: utf8mb4, collate: utf8mb4_general_ci]
  scrap: mysql_database.absent
  app:
    mysql_user.present: [password: "it's \\ secret"]
  hashed:
    mysql_user.present: [host: '%', password_hash: '*2470C0C06DEE42FD1618BB99005ADCA2EC9D1E19']
  clerk:
    mysql_user.present: [password: new]
  open:
    mysql_user.present: [allow_passwordless: true]
  careless: mysql_user.present
  leaver: mysql_user.absent
  app-all:
    mysql_grants.present: [grant: all privileges, database: shop.*, user: app]
  clerk-writes:
    mysql_grants.present: [grant: 'select, insert', database: legacy.notes, user: clerk]
  hashed-watches:
    mysql_grants.present: [grant: process, database: '*.*', user: hashed, host: '%']
  clerk-keeps:
    mysql_grants.absent: [grant: delete, database: legacy.*, user: clerk]
  write:
    mysql_query.run: [database: legacy, query: "REPLACE INTO notes VALUES (1, 'a; b')"]
  read:
    mysql_query.run: [database: legacy, query: SELECT * FROM notes WHERE id = 1, output: /srv/out, overwrite: false]
  seed:
    mysql_query.run_file: [database: legacy, query_file: /srv/seed.sql]
  denied:
    mysql_database.present: [connection_user: clerk, connection_pass: wrong]
drift: mysql -e "SET PASSWORD FOR app@localhost = PASSWORD('x'); REVOKE INSERT ON legacy.notes FROM clerk@localhost; DROP DATABASE shop"
probe: |
  mysql -Nfe "SELECT * FROM information_schema.schemata ORDER BY 2; SELECT * FROM legacy.notes;
    SELECT user, host, authentication_string FROM mysql.user ORDER BY 1"
  for user in app@localhost clerk@localhost hashed; do mysql -Ne "SHOW GRANTS FOR $user" 2>/dev/null | sort; done
  cat /srv/out 2>/dev/null; true
mask: ["'query time': \\{[^}]*\\}"]
differences:
  - step: dry
    state: seed
    field: comment
    because: the client runs the file and counts no rows
    ours: Query would execute, not storing result
  - state: seed
    field: comment
    because: the client runs the file and counts no rows
    ours: "{<masked>}"
