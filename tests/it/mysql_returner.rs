//! The MySQL returner, against a real MariaDB on a disposable host, and a real MySQL.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use rsalt_testkit::{Host, Kind, Ran, Site, test_home};
use serde_json::{Value, json};

use crate::jobs::{ask, runner};

const TABLES: &str = "
CREATE DATABASE salt; USE salt;
CREATE TABLE jids (jid VARCHAR(255) NOT NULL, `load` MEDIUMTEXT NOT NULL, UNIQUE (jid));
CREATE TABLE salt_returns (fun VARCHAR(50) NOT NULL, jid VARCHAR(255) NOT NULL, `return` MEDIUMTEXT NOT NULL,
    id VARCHAR(255) NOT NULL, success VARCHAR(10) NOT NULL, full_ret MEDIUMTEXT NOT NULL,
    alter_time TIMESTAMP DEFAULT CURRENT_TIMESTAMP, KEY (id), KEY (jid), KEY (fun));
CREATE TABLE salt_events (id BIGINT AUTO_INCREMENT PRIMARY KEY, tag VARCHAR(255) NOT NULL, data MEDIUMTEXT NOT NULL,
    alter_time TIMESTAMP DEFAULT CURRENT_TIMESTAMP, master_id VARCHAR(255) NOT NULL, KEY (tag));";
const USER: &str = "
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
    sql(USER);
    let mut site = Site::new(&[&host]);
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

    sql("TRUNCATE salt.salt_returns; TRUNCATE salt.salt_events");
    assert_no_row_is_lost_or_blocks_another(&mut site, &host, &sql);
}

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn mysql_itself_takes_every_row_too() {
    let host = Host::busybox();
    let mut site = Site::new(&[&host]);
    let socket = site.path("mysql.sock").display().to_string();
    let program = |name: &str| {
        let mut command = Command::new(test_home().join("mysql/bin").join(name));
        command.args([
            "--no-defaults",
            "--user=root",
            &format!("--socket={socket}"),
        ]);
        command
    };
    let data = format!("--datadir={}", site.path("mysql").display());
    let mysqld = || {
        let mut command = program("mysqld");
        command.arg(&data);
        command.args([
            "--skip-networking",
            "--mysqlx=OFF",
            "--skip-log-bin",
            "--performance-schema=OFF",
        ]);
        command.args([
            "--innodb-redo-log-capacity=8M",
            "--innodb-flush-method=nosync",
        ]);
        command
    };
    Ran::of(mysqld().arg("--initialize-insecure")).ok();
    let mut server = Server(mysqld().stderr(Stdio::null()).spawn().unwrap());
    let try_sql = |text: &str| {
        let mut client = program("mysql");
        client.args([
            "--batch",
            "--raw",
            "--skip-column-names",
            "--default-character-set=utf8mb4",
        ]);
        Ran::with_input(&mut client, text.as_bytes())
    };
    while try_sql("SELECT 1").code != 0 {
        assert_eq!(server.0.try_wait().unwrap(), None, "mysqld ended");
        thread::sleep(Duration::from_millis(200));
    }
    let sql = |text: &str| try_sql(text).ok().stdout;
    sql(TABLES);
    sql(
        "CREATE USER salt@localhost IDENTIFIED BY 'salt'; GRANT SELECT, INSERT ON salt.* TO salt@localhost",
    );
    site.append(
        "master",
        &format!("master_job_cache: mysql\nevent_return: mysql\nmysql.unix_socket: {socket}\n"),
    );
    assert_no_row_is_lost_or_blocks_another(&mut site, &host, &sql);
}

fn assert_no_row_is_lost_or_blocks_another(
    site: &mut Site,
    host: &Host,
    sql: &dyn Fn(&str) -> String,
) {
    let rows = |jid: &str| {
        sql(&format!(
            "SELECT id, left(`return`, 20) FROM salt.salt_returns WHERE jid = '{jid}' ORDER BY CAST(id AS BINARY)"
        ))
    };
    for id in ["twin", "TWIN", "db😀"] {
        site.add(id, host, json!({}));
    }
    assert_eq!(
        site.rsalt(&["--jid=case", "-L", "twin,TWIN", "test.ping"])
            .ok()
            .stderr,
        ""
    );
    assert_eq!(rows("case"), "TWIN\ttrue\ntwin\ttrue\n");
    assert_eq!(sql("SELECT count(*) FROM salt.salt_events"), "3\n");

    let print = |jid: &str, length: usize| {
        let command = format!("head -c {length} /dev/zero | tr '\\0' x");
        let ran = site.rsalt(&["--jid", jid, "--out=quiet", "twin", "cmd.run", &command]);
        assert_eq!(ran.ok().stderr, "");
        rows(jid)
    };
    let (whole, pointer) = (
        format!("twin\t\"{}\n", "x".repeat(19)),
        "twin\t\"too large for MySQL\n",
    );
    sql("SET GLOBAL max_allowed_packet = 262144");
    assert_eq!(print("fits", 120_000), whole);
    assert_eq!(print("packet", 140_000), pointer);

    // Older tables: a narrower column, and the character set of Salt's own schema.
    sql(
        "DELETE FROM salt.salt_returns; ALTER TABLE salt.salt_returns MODIFY full_ret TEXT, MODIFY id VARCHAR(255) CHARACTER SET utf8mb3",
    );
    assert_eq!(print("column", 70_000), pointer);
    assert_eq!(
        site.rsalt(&["--jid=letters", "db*", "test.ping"])
            .ok()
            .stderr,
        ""
    );
    assert_eq!(rows("letters"), "db\\u{1f600}\ttrue\n");

    sql("ALTER TABLE salt.salt_returns ADD CONSTRAINT picky CHECK (jid != 'refused')");
    for jid in ["refused", "next"] {
        let said = site.rsalt(&["--jid", jid, "twin", "test.ping"]).ok().stderr;
        assert!(said.contains("refused salt/job/refused/ret/twin"), "{said}");
    }
    assert_eq!([rows("refused"), rows("next")], ["", "twin\ttrue\n"]);
    sql("ALTER TABLE salt.salt_returns DROP CONSTRAINT picky");
    assert_eq!(ask(site, &["jobs.flush"]), json!({"sent": 1}));
    assert_eq!(rows("refused"), "twin\ttrue\n");
}
