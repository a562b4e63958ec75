//! The database states on the current MySQL and PostgreSQL, where they differ from Debian's.

use rsalt_testkit::{Host, Kind, Site};

use crate::outcome::{Ended, run};

fn apply(site: &Site, sls: &str) -> Ended {
    site.write("salt/case.sls", sls);
    run(site, &["web1", "state.apply", "case"])
}

/// How many states of a run that succeeds report a change.
#[track_caller]
fn changes(site: &Site, sls: &str) -> usize {
    let ended = apply(site, sls);
    let entries = ended.ok().as_object().unwrap().values();
    let has_changed = |entry: &&serde_json::Value| entry["changes"] != serde_json::json!({});
    entries.filter(has_changed).count()
}

#[test]
fn mysql_accounts_converge_whatever_login_is_saved() {
    let host = Host::builder(Kind::Debian).layer("mysql").start();
    host.sh("start-mysql");
    host.wait_until("mysqladmin ping");
    host.sh("mysql_config_editor set --user=nobody --socket=/nowhere");
    let site = Site::new(&[&host]);
    let sls = |password: &str| {
        format!(
            "
shop: mysql_database.present
app: {{mysql_user.present: [password: \"{password}\"]}}
far: {{mysql_user.present: [password: \"{password}\", host: 192.0.2.7]}}
open: {{mysql_user.present: [allow_passwordless: true]}}
some: {{mysql_grants.present: [grant: 'select, insert', database: shop.*, user: app]}}
all: {{mysql_grants.present: [grant: all, database: '*.*', user: far, host: 192.0.2.7]}}"
        )
    };
    assert_eq!(changes(&site, &sls("first")), 6);
    assert_eq!(changes(&site, &sls("first")), 0);
    let long = "a password that is longer than one digest, and it's café";
    assert_eq!(changes(&site, &sls(long)), 2);
    assert_eq!(changes(&site, &sls(long)), 0);
    let login = format!("mysql --no-login-paths -uapp -p\"{long}\" -Ne 'SELECT CURRENT_USER()'");
    assert_eq!(host.sh(&login), "app@localhost\n");

    let old =
        "old: {mysql_user.present: [password_hash: '*2470C0C06DEE42FD1618BB99005ADCA2EC9D1E19']}";
    apply(&site, old).is("failed", "Give the password itself");
}

#[test]
fn postgres_privileges_are_all_known_and_checked_afterwards() {
    let host = Host::builder(Kind::Debian)
        .layer("postgres-current")
        .start();
    let psql = |sql: &str| {
        host.sh(&format!(
            "cd /; runuser -u postgres -- psql -Atqc \"{sql}\""
        ))
    };
    host.sh(
        "cd /; runuser -u postgres -- pg_ctl -D /srv/postgres -l /srv/postgres/log -t 300 start",
    );
    psql(
        "CREATE TABLE notes (id int); CREATE ROLE app; CREATE ROLE clerk LOGIN; CREATE ROLE lead;
         GRANT ALL ON notes TO app; GRANT SELECT ON notes TO clerk;
         GRANT UPDATE ON notes TO lead WITH GRANT OPTION",
    );
    let site = Site::new(&[&host]);
    let sls = |state: &str, privileges: &str, more: &str| {
        format!(
            "app: {{postgres_privileges.{state}: \
             [object_name: notes, object_type: table, privileges: [{privileges}], {more}]}}"
        )
    };
    let held = || {
        psql(
            "SELECT count(*) FROM pg_class, aclexplode(relacl)
             WHERE relname = 'notes' AND grantee = 'app'::regrole",
        )
    };
    assert_eq!(changes(&site, &sls("absent", "ALL", "")), 1);
    assert_eq!(held(), "0\n");
    assert_eq!(changes(&site, &sls("present", "maintain", "")), 1);
    assert_eq!(changes(&site, &sls("present", "ALL", "")), 1);
    assert_eq!(held(), "8\n");
    assert_eq!(changes(&site, &sls("absent", "ALL", "")), 1);

    apply(&site, &sls("present", "SELECT", "db_user: clerk")).is("failed", "ignored `GRANT SELECT");
    psql("SET ROLE lead; GRANT UPDATE ON notes TO app");
    apply(&site, &sls("absent", "UPDATE", "")).is("failed", "ignored `REVOKE UPDATE");
}
