//! The job store on PostgreSQL, as an operator meets it.

use rsalt_testkit::{Host, Kind, Postgres, Site};

#[test]
fn a_job_is_recorded_in_the_database_alone() {
    let (db, host) = (Postgres::shared(), Host::builder(Kind::Debian).start());
    let site = Site::new(&[&host]);
    site.append("master", &format!("job_store: {}\n", db.url()));
    site.rsalt(&["web1", "test.ping"]).ok();
    assert_eq!(db.sql("SELECT id, status FROM hosts"), "web1|ok");
    assert!(!site.path("cache/jobs.sqlite").exists());
}
