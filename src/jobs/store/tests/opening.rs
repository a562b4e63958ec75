//! Opening a store on PostgreSQL: the first use, TLS, and each way in which it is refused.

use rsalt_testkit::Postgres;

use super::*;

#[track_caller]
fn is_refused(url: &str, words: &str) {
    let error = open_at(url).err().expect("it opened");
    let message = error.to_string();
    assert!(error.is_outage() && message.contains(words), "{message}");
    assert!(!message.contains("sesame"), "{message}");
}

#[test]
fn a_bad_url_is_explained_and_never_quoted() {
    for (url, words) in [
        ("mysql://ada:sesame@127.0.0.1/x", "not a URL such as"),
        ("host=127.0.0.1 password=sesame", "not a URL such as"),
        ("postgres://ada:sesame/1@127.0.0.1/x", "%2F"),
        ("postgres://127.0.0.1:1/sesame@127.0.0.1/x", "%2F"),
        ("postgres://127.0.0.1:1#sesame@127.0.0.1/x", "%23"),
        ("postgres://127.0.0.1:1?sesame@127.0.0.1/x", "a parameter"),
        ("postgres://127.0.0.1:1/x?sslmode=sesame", "not valid"),
        ("postgres://127.0.0.1:1/x?sslmode=prefer", "checks nothing"),
        (
            "postgres://127.0.0.1:1/x?sslrootcert=/none",
            "/none: No such",
        ),
        ("postgres://127.0.0.1:1/x?sslcert=/dev/null", "go together"),
        (
            "postgres://127.0.0.1:1/x?sslrootcert=/dev/null",
            "holds no certificates",
        ),
    ] {
        is_refused(url, words);
    }
}

#[test]
fn the_schema_is_made_once_and_a_newer_one_is_refused() {
    let db = Postgres::shared();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| open_at(&db.url()).map(drop).unwrap());
        }
    });
    assert_eq!(
        db.sql("UPDATE format SET version = 2 RETURNING version"),
        "2"
    );
    is_refused(&db.url(), "has format 2, from a newer rsalt-ssh");
}

#[test]
fn a_server_is_checked_and_its_refusals_are_explained() {
    let db = Postgres::builder().tls().start();
    let (url, authority) = (db.url(), db.authority());
    let guarded = |password: &str| url.replace("rsalt@", &format!("guarded:{password}@"));
    db.admin_sql("CREATE ROLE guarded LOGIN PASSWORD 'sesame/1'");
    is_refused(&guarded("sesame"), "password authentication failed");
    is_refused(&guarded("sesame%2F1"), "Use the role that owns");
    is_refused(&format!("{url}_none"), "createdb");

    let trusting = format!("{url}?sslrootcert={}", authority.display());
    let store = open_at(&trusting).unwrap();
    let sql = "SELECT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
               WHERE application_name = 'rsalt' AND usename = 'rsalt' AND datname = 'rsalt'";
    assert_eq!(db.sql(sql), "t");
    assert!(store.try_claim("first").unwrap().is_some());
    drop(store);
    is_refused(&format!("{url}?sslmode=require"), "UnknownIssuer");
    is_refused(&format!("{url}?sslrootcert=system"), "UnknownIssuer");
    let misnamed = trusting.replace("127.0.0.1", "localhost") + "&sslmode=verify-ca";
    is_refused(&misnamed, "not valid for name");
    is_refused(&guarded("sesame%2F1"), "permission denied for schema rsalt");

    db.admin_sql("CREATE DATABASE rsalt_old ENCODING LATIN1 TEMPLATE template0 OWNER rsalt");
    is_refused(&format!("{url}_old"), "its encoding is LATIN1");
    db.sql("ALTER DATABASE rsalt SET default_transaction_read_only = on");
    is_refused(&url, "Point job_store at the primary");
    db.stop();
    is_refused(&guarded("sesame"), "Connection refused");
}
