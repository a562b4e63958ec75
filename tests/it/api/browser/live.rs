//! Jobs that are still running, most of them from the command line.

use rsalt_testkit::{Host, Site};
use serde_json::json;

use super::Typed;
use super::driver::{Browser, ENTER, ESCAPE, TAB};
use crate::api::Api;

pub const HOLD: &str = "echo unpacking; until test -e /go; do sleep 0.1; done; echo ran >>/ran";

/// One server under the names `web1` to `webCOUNT`.
pub fn aliases(count: usize) -> (Host, Site) {
    let host = Host::busybox();
    let mut site = Site::new(&[]);
    for number in 1..=count {
        site.add(&format!("web{number}"), &host, json!({}));
    }
    (host, site)
}

#[test]
fn a_rollout_from_the_command_line_is_watched_cancelled_and_taken_up_again() {
    let (host, site) = aliases(3);
    let api = Api::of(&site);
    let browser = Browser::logged_in(&api.url, "admin", "jobs");
    browser.sees("main", "No jobs yet");
    let mut job = Typed::start(&site, &["web*", "cmd.run", HOLD, "-b", "1"]);
    browser.sees("tbody", "1 running, 2 waiting");
    browser.click("tbody a");
    browser.sees(".outcome", "Running");
    browser.sees(".hosts ul", "web1 Running web2 Waiting web3 Waiting");
    browser.sees(".result .log", "unpacking");
    browser.audit();

    browser.press("Cancel…");
    browser.sees("dialog", "No more hosts start");
    browser.strike(ESCAPE);
    browser.wait_until("document.activeElement.innerText == 'Cancel…'");
    browser.strike(ENTER);
    browser.press("Cancel the job");
    browser.sees(".outcome", "Cancelling");
    browser.until("word of it from the controller", || {
        let said = std::fs::read_to_string(site.path("stderr")).unwrap();
        said.contains("admin has cancelled job").then_some(())
    });
    host.sh("touch /go");
    assert!(!job.controller.wait().unwrap().success());
    assert_eq!(host.read("/ran"), "ran\n");
    browser.sees(".outcome", "Cancelled");
    browser.sees(".hosts ul", "web2 Skipped web3 Skipped");
    let page = browser.sees("main", "2 hosts never got the job");
    assert!(
        page.contains("Cancelled by admin") && !page.contains("Unreachable"),
        "{page}"
    );

    browser.press("Retry…");
    browser.sees(
        "dialog",
        "nothing to start. Left out, since the job skipped them: web2 web3",
    );
    browser.click("[name=untouched]");
    browser.sees("dialog", "This runs on 2 hosts web2 web3");
    assert_eq!(host.read("/ran"), "ran\n");
    browser.press("Retry on 2 hosts");
    browser.sees(".facts", &format!("Retry of {}", job.jid));
    browser.sees(".outcome", "OK");
    assert_eq!(host.read("/ran"), "ran\nran\nran\n");
}

#[test]
fn a_job_whose_controller_is_killed_says_so_and_is_collected() {
    let (host, site) = aliases(1);
    let api = Api::of(&site);
    let job = Typed::start(
        &site,
        &["web1", "cmd.run", &format!("{HOLD}; echo all done")],
    );
    let browser = Browser::logged_in(&api.url, "admin", &format!("jobs/{}", job.jid));
    browser.sees(".log", "unpacking");
    drop(job);
    browser.sees(".outcome", "Interrupted");
    browser.sees(".hosts ul", "web1 No answer");
    browser.sees("main", "controller ended before the job did");
    browser.sees(".log", "last output unpacking");

    browser.press("Retry…");
    browser.sees("dialog", "the job may have run there, or still runs: web1");
    browser.press("Go back");
    host.sh("touch /go");
    browser.press("Collect…");
    browser.press("Collect the results");
    browser.sees(".result", "all done");
    browser.sees(".outcome", "OK");
    assert_eq!(host.read("/ran"), "ran\n");
}

#[test]
fn a_busy_job_takes_no_click_and_no_focus() {
    let (host, site) = aliases(40);
    let api = Api::of(&site);
    let command = "test -e /go || sleep 1";
    let job = Typed::start(&site, &["web*", "-r", command, "-b", "1"]);
    let browser = Browser::logged_in(&api.url, "admin", &format!("jobs/{}", job.jid));
    browser.sees(".hosts ul", "web40");
    for number in 1..=20 {
        browser.click_slowly(&format!("[data-host=web{number}]"));
        browser.sees(".result h2", &format!("web{number} "));
    }

    browser.strike(TAB);
    let focused = || browser.evaluate("document.activeElement.dataset.host");
    assert_eq!(focused(), "web21");
    host.sh("touch /go");
    browser.sees(".outcome", "OK");
    browser.sees(".hosts ul", "web40 OK");
    assert_eq!(focused(), "web21");
    browser.strike(ENTER);
    browser.sees(".result h2", "web21 OK");
}
