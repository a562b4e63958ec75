//! The edits of a crontab's text. `tests/it` has those that go through `crontab`.

use rand::RngExt;
use rand::seq::IndexedRandom;
use rsalt_thin::crontab::{Job, Labels, MARKER, Table};

fn job(minute: &str, command: &str, identifier: Option<&str>) -> Job {
    let labels = Labels {
        commented: false,
        comment: None,
        identifier: identifier.map(str::to_owned),
    };
    labels.job(&[minute, "*", "*", "*", "*"], command).unwrap()
}

/// The text after `job` is set, which a second time changes nothing.
#[track_caller]
fn set(text: &str, job: &Job) -> String {
    let mut table = Table::parse(text);
    table.set_job(job);
    let new = table.to_string();
    assert_eq!(Table::parse(&new).set_job(job).word(), "present", "{new}");
    new
}

#[test]
fn a_job_changes_in_its_place_and_all_else_stays() {
    let noise = [
        "\n",
        "MAILTO=ops\n",
        "MAILTO = \"\"\n",
        "# remark\n\n",
        "5\t5 * * *  by-hand \n",
        "@reboot warm\n",
        "# two\n# lines SALT_CRON_IDENTIFIER:other\n1 1 * * * other\n",
        "#DISABLED#2 2 * * * off\n",
    ];
    let entry = |minute| format!("# SALT_CRON_IDENTIFIER:wanted\n{minute} * * * * wanted\n");
    for mut random in crate::seeds() {
        let mut parts: Vec<String> = (0..8)
            .map(|_| (*noise.choose(&mut random).unwrap()).into())
            .collect();
        parts.insert(random.random_range(0..8), format!("{MARKER}\n"));
        let without = parts.concat();
        parts.insert(random.random_range(0..=9), entry(1));
        let (text, wanted) = (parts.concat(), job("7", "wanted", Some("wanted")));

        assert_eq!(set(&text, &wanted), text.replace(&entry(1), &entry(7)));

        let added = set(&without, &wanted);
        assert!(
            added.split_once(MARKER).unwrap().1.contains(&entry(7)),
            "{added}"
        );
        assert_eq!(added.replace(&entry(7), ""), without);

        let mut table = Table::parse(&text);
        table.remove_jobs(|job| job.command == "wanted");
        table.set_variable("WANTED", "1");
        assert_eq!(table.to_string().replacen("WANTED=1\n", "", 1), without);
        assert_eq!(table.set_variable("WANTED", "1").word(), "present");
    }
}

#[test]
fn a_job_that_gains_an_identifier_is_still_one_job() {
    let first = set("", &job("7", "backup", Some("backup")));
    let named = set(&first, &job("7", "backup", Some("nightly")));
    assert_eq!(
        named,
        format!("{MARKER}\n# SALT_CRON_IDENTIFIER:nightly\n7 * * * * backup\n")
    );

    let both = set(&first, &job("8", "backup", Some("later")));
    assert_eq!(both.matches("* backup").count(), 2);
}

#[test]
fn a_variable_changes_for_the_jobs_that_had_it() {
    let text = format!("{MARKER}\nMAILTO=a\n1 * * * * one\nMAILTO=b\n2 * * * * two\n");
    let mut table = Table::parse(&text);
    table.set_variable("MAILTO", "c");
    assert_eq!(table.to_string(), text.replace("=a", "=c"));
}

#[test]
fn salts_marks_are_refused_in_a_comment() {
    for comment in ["see SALT_CRON_IDENTIFIER:other", MARKER] {
        let labels = Labels {
            commented: false,
            comment: Some(comment.to_owned()),
            identifier: None,
        };
        let refusal = labels.job(&["@daily"], "job").err().unwrap();
        assert!(refusal.message.contains("Salt's own mark"));
    }
}
