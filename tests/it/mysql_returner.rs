//! The MySQL returner, against a real MariaDB on a disposable host.

use std::net::TcpListener;
use std::sync::Arc;
use std::{io, thread};

use rsalt_testkit::{Host, Kind, Site};
use serde_json::{Value, json};

use crate::jobs::{ask, runner};

const TABLES: &str = "
CREATE DATABASE salt; USE salt;
CREATE TABLE jids (jid VARCHAR(255) NOT NULL, `load` MEDIUMTEXT NOT NULL, UNIQUE (jid));
CREATE TABLE salt_returns (fun VARCHAR(50) NOT NULL, jid VARCHAR(255) NOT NULL, `return` MEDIUMTEXT NOT NULL,
    id VARCHAR(255) NOT NULL, success VARCHAR(10) NOT NULL, full_ret MEDIUMTEXT NOT NULL,
    alter_time TIMESTAMP DEFAULT CURRENT_TIMESTAMP, KEY (id), KEY (jid), KEY (fun));
CREATE TABLE salt_events (id BIGINT AUTO_INCREMENT PRIMARY KEY, tag VARCHAR(255) NOT NULL, data MEDIUMTEXT NOT NULL,
    alter_time TIMESTAMP DEFAULT CURRENT_TIMESTAMP, master_id VARCHAR(255) NOT NULL, KEY (tag));
CREATE USER salt@'127.0.0.1' IDENTIFIED BY '012345' REQUIRE SSL;
GRANT SELECT, INSERT ON salt.* TO salt@'127.0.0.1';";

const CERTIFY: &str = "cd /etc/mysql; key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
openssl req -x509 $key -subj /CN=authority -keyout ca.key -out ca.pem
openssl req -x509 $key -subj /CN=other -keyout other.key -out other.pem
openssl req -x509 $key -subj /CN=db -CA ca.pem -CAkey ca.key -keyout db.key -out db.pem \
  -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE
chown mysql db.key; install -d -o mysql /run/mysqld";
const START: &str = "setsid mariadbd --user=mysql --skip-name-resolve --ssl-cert=/etc/mysql/db.pem --ssl-key=/etc/mysql/db.key >/dev/null 2>&1 &";

/// A loopback port that leads to the host's MariaDB.
fn forward(host: &Arc<Host>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (port, host) = (listener.local_addr().unwrap().port(), Arc::downgrade(host));
    thread::spawn(move || {
        for near in listener.incoming().flatten() {
            let Some(Ok(far)) = host.upgrade().map(|host| host.connect(3306)) else {
                continue;
            };
            for (mut from, mut to) in [
                (near.try_clone().unwrap(), far.try_clone().unwrap()),
                (far, near),
            ] {
                thread::spawn(move || {
                    io::copy(&mut from, &mut to).and(to.shutdown(std::net::Shutdown::Write))
                });
            }
        }
    });
    port
}

#[test]
fn results_reach_mysql_once_even_after_it_was_down() {
    let host = Arc::new(
        Host::builder(Kind::Debian)
            .layer("mariadb")
            .setup(CERTIFY)
            .start(),
    );
    let start = || {
        host.sh(START);
        host.wait_until("mariadb-admin status");
    };
    let sql = |text: &str| {
        host.write("/tmp/query.sql", text);
        host.sh("mariadb --batch --raw --skip-column-names </tmp/query.sql")
    };
    start();
    sql(TABLES);
    let site = Site::new(&[&host]);
    let (port, authority) = (forward(&host), site.path("ca.pem"));
    site.append(
        "master",
        &format!(
            "mysql.host: 127.0.0.1\nmysql.port: {port}\nmysql.pass: 012345\nmysql.ssl_ca: {}\n",
            authority.display()
        ),
    );
    site.write("ca.pem", host.read("/etc/mysql/ca.pem"));

    let text = "'); DROP TABLE jids; -- é😀";
    site.rsalt(&["--jid", "0", "*", "test.ping"]).ok();
    assert_eq!(
        site.rsalt(&["--jid", "1", "--return", "mysql", "*", "test.echo", text])
            .ok()
            .stderr,
        ""
    );
    assert_eq!(
        sql("SELECT fun, jid, id, success FROM salt.salt_returns"),
        "test.echo\t1\tweb1\t1\n"
    );
    let json_of = |query: &str| serde_json::from_str::<Value>(&sql(query)).unwrap();
    assert_eq!(json_of("SELECT `return` FROM salt.salt_returns"), text);
    assert_eq!(
        json_of("SELECT full_ret FROM salt.salt_returns")["fun_args"],
        json!([text])
    );
    assert_eq!(json_of("SELECT `load` FROM salt.jids")["tgt"], "*");

    site.append(
        "master",
        "master_job_cache: mysql\nevent_return: mysql\nkeep_jobs_seconds: 0.001\n",
    );
    host.sh("mariadb-admin shutdown");
    for jid in ["2", "3"] {
        assert!(
            site.rsalt(&["--jid", jid, "*", "cmd.run", "false"])
                .exits(20)
                .stderr
                .contains("jobs.flush")
        );
    }
    start();
    site.write("ca.pem", host.read("/etc/mysql/other.pem"));
    assert!(
        runner(&site, &["jobs.flush"])
            .exits(1)
            .stderr
            .contains("certificate")
    );
    site.write("ca.pem", host.read("/etc/mysql/ca.pem"));
    // As if the controller died after MySQL's commit and before its own.
    let files = ["cache/jobs.sqlite", "cache/jobs.sqlite-wal"];
    let before = files.map(|file| std::fs::read(site.path(file)).unwrap());
    assert_eq!(ask(&site, &["jobs.flush"]), json!({"sent": 4}));
    for (file, bytes) in files.into_iter().zip(before) {
        site.write(file, bytes);
    }
    site.rsalt(&["--jid", "4", "*", "test.ping"]).ok();

    assert_eq!(
        sql("SELECT jid, success FROM salt.salt_returns ORDER BY jid"),
        "1\t1\n2\t0\n3\t0\n4\t1\n"
    );
    assert_eq!(
        sql("SELECT count(*), count(DISTINCT tag) FROM salt.salt_events"),
        "6\t6\n"
    );
    assert!(
        site.rsalt(&["--return", "redis", "*", "test.ping"])
            .exits(1)
            .stderr
            .contains("only `mysql`")
    );
}
