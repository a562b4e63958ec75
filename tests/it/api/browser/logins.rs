//! Logins, rights, and a server that goes away.

use serde_json::json;

use super::Typed;
use super::driver::Browser;
use super::live::{HOLD, aliases};
use super::proxy::Proxy;
use crate::api::Api;

#[test]
fn a_user_stays_logged_in_and_sees_and_starts_only_what_the_rules_allow() {
    let (host, mut site) = aliases(2);
    site.add("db1", &host, json!({}));
    let api = Api::of(&site);
    let secret = api.submit(
        &api.login("admin"),
        json!({"tgt": "db1", "fun": "test.ping"}),
    );
    let browser = Browser::start(&api.url);
    browser.visit(&format!("/app/#/jobs/{secret}"));
    browser.fill("username", "webmaster");
    browser.fill("password", "wrong");
    browser.press("Log in");
    browser.sees("[role=alert]", "The user or the password is wrong");
    browser.audit();
    browser.log_in("webmaster");
    let page = browser.sees("main", "You cannot see this job");
    assert!(
        page.contains("logged in as webmaster") && !page.contains("db1"),
        "{page}"
    );
    assert_eq!(browser.evaluate("document.cookie"), "");

    browser.switch_to_new_tab();
    browser.open("start");
    browser.sees(
        ".rules",
        "cmd.run uptime On web*, with just these arguments",
    );
    browser.fill("tgt", "*");
    browser.fill("fun", "cmd.run");
    browser.fill("arg", "uptime");
    browser.press("Run…");
    browser.sees("dialog [role=alert]", "webmaster may not run cmd.run");
    browser.press("Go back");
    browser.fill("tgt", "web*");
    browser.press("Run…");
    browser.sees("dialog", "This runs on 2 hosts web1 web2");
    browser.audit();

    // A host that joins the roster meanwhile is not run on unseen.
    site.add("web3", &host, json!({}));
    browser.press("Run on 2 hosts");
    browser.sees("dialog", "This runs on 3 hosts web1 web2 web3");
    browser.press("Run on 3 hosts");
    browser.sees(".result", "load average");
    browser.press("Jobs");
    browser.counts("tbody tr", 1);

    browser.click("[aria-label='Log out']");
    browser.sees("h1", "Log in");
}

#[test]
fn an_outage_is_told_and_the_page_recovers() {
    let (host, site) = aliases(1);
    let api = Api::of(&site);
    let proxy = Proxy::start(&api);
    let job = Typed::start(&site, &["web1", "cmd.run", HOLD]);
    let browser = Browser::logged_in(&proxy.url, "admin", &format!("jobs/{}", job.jid));
    browser.sees(".outcome", "Running");

    // Nothing outside the proxy's prefix is sent the login.
    assert_eq!(browser.cookie_path(), "/ops");
    browser.visit(&format!("/app/#/jobs/{}", job.jid));
    browser.sees(".outcome", "Running");

    proxy.lead_to(None);
    browser.sees(".outage", "A proxy answers 502");
    assert!(!browser.text("body").contains("JSON"));
    proxy.lead_to(Some(&api));
    browser.counts(".outage .notice", 0);

    drop(api);
    browser.sees(
        ".outage",
        "The server does not answer. What you see is from before",
    );
    browser.audit();
    host.sh("touch /go");
    let api = Api::start(&site);
    proxy.lead_to(Some(&api));
    // The login is in the store, so it outlasts the server.
    browser.sees(".outcome", "OK");
    assert_eq!(browser.text(".outage"), "");
}
