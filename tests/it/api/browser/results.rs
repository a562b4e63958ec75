//! Reading lists and results, also long ones.

use rsalt_testkit::{Host, Site};
use serde_json::json;

use super::Typed;
use super::driver::Browser;
use super::live::aliases;
use crate::api::Api;

const SLS: &str = r#"
{% for number in range(68) %}
quiet-{{ number }}: test.succeed_without_changes
{% endfor %}
old-style:
  test.configurable_test_state:
    - changes: False
    - warnings: This option goes away
checks:
  cmd.run:
    - names:
      - 'true'
      - sh /check
"#;

const CHECK: &str = r"printf 'first\r\033[31m\033[Ksecond\033[m\033[K\n'
echo '<h1 id=injected>502</h1>' >&2
exit 3";

#[test]
fn a_failure_is_in_view_among_300_hosts_and_71_states_as_a_terminal_shows_it() {
    let host = Host::busybox();
    let mut site = Site::new(&[]);
    for number in 1..300 {
        site.add_entry(
            &format!("gone{number}"),
            json!({"host": "127.0.0.1", "port": 1}),
        );
    }
    site.add("web1", &host, json!({}))
        .write("salt/app.sls", SLS);
    host.write("/check", CHECK);
    let api = Api::of(&site);
    let jid = Typed::run(&site, &["*", "state.apply", "app"]);
    let dry = Typed::run(
        &site,
        &["web1", "state.apply", "app", "test=True", "queue=True"],
    );

    let browser = Browser::logged_in(&api.url, "admin", &format!("jobs/{jid}"));
    browser.sees(".result .tabs", "All 71 Failed 1");
    assert!(browser.text(".hosts ul").starts_with("web1 Failed"));
    let failure = browser.sees(".result summary + div", "Exit code 3");
    assert!(
        failure.contains("stderr <h1 id=injected>502</h1>"),
        "{failure}"
    );
    assert!(
        browser
            .text(".result summary")
            .starts_with("checks cmd.run sh /check")
    );
    assert!(browser.has_in_view(".result .fold.bad"));
    let stdout = browser.evaluate("document.querySelector('.fold.bad .terminal pre').innerText");
    assert_eq!(stdout, "first\nsecond");
    browser.counts("#injected", 0);
    browser.fill("find", "no-such");
    browser.sees(".result", "No state matches");
    browser.fill("find", "old-style");
    browser.sees(".result .notice", "This option goes away");

    browser.click(".hosts .pager a:last-child");
    browser.sees(".hosts .pager", "101–200 of 300");
    browser.click("[data-host=gone199]");
    browser.sees(".result", "refused");
    assert!(browser.has_in_view(".result h2"));
    browser.emulate(390, "light");
    browser.click(".result .back");
    browser.click("[data-host=gone198]");
    browser.sees(".result h2", "gone198 Unreachable");
    assert!(browser.has_in_view(".result h2"));
    browser.emulate(1280, "light");

    browser.fill("match", "gone29?");
    browser.counts(".hosts li", 10);
    browser.fill("match", "db*");
    browser.sees(".hosts", "No host matches");
    browser.open(&format!("jobs/{jid}?offset=900"));
    browser.sees(".hosts", "The list ends before this page");
    browser.press("Jobs");
    browser.click(&format!("a[href$='{dry}']"));
    browser.sees(".hosts ul", "web1 Would change");
    assert_eq!(
        browser.evaluate("document.querySelector('[name=match]').value"),
        ""
    );
    browser.sees(".heading", "Dry run");
    let page = browser.sees("main", "This is a dry run");
    assert!(
        page.contains("Arguments app test=True queue=True") && !page.contains("Changed"),
        "{page}"
    );
}

#[test]
fn the_list_has_outcomes_filters_and_older_pages() {
    let (_host, mut site) = aliases(1);
    site.add_entry("gone", json!({"host": "127.0.0.1", "port": 1}));
    let api = Api::of(&site);
    Typed::run(&site, &["web1", "test.echo", "oldest"]);
    let pings = vec![json!({"client": "local_async", "tgt": "gone", "fun": "test.ping"}); 50];
    api.post(&api.login("admin"), "/", pings.into()).is(200);

    let browser = Browser::logged_in(&api.url, "admin", "jobs");
    browser.sees(".pager", "50 jobs. There are older ones.");
    browser.sees("tbody", "Failed gone 1 unreachable admin");
    browser.press("Older");
    browser.sees(".pager", "1 job. There are no older ones.");
    browser.sees("tbody", "test.echo oldest");
    browser.press("Newest");
    browser.counts("tbody tr", 50);
    browser.click("[name=state] [value=ok]");
    browser.counts("tbody tr", 1);
    browser.fill("function", "ping");
    browser.sees("main", "No job matches");
    Typed::run(&site, &["web1", "test.ping"]);
    browser.sees("tbody", "OK web1 1 ok");
    assert_eq!(
        browser.evaluate("location.hash"),
        "#/jobs?state=ok&function=ping"
    );
}
