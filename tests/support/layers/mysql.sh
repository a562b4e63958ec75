# shellcheck shell=bash
# The current MySQL, which scripts/setup installs, with an empty database. `start-mysql` starts it.

cp -a /run/build/home/mysql /opt/mysql
ln -s /opt/mysql/bin/mysql{,admin,_config_editor} /usr/local/bin/
useradd --system mysql
cat > /etc/my.cnf <<'END'
[mysqld]
user=mysql
basedir=/opt/mysql
datadir=/var/lib/mysql
innodb-buffer-pool-size=16M
innodb-redo-log-capacity=8M
innodb-use-native-aio=off
performance-schema=off
mysqlx=off
skip-log-bin
END
/opt/mysql/bin/mysqld --initialize-insecure
install /dev/stdin /usr/local/bin/start-mysql <<'END'
#!/bin/sh
setsid /opt/mysql/bin/mysqld >/var/log/mysqld.log 2>&1 </dev/null &
END
