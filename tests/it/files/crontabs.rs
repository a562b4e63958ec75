use super::debian;
use crate::outcome::{finish, start};

#[test]
fn jobs_at_once_keep_each_others_cron_jobs() {
    let (host, site) = debian("true");
    site.rsalt(&["*", "test.ping"]).ok();

    let commands: Vec<_> = (0..12).map(|number| format!("job{number}")).collect();
    let set = |job: &String| {
        start(
            &site,
            &["*", "cron.set_job", "root", "1", "2", "3", "4", "5", job],
        )
    };
    for job in commands.iter().map(set).collect::<Vec<_>>() {
        finish(job).ok();
    }

    assert_eq!(host.sh("crontab -l | grep -c job"), "12\n");
}

#[test]
fn a_command_alone_removes_a_job_that_has_an_identifier() {
    let (host, site) = debian("true");
    super::converge(&site, "backup: cron.present\nreport: cron.present");

    site.rsalt(&["*", "cron.rm_job", "root", "backup"]).ok();

    assert_eq!(host.sh("crontab -l | grep -v '^#'"), "* * * * * report\n");
}

#[test]
fn a_job_that_another_program_adds_meanwhile_stays() {
    let (host, site) = debian("true");
    host.write(
        "/usr/local/bin/crontab",
        r#"#!/bin/sh
/usr/bin/crontab "$@"; code=$?
if mkdir /opt/once 2>/dev/null; then echo '1 1 * * * theirs' | /usr/bin/crontab -; fi
exit $code
"#,
    );
    host.sh("chmod +x /usr/local/bin/crontab && echo '# mine' | /usr/bin/crontab -");

    super::converge(&site, "ours: cron.present");

    assert_eq!(
        host.sh("crontab -l | grep -v '^#'"),
        "1 1 * * * theirs\n* * * * * ours\n"
    );
}
