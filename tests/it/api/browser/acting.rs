//! Changing hosts from the page: plans, undo, retries and stages.

use rsalt_testkit::{Host, Site};
use serde_json::json;

use super::Typed;
use super::driver::Browser;
use super::live::aliases;
use crate::api::{Api, configure};
use crate::plans::{fleet, port};

#[test]
fn one_user_plans_and_another_applies_and_undoes() {
    let (hosts, site) = fleet(2);
    configure(&site);
    let dry_only = "      - '*': [{state.apply: {args: [app], kwargs: {test: 'True'}}}]\n";
    site.append("master", dry_only);
    let api = Api::start(&site);
    let browser = Browser::logged_in(&api.url, "webmaster", "plans");
    browser.press("New plan");
    browser.fill("tgt", "web*");
    browser.fill("arg", "app");
    browser.press("Make a plan…");
    browser.sees(
        "dialog",
        "A dry run, which changes nothing, on 2 hosts web1 web2",
    );
    browser.press("Plan on 2 hosts");
    browser.sees(".diff", "-port 80 +port 8080");
    let page = browser.sees("main", "Your rules do not let you apply it");
    assert!(!page.contains("Apply…"), "{page}");
    let plan = browser.jid();

    browser.click("[aria-label='Log out']");
    browser.log_in("admin");
    browser.press("Apply…");
    browser.sees("dialog", "This runs on 2 hosts web1 web2");
    browser.fill("note", "CHG-7");
    assert_eq!(port(&hosts[0]), "80");
    browser.press("Apply on 2 hosts");
    browser.sees(".facts", &format!("Note CHG-7 From the plan {plan}"));
    browser.sees(".progress", "2 changed");
    assert_eq!(port(&hosts[0]), "8080");
    let applied = browser.jid();

    browser.press("Undo…");
    browser.sees("dialog", "This runs on 2 hosts");
    browser.fill("tgt", "web2");
    browser.sees("dialog", "This runs on 1 host web2");
    browser.press("Undo on 1 host");
    browser.sees(".facts", &format!("Undo of {applied}"));
    browser.sees(".progress", "1 changed");
    assert_eq!([port(&hosts[0]), port(&hosts[1])], ["8080", "80"]);
    browser.open(&format!("jobs/{plan}"));
    browser.sees("main", "This plan was used by");
}

#[test]
fn a_retry_asks_for_the_pillar_and_is_linked_both_ways() {
    let host = Host::busybox();
    let mut site = Site::new(&[]);
    site.add("web1", &host, json!({}));
    let roster_of_one = std::fs::read(site.path("roster")).unwrap();
    site.add_entry("web2", json!({"host": "127.0.0.1", "port": 1}));
    site.write(
        "salt/app.sls",
        "/srv/app/release: {file.managed: [contents_pillar: release]}",
    );
    let api = Api::of(&site);
    let jid = Typed::run(&site, &["*", "state.apply", "app", "pillar={release: v42}"]);
    site.write("roster", roster_of_one);
    host.sh("mkdir -p /srv/app");

    let browser = Browser::logged_in(&api.url, "admin", &format!("jobs/{jid}"));
    browser.press("Retry…");
    browser.sees("dialog", "it was not stored");
    browser.fill("secret-named-pillar", "{release: v42}");
    browser.sees(
        "dialog",
        "This runs on 1 host web1 Left out, since they are not in the roster: web2",
    );
    browser.press("Retry on 1 host");
    browser.sees(".progress", "1 changed");
    assert_eq!(host.read("/srv/app/release"), "v42\n");
    let retry = browser.jid();
    browser.press(&jid);
    browser.sees(".facts", &format!("Retried by {retry}"));
}

#[test]
fn a_paused_rollout_names_the_hosts_of_its_next_stage() {
    let (_host, site) = aliases(3);
    let api = Api::of(&site);
    let browser = Browser::logged_in(&api.url, "admin", "start?tgt=web*&fun=test.ping");
    browser.press("Rollout");
    browser.fill("batch", "1,100%");
    browser.click("[name=pause]");
    browser.audit();
    browser.press("Run…");
    browser.press("Run on 3 hosts");
    browser.sees(".outcome", "Paused");
    browser.press("Jobs");
    browser.sees("tbody", "Paused");
    browser.click("tbody a");
    browser.press("Continue…");
    browser.sees("dialog", "Start stage 2 of 2? web2 web3");
    browser.press("Continue on 2 hosts");
    browser.sees(".progress", "3 ok");

    browser.open("start");
    browser.fill("tgt", "web1,web2");
    browser.fill("fun", "test.ping");
    browser.press("Run…");
    browser.sees("dialog", "No host matches this target");
    browser.press("Go back");
    browser.press("Jobs");
    browser.counts("tbody tr", 1);
    browser.evaluate("history.back()");
    browser.wait_until("document.querySelector('[name=tgt]')?.value == 'web1,web2'");
}
